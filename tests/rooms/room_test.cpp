#include <array>
#include <set>
#include <span>

#include "world.h"

namespace troupe::test {
namespace {

TEST(Room, PlayersJoinPlayAndLeaveAndTheRoomThenDisposesOfItself) {
  for (const char* type : {"table", "field"}) {
    Simulation sim;
    Game game(sim);
    game.Start();
    Person ann(game, "ann");
    Person bob(game, "bob");
    const auto first = ann.Wait(ann.rooms.JoinOrCreate(type));
    EXPECT_EQ(ann.Sees(first.player()), 0) << "the state is there when the join ends";
    const auto second = bob.Wait(bob.rooms.JoinOrCreate(type));
    EXPECT_EQ(second.room().id(), first.room().id());
    EXPECT_EQ(second.room().taken(), 2);
    EXPECT_EQ(ann.CodeOf(ann.rooms.JoinOrCreate(type)), Code::kAlreadyJoined);

    EXPECT_EQ(ann.Poke(7), Code::kOk);
    EXPECT_TRUE(sim.RunUntil([&] { return bob.Sees(first.player()) == 7; }, type[0] == 't' ? 2ms : 60ms));
    EXPECT_THAT(bob.heard, ElementsAre(7));
    EXPECT_THAT(ann.heard, IsEmpty());

    ann.Wait(ann.rooms.Leave());
    EXPECT_FALSE(ann.rooms.Current());
    EXPECT_EQ(ann.rooms.State().Size(), 0);
    EXPECT_EQ(ann.Poke(8), Code::kNotBound);
    bob.Wait([&] { bob.session.Close(); });
    game.ExpectToEmpty();
    EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "join", "poke", "leave"));
    EXPECT_THAT(game.script.Of("bob"), ElementsAre("admit", "join", "leave"));
  }
}

TEST(Room, HooksGetTheClientsOptionsAndRefuseInTheirOwnWords) {
  Simulation sim;
  Game game(sim);
  game.script.acts["create"] = Do([](Room& room, auto) {
    if (room.Options<Wish>().text() == "huge") throw RpcError(1001, "too big");
  });
  game.script.acts["admit"] = Do([](Room&, const Player* player) {
    if (player->Options<Wish>().text() != "please") throw RpcError(1002, "say please");
  });
  game.Start();
  Person ann(game, "ann");
  const auto refusal = [&](const std::string& text) -> std::string {
    Wish wish;
    wish.set_text(text);
    try {
      ann.Wait(ann.rooms.JoinOrCreate("table", {.options = wish.SerializeAsString()}));
      return "none";
    } catch (const RpcError& error) {
      return std::to_string(error.code()) + " " + error.message();
    }
  };
  EXPECT_EQ(refusal("huge"), "1001 too big");
  EXPECT_EQ(refusal("now"), "1002 say please");
  EXPECT_EQ(ann.CodeOf(ann.rooms.Create("table", {.options = "\xff"})), Code::kInvalidArgument);
  game.ExpectToEmpty();
  EXPECT_EQ(refusal("please"), "none");
  EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "admit", "join"));
}

TEST(Room, M1ADisconnectAtAnyPointOfAJoinLeavesNoHookOrJoinThenLeave) {
  std::set<size_t> lengths;
  ForEachSeed(4, {.faults = {.delay = 5ms}}, [&](Simulation& sim) {
    Game game(sim);
    for (const char* hook : {"create", "admit", "join", "leave"}) game.script.acts[hook] = Sleep(20ms);
    game.Start();
    for (int i = 0; i < 16; ++i) {
      const UserId user = "u" + std::to_string(i);
      Person person(game, user);
      rooms::JoinOrCreate request;
      request.set_type("field");
      person.Start([&]() -> FlowTask<> { std::ignore = co_await person.session.TryCall<rooms::RoomJoined>(request); });
      sim.RunFor(sim.Between(i * 8ms, (i + 1) * 8ms));
      sim.Chance(0.7) ? person.machine().Cut() : person.Wait([&] { person.session.Close(); });
      sim.RunFor(300ms);
      EXPECT_EQ(game.rooms.Stats().rooms, 0) << "its seat was not given back";
      std::vector<std::string> hooks = game.script.Of(user);
      std::erase(hooks, "admit");
      EXPECT_THAT(hooks, testing::AnyOf(IsEmpty(), ElementsAre("join", "leave")));
      lengths.insert(hooks.size());
    }
    game.ExpectToEmpty();
  });
  EXPECT_THAT(lengths, ElementsAre(0, 2));
}

