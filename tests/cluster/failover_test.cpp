// Nodes that come and go: joining, exactly-one Scenes, recovery and drain.
#include "realm.h"

namespace troupe::test {
namespace {

TEST(Nodes, OneThatWaitsForEtcdStopsWhenAsked) {
  Simulation simulation;
  SimCluster cluster(
      simulation, [](Server& server, SimMachine& machine) { machine.After(1s, [&server] { server.RequestStop(); }); });
  cluster.etcd().Stop();
  EXPECT_THAT([&] { cluster.Add("a"); }, ::testing::ThrowsMessage<StartupError>(::testing::HasSubstr("asked to stop")));
  EXPECT_LT(simulation.Elapsed(), 3s);
}

TEST(ExactlyOne, MovesOnFromANodeThatCannotSetItUp) {
  ForEachSeed(5, [](Simulation& simulation) {
    simulation.ExpectError("out of order");
    Realm realm(simulation);
    realm.more = [&](Scene& scene) {
      if (scene.Name() == "matchmaker" && !realm.matchmakers.contains("b")) {
        realm.seen.emplace_back("tried");
        throw std::runtime_error("out of order");
      }
    };
    SimNode& broken = realm.cluster.Add("a", {"gate", "matchmaker"});
    simulation.RunFor(10s);
    EXPECT_GE(realm.seen.size(), 3);  // With no other node, it keeps trying.
    realm.cluster.Add("b", {"matchmaker"});
    simulation.RunFor(2s);
    EXPECT_EQ(realm.Ask(broken, "matchmaker"), "b");
  });
}

struct Trio : Realm {
  explicit Trio(Simulation& simulation) : Realm(simulation) {
    for (const char* name : {"a", "b", "c"}) cluster.Add(name, {"gate", "matchmaker"});
    cluster.Settle();
  }

  SimNode& Leader() {
    EXPECT_EQ(matchmakers.size(), 1);
    return cluster.nodes().at(matchmakers.empty() ? 3 : matchmakers.begin()->front() - 'a');
  }

