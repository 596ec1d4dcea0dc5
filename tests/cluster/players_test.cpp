// Clients of a cluster: routing, logins and drains across nodes.
#include "realm.h"

namespace troupe::test {
namespace {

// Two gates, and a node with both zones.
struct Gates : Realm {
  explicit Gates(Simulation& simulation, const SimNode::Adjust& adjust = {})
      : Realm(simulation),
        one(cluster.Add("one", {"gate"}, adjust)),
        zones(cluster.Add("zones", {"*st"}, adjust)),
        two(cluster.Add("two", {"gate"}, adjust)) {
    cluster.Settle();
  }

  bool IsOnline(const UserId& user) {
    return In(zones, "east", [user](Scene& scene) { return scene.Users().IsOnline(user); });
  }

  SimNode& one;
  SimNode& zones;
  SimNode& two;
};

TEST(RemoteGuests, AreServedCalledAndBroadcastToInOrder) {
  ForEachSeed(5, {.faults = kSlowness}, [](Simulation& simulation) {
    Gates gates(simulation);
    Player ann(simulation, gates.one.Url(), "ann");
    Player bob(simulation, gates.one.Url(), "bob");
    Player cat(simulation, gates.two.Url(), "cat");
    for (Player* player : {&ann, &bob, &cat}) EXPECT_EQ(player->Go("east"), Code::kOk);
    EXPECT_EQ(ann.client.Wait(ann.session.Call<Answer>(Make<Secret>(41))).n(), 42);
    for (int n = 1; n <= 3; ++n) ann.session.Send(Make<Move>(n));
    EXPECT_EQ(ann.Where(), "zones ann");
    EXPECT_THAT(ann.pushes, ElementsAre(1, 2, 3));
    simulation.RunFor(2s);
    EXPECT_EQ(bob.pushes, ann.pushes);
    EXPECT_EQ(cat.pushes, ann.pushes);
  });
}

TEST(RemoteGuests, MoveBetweenNodesWithNoMessageLostOrSwapped) {
  ForEachSeed(5, {.faults = kSlowness}, [](Simulation& simulation) {
    Realm realm(simulation);
    realm.more = [&](Scene& scene) {
      scene.AddService("relay").On([&](Session guest, const Note& note) {
        realm.notes.push_back(note.n());
        if (note.n() % 10 == 0) guest.Rebind({scene.Find(scene.Name() == "east" ? "west" : "east"), "relay"});
      });
      if (scene.Name() != "gate") return;
      scene.OnConnect([&](Session session) { return session.Bind("relay", {scene.Find("east"), "relay"}); });
    };
    for (const char* scene : {"gate", "east", "west"}) realm.cluster.Add(scene, {scene});
    realm.cluster.Settle();
    Player ann(simulation, realm.cluster.nodes()[0].Url(), "ann");
    std::vector<int> sent;
    for (int n = 1; n <= 200; ++n) ann.session.Send(Make<Note>(sent.emplace_back(n)));
    simulation.RunUntil([&] { return realm.notes.size() == sent.size(); }, 30s);
    EXPECT_EQ(realm.notes, sent);
  });
}

TEST(RemoteGuests, EndOnBothSidesWhenTheLinkIsLostAndTheClientPlaysOn) {
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation, [](Config& config, ClusterConfig&) { config.limits.inbound_bytes = 4096; });
    Player ann(simulation, gates.one.Url(), "ann");
    for (int round = 0; round < 3; ++round) {
      ASSERT_EQ(ann.Go("east"), Code::kOk);
      gates.seen.clear();
      simulation.After(100ms, [&] { gates.zones.machine().Cut(); });
      ann.session.Send(Make<Buy>(500));
      const Duration began = simulation.Elapsed();
      EXPECT_EQ(ann.client.Wait(ann.session.TryCall<Receipt>(Make<Buy>(0, std::string(5000, 'x')))).code(),
                Code::kUnavailable);
      EXPECT_LT(simulation.Elapsed() - began, 110ms);
      gates.cluster.Settle();
      EXPECT_THAT(gates.seen, ElementsAre("unbound UNAVAILABLE", "bought", "left UNAVAILABLE"));
      EXPECT_EQ(ann.Where(), "NOT_BOUND");
    }
  });
}