TEST(Room, M2WithSlowHooksExactlyAsManyGetInAsThereAreSeats) {
  ForEachSeed(3, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim, {.seats = 5});
    game.Start();
    Person host(game, "host");
    const std::string id = host.Wait(host.rooms.Create("table")).room().id();
    game.script.acts["admit"] = game.script.acts["join"] = [&](Room&, auto) { return Delay(sim.Between(0s, 2s)); };
    std::deque<Person> people;
    const auto codes = Rush(sim, game.server.Urls(), people, 40, [&](RoomClient rooms) { return rooms.Join(id); });
    EXPECT_EQ(codes, (std::map<uint32_t, int>{{Code::kOk, 4}, {Code::kRoomFull, 36}}));
    EXPECT_EQ(game.script.most_players, 5);
  });
}

TEST(Room, M4ClosingWithActiveJoiningAndDroppedPlayersEndsEveryLeaveBeforeDispose) {
  ForEachSeed(6, {.faults = {.delay = 10ms}}, [](Simulation& sim) {
    Game game(sim, {.seats = 8});
    Once<> closing_time;
    game.script.acts["flow"] = [&](Room& room, auto) -> FlowTask<> {
      co_await closing_time.Wait();
      co_await Delay(sim.Between(0ms, 150ms));
      room.Close();
    };
    for (const char* hook : {"admit", "join", "leave", "drop"}) {
      game.script.acts[hook] = [&](Room&, auto) { return Delay(sim.Between(1ms, 60ms)); };
    }
    game.script.acts["poke"] = [&](Room&, auto) {
      closing_time.Set();
      return Delay(200ms);
    };
    game.Start();
    Person active(game, "active");
    Person away(game, "away", true);
    const std::string id = active.Wait(active.rooms.Create("field")).room().id();
    away.Wait(away.rooms.Join(id));
    away.machine().Cut();
    away.machine().Pause(10s);
    sim.RunUntil([&] { return game.script.Count("drop away") == 1; });

    std::deque<Person> people;
    bool poked = false;
    const auto codes = Rush(sim, game.server.Urls(), people, 12, [&](RoomClient rooms) -> FlowTask<rooms::RoomJoined> {
      if (!std::exchange(poked, true)) sim.After(1ms, [&] { active.Start([&] { active.session.Send(Poke()); }); });
      co_await Delay(sim.Between(0ms, 300ms));
      co_return co_await rooms.Join(id);
    });
    for (const auto& [code, count] : codes)
      EXPECT_THAT(code, testing::AnyOf(Code::kOk, Code::kRoomFull, Code::kRoomGone));
    game.ExpectToEmpty();
    EXPECT_EQ(game.script.events.back(), "/dispose");
    for (const std::string& event : game.script.events) {
      if (event.starts_with("join ")) EXPECT_EQ(game.script.left[event.substr(5)], Code::kRoomGone) << event;
    }
    EXPECT_EQ(away.Wait(away.rooms.Left()).code, Code::kRoomGone);
    EXPECT_EQ(active.Wait(active.rooms.Left()).code, Code::kRoomGone);
    for (Person& person : people) EXPECT_FALSE(person.rooms.Current());
  });
}

