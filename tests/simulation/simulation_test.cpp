// The simulation's own promises.
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <set>

#include "support.h"

namespace simtest {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Simulation, RunsAServerAndItsClientsUntilTheyAreDone) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& sim) {
    const OneScene server(sim, Echo);
    int64_t sum = 0;
    const auto clients = StartClients(sim, 10, [&](int index) -> FlowTask<> {
      const Session session = co_await Connect(kUrl);
      co_await Delay(1min);
      sum += (co_await session.Call<Answer>(Numbered<Ask>(index))).number();
    });
    sim.Run();
    EXPECT_EQ(sum, 45);
    EXPECT_GE(sim.Elapsed(), 1min);
  });
}

TEST(Simulation, TheSeedPicksTheOrderEvenWithoutFaults) {
  std::set<std::vector<int64_t>> orders;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Simulation sim(seed);
    std::vector<int64_t> order;
    const OneScene server(
        sim, [&](Scene& scene) { scene.On([&](Session, const Ask& ask) { order.push_back(ask.number()); }); });
    const auto clients = StartClients(
        sim, 3, [](int index) -> FlowTask<> { (co_await Connect(kUrl)).Send(Numbered<Ask>(index)).value(); });
    sim.RunFor(1s);
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 6);
}

TEST(Simulation, AMessageLargerThanTheLinkArrivesWholeThroughSplitReads) {
  ForEachSeed(10, {.faults = {.split = 0.9}, .link_bytes = 1000}, [](Simulation& sim) {
    Ask sent;
    while (sent.padding().size() < 100'000) *sent.mutable_padding() += std::to_string(sim.Random());
    const OneScene server(sim, [&](Scene& scene) {
      scene.On([&](Session, const Ask& ask) { return Numbered<Answer>(ask.padding() == sent.padding() ? 1 : 0); });
    });
    Player player(sim);
    const Duration before = sim.Elapsed();
    EXPECT_EQ(player.Wait(player.session.Call<Answer>(sent)).number(), 1);
    EXPECT_GT(sim.Elapsed() - before, 100 * 100us) << "each linkful needs a round trip";
  });
}

TEST(Simulation, ASceneThatOutrunsItsNetworkThreadDoesNotWaitForEver) {
  Simulation sim;
  Config config;
  config.limits.outbound_total_bytes = 1 << 20;
  const OneScene server(
      sim,
      [](Scene& scene) {
        scene.On([](Session session, const Ask&) {
          Ask large;
          large.set_padding(std::string(100'000, 'x'));
          for (int i = 0; i < 100; ++i) session.Send(large);
          return Answer();
        });
      },
      config);
  Player player(sim);
  player.On([](Session, const Ask&) {});
  EXPECT_EQ(player.Call(1).code(), Code::kUnavailable) << "ten times the budget cannot wait for one client";
}

TEST(Simulation, FaultsCanBeSwitchedOnAndOff) {
  Simulation sim;
  const OneScene server(sim, Echo);
  Player first(sim);
  sim.SetFaults({.disconnect = 1});
  EXPECT_EQ(first.Call(1).code(), Code::kUnavailable);
  sim.SetFaults({});
  EXPECT_TRUE(Player(sim).Call(1));
}

TEST(Simulation, OnlyUnreliableMessagesAreLost) {
  Simulation sim(1, {.faults = {.loss = 0.5}});
  std::array<int, 2> arrived{};
  const OneScene server(sim,
                        [&](Scene& scene) { scene.On([&](Session, const Ask& ask) { ++arrived.at(ask.number()); }); });
  const Player player(sim);
  for (int i = 0; i < 200; ++i) {
    player.session.Send(Numbered<Ask>(0)).value();
    player.session.SendUnreliable(Numbered<Ask>(1)).value();
  }
  sim.RunFor(1s);
  EXPECT_EQ(arrived[0], 200);
  EXPECT_NEAR(arrived[1], 100, 30);
}

TEST(Simulation, AnySchemeGivesALink) {
  for (const char* url :
       {"tls://game.example:1", "ws://game.example:1", "wss://game.example:1", "kcp://game.example:1"}) {
    Simulation sim;
    const OneScene server(sim, Echo, {.listen = {url}});
    SimClient client(sim);
    EXPECT_EQ(client.Wait(client.Wait(Connect(url)).Call<Answer>(Numbered<Ask>(7))).number(), 7) << url;
  }
}

TEST(Simulation, CutTellsBothEndsAndSparesOtherClients) {
  Simulation sim;
  int left = 0;
  const OneScene server(sim, [&](Scene& scene) {
    Echo(scene);
    scene.OnDisconnect([&](Session, const Status&) { ++left; });
  });
  Player cut(sim);
  Player spared(sim);
  cut.machine().Cut();
  sim.RunFor(10ms);
  EXPECT_FALSE(cut.session.IsOpen());
  EXPECT_EQ(left, 1);
  EXPECT_TRUE(spared.Call(1));
}

TEST(Simulation, WedgeTellsNeitherEndAndSparesNewLinks) {
  Simulation sim;
  int left = 0;
  const OneScene server(sim, [&](Scene& scene) {
    Echo(scene);
    scene.OnDisconnect([&](Session, const Status&) { ++left; });
  });
  Player player(sim);
  player.machine().Wedge();
  EXPECT_EQ(player.Call(1).code(), Code::kDeadlineExceeded);
  player.session.Close();
  player.session = player.Wait(Connect(kUrl));
  EXPECT_TRUE(player.Call(1));
  sim.RunFor(5s);
  EXPECT_EQ(left, 0);
}

TEST(Simulation, AnOfflineMachineCannotDialAndItsLinksCarryOnAfterwards) {
  Simulation sim;
  const OneScene server(sim, Echo);
  Player player(sim);
  player.machine().SetOnline(false);
  EXPECT_THROW(player.Wait(Connect(kUrl)), RpcError);
  sim.After(3s, [&] { player.machine().SetOnline(true); });
  EXPECT_TRUE(player.Call(1));
  EXPECT_GE(sim.Elapsed(), 3s);
}

TEST(Simulation, MachinesThatListenOnOnePortAreReachedByName) {
  Simulation sim;
  const auto says = [](int64_t number) {
    return [number](Scene& scene) { scene.On([number](Session, const Ask&) { return Numbered<Answer>(number); }); };
  };
  const Config config{.listen = {"tcp://0.0.0.0:80"}};
  SimMachine& east = sim.AddMachine("east");
  const OneScene one(east, says(1), config);
  const OneScene two(sim.AddMachine("west"), says(2), config);
  EXPECT_THROW(OneScene(east, says(3), config), StartupError);
  sim.AddMachine("north");
  SimClient client(sim);
  const auto ask = [&](const char* url) { return client.Wait(client.Wait(Connect(url)).Call<Answer>(Ask())).number(); };
  EXPECT_EQ(ask("tcp://west:80"), 2);
  EXPECT_EQ(ask("tcp://east:80"), 1);
  EXPECT_THROW(ask("tcp://north:80"), RpcError);
  EXPECT_THROW(ask("tcp://east:81"), RpcError);
}

TEST(Simulation, DelayedWorkRunsOnTimeUnlessItsMachineIsPaused) {
  Simulation sim;
  SimMachine& paused = sim.AddMachine();
  std::vector<Duration> times;
  const auto record = [&] { times.push_back(sim.Elapsed()); };
  paused.After(1s, record);
  sim.After(2s, record);
  sim.After(1h, record);
  paused.Pause(3s);
  sim.RunFor(1min);
  EXPECT_THAT(times, ElementsAre(2s, 3s));
}

TEST(Simulation, AWaitThatCannotEndThrows) {
  Simulation sim(1, {.patience = 1min});
  const OneScene server(sim, Echo);
  Player player(sim);
  player.Start([] { return Never(); });
  EXPECT_THROW(sim.Run(), SimulationStuck);
}

TEST(Simulation, ASecondOneAtTheSameTimeIsMisuse) {
  const Simulation sim;
  EXPECT_THROW(Simulation(2), FlowMisuse);
}

TEST(Simulation, NotesAreInTheTraceAndItsHash) {
  const auto run = [](const char* note) {
    Simulation sim;
    sim.RunFor(1500ms);
    sim.Note(note);
    EXPECT_THAT(sim.Trace(), HasSubstr(std::string("1.500000 ") + note));
    return sim.TraceHash();
  };
  EXPECT_EQ(run("won"), run("won"));
  EXPECT_NE(run("won"), run("lost"));
}

void CallAHandlerThatThrows(Simulation& sim) {
  const OneScene server(sim, [](Scene& scene) {
    scene.On([](Session, const Ask&) -> Answer { throw std::runtime_error("no such sword"); });
  });
  EXPECT_EQ(Player(sim).Call(1).code(), Code::kInternal);
}

TEST(Simulation, ALoggedErrorFailsTheTestUnlessExpected) {
  Simulation sim;
  EXPECT_NONFATAL_FAILURE(CallAHandlerThatThrows(sim), "no such sword");
  sim.ExpectError("no such sword");
  CallAHandlerThatThrows(sim);
}

TEST(Simulation, AnExpectedErrorThatNeverComesFailsTheTest) {
  EXPECT_NONFATAL_FAILURE(Simulation().ExpectError("no such sword"), "no such sword");
}

TEST(Simulation, WhatAClientsFlowThrowsFailsTheTest) {
  Simulation sim;
  SimClient client(sim);
  client.Start([]() -> FlowTask<> { co_await Connect(kUrl); });
  EXPECT_NONFATAL_FAILURE(sim.Run(), "Connection refused");
}

std::vector<uint64_t> SeedsWith(const char* variable, const char* value) {
  std::vector<uint64_t> seeds;
  const Variable set(variable, value);
  ForEachSeed(3, [&](Simulation& sim) { seeds.push_back(sim.Seed()); });
  return seeds;
}

TEST(Simulation, TheEnvironmentChoosesTheSeeds) {
  const Variable no_replay("TROUPE_SEED", "");
  EXPECT_THAT(SeedsWith("TROUPE_SEEDS", ""), ElementsAre(1, 2, 3));
  EXPECT_THAT(SeedsWith("TROUPE_SEEDS", "2"), ElementsAre(1, 2));
  EXPECT_THAT(SeedsWith("TROUPE_SEED", "77"), ElementsAre(77));
  EXPECT_THROW(SeedsWith("TROUPE_SEED", "7x"), std::invalid_argument);
  EXPECT_THROW(SeedsWith("TROUPE_SEEDS", "0"), std::invalid_argument);
}

}  // namespace
}  // namespace simtest
