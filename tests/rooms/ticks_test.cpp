#include <array>
#include <set>
#include <span>

#include "world.h"

namespace troupe::test {
namespace {

TEST(Ticks, KeepTheirRateAndAreSpreadOverThePeriod) {
  Simulation sim;
  Game game(sim, {.seats = 1}, {.hosts = 1});
  game.Start();
  std::deque<Person> people;
  Rush(sim, game.server.Urls(), people, 12, [](RoomClient rooms) { return rooms.Create("field"); });
  sim.RunFor(1s);
  std::map<Instant, int> together;
  game.script.acts["tick"] = Do([&](Room&, auto) { ++together[sim.Now()]; });
  const size_t before = game.script.ticks;
  sim.RunFor(5s);
  EXPECT_EQ(game.script.ticks - before, 12 * 100);
  for (const auto& [when, count] : together) EXPECT_EQ(count, 2);
  EXPECT_EQ(game.rooms.Stats().ticks, game.script.ticks);
  EXPECT_EQ(game.rooms.Stats().late_ticks, 0);
  game.script.acts.clear();
}

TEST(Ticks, ThatOverrunOrAreSkippedCountAsLate) {
  for (const bool awaits : {false, true}) {
    Simulation sim;
    Game game(sim);
    game.script.acts["tick"] = [&](Room&, auto) -> FlowTask<> {
      if (game.script.ticks != 3) co_return;
      if (awaits) co_await Delay(115ms);
      if (!awaits) sim.Spend(115ms);
    };
    game.Start();
    Person ann(game, "ann");
    ann.Wait(ann.rooms.Create("field"));
    sim.RunFor(1s);
    // The slow one, and the next, whose period it fills. One that awaits also costs the tick that falls due before it
    // ends.
    EXPECT_EQ(game.rooms.Stats().late_ticks, awaits ? 3 : 2);
    EXPECT_EQ(game.rooms.Stats().ticks - game.script.ticks, awaits ? 2 : 1);
  }
}

TEST(Ticks, AHostWarnsOfALongStallButNotOfAMissedFrame) {
  for (const auto stall : {25ms, 200ms}) {
    Simulation sim;
    Game game(sim);
    game.script.acts["flow"] = [](Room&, auto) -> FlowTask<> {
      while (true) co_await Delay(1ms);
    };
    game.script.acts["poke"] = Do([&](Room&, auto) { sim.Spend(stall); });
    game.Start();
    Person ann(game, "ann");
    ann.Wait(ann.rooms.Create("table"));
    ann.Poke(1);
    sim.RunFor(100ms);
    EXPECT_EQ(sim.CountLogged("ms late"), stall > 100ms ? 1 : 0);
  }
}

TEST(Ticks, ARoomWithoutThemNeverWakesItsHost) {
  Simulation sim;
  Game game(sim);
  FlowWorld* world = nullptr;
  game.script.acts["join"] = Do([&](Room& room, auto) { world = &room.scene().World(); });
  game.Start();
  Person ann(game, "ann");
  ann.Wait(ann.rooms.Create("table"));
  ann.Poke(1);
  sim.RunFor(1min);
  EXPECT_FALSE(world->NextDue());
}

}  // namespace
}  // namespace troupe::test
