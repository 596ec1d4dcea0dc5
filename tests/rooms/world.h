// A simulated game whose room does, in each hook, what the test tells it to.
#pragma once

#include <gmock/gmock.h>
#include <troupe/flow.h>
#include <troupe/rooms.h>
#include <troupe/server.h>
#include <troupe/testing.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "play.pb.h"

namespace troupe::test {

using namespace std::chrono_literals;
using namespace ::tests::rooms;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// `player` is null in create, tick, flow and dispose.
using Act = std::function<FlowTask<>(Room& room, const Player* player)>;

Act Sleep(Duration duration);
// For an act that does not await.
Act Do(std::function<void(Room& room, const Player* player)> act);

struct Script {
  size_t Count(const std::string& event) const { return std::ranges::count(events, event); }
  // The hooks that began for a user.
  std::vector<std::string> Of(const UserId& user) const;

  // By name: create, admit, join, drop, resume, leave, tick, dispose, poke (a handler) and flow (run by create).
  std::map<std::string, Act> acts;
  std::vector<std::string> events;  // "join ann" as a hook begins, and "/join ann" when it ends. Ticks are left out.
  std::map<UserId, uint32_t> left;  // OnLeave's codes.
  size_t shut_out = 0;              // Those of them that were a shutdown.
  size_t ticks = 0;
  size_t most_players = 0;
};

// Adds rooms and two gates, where a token is its user. "table" has these options, the filters "mode" (a or b) and
// "map", and no tick. "field" is the same at 20 Hz.
Rooms& AddGame(Server& server, Script& script, RoomOptions options, const RoomsConfig& config);

struct Game {
  explicit Game(Simulation& sim, RoomOptions options = {.seats = 4}, const RoomsConfig& config = {.hosts = 2});

  void Start() { server.Start(sim); }
  // Runs until no room or player is left.
  void ExpectToEmpty();

  Simulation& sim;
  Script script;
  Server server;
  Rooms& rooms;
};

// A base, so that it outlives the handlers that run as a client closes.
struct Ears {
  std::vector<int> heard;
};

// A client that has connected.
struct Person : Ears, SimClient {
  Person(Game& game, const UserId& user, bool resume = false) : Person(game.sim, game.server.Urls()[0], user, resume) {}
  Person(Simulation& sim, const std::string& url, const UserId& user, bool resume = false);

  // The code that the task ends with.
  template <class T>
  uint32_t CodeOf(FlowTask<T> task) {
    try {
      Wait(std::move(task));
      return Code::kOk;
    } catch (const RpcError& error) {
      return error.code();
    }
  }
  uint32_t Poke(int number);
  // The number on a Pawn in its copy of the state, or -1.
  int Sees(uint32_t player) const;

  Session session;
  RoomClient rooms{session};
};

// Connects `count` users, then has them all run `ask` at the same moment. Gives how many got each code.
std::map<uint32_t, int> Rush(Simulation& sim, const std::vector<std::string>& urls, std::deque<Person>& people,
                             int count, const std::function<FlowTask<rooms::RoomJoined>(RoomClient)>& ask);

}  // namespace troupe::test