TEST(RemoteGuests, AreNeverOrphanedByLinksThatKeepBreaking) {
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation);
    Player ann(simulation, gates.one.Url(), "ann");
    for (int round = 0; round < 60; ++round) {
      simulation.After(simulation.Between(0ms, 2ms), [&] { gates.zones.machine().Cut(); });
      EXPECT_THAT(ann.Go(round % 2 == 0 ? "east" : "west"), ::testing::AnyOf(Code::kOk, Code::kUnavailable));
      EXPECT_THAT(ann.Where(), ::testing::AnyOf("zones ann", "UNAVAILABLE", "NOT_BOUND", "UNIMPLEMENTED"));
      simulation.RunFor(simulation.Between(10ms, 60ms));
    }
    gates.cluster.Settle();
    EXPECT_EQ(ann.Go("east"), Code::kOk);
    const auto left =
        std::ranges::count_if(gates.seen, [](const std::string& line) { return line.starts_with("left"); });
    EXPECT_EQ(std::ranges::count(gates.seen, "connect"), left + 1);
  });
}

TEST(Logins, ANewOneAtAnotherGateWaitsForTheOldAndTakesItsBindings) {
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation);
    gates.two.machine().SkewWallClock(-1h);
    Player old(simulation, gates.one.Url(), "ann");
    old.Go("east");
    old.session.Send(Make<Buy>(2000));
    simulation.RunFor(100ms);
    Player fresh(simulation, gates.two.Url(), "ann");
    EXPECT_EQ(fresh.Where(), "zones ann");
    EXPECT_EQ(old.Closed().code, Code::kReplaced);
    EXPECT_THAT(gates.seen, ElementsAre("connect", "bought", "left REPLACED", "unbound REPLACED", "taken over"));
  });
}

TEST(Logins, OfManyAtOnceOneStaysAndNoTwoPlayTogether) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& simulation) {
    int playing = 0;
    Realm realm(simulation);
    realm.more = [&](Scene& scene) {
      scene.OnConnect([&](Session) { EXPECT_EQ(++playing, 1); });
      scene.OnDisconnect([&](Session, const Status&) -> FlowTask<> {
        co_await Delay(50ms);
        --playing;
      });
    };
    for (const char* name : {"a", "b", "c"}) realm.cluster.Add(name, {"gate"});
    realm.cluster.Settle();
    simulation.RunFor(2s);
    std::vector<Session> sessions(6);
    const auto clients = StartClients(simulation, 6, [&](int index) -> FlowTask<> {
      try {
        sessions[index] = co_await Connect(realm.cluster.nodes()[index % 3].Url(), {.token = "ann"});
      } catch (const RpcError& refusal) {
        EXPECT_EQ(refusal.code(), Code::kReplaced);
      }
    });
    simulation.RunFor(8s);
    EXPECT_EQ(playing, 1);
    EXPECT_EQ(std::ranges::count_if(sessions, &Session::IsOpen), 1);
  });
}

TEST(Logins, AUserWhoseGateIsKilledPlaysElsewhereWithinTheLease) {  // N1
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation);
    Player old(simulation, gates.one.Url(), "ann");
    old.Go("east");
    gates.one.Crash();
    const Duration killed = simulation.Elapsed();
    simulation.RunFor(1s);
    Player other(simulation, gates.two.Url(), "bob");
    EXPECT_EQ(other.Go("east"), Code::kOk);
    EXPECT_LT(simulation.Elapsed() - killed, 1100ms);
    Player fresh(simulation, gates.two.Url(), "ann");
    EXPECT_EQ(fresh.Go("east"), Code::kOk);
    EXPECT_LT(simulation.Elapsed() - killed, 9s);
  });
}

