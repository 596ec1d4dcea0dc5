// The server for the TypeScript client's tests. peer.proto says what each message does.
#include <troupe/cluster.h>
#include <troupe/server.h>

#include <chrono>

#include "features.h"
#include "peer.pb.h"

using namespace troupe;
using std::chrono::milliseconds;

namespace {

struct Tally {
  uint32_t numbers = 0;
};

void SendNumber(Session session, uint32_t value) {
  peer::Number number;
  number.set_value(value);
  (void)session.Send(number);
}

FlowTask<peer::Answer> Ask(Session session, milliseconds timeout) {
  const auto outcome = co_await session.TryCall<peer::Answer>(peer::Question{}, {.timeout = timeout});
  if (outcome) co_return *outcome;
  peer::Answer failure;
  failure.set_code(outcome.code());
  failure.set_text(outcome.error().message());
  co_return failure;
}

void AddCalls(Scene& scene) {
  scene.On([](Session, const peer::Echo& echo) -> FlowTask<peer::Echo> {
    if (echo.delay_ms() != 0) co_await Delay(milliseconds(echo.delay_ms()));
    co_return echo;
  });
  scene.On([](Session, const peer::Renamed& renamed) { return renamed; });
  scene.On([](Session, const peer::Fail& fail) { throw RpcError(fail.code(), fail.message()); });
  scene.On([](Session session, const peer::Kick& kick) { session.Kick(kick.code(), kick.message()); });

  const auto hang = [](Session session, const peer::Hang&) -> FlowTask<> {
    SendNumber(session, 1);
    AddCleanup([session] { SendNumber(session, 2); });
    co_await Never();
  };
  scene.On(hang, kCancelWithCaller);

  scene.On([](Session session, const peer::AskMe& ask) -> FlowTask<peer::Answer> {
    const milliseconds timeout(ask.timeout_ms() != 0 ? ask.timeout_ms() : 10'000);
    for (uint32_t extra = 1; extra < ask.times(); ++extra) {
      session.Run([session, timeout]() -> FlowTask<> { co_await Ask(session, timeout); });
    }
    co_return co_await Ask(session, timeout);
  });
}

void SetUp(Scene& scene) {
  scene.OnAuthenticate([](const LoginAttempt& login) -> FlowTask<UserId> {
    if (login.token == "bad") throw RpcError(Code::kUnauthenticated, "not that token");
    co_return login.token;
  });
  AddCalls(scene);
  scene.On([](Session session, const peer::Number& number) {
    ++session.Data<Tally>().numbers;
    (void)session.Send(number);
  });
  scene.On([&scene](Session session, const peer::Describe&) {
    peer::Description description;
    description.set_user(session.User());
    description.set_now_ms(std::chrono::duration<double, std::milli>(scene.Now().time_since_epoch()).count());
    description.set_numbers(session.Data<Tally>().numbers);
    return description;
  });
}

}  // namespace

int main(int argc, char** argv) {
  Server server;
  server.config().limits.frames_per_second = 0;
  EnableCluster(server);
  server.AddScene("gate",
                  [&server, serve_rooms = peer::AddRooms(server)](Scene& scene) mutable {
                    scene.On([&server](Session, const peer::Drain&) { server.RequestDrain(); });
                    SetUp(scene);
                    peer::AddState(scene);
                    serve_rooms(scene);
                  },
                  {.gate = true});
  return server.Main(argc, argv);
}