TEST(Room, ADroppedPlayerKeepsTheSeatForTheGracePeriod) {
  ForEachSeed(2, [](Simulation& sim) {
    Game game(sim, {.seats = 1, .grace = 10s});
    game.Start();
    Person ann(game, "ann", true);
    Person bob(game, "bob");
    const std::string id = ann.Wait(ann.rooms.Create("table")).room().id();
    const auto go_away = [&](Duration duration) {
      ann.machine().Cut();
      ann.machine().Pause(duration);
      sim.RunFor(3s);
      EXPECT_EQ(bob.CodeOf(bob.rooms.Join(id)), Code::kRoomFull);
      sim.RunFor(duration + 20s);
    };
    go_away(4s);
    EXPECT_EQ(ann.Poke(1), Code::kOk);
    go_away(11s);
    EXPECT_EQ(ann.Wait(ann.rooms.Left()).code, Code::kSessionGone);
    EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "join", "drop", "resume", "poke", "drop", "leave"));
    game.ExpectToEmpty();
  });
}

TEST(Room, APlayerWhoIsBackInTimeKeepsTheSeatHoweverLongOnDropTakes) {
  for (const bool logs_in_again : {false, true}) {
    Simulation sim;
    Game game(sim, {.grace = 5s});
    game.script.acts["drop"] = Sleep(8s);
    game.Start();
    Person phone(game, "ann", true);
    phone.Wait(phone.rooms.Create("table"));
    phone.machine().Cut();
    phone.machine().Pause(logs_in_again ? 15s : 1s);
    sim.RunFor(1s);
    std::optional<Person> laptop;
    if (logs_in_again) laptop.emplace(game, "ann");
    sim.RunFor(20s);
    EXPECT_EQ((laptop ? *laptop : phone).Poke(1), Code::kOk);
    EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "join", "drop", "resume", "poke"));
  }
}

TEST(Room, NoReasonThatAClientGivesForClosingKeepsItsSeat) {
  Simulation sim;
  Game game(sim);
  game.Start();
  for (const uint32_t code : {Code::kReplaced, Code::kMoved, Code::kRedirected, Code::kUnavailable}) {
    Person ann(game, "ann");
    ann.Wait(ann.rooms.Create("table"));
    ann.Wait([&] { ann.session.Kick(code, "the link to that node is lost"); });
    sim.RunFor(1s);
    EXPECT_EQ(game.rooms.Stats().rooms, 0) << code;
    EXPECT_EQ(std::exchange(game.script.left["ann"], 0), code == Code::kUnavailable ? code : Code::kAborted);
  }
}

TEST(Room, ANewLoginTakesTheSeatAndGetsTheStateAgain) {
  ForEachSeed(6, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim, {.seats = 1});
    game.script.acts["drop"] = Sleep(50ms);
    game.Start();
    Person phone(game, "ann", true);
    const auto seat = phone.Wait(phone.rooms.Create("table"));
    phone.Poke(5);
    if (sim.Chance(0.5)) {
      phone.machine().Cut();
      phone.machine().Pause(10s);
      sim.RunFor(1s);
    }
    Person laptop(game, "ann");
    EXPECT_EQ(laptop.CodeOf(laptop.rooms.JoinOrCreate("table")), Code::kAlreadyJoined);
    ASSERT_TRUE(laptop.rooms.Current());
    EXPECT_EQ(laptop.rooms.Current()->player(), seat.player());
    laptop.Wait(laptop.rooms.State().Synced());
    EXPECT_EQ(laptop.Sees(seat.player()), 5);
    EXPECT_NE(laptop.rooms.State().Find<Hand>(seat.player()), nullptr);
    sim.RunFor(2min);
    EXPECT_EQ(laptop.Poke(6), Code::kOk);
    EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "join", "poke", "drop", "resume", "poke"));
  });
}

