// Prints the heap bytes that a ticking room takes once its one player has left, on the host and the matchmaker
// together.
#include <spdlog/spdlog.h>
#include <troupe/client.h>
#include <troupe/rooms.h>
#include <troupe/server.h>

#include <cstdio>

#include "support/heap.h"

namespace {

using namespace troupe;
using test::HeapBytes;

constexpr size_t kWarmRooms = 100;
constexpr size_t kRooms = 2000;

class Hall : public Room {
 public:
  void OnJoin(const Player& player) { State().Add<rooms::RoomInfo>(player.Id()); }
  void OnLeave(const Player& player, const Status& /*why*/) { State().Remove<rooms::RoomInfo>(player.Id()); }
};

FlowTask<> Visit(Session server, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    rooms::CreateRoom request;
    request.set_type("hall");
    (*request.mutable_filters())["map"] = "sand";
    co_await server.Call<rooms::RoomJoined>(request);
    co_await RoomClient(server).Leave();
  }
}

}  // namespace

int main() {
  spdlog::set_level(spdlog::level::err);
  Server server({.listen = {"tcp://127.0.0.1:0"}});
  server.config().limits.frames_per_second = 1'000'000;
  Rooms& rooms = EnableRooms(server, {.per_address = kWarmRooms + kRooms});
  rooms.Define<Hall>("hall", {.seats = 4, .tick_rate = 20, .filters = {{"map", {}}}, .linger = std::chrono::hours(1)});
  server.AddScene("gate", [&rooms](Scene& scene) { rooms.Serve(scene); });
  server.Start();

  Client client;
  RoomClient::SetUp(client.scene());
  const Session session = client.Wait(Connect(server.Urls()[0]));
  client.Wait(Visit(session, kWarmRooms));
  const size_t before = HeapBytes();
  client.Wait(Visit(session, kRooms));
  std::printf("%zu\n", (HeapBytes() - before) / kRooms);
  return rooms.Stats().rooms == kWarmRooms + kRooms ? 0 : 1;
}