TEST(Logins, OneIsRefusedWhileTheOlderLivesOnBehindAPartition) {
  Simulation simulation;
  Gates gates(simulation);
  Player old(simulation, gates.one.Url(), "ann");
  simulation.RunFor(1s);
  gates.one.machine().Partition(gates.two.machine());
  Player fresh(simulation, gates.two.Url(), "ann");
  EXPECT_EQ(fresh.Closed().code, Code::kUnavailable);
  EXPECT_EQ(old.Go("east"), Code::kOk);
}

TEST(Logins, OneThatWaitsForALostNodeDoesNotHoldUpAShutdown) {
  Simulation simulation;
  Gates gates(simulation);
  Player old(simulation, gates.one.Url(), "ann");
  simulation.RunFor(1s);
  gates.one.machine().Partition(gates.two.machine());
  Player fresh(simulation, gates.two.Url(), "ann");
  EXPECT_EQ(gates.two.Stop(), 0);
}

TEST(Logins, TwoThatAPartitionLetInBecomeOneWhenItHeals) {
  Simulation simulation;
  Gates gates(simulation);
  gates.one.machine().Partition(gates.two.machine());
  simulation.RunFor(6s);
  Player old(simulation, gates.one.Url(), "ann");
  Player fresh(simulation, gates.two.Url(), "ann");
  simulation.HealAll();
  EXPECT_EQ(old.Closed().code, Code::kReplaced);
  EXPECT_EQ(fresh.Go("east"), Code::kOk);
}

TEST(Logins, AGateThatIsCutOffFromEverythingAdmitsNobody) {
  Simulation simulation;
  Gates gates(simulation);
  for (SimMachine* other : {&gates.two.machine(), &gates.zones.machine(), &gates.cluster.etcd().machine()}) {
    gates.one.machine().Partition(*other);
  }
  simulation.RunFor(10s);
  EXPECT_FALSE(gates.one.server().Ready());
  EXPECT_THROW(Player(simulation, gates.one.Url(), "ann"), RpcError);
  EXPECT_TRUE(gates.two.server().Ready());
}

TEST(Logins, AfterAnyFaultsEachUserHasOneSessionAndOneGuest) {
  ForEachSeed(3, [](Simulation& simulation) {
    simulation.AllowError("lease");
    Gates gates(simulation);
    std::deque<SimNode>& nodes = gates.cluster.nodes();
    SimClient client(simulation);
    const auto play = [](std::string url, std::string user) -> FlowTask<> {
      try {
        const Session session = co_await Connect(url, {.token = user});
        co_await session.Call<google::protobuf::Empty>(Make<OpenLatch>(0, "east"));
        co_await session.Call<Receipt>(Make<Buy>(300));
      } catch (const RpcError&) {
        // Any step may meet a fault.
      }
    };
    simulation.SetFaults(kAllFaults);
    for (int round = 0; round < 40; ++round) {
      SimNode& node = nodes[simulation.Between(0, 2)];
      const int64_t fault = simulation.Between(0, 11);
      if (fault == 0) node.machine().Cut();
      if (fault == 1) node.machine().Pause(simulation.Between(0s, 7s));
      if (fault == 2) node.machine().Partition(nodes[simulation.Between(0, 2)].machine());
      if (fault == 3 && node.Running() && &node != &gates.zones) node.Crash();
      if (fault == 4) simulation.HealAll();
      if (fault > 4 && !node.Running()) node.Start();
      client.Start(play, (simulation.Chance(0.5) ? gates.one : gates.two).Url(),
                   simulation.Chance(0.5) ? "ann" : "bob");
      gates.cluster.RunFor(simulation.Between(0ms, 800ms));
    }
    simulation.SetFaults({});
    simulation.HealAll();
    gates.cluster.RunFor(45s);
    for (SimNode& node : nodes) {
      if (!node.Running()) node.Start();
    }
    gates.cluster.Settle();
    Player ann(simulation, gates.one.Url(), "ann");
    Player bob(simulation, gates.two.Url(), "bob");
    EXPECT_EQ(ann.Go("east"), Code::kOk);
    EXPECT_EQ(bob.Go("east"), Code::kOk);
    EXPECT_EQ(gates.In(gates.zones, "east", [](Scene& scene) { return scene.Get<Group>().Size(); }), 2);
    ann.session.Close();
    bob.session.Close();
    simulation.RunFor(1s);
    EXPECT_FALSE(gates.IsOnline("ann") || gates.IsOnline("bob"));
  });
}