// Takes "ann" through every hook of a room, whatever becomes of her, while "bob" plays in another.
void ExpectNoHarmFrom(Simulation& sim, const std::string& hook, const Act& act) {
  SCOPED_TRACE(hook);
  Game game(sim, {.seats = 4}, {.hosts = 1});
  game.Start();
  Person bob(game, "bob");
  const auto safe = bob.Wait(bob.rooms.Create("field"));
  int acted = 0;
  game.script.acts[hook] = [&](Room& room, const Player* player) -> FlowTask<> {
    if (room.Id() == safe.room().id()) co_return;
    if (sim.Chance(0.5)) co_await Delay(10ms);
    ++acted;
    co_await act(room, player);
  };
  Person cat(game, "cat");
  Person ann(game, "ann", true);
  if (ann.CodeOf(ann.rooms.Create("field")) == Code::kOk && ann.rooms.Current()) {
    cat.CodeOf(cat.rooms.Join(ann.rooms.Current()->room().id()));
  }
  ann.Poke(1);
  ann.machine().Cut();
  sim.RunFor(1s);
  ann.CodeOf(ann.rooms.Leave());
  cat.CodeOf(cat.rooms.Leave());
  sim.RunFor(300ms);

  EXPECT_GT(acted, 0);
  EXPECT_FALSE(ann.rooms.Current() && ann.session.IsOpen());
  EXPECT_EQ(game.rooms.Stats().rooms, 1);
  EXPECT_EQ(game.script.Count("/dispose"), 1);
  for (const UserId user : {"ann", "cat"})
    EXPECT_EQ(game.script.Count("/leave " + user), game.script.Count("join " + user));
  EXPECT_EQ(bob.Poke(9), Code::kOk);
  EXPECT_TRUE(sim.RunUntil([&] { return bob.Sees(safe.player()) == 9; }, 1s));
  game.script.acts.clear();
}

class EachHook : public testing::TestWithParam<const char*> {};

TEST_P(EachHook, R7MayCloseItsRoom) {
  ForEachSeed(3,
              [](Simulation& sim) { ExpectNoHarmFrom(sim, GetParam(), Do([](Room& room, auto) { room.Close(); })); });
}

TEST_P(EachHook, R7MayKickItsPlayersFromTheRoomOrTheServer) {
  ForEachSeed(4, [](Simulation& sim) {
    const auto kick = [&](const Player& player) { sim.Seed() % 2 == 0 ? player.Kick() : player.session().Kick(); };
    ExpectNoHarmFrom(sim, GetParam(), Do([&](Room& room, const Player* player) {
                       if (player != nullptr) kick(*player);
                       for (const Player& each : room.Players()) kick(each);
                     }));
  });
}

TEST_P(EachHook, MayThrowWithoutHarmToAnotherRoom) {
  ForEachSeed(3, [](Simulation& sim) {
    sim.ExpectError("a fault in the game");
    ExpectNoHarmFrom(sim, GetParam(), Do([](Room&, auto) { throw std::runtime_error("a fault in the game"); }));
  });
}

INSTANTIATE_TEST_SUITE_P(Room, EachHook,
                         testing::Values("create", "admit", "join", "drop", "resume", "leave", "tick", "dispose",
                                         "poke", "flow"),
                         [](const auto& info) { return std::string(info.param); });

TEST(Room, AHookThatHangsIsCancelled) {
  Simulation sim;
  sim.ExpectError("rooms.hook_timeout");
  Game game(sim, {}, {.hook_timeout = 2s});
  game.script.acts["join"] = game.script.acts["dispose"] = Sleep(24h);
  game.Start();
  Person ann(game, "ann");
  EXPECT_EQ(ann.CodeOf(ann.rooms.Create("table")), Code::kDeadlineExceeded);
  EXPECT_FALSE(ann.rooms.Current());
  game.ExpectToEmpty();
  EXPECT_EQ(game.rooms.Stats().failures, 2);
}

TEST(Room, ItLingersWhenEmptyAndItsFlowsEndWithIt) {
  Simulation sim;
  Game game(sim, {.linger = 5s});
  game.script.acts["flow"] = Sleep(24h);
  game.Start();
  Person ann(game, "ann");
  const std::string id = ann.Wait(ann.rooms.Create("table")).room().id();
  for (int visit = 0; visit < 2; ++visit) {
    ann.Wait(ann.rooms.Leave());
    sim.RunFor(4s);
    ann.Wait(ann.rooms.Join(id));
  }
  ann.Wait(ann.rooms.Leave());
  sim.RunFor(6s);
  EXPECT_THAT(std::span(game.script.events).last(3), ElementsAre("/flow", "dispose", "/dispose"));
  EXPECT_EQ(ann.CodeOf(ann.rooms.Join(id)), Code::kRoomGone);
}

