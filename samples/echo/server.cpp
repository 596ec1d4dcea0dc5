// Calls in both directions, and broadcast. It is the server that Troupe's speed is measured with.
#include <troupe/admin.h>
#include <troupe/server.h>

#include <unordered_map>

#include "echo.pb.h"

using namespace samples::echo;
using namespace troupe;

namespace {

class Rooms {
 public:
  void Enter(Session session, uint32_t room) {
    Leave(session);
    rooms_[room].Add(session);
    session.Data<Seat>().room = room;
  }

  void Leave(Session session) {
    const auto room = Find(session);
    if (room == rooms_.end()) return;
    room->second.Remove(session);
    if (room->second.Empty()) rooms_.erase(room);
  }

  void Tell(Session speaker, const Said& said) {
    if (const auto room = Find(speaker); room != rooms_.end()) room->second.Broadcast(said);
  }

 private:
  struct Seat {
    uint32_t room = 0;
  };
  using Map = std::unordered_map<uint32_t, Group>;

  Map::iterator Find(Session session) {
    const Seat* seat = session.FindData<Seat>();
    return seat != nullptr ? rooms_.find(seat->room) : rooms_.end();
  }

  Map rooms_;
};

void SetUp(Scene& scene) {
  auto& rooms = scene.Emplace<Rooms>();

  scene.On([](Session, const Echo& echo) -> FlowTask<EchoReply> {
    EchoReply reply;
    reply.set_payload(echo.payload());
    co_return reply;
  });

  scene.On([](Session session, const AskMe& ask) -> FlowTask<EchoReply> {
    if (ask.delay_ms() != 0) co_await Delay(std::chrono::milliseconds(ask.delay_ms()));
    Echo echo;
    echo.set_payload(ask.payload());
    co_return co_await session.Call<EchoReply>(echo);
  });

  scene.On([&rooms](Session session, const Join& join) {
    rooms.Enter(session, join.room());
    return Joined{};
  });

  scene.On([&rooms](Session session, const Say& say) {
    Said said;
    said.set_payload(say.payload());
    rooms.Tell(session, said);
  });

  scene.OnDisconnect([&rooms](Session session, const Status&) { rooms.Leave(session); });
}

}  // namespace

int main(int argc, char** argv) {
  Server server;
  server.config().limits.frames_per_second = 0;
  EnableAdmin(server);
  server.AddScene("echo", SetUp);
  return server.Main(argc, argv);
}
