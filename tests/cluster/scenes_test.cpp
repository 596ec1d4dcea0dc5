// Scenes on different nodes: mail, finding each other, and faults of their links.
#include <numeric>

#include "realm.h"

namespace troupe::test {
namespace {

std::vector<int> Count(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Two nodes: a gate, and the zone "east".
struct Pair : Realm {
  explicit Pair(Simulation& simulation, const SimNode::Adjust& adjust = {})
      : Realm(simulation), gate(cluster.Add("a", {"gate"}, adjust)), zone(cluster.Add("b", {"east"}, adjust)) {
    cluster.Settle();
    east = zone.server().Find("east");
  }

  uint32_t Buy(int milliseconds) {
    return In(gate, "gate", [=, this](Scene&) { return east.TryCall<Receipt>(Make<fixture::Buy>(milliseconds)); })
        .code();
  }
  bool EastLives() {
    return In(gate, "gate", [this](Scene&) { return static_cast<bool>(east); });
  }

  SimNode& gate;
  SimNode& zone;
  Address east;
};

TEST(Nodes, HostOnlyTheirScenesAndFindTheRest) {
  Simulation simulation;
  Pair pair(simulation);
  EXPECT_EQ(pair.scenes.size(), 2);
  EXPECT_THAT(pair.zone.server().Urls(), IsEmpty());
  EXPECT_EQ(pair.Ask(pair.gate, "east"), "b");
  EXPECT_EQ(pair.Ask(pair.gate, "west"), "NOT_FOUND");
  EXPECT_THAT([&] { pair.cluster.Add("c", {"eest"}); },
              ::testing::ThrowsMessage<StartupError>(::testing::HasSubstr("eest")));
}

TEST(Nodes, MessagesToANodeThatIsStillBeingConnectedArriveInOrder) {  // R6
  ForEachSeed(5, {.faults = kSlowness}, [](Simulation& simulation) {
    Realm realm(simulation);
    SimNode& zone = realm.cluster.Add("b", {"east"});
    realm.cluster.Settle();
    realm.more = [&](Scene& scene) {
      for (int n = 0; n < 1000; ++n) EXPECT_TRUE(scene.Find("east").Send(Make<Note>(n)));
    };
    realm.cluster.Add("a", {"gate"}, [&](Config&, ClusterConfig&) {
      realm.cluster.nodes().back().machine().Partition(zone.machine());
    });
    simulation.RunFor(1s);
    EXPECT_THAT(realm.notes, IsEmpty());
    simulation.HealAll();
    realm.cluster.RunUntil([&] { return realm.notes.size() == 1000; }, 5s);
    EXPECT_EQ(realm.notes, Count(1000));
  });
}

TEST(Nodes, CallsOnALostLinkFailAtOnceAndThenWorkAgain) {
  ForEachSeed(5, [](Simulation& simulation) {
    Pair pair(simulation);
    simulation.After(100ms, [&] { pair.zone.machine().Cut(); });
    const Duration began = simulation.Elapsed();
    EXPECT_EQ(pair.Buy(5000), Code::kUnavailable);
    EXPECT_LT(simulation.Elapsed() - began, 110ms);
    pair.cluster.Settle();
    EXPECT_EQ(pair.Buy(1), Code::kOk);
  });
}

TEST(Nodes, ALinkThatDiscardsFailsCallsOnTimeAndWorksWhenItHeals) {  // N3
  ForEachSeed(5, [](Simulation& simulation) {
    Pair pair(simulation);
    pair.gate.machine().Wedge();
    pair.gate.machine().Partition(pair.zone.machine());
    const Duration began = simulation.Elapsed();
    EXPECT_EQ(pair.Buy(0), Code::kUnavailable);
    EXPECT_LT(simulation.Elapsed() - began, 5100ms);
    const Duration lost = simulation.Elapsed();
    EXPECT_EQ(pair.Buy(0), Code::kUnavailable);
    EXPECT_LT(simulation.Elapsed() - lost, 1ms);
    EXPECT_TRUE(pair.EastLives());
    simulation.HealAll();
    pair.cluster.Settle();
    EXPECT_EQ(pair.Buy(0), Code::kOk);
  });
}

TEST(Nodes, BrokenLinksMayLoseMessagesButNeverRepeatOrSwapThem) {
  ForEachSeed(5, [](Simulation& simulation) {
    Pair pair(simulation);
    Faults faults = kAllFaults;
    faults.disconnect = 0.03;
    simulation.SetFaults(faults);
    pair.In(pair.gate, "gate", [&](Scene&) -> FlowTask<bool> {
      for (int n = 0; n < 400; ++n) {
        pair.east.Send(Make<Note>(n));
        co_await NextFrame();
      }
      co_return true;
    });
    simulation.SetFaults({});
    EXPECT_GT(simulation.CountLogged("lost the link"), 0);
    EXPECT_GT(pair.notes.size(), 10);
    EXPECT_EQ(std::ranges::adjacent_find(pair.notes, std::greater_equal()), pair.notes.end());
  });
}

TEST(Nodes, AFullMailboxIsReportedAndLosesNothingThatWasAccepted) {
  Simulation simulation;
  Pair pair(simulation, [](Config& config, ClusterConfig&) { config.limits.mailbox_messages = 10; });
  const auto fill = [&](Scene&) {
    for (int n = 0; n < 10; ++n) pair.east.Send(Make<fixture::Buy>(1000));
    return std::ranges::all_of(Count(20), [&](int n) { return pair.east.Send(Make<Note>(n)).ok(); });
  };
  EXPECT_TRUE(pair.In(pair.gate, "gate", fill));
  EXPECT_EQ(pair.Buy(0), Code::kResourceExhausted);
  EXPECT_EQ(pair.In(pair.gate, "gate", [&](Scene&) { return pair.east.Send(Note()).code(); }),
            Code::kResourceExhausted);
  simulation.RunFor(2s);
  EXPECT_EQ(pair.notes, Count(20));
  EXPECT_EQ(pair.Buy(0), Code::kOk);
}

TEST(Nodes, ALinkThatIsNotReadRefusesMessagesAtItsBound) {
  Simulation simulation;
  Pair pair(simulation, [](Config&, ClusterConfig& cluster) { cluster.link_bytes = 256 << 10; });
  pair.zone.machine().Pause(2s);
  const auto flood = [&](Scene&) -> FlowTask<int> {
    int sent = 0;
    for (; sent < 1000 && pair.east.Send(Make<Note>(sent, std::string(1024, 'x'))); ++sent) {
      if (sent % 50 == 0) co_await NextFrame();
    }
    co_return sent;
  };
  const int sent = pair.In(pair.gate, "gate", flood);
  EXPECT_THAT(sent, ::testing::AllOf(::testing::Gt(200), ::testing::Lt(400)));
  simulation.RunFor(3s);
  EXPECT_EQ(pair.notes, Count(sent));
}

TEST(Nodes, AnAddressIsFalseOnceItsNodeHasGoneEvenToOneThatNeverMetIt) {
  Simulation simulation;
  Pair pair(simulation);
  pair.zone.Crash();
  simulation.RunFor(1s);
  EXPECT_TRUE(pair.EastLives());
  pair.cluster.Settle();
  EXPECT_FALSE(pair.EastLives());
  EXPECT_EQ(pair.Buy(0), Code::kNotFound);

  pair.gate.Stop();
  int changes = 0;
  pair.more = [&](Scene& scene) { scene.OnScenesChanged([&] { ++changes; }); };
  pair.gate.Start();
  pair.cluster.Settle();
  changes = 0;
  EXPECT_TRUE(pair.EastLives());
  simulation.RunFor(100ms);
  EXPECT_FALSE(pair.EastLives());
  EXPECT_EQ(changes, 1);
}

TEST(Nodes, MadeUpAddressesCostEtcdLittleAndKeepNoNodeOut) {
  Simulation simulation;
  Pair pair(simulation);
  const uint64_t before = pair.cluster.etcd().Requests();
  pair.In(pair.gate, "gate", [](Scene& scene) -> FlowTask<bool> {
    for (int tick = 0; tick < 60; ++tick) {
      for (int n = 0; n < 100; ++n) Address(scene.Random()).Send(Note());
      co_await NextFrame();
    }
    co_return true;
  });
  EXPECT_LT(pair.cluster.etcd().Requests() - before, 20);
  pair.cluster.Add("c", {"west"});
  pair.cluster.Settle();
  EXPECT_EQ(pair.Ask(pair.gate, "west"), "c");
}

TEST(Nodes, WhatAStopHookSendsArrives) {
  ForEachSeed(5, {.faults = kSlowness}, [](Simulation& simulation) {
    Pair pair(simulation);
    pair.In(pair.gate, "gate", [&](Scene& scene) {
      scene.OnStop([&] { pair.east.Send(Make<Note>(7)); });
      return true;
    });
    EXPECT_EQ(pair.gate.Stop(), 0);
    simulation.RunFor(1s);
    EXPECT_THAT(pair.notes, ElementsAre(7));
    EXPECT_EQ(simulation.CountLogged("lost the link"), 0);
  });
}

TEST(Nodes, ATraceFollowsACallAcrossThem) {
  Simulation simulation;
  Realm realm(simulation);
  std::vector<uint64_t> traces;
  realm.more = [&](Scene& scene) {
    scene.OnInternal([&](Caller, const Secret&) -> FlowTask<Answer> {
      co_await Delay(1ms);
      traces.push_back(CurrentLogContext().trace);
      if (scene.Name() == "east") co_await scene.Find("west").Call<Answer>(Secret());
      co_return Answer();
    });
    if (scene.Name() != "gate") return;
    scene.On([&](Session, const Secret&) {
      traces.push_back(CurrentLogContext().trace);
      return scene.Find("east").Call<Answer>(Secret());
    });
  };
  for (const char* scene : {"gate", "east", "west"}) realm.cluster.Add(scene, {scene});
  realm.cluster.Settle();
  Player player(simulation, realm.cluster.nodes()[0].Url(), "ann");
  for (int call = 0; call < 2; ++call) player.client.Wait(player.session.Call<Answer>(Secret()));
  ASSERT_EQ(traces.size(), 6);
  EXPECT_THAT(traces, ElementsAre(traces[0], traces[0], traces[0], traces[3], traces[3], traces[3]));
  EXPECT_NE(traces[0], traces[3]);
}

TEST(Groups, NodesAgreeOnKeysAndOnlyADrainingNodesKeysMove) {
  Simulation simulation;
  Realm realm(simulation);
  realm.more = [](Scene& scene) { scene.OnDrain([] { return Delay(1min); }); };
  for (const char* name : {"a", "b", "c"}) realm.cluster.Add(name, {"gate", "east"});
  realm.cluster.Settle();
  std::deque<SimNode>& nodes = realm.cluster.nodes();
  const auto picks = [](Scene& scene) {
    std::vector<Address> picked;
    for (const int key : Count(300)) picked.push_back(scene.Scenes("zones").ByKey(std::to_string(key)));
    return picked;
  };
  const std::vector<Address> before = realm.In(nodes[0], "gate", picks);
  EXPECT_EQ(realm.In(nodes[1], "gate", picks), before);
  const Address leaving = nodes[2].server().Find("east");
  EXPECT_NEAR(std::ranges::count(before, leaving), 100, 30);

  nodes[2].server().RequestDrain();
  simulation.RunFor(1s);
  const std::vector<Address> after = realm.In(nodes[0], "gate", picks);
  for (const int key : Count(300)) EXPECT_EQ(after[key] == before[key], before[key] != leaving);
  EXPECT_EQ(realm.In(nodes[0], "gate", [](Scene& scene) { return scene.Scenes("zones").All().size(); }), 3);
  EXPECT_NE(nodes[2].server().Find("east"), leaving);
}

TEST(Groups, LeastLoadedFollowsOtherNodesLoadsAndSpreadsABurst) {
  Simulation simulation;
  Realm realm(simulation);
  realm.more = [](Scene& scene) {
    if (scene.Name() != "gate") scene.Scenes("zones").SetLoad(scene.Name() == "east" ? 10 : 4);
  };
  for (const char* scene : {"gate", "east", "west"}) realm.cluster.Add(scene, {scene});
  realm.cluster.Settle();
  simulation.RunFor(2s);
  const auto picks_of_west = [](Scene& scene) {
    return std::ranges::count_if(Count(10),
                                 [&](int) { return scene.Scenes("zones").LeastLoaded() == scene.Find("west"); });
  };
  EXPECT_EQ(realm.In(realm.cluster.nodes()[0], "gate", picks_of_west), 8);
}

TEST(Groups, ASceneBehindALostLinkIsChosenLast) {
  for (const int lost : {1, 2}) {
    Simulation simulation;
    Realm realm(simulation);
    SimNode& gate = realm.cluster.Add("a", {"gate"});
    for (const char* name : {"b", "c"}) realm.cluster.Add(name, {"east"});
    realm.cluster.Settle();
    std::deque<SimNode>& nodes = realm.cluster.nodes();
    gate.machine().Partition(nodes[lost].machine());
    simulation.RunFor(6s);
    const Address linked = nodes[3 - lost].server().Find("east");
    EXPECT_EQ(gate.server().Find("east"), linked);
    for (int pick = 0; pick < 2; ++pick) {
      EXPECT_EQ(realm.In(gate, "gate", [](Scene& scene) { return scene.Scenes("zones").LeastLoaded(); }), linked);
    }
    nodes[3 - lost].Crash();
    simulation.RunFor(1s);
    EXPECT_EQ(realm.Ask(gate, "east"), "UNAVAILABLE");
  }
}

TEST(Nodes, AskNoMoreOfEtcdWhenTheySendMore) {
  Simulation simulation;
  Pair pair(simulation);
  const auto requests_for = [&](int calls) {
    const uint64_t before = pair.cluster.etcd().Requests();
    const Duration end = simulation.Elapsed() + 30s;
    for (int call = 0; call < calls; ++call) EXPECT_EQ(pair.Ask(pair.gate, "east"), "b");
    simulation.RunFor(end - simulation.Elapsed());
    return pair.cluster.etcd().Requests() - before;
  };
  const uint64_t idle = requests_for(0);
  EXPECT_NEAR(requests_for(1000), idle, 4);
}

}  // namespace
}  // namespace troupe::test