TEST(Room, StoppingTheServerRunsEveryLeaveAndDispose) {
  ForEachSeed(3, [](Simulation& sim) {
    Game game(sim, {.seats = 2, .linger = 1h});
    game.script.acts["leave"] = game.script.acts["dispose"] = Sleep(100ms);
    game.script.acts["flow"] = Sleep(24h);
    game.Start();
    std::deque<Person> people;
    Rush(sim, game.server.Urls(), people, 5, [](RoomClient rooms) { return rooms.JoinOrCreate("field"); });
    EXPECT_EQ(game.server.Stop(), 0);
    EXPECT_EQ(game.script.left.size(), 5);
    EXPECT_EQ(game.script.Count("/dispose"), 3);
  });
}

TEST(Rooms, ShowTheirFiguresAsMetrics) {
  Simulation sim;
  Game game(sim);
  EXPECT_THROW(game.server.AddMetric({"troupe_rooms"}), FlowMisuse);
  EXPECT_THROW(game.server.AddMetric({"two words"}), FlowMisuse);
  game.Start();
  std::deque<Person> people;
  Rush(sim, game.server.Urls(), people, 3, [](RoomClient rooms) { return rooms.JoinOrCreate("table"); });
  people[0].Poke(1);
  sim.RunFor(1s);
  std::map<std::string, double> metrics;
  for (const Metric& metric : game.server.Metrics()) metrics[metric.name] = metric.read();
  uint64_t received = 0;
  for (const Person& person : people) received += person.rooms.State().Updates();
  EXPECT_EQ(metrics.at("troupe_rooms"), 1);
  EXPECT_EQ(metrics.at("troupe_room_players"), 3);
  EXPECT_EQ(metrics.at("troupe_room_updates_total"), received);
}

TEST(Room, M6EachCopyEndsEqualToWhatItsPlayerMaySee) {
  ForEachSeed(4, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim, {.seats = 8, .linger = 1h});
    game.Start();
    const char* type = sim.Chance(0.5) ? "table" : "field";
    std::array<std::optional<Person>, 4> people;
    std::map<uint32_t, int> truth;
    for (int step = 0; step < 60; ++step) {
      const auto who = sim.Between(0, 3);
      std::optional<Person>& person = people[who];
      if (person && sim.Chance(0.1)) {
        person->machine().SetOnline(false);  // So that its Close is never heard.
        person->machine().Cut();
        person.reset();
      }
      if (!person) person.emplace(game, "u" + std::to_string(who), true);
      if (!person->rooms.Current()) person->CodeOf(person->rooms.JoinOrCreate(type));
      const uint32_t id = person->rooms.Current().value().player();
      ASSERT_EQ(person->Poke(truth[id] = static_cast<int>(sim.Between(0, 3))), Code::kOk);
      if (sim.Chance(0.2)) person->machine().Cut();
      if (!sim.Chance(0.15)) continue;
      person->Wait(person->rooms.Leave());
      truth.erase(id);
    }
    sim.RunFor(10s);
    for (const std::optional<Person>& person : people) {
      if (!person || !person->rooms.Current()) continue;
      std::map<uint32_t, int> pawns;
      std::map<uint32_t, int> hands;
      for (const auto& [id, pawn] : person->rooms.State().All<Pawn>()) pawns[id] = pawn.number();
      for (const auto& [id, hand] : person->rooms.State().All<Hand>()) hands[id] = hand.number();
      EXPECT_EQ(pawns, truth);
      EXPECT_THAT(hands, ElementsAre(*truth.find(person->rooms.Current()->player())));
    }
  });
}

}  // namespace
}  // namespace troupe::test
