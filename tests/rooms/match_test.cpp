// A match from its start to its end: who came, who comes back, and what they see last.
#include <troupe/net/network.h>

#include <array>

#include "world.h"

namespace troupe::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Match, TheStateThatARoomClosesWithReachesEveryPlayerEvenOneWhoIsAwayOrBehind) {
  for (const char* type : {"table", "field"}) {
    ForEachSeed(2, [type](Simulation& sim) {
      Game game(sim);
      game.Start();
      std::array<int, 3> last{};
      Person ann(game, "ann");
      Person away(game, "away", true);
      Person slow(game, "slow");
      const auto seat = ann.Wait(ann.rooms.Create(type));
      int* next = last.data();
      for (Person* person : {&ann, &away, &slow}) {
        if (person != &ann) person->Wait(person->rooms.Join(seat.room().id()));
        person->rooms.State().OnChange<Pawn>(
            [seen = next++](ObjectKey, const Pawn& pawn, const Pawn&) { *seen = pawn.number(); });
      }
      away.machine().Cut();
      away.machine().Pause(8s);
      slow.machine().Pause(8s);
      for (uint32_t number = 1; number <= CollectionOptions().window_updates + 5; ++number) {
        ann.Poke(static_cast<int>(number));
        sim.RunFor(60ms);
      }
      game.script.acts["poke"] = Do([](Room& room, auto) { room.Close(); });
      ann.Poke(1000);  // Its handler edits the state after that.
      for (Person* person : {&ann, &away, &slow}) EXPECT_EQ(person->Wait(person->rooms.Left()).code, Code::kRoomGone);
      EXPECT_THAT(last, ElementsAre(1000, 1000, 1000));
      game.ExpectToEmpty();
    });
  }
}

TEST(Match, AHandlerThatNeverEndsIsCancelledOnceItsPlayerHasLeft) {
  const std::array<std::function<void(Person&)>, 4> ways{
      [](Person& ann) { ann.session.Close(); }, [](Person& ann) { ann.session.Send(rooms::LeaveRoom()); },
      [](Person& ann) { ann.machine().Cut(); },
      nullptr,  // The room closes.
  };
  for (const auto& leave : ways) {
    Simulation sim;
    sim.ExpectError("rooms.hook_timeout after its player had left");
    Game game(sim, {}, {.hook_timeout = 2s});
    game.script.acts["poke"] = [&](Room& room, auto) -> FlowTask<> {
      co_await Delay(10s);
      if (!leave) room.Close();
      co_await Never();
    };
    game.Start();
    Person ann(game, "ann");
    ann.Wait(ann.rooms.Create("table"));
    for (int i = 0; i < 2; ++i) ann.Wait([&] { ann.session.Send(Poke()); });
    sim.RunFor(9s);
    EXPECT_EQ(game.script.Count("/poke ann"), 0) << "while its player stays, it may take any time";
    if (leave) ann.Wait([&] { leave(ann); });
    EXPECT_TRUE(sim.RunUntil([&] { return game.rooms.Stats().rooms == 0; }, 6s));
    EXPECT_THAT(game.script.Of("ann"), ElementsAre("admit", "join", "poke", "leave"));
    EXPECT_EQ(game.rooms.Stats().failures, 1);
  }
}

TEST(Match, AHandlerThatNeverEndsOnlyDelaysTheUsersNextLogin) {
  Simulation sim;
  sim.ExpectError("rooms.hook_timeout after its player had left");
  Game game(sim);
  game.script.acts["poke"] = Sleep(24h);
  game.Start();
  Person phone(game, "ann");
  const auto seat = phone.Wait(phone.rooms.Create("table"));
  phone.Wait([&] { phone.session.Send(Poke()); });
  sim.RunFor(1s);
  game.script.acts.clear();
  Person laptop(game, "ann");
  sim.RunFor(RoomsConfig().hook_timeout + 1s);
  EXPECT_EQ(laptop.Wait(laptop.rooms.Rejoin()).value().player(), seat.player());
  EXPECT_EQ(laptop.Poke(1), Code::kOk);
}

TEST(Match, ATickThatNeverEndsClosesItsRoom) {
  Simulation sim;
  sim.ExpectError("rooms.hook_timeout");
  Game game(sim, {}, {.hook_timeout = 2s});
  game.script.acts["tick"] = Sleep(24h);
  game.Start();
  Person ann(game, "ann");
  ann.Wait(ann.rooms.Create("field"));
  const Instant joined = sim.Now();
  EXPECT_EQ(ann.Wait(ann.rooms.Left()).code, Code::kInternal);
  EXPECT_NEAR(ToSeconds(sim.Now() - joined), 2, 0.2);
  game.ExpectToEmpty();
}