TEST(Users, AreFoundSentToAndKickedFromAnyNode) {
  Simulation simulation;
  Gates gates(simulation);
  EXPECT_FALSE(gates.IsOnline("ann"));
  Player ann(simulation, gates.one.Url(), "ann");
  simulation.RunFor(10ms);
  gates.zones.Stop();
  gates.zones.Start();
  gates.cluster.Settle();
  EXPECT_TRUE(gates.IsOnline("ann"));
  EXPECT_TRUE(gates.In(gates.zones, "east", [](Scene& scene) {
    return scene.Users().Send("ann", Make<Push>(7)) && scene.Users().Kick("ann", 1001, "enough");
  }));
  EXPECT_EQ(ann.Closed().code, 1001);
  EXPECT_THAT(ann.pushes, ElementsAre(7));
  simulation.RunFor(10ms);
  EXPECT_FALSE(gates.IsOnline("ann"));
}

TEST(Drain, AGateSendsItsClientsToAnotherWhereTheyKeepTheirBindings) {
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation);
    Player ann(simulation, gates.one.Url(), "ann");
    ann.Go("east");
    gates.one.server().RequestDrain();
    const std::string elsewhere = RedirectTarget(ann.Closed(), gates.one.Url());
    ASSERT_EQ(elsewhere, gates.two.Url());
    EXPECT_EQ(RedirectTarget({Code::kRedirected, elsewhere}, "tls://one:7777"), "");
    Player late(simulation, gates.one.Url(), "bob");
    Player again(simulation, elsewhere, "ann");
    EXPECT_EQ(again.Where(), "zones ann");
    EXPECT_TRUE(gates.cluster.RunUntil([&] { return !gates.one.Running(); }, 1s));
    EXPECT_EQ(late.Go("west"), Code::kOk);
  });
}

TEST(Drain, AGateWaitsOutALostLinkToTheOtherGate) {
  Simulation simulation;
  Gates gates(simulation);
  Player ann(simulation, gates.one.Url(), "ann");
  gates.one.machine().Partition(gates.two.machine());
  simulation.RunFor(6s);
  gates.one.server().RequestDrain();
  gates.cluster.RunFor(2s);
  simulation.HealAll();
  EXPECT_EQ(RedirectTarget(ann.Closed(), gates.one.Url()), gates.two.Url());
}

TEST(Drain, TheLastGateDoesNotWaitForAnother) {
  Simulation simulation;
  Gates gates(simulation);
  gates.two.Stop();
  Player ann(simulation, gates.one.Url(), "ann");
  const Duration began = simulation.Elapsed();
  EXPECT_EQ(gates.one.Drain(), 0);
  EXPECT_LT(simulation.Elapsed() - began, 2s);
  EXPECT_EQ(ann.Closed().code, Code::kUnavailable);
}

TEST(Etcd, AnOutageAndACompactionDropNoPlayer) {  // N6
  ForEachSeed(5, [](Simulation& simulation) {
    Gates gates(simulation);
    Player ann(simulation, gates.one.Url(), "ann");
    ann.Go("east");
    gates.cluster.etcd().Stop();
    gates.cluster.RunFor(simulation.Between(1s, 25s));
    EXPECT_EQ(Player(simulation, gates.two.Url(), "bob").Go("west"), Code::kOk);
    gates.cluster.etcd().Start();
    gates.one.machine().Partition(gates.cluster.etcd().machine());
    gates.cluster.Add("late", {"matchmaker"});
    gates.cluster.RunFor(1s);
    gates.cluster.etcd().Compact();
    simulation.HealAll();
    gates.cluster.Settle();
    EXPECT_EQ(gates.Ask(gates.one, "matchmaker"), "late");
    EXPECT_EQ(ann.Where(), "zones ann");
  });
}

}  // namespace
}  // namespace troupe::test
