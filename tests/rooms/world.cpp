#include "world.h"

namespace troupe::test {
namespace {

class Table : public Room {
 public:
  explicit Table(Script* script) : script_(*script) {}

  FlowTask<> OnCreate() {
    co_await Step("create");
    if (script_.acts.contains("flow")) Run([this] { return Step("flow"); });
  }
  FlowTask<> OnAdmit(Player player) { co_await Step("admit", &player); }
  FlowTask<> OnJoin(Player player) {
    script_.most_players = std::max(script_.most_players, Players().size());
    State().Add<Pawn>(player.Id());
    State().Add<Hand>(player.Id(), player.Only());
    co_await Step("join", &player);
  }
  FlowTask<> OnDrop(const Player& player) { return Step("drop", &player); }
  FlowTask<> OnResume(const Player& player) { return Step("resume", &player); }
  FlowTask<> OnLeave(Player player, const Status& why) {
    State().Remove<Pawn>(player.Id());
    State().Remove<Hand>(player.Id());
    co_await Step("leave", &player);
    script_.left[player.User()] = why.code;
    script_.shut_out += IsShutdown(why) ? 1 : 0;
  }
  FlowTask<> OnDispose() {
    EXPECT_THAT(Players(), IsEmpty());
    EXPECT_EQ(running_, 0) << "something of the room outlasted the start of OnDispose";
    return Step("dispose");
  }

  FlowTask<Poke> OnPoke(Player player, const Poke& poke) {
    co_await Step("poke", &player);
    State().Edit<Pawn>(player.Id()).set_number(poke.number());
    State().Edit<Hand>(player.Id()).set_number(poke.number());
    Heard heard;
    heard.set_number(poke.number());
    Broadcast(heard, player.Id());
    co_return poke;
  }

 protected:
  FlowTask<> Step(std::string hook, const Player* player = nullptr) {
    const std::string event = player != nullptr ? hook + " " + player->User() : hook;
    if (hook != "tick") script_.events.push_back(event);
    ++running_;
    AddCleanup([this, event] {
      --running_;
      if (event != "tick") script_.events.push_back("/" + event);
    });
    if (script_.acts.contains(hook)) co_await Own(Act(script_.acts.at(hook)))(*this, player);
  }

  Script& script_;
  int running_ = 0;
};

class Field : public Table {
 public:
  using Table::Table;

  FlowTask<> OnTick(double seconds) {
    EXPECT_DOUBLE_EQ(seconds, 0.05);
    ++script_.ticks;
    return Step("tick");
  }
};

}  // namespace

Act Sleep(Duration duration) {
  return [duration](Room&, const Player*) { return Delay(duration); };
}

Act Do(std::function<void(Room& room, const Player* player)> act) {
  return [act = std::move(act)](Room& room, const Player* player) {
    act(room, player);
    return FlowTask<>();
  };
}

std::vector<std::string> Script::Of(const UserId& user) const {
  std::vector<std::string> hooks;
  for (const std::string& event : events) {
    if (event.ends_with(" " + user) && event[0] != '/') hooks.push_back(event.substr(0, event.find(' ')));
  }
  return hooks;
}

Rooms& AddGame(Server& server, Script& script, RoomOptions options, const RoomsConfig& config) {
  Rooms& rooms = EnableRooms(server, config);
  options.filters = {{"mode", {"a", "b"}}, {"map", {}}};
  rooms.Define<Table>("table", options, &script).On(&Table::OnPoke);
  options.tick_rate = 20;
  rooms.Define<Field>("field", options, &script).On(&Field::OnPoke);
  for (const char* name : {"gate-1", "gate-2"}) {
    const auto set_up = [&rooms](Scene& scene) {
      scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
      rooms.Serve(scene);
    };
    server.AddScene(name, set_up, {.gate = true});
  }
  return rooms;
}

Game::Game(Simulation& sim, RoomOptions options, const RoomsConfig& config)
    : sim(sim), rooms(AddGame(server, script, std::move(options), config)) {}

void Game::ExpectToEmpty() {
  EXPECT_TRUE(sim.RunUntil([this] { return rooms.Stats().rooms == 0; }, 3min));
  EXPECT_EQ(rooms.Stats().players, 0);
  EXPECT_EQ(script.Count("/dispose"), script.Count("create"));
}

Person::Person(Simulation& sim, const std::string& url, const UserId& user, bool resume) : SimClient(sim) {
  RoomClient::SetUp(scene());
  On([this](Session, const Heard& message) { heard.push_back(message.number()); });
  session = Wait(Connect(url, {.token = user, .resume = resume}));
  rooms = RoomClient(session);
}

uint32_t Person::Poke(int number) {
  tests::rooms::Poke poke;
  poke.set_number(number);
  return CodeOf(session.Call<tests::rooms::Poke>(poke));
}

int Person::Sees(uint32_t player) const {
  const auto* pawn = rooms.State().Find<Pawn>(player);
  return pawn != nullptr ? pawn->number() : -1;
}

std::map<uint32_t, int> Rush(Simulation& sim, const std::vector<std::string>& urls, std::deque<Person>& people,
                             int count, const std::function<FlowTask<rooms::RoomJoined>(RoomClient)>& ask) {
  const size_t first = people.size();
  for (int i = 0; i < count; ++i) people.emplace_back(sim, urls[i % urls.size()], "u" + std::to_string(people.size()));
  std::map<uint32_t, int> codes;
  for (size_t i = first; i < people.size(); ++i) {
    people[i].Start([&, rooms = people[i].rooms]() -> FlowTask<> {
      try {
        co_await ask(rooms);
        ++codes[Code::kOk];
      } catch (const RpcError& error) {
        ++codes[error.code()];
      }
    });
  }
  sim.Run();
  return codes;
}

}  // namespace troupe::test
