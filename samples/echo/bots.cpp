// Load for echo-server. A turn is one Echo call, or in the room scenario one Say.
#include <troupe/loadtest.h>

#include <cstring>

#include "echo.pb.h"

using namespace samples::echo;
using namespace troupe;

namespace {

struct Options {
  size_t payload_bytes = 32;
  size_t in_flight = 1;
  size_t room_size = 50;
};
Options options;

FlowTask<> Echoes(Bot& bot, Session session) {
  Echo echo;
  echo.mutable_payload()->resize(options.payload_bytes, static_cast<char>(bot.Id()));
  while (co_await bot.Next()) {
    const auto reply = co_await session.TryCall<EchoReply>(echo);  // A failure is counted for us.
    if (reply && reply->payload() != echo.payload()) bot.Fail("the reply differs from the request");
  }
}

FlowTask<> PlayEcho(Bot& bot) {
  const Session session = co_await bot.Connect();
  std::vector<FlowTask<>> lanes(options.in_flight);
  for (FlowTask<>& lane : lanes) lane = Echoes(bot, session);
  co_await WhenAll(std::move(lanes));
}

// The start of each Say's payload.
struct Stamp {
  uint64_t process = 0;  // Another machine's times mean nothing here.
  uint64_t speaker = 0;
  Instant due;
};
const uint64_t kThisProcess = std::random_device()();

FlowTask<> PlayRoom(Bot& bot) {
  const Session session = co_await bot.Connect();
  Join join;
  join.set_room(1 + (bot.Id() / options.room_size));
  co_await session.Call<Joined>(join);

  Say say;
  say.mutable_payload()->resize(std::max(options.payload_bytes, sizeof(Stamp)));
  while (co_await bot.Next() && session.IsOpen()) {
    const Stamp stamp{kThisProcess, bot.Id(), bot.Due()};
    std::memcpy(say.mutable_payload()->data(), &stamp, sizeof stamp);
    session.Send(say).value();
    const auto first =
        co_await Race(Delay(std::chrono::seconds(10)), session.Data<Signal<>>().Next(), session.Closed());
    if (first.index() == 0) bot.Fail("a Say did not come back in 10 s");
  }
}

void Hear(Session session, const Said& said) {
  Stamp stamp;
  if (said.payload().size() >= sizeof stamp) std::memcpy(&stamp, said.payload().data(), sizeof stamp);
  if (stamp.process != kThisProcess) return;
  Bot& bot = Bot::Of(session);
  bot.Record("broadcast", std::chrono::steady_clock::now() - stamp.due);
  if (stamp.speaker == bot.Id()) session.Data<Signal<>>().Emit();
}

}  // namespace

int main(int argc, char** argv) {
  LoadTest test;
  Settings& settings = test.settings();
  settings.Add("payload_bytes", options.payload_bytes, "The size of each payload")
      .Require([] { return options.payload_bytes < 1U << 24U; }, "be under 16MiB");
  settings.Add("in_flight", options.in_flight, "Calls that each bot of the echo scenario may have pending")
      .Require([] { return options.in_flight >= 1 && options.in_flight <= 4096; }, "be from 1 to 4096");
  settings.Add("room_size", options.room_size, "Bots in each room of the room scenario")
      .Require([] { return options.room_size >= 1; }, "be at least 1");
  test.AddScenario("echo", PlayEcho);
  test.AddScenario("room", PlayRoom, 0);
  test.On([](Session session, const Said& said) { Hear(session, said); });
  return test.Main(argc, argv);
}