TEST(Match, AShutdownCanBeToldFromAQuitWhateverTheQuitterSays) {
  ForEachSeed(3, [](Simulation& sim) {
    Game game(sim);
    game.Start();
    Person ann(game, "ann");
    Person away(game, "away", true);
    Person quitter(game, "quitter");
    for (Person* person : {&ann, &away, &quitter}) person->Wait(person->rooms.JoinOrCreate("table"));
    away.machine().Cut();
    away.machine().Pause(10s);
    quitter.Wait([&] { quitter.session.Kick(net::ShuttingDown().code, net::ShuttingDown().message); });
    sim.RunFor(1s);
    EXPECT_EQ(game.script.left.size(), 1);
    EXPECT_EQ(game.script.shut_out, 0);
    game.server.Stop();
    EXPECT_EQ(game.script.shut_out, 2);
  });
}

TEST(Match, RejoinGivesANewLoginItsSeatWithTheState) {
  ForEachSeed(6, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim);
    game.rooms.AddQueue("duel", {.room_type = "table"});
    game.Start();
    Person phone(game, "ann", true);
    Person bob(game, "bob");
    EXPECT_FALSE(phone.Wait(phone.rooms.Rejoin()));
    for (Person* person : {&phone, &bob}) person->Wait(person->rooms.Enqueue("duel"));
    const auto before = phone.Wait(phone.rooms.Matched());
    phone.Poke(5);
    Person laptop(game, "ann");
    const auto after = laptop.Wait(laptop.rooms.Rejoin()).value();
    EXPECT_EQ(after.room().id(), before.room().id());
    EXPECT_EQ(after.team(), before.team());
    EXPECT_EQ(laptop.Sees(before.player()), 5);
    laptop.Wait(laptop.rooms.Leave());
    EXPECT_FALSE(laptop.Wait(laptop.rooms.Rejoin()));
  });
}

TEST(Match, AllSeatedEndsWhenEveryoneHasJoinedOrFailedTo) {
  for (const std::string refuser : {"nobody", "admit", "join"}) {
    Simulation sim;
    Game game(sim);
    game.rooms.AddQueue("duel", {.room_type = "table"});
    std::optional<size_t> came;
    game.script.acts["flow"] = [&](Room& room, auto) -> FlowTask<> {
      co_await room.AllSeated();
      came = room.Players().size();
      EXPECT_EQ(game.script.Count("/join bob"), game.script.Count("join bob"));
    };
    for (const std::string hook : {"admit", "join"}) {
      game.script.acts[hook] = [&, hook](Room&, const Player* player) -> FlowTask<> {
        if (player->User() != "bob") co_return;
        co_await Delay(1s);
        if (hook == refuser) throw RpcError(1000);
      };
    }
    game.Start();
    Person ann(game, "ann");
    Person bob(game, "bob");
    for (Person* person : {&ann, &bob}) person->Wait(person->rooms.Enqueue("duel"));
    sim.RunFor(5s);
    EXPECT_EQ(came, refuser == "nobody" ? 2 : 1) << refuser;
  }
}

TEST(Match, NextUpdateWakesForAChangeAndForTheEndOfTheViewOrTheSession) {
  Simulation sim;
  Game game(sim);
  game.Start();
  Person ann(game, "ann");
  const uint32_t me = ann.Wait(ann.rooms.Create("table")).player();
  std::vector<int> seen;
  uint32_t end = Code::kOk;
  ann.Start([&]() -> FlowTask<> {
    try {
      for (;; seen.push_back(ann.Sees(me))) co_await ann.rooms.State().NextUpdate();
    } catch (const RpcError& error) {
      end = error.code();
    }
  });
  sim.RunFor(1s);
  ann.Poke(4);
  sim.RunFor(1s);
  ann.Wait(ann.rooms.Leave());
  ann.machine().Cut();
  sim.Run();
  EXPECT_THAT(seen, ElementsAre(4, -1));
  EXPECT_EQ(end, Code::kUnavailable);
}

TEST(Mistakes, AClientThatWasNotSetUpIsToldSoAndTakesNoSeat) {
  Simulation sim;
  Game game(sim);
  game.rooms.AddQueue("duel", {.room_type = "table"});
  game.Start();
  SimClient client(sim);
  const RoomClient rooms(client.Wait(Connect(game.server.Urls()[0])));
  const auto told = ThrowsMessage<FlowMisuse>(HasSubstr("RoomClient::SetUp"));
  EXPECT_THAT([&] { client.Wait(rooms.JoinOrCreate("table")); }, told);
  EXPECT_THAT([&] { client.Wait(rooms.Enqueue("duel")); }, told);
  EXPECT_THAT(game.script.events, IsEmpty());
}

TEST(Mistakes, RoomsThatNoGateServesAreReported) {
  for (const bool serves : {false, true}) {
    Simulation sim;
    Server server;
    Rooms& rooms = EnableRooms(server);
    server.AddScene("gate", [&](Scene& gate) { serves ? rooms.Serve(gate) : void(); }, {.gate = true});
    server.Start(sim);
    EXPECT_EQ(sim.CountLogged("Rooms::Serve"), serves ? 0 : 1);
  }
}

TEST(Mistakes, AGraceThatNoSessionWouldLastStopsTheStart) {
  Simulation sim;
  Game game(sim, {.grace = 5min});
  EXPECT_THAT([&] { game.Start(); }, ThrowsMessage<std::exception>(HasSubstr("raise limits.resume_grace")));
}

}  // namespace
}  // namespace troupe::test