  void ExpectAllReachTheLeader() {
    const std::string leader = Leader().machine().Name();
    for (SimNode& node : cluster.nodes()) {
      if (node.Running()) {
        EXPECT_EQ(Ask(node, "matchmaker"), leader);
      }
    }
  }
};

TEST(ExactlyOne, FailsOverWithinTheLeaseAndAtOnceAfterADrain) {
  ForEachSeed(5, [](Simulation& simulation) {
    Trio trio(simulation);
    trio.ExpectAllReachTheLeader();
    trio.Leader().Crash();
    EXPECT_TRUE(trio.cluster.RunUntil([&] { return !trio.matchmakers.empty(); }, 9s));
    trio.cluster.Settle();
    trio.ExpectAllReachTheLeader();

    SimNode& second = trio.Leader();
    second.server().RequestDrain();
    const auto moved = [&] {
      EXPECT_LE(trio.matchmakers.size(), 1);
      return !trio.matchmakers.empty() && &trio.Leader() != &second;
    };
    EXPECT_TRUE(trio.cluster.RunUntil(moved, 500ms));
    trio.cluster.RunUntil([&] { return !second.Running(); }, 2s);
    trio.cluster.Settle();
    trio.ExpectAllReachTheLeader();
  });
}

TEST(ExactlyOne, ANodePausedPastItsLeaseReachesNobodyAndStops) {  // N2
  ForEachSeed(5, [](Simulation& simulation) {
    simulation.ExpectError("lost its lease");
    Realm realm(simulation);
    realm.more = [&](Scene& scene) {
      if (scene.Name() != "matchmaker") return;
      scene.OnTick([&scene, number = static_cast<int>(realm.matchmakers.size())](double) {
        scene.Find("east").Send(Make<Note>(number));
      });
    };
    SimNode& paused = realm.cluster.Add("a", {"matchmaker"});
    realm.cluster.Settle();
    realm.cluster.Add("b", {"matchmaker", "east"});
    realm.cluster.Settle();
    paused.machine().Pause(20s);
    simulation.RunFor(21s);
    EXPECT_THAT(realm.matchmakers, ElementsAre("b"));
    EXPECT_THAT(realm.notes, ::testing::AllOf(Contains(1), Contains(2)));
    EXPECT_TRUE(std::ranges::is_sorted(realm.notes));
    EXPECT_FALSE(paused.server().Ready());
    EXPECT_EQ(paused.Stop(), 1);
  });
}

TEST(Nodes, AllKilledAndRestartedOnNewAddressesFormAClusterAgain) {  // N4
  ForEachSeed(5, {.faults = kSlowness}, [](Simulation& simulation) {
    Trio trio(simulation);
    for (SimNode& node : trio.cluster.nodes()) node.Crash();
    const int64_t first = simulation.Between(0, 2);
    for (const int next : {0, 1, 2}) {
      simulation.RunFor(simulation.Between(0s, 6s));
      trio.cluster.nodes()[(first + next) % 3].Start();
    }
    trio.cluster.Settle();
    simulation.RunFor(2s);
    trio.ExpectAllReachTheLeader();
  });
}

TEST(Nodes, RecoverFromCrashesPausesAndPartitionsOnceTheyStop) {
  ForEachSeed(3, [](Simulation& simulation) {
    simulation.AllowError("lease");
    Trio trio(simulation);
    std::deque<SimNode>& nodes = trio.cluster.nodes();
    simulation.SetFaults(kAllFaults);
    for (int round = 0; round < 10; ++round) {
      SimNode& node = nodes[simulation.Between(0, 2)];
      const int64_t fault = simulation.Between(0, 5);
      if (fault == 0 && node.Running()) node.Crash();
      if (fault == 1) node.machine().Pause(simulation.Between(1s, 15s));
      if (fault == 2) node.machine().Partition(nodes[simulation.Between(0, 2)].machine());
      if (fault == 3) node.machine().Partition(trio.cluster.etcd().machine());
      if (fault >= 4) simulation.HealAll();
      if (fault >= 4 && !node.Running()) node.Start();
      trio.cluster.RunFor(simulation.Between(0s, 8s));
    }
    simulation.SetFaults({});
    simulation.HealAll();
    trio.cluster.RunFor(30s);
    for (SimNode& node : nodes) {
      if (!node.Running()) node.Start();
    }
    trio.cluster.Settle();
    trio.ExpectAllReachTheLeader();
  });
}

TEST(Drain, WaitsForTheHooksOfOneProcessAndTurnsNewClientsAway) {
  Simulation simulation;
  Server server({.drain_timeout = 5min});
  int rounds_left = 3;
  server.AddScene("gate", [&](Scene& scene) {
    scene.On([&scene](Session, const Echo&) { return Make<EchoReply>(0, scene.Draining() ? "draining" : "open"); });
    scene.OnDrain([&]() -> FlowTask<> {
      for (; rounds_left > 0; --rounds_left) co_await Delay(1min);
    });
  });
  server.Start(simulation);
  Player player(simulation, server.Urls()[0], "ann");
  EXPECT_EQ(player.Where(), "open");
  server.RequestDrain();
  EXPECT_FALSE(server.Ready());
  EXPECT_EQ(player.Where(), "draining");
  EXPECT_THROW(Player(simulation, server.Urls()[0], "bob"), RpcError);
  EXPECT_FALSE(server.Drained());
  EXPECT_EQ(server.Run(), 0);
  EXPECT_EQ(rounds_left, 0);
  EXPECT_LT(simulation.Elapsed(), 3min + 2s);
}

TEST(Drain, EndsAtItsDeadline) {
  Simulation simulation;
  Server server({.drain_timeout = 5min});
  server.AddScene("gate", [](Scene& scene) { scene.OnDrain([] { return Delay(1h); }); });
  server.Start(simulation);
  server.RequestDrain();
  server.Run();
  EXPECT_NEAR(ToSeconds(simulation.Elapsed()), 300, 1);
  EXPECT_EQ(simulation.CountLogged("drain_timeout"), 1);
}

}  // namespace
}  // namespace troupe::test
