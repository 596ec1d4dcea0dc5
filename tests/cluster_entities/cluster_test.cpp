// Entities on several nodes, which crash, pause, lose each other and drain.
#include <troupe/testing/sim_cluster.h>

#include "entity/game/game.h"

namespace entitytest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A node for each Scene, named after it: two gates and three zones.
struct Realm : Game {
  Realm(Simulation& sim, bool stored) : Game(sim, stored) {}

  Realm& Open() {
    for (const char* name : {"gate", "door", "east", "west", "north"}) nodes[name] = &cluster.Add(name, {name});
    cluster.Settle();
    return *this;
  }

  void AddScenes(Server& server) {
    for (const char* name : {"gate", "door"}) {
      server.AddScene(name, [this](Scene& scene) { SetUpGate(scene); }, {.tick_rate = 200, .gate = true});
    }
    for (const char* name : kZones)
      server.AddScene(name, [this](Scene& scene) { SetUpZone(scene, {.listed = scene.Name() != unlisted}); },
                      {.tick_rate = 200});
  }

  // Only a store can bring an entity to life beside the copy on a node that has lost its lease, and it fences that one.
  void AllowFencedCopies() {
    if (!stored) return;
    may_be_stale = [this](const std::string& scene) {
      return !nodes[scene]->Running() || nodes[scene]->cluster().membership()->CurrentStanding() != Standing::kMember;
    };
  }

  // Ends every fault, restarts what has stopped, and lets the timers run out.
  void Recover() {
    cluster.RunFor(25s);
    sim.HealAll();
    cluster.RunFor(5s);
    for (SimNode& node : cluster.nodes()) {
      if (!node.Running()) node.Start();
    }
    cluster.Settle();
    cluster.RunFor(20s);
  }

  std::string unlisted;
  std::map<std::string, SimNode*> nodes;
  SimCluster cluster{sim, [this](Server& server, SimMachine&) { AddScenes(server); }};
};

void AllowExpulsion(Simulation& sim) { sim.AllowError("lease"); }

TEST(Nodes, E1_StreamsFromAClientAndOtherNodesSurviveAHundredTransfers) {
  ForEachSeed(2, [](Simulation& sim) {
    Realm realm(sim, sim.Seed() % 2 == 0);
    realm.Wander(100);
    realm.Open();
    sim.SetFaults(kSlowness);
    realm.CheckStreamsThroughTransfers(realm.nodes["gate"]->Url(), 100);
  });
}

enum class Mishap : uint8_t {
  kSourceCrashes,
  kTargetCrashes,
  kSourceSleepsPastItsLease,
  kTargetSleepsPastItsLease,
  kSourceNaps,
  kPartition,
  kLinksReset,
  kGateCrashes,
  kCount,
};

// Moves Ann from east to west, and strikes once, when the transfer reaches `phase`.
class Ordeal {
 public:
  Ordeal(Simulation& sim, bool stored, std::string phase, Mishap mishap)
      : sim_(sim), phase_(std::move(phase)), mishap_(mishap), realm_(sim, stored) {
    AllowExpulsion(sim);
    realm_.end_abandoned = true;
    realm_.AllowFencedCopies();
    realm_.Watch([this](const std::string& reached) { return Strike(reached); });
    realm_.Open();
  }

  void Run() {
    Player ann(sim_, "ann", realm_.nodes["gate"]->Url());
    ASSERT_EQ(ann.Enter(realm_.AddressOf("north")), Code::kOk);
    ASSERT_TRUE(ann.Ask(MakeSpend(30)));
    ASSERT_TRUE(ann.Ask(MakeGo(realm_.AddressOf("east"))));
    ASSERT_EQ(ann.Ask(Where())->scene(), "east");
    realm_.Start("door", [this]() -> FlowTask<> {
      for (const int64_t number : UpTo(20)) {
        id_.Send(MakeStep("door", number));
        co_await Delay(5ms);
      }
    });
    sim_.RunFor(sim_.Between(10ms, 50ms));
    armed_ = true;
    realm_.With(id_, [this](Entity entity) {
      entity.Transfer(realm_.AddressOf("west"));
      Strike("asked");
    });
    sim_.RunUntil([this] { return !armed_; });
    if (SimNode* victim = Victim(); victim != nullptr) victim->Crash();
    realm_.Recover();
    Check(ann);
  }

 private:
  SimMachine& Machine(const char* name) { return realm_.nodes[name]->machine(); }

  SimNode* Victim() {
    if (mishap_ == Mishap::kSourceCrashes) return realm_.nodes["east"];
    if (mishap_ == Mishap::kTargetCrashes) return realm_.nodes["west"];
    return mishap_ == Mishap::kGateCrashes ? realm_.nodes["gate"] : nullptr;
  }

  Fate Strike(const std::string& reached) {
    if (reached != phase_ || !std::exchange(armed_, false)) return Fate::kOnTime;
    if (mishap_ == Mishap::kSourceSleepsPastItsLease) Machine("east").Pause(20s);
    if (mishap_ == Mishap::kTargetSleepsPastItsLease) Machine("west").Pause(20s);
    if (mishap_ == Mishap::kSourceNaps) Machine("east").Pause(3s);
    if (mishap_ == Mishap::kPartition) Machine("east").Partition(Machine("west"));
    if (mishap_ == Mishap::kLinksReset) Machine(sim_.Chance(0.5) ? "east" : "west").Cut();
    return Fate::kOnTime;
  }

  void Check(Player& ann) {
    const std::vector<int64_t>& heard = realm_.heard["door"];
    EXPECT_EQ(std::set(heard.begin(), heard.end()).size(), heard.size()) << "a message ran twice";
    const bool zone_died = mishap_ < Mishap::kSourceNaps;
    if (!zone_died || !realm_.stored) EXPECT_TRUE(std::ranges::is_sorted(heard));
    if (mishap_ == Mishap::kSourceNaps || mishap_ == Mishap::kPartition) EXPECT_EQ(heard, UpTo(20));

    // The entity lives just if its client can still reach it.
    const Result<Place> seen = ann.Ask(Where());
    if (!seen) EXPECT_THAT(realm_.live[id_], IsEmpty()) << "an orphan";
    if (seen) EXPECT_THAT(realm_.live[id_], ElementsAre(seen->scene()));
    if (mishap_ == Mishap::kSourceNaps || mishap_ == Mishap::kPartition) EXPECT_TRUE(seen);

    const Result<Place> found = realm_.Ask(id_, Where(), "north");
    if (!seen && !realm_.stored) {
      EXPECT_EQ(found.code(), Code::kEntityGone);
      return;
    }
    ASSERT_TRUE(found) << found.error().what();
    EXPECT_EQ(found->gold(), 70);
    const std::string next = found->scene() == "north" ? "east" : "north";
    EXPECT_TRUE(realm_.Ask(id_, MakeGo(realm_.AddressOf(next)), "door"));
    EXPECT_EQ(realm_.WhereIs(id_, "door"), next);
  }

  Simulation& sim_;
  const std::string phase_;
  const Mishap mishap_;
  bool armed_ = false;
  Realm realm_;
  const EntityId id_ = realm_.hero.Id("ann");
};

class E2 : public testing::TestWithParam<const char*> {};

TEST_P(E2, NoFailureOfANodeAtThisPhaseLeavesTwoCopiesOrAnOrphan) {
  for (int mishap = 0; mishap < static_cast<int>(Mishap::kCount); ++mishap) {
    ForEachSeed(1, [&](Simulation& sim) {
      const bool stored = NeedsStore(GetParam()) || sim.Seed() % 3 == 0;
      SCOPED_TRACE(fmt::format("stored: {}, mishap: {}", stored, mishap));
      Ordeal(sim, stored, GetParam(), static_cast<Mishap>(mishap)).Run();
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Nodes, E2, testing::ValuesIn(kPhases), NameOfPhase);

void StrikeAtRandom(Simulation& sim, Realm& realm) {
  const auto any = [&]() -> SimNode& { return *realm.nodes[kZones[sim.Between(0, 2)]]; };
  SimNode& node = any();
  if (!node.Running()) return node.Start();
  switch (sim.Between(0, 5)) {
    case 0:
      return node.Crash();
    case 1:
      return node.machine().Pause(sim.Between(100ms, 15s));
    case 2:
      return node.machine().Partition(sim.Chance(0.5) ? any().machine() : realm.nodes["gate"]->machine());
    case 3:
      return node.machine().Cut();
    default:
      return sim.HealAll();
  }
}

TEST(Nodes, WanderersAreNeverDoubledAndAllIsWellOnceTheFaultsStop) {
  ForEachSeed(2, [](Simulation& sim) {
    AllowExpulsion(sim);
    sim.AllowError("was not saved: lost on the way");
    bool stop = false;
    std::map<std::string, int64_t> sent;
    Realm realm(sim, sim.Seed() % 2 == 0);
    realm.AllowFencedCopies();
    realm.Open();
    std::vector<EntityId> ids;
    ids.reserve(kZones.size());
    for (const char* zone : kZones) ids.push_back(realm.stored ? realm.Ensure(zone, zone) : realm.Create(zone));
    for (const EntityId& id : ids) {
      realm.Ask(id, MakeGo(realm.AddressOf(realm.WhereIs(id) == "east" ? "west" : "east"))).value();
      realm.Start("gate", [&]() -> FlowTask<> {
        while (!stop) {
          id.Send(MakeStep(id.Text(), ++sent[id.Text()]));
          id.Send(MakeGo(CurrentScene().Find(kZones[sim.Between(0, 2)])));
          co_await Delay(sim.Between(0ms, 600ms));
        }
      });
    }
    realm.cluster.RunFor(1s);
    sim.SetFaults(kSlowness);
    realm.vault.loss = 0.05;
    for (int fault = 0; fault < 8; ++fault) {
      StrikeAtRandom(sim, realm);
      realm.cluster.RunFor(sim.Between(0ms, 4s));
    }
    stop = true;
    realm.vault.loss = 0;
    realm.Recover();
    for (const EntityId& id : ids) {
      const std::vector<int64_t>& heard = realm.heard[id.Text()];
      EXPECT_EQ(std::set(heard.begin(), heard.end()).size(), heard.size()) << "a message ran twice";
      if (!realm.stored) EXPECT_TRUE(std::ranges::is_sorted(heard));
      const std::string where = realm.WhereIs(id, "door");
      if (realm.stored || !realm.live[id].empty()) EXPECT_THAT(realm.live[id], ElementsAre(where));
      if (realm.live[id].empty()) EXPECT_EQ(where, "ENTITY_GONE");
      EXPECT_EQ(realm.WhereIs(id, "gate"), where);
    }
  });
}

TEST(Nodes, ARollingDrainOfEveryZoneLosesNoEntitySessionOrMessage) {
  ForEachSeed(2, [](Simulation& sim) {
    bool stop = false;
    std::map<std::string, int64_t> sent;
    Realm realm(sim, sim.Seed() % 2 == 0);
    realm.Open();
    Player ann(sim, "ann", realm.nodes["gate"]->Url());
    ASSERT_EQ(ann.Enter(realm.AddressOf("east")), Code::kOk);
    std::vector<EntityId> ids;
    while (ids.size() < 20)
      ids.push_back(realm.stored ? realm.Ensure(std::to_string(ids.size()), "east") : realm.Create("east"));
    for (const EntityId& id : ids) realm.Ask(id, MakeSpend(1)).value();
    sim.SetFaults(kSlowness);
    ann.Start(Stream<Session>, std::ref(sim), ann.session, "ann", &stop, &sent["ann"]);
    realm.Start("gate", [&] { return Stream(sim, ids[0], "gate", &stop, &sent["gate"]); });
    for (const char* zone : kZones) {
      EXPECT_EQ(realm.nodes[zone]->Drain(), 0);
      realm.Start("gate", [&, zone]() -> FlowTask<> {
        for (const EntityId& id : ids) id.Send(MakeStep(std::string("after ") + zone, 0));
        co_return;
      });
      realm.nodes[zone]->Start();
      realm.cluster.Settle();
    }
    stop = true;
    sim.RunFor(3s);
    EXPECT_TRUE(ann.Ask(Where()));
    for (const auto& [sender, last] : sent) EXPECT_EQ(realm.heard[sender], UpTo(last)) << sender;
    for (const char* zone : kZones) EXPECT_EQ(realm.heard[std::string("after ") + zone].size(), ids.size()) << zone;
    // The door has never heard of them, and the node that made their ids has gone.
    for (const EntityId& id : ids) EXPECT_EQ(realm.Ask(id, Where(), "door")->gold(), 99);
    EXPECT_EQ(realm.Count("leave closed") + realm.Count("arrive loaded"), 0U);
  });
}

TEST(Nodes, AnEntityWaitsForItsGateToAttachAgainAfterALostLink) {
  Simulation sim;
  Realm realm(sim, false);
  realm.end_abandoned = true;
  realm.Open();
  Player ann(sim, "ann", realm.nodes["gate"]->Url());
  ASSERT_EQ(ann.Enter(realm.AddressOf("east")), Code::kOk);
  ASSERT_TRUE(ann.Ask(MakeSpend(30)));
  realm.nodes["east"]->machine().Cut();
  sim.RunFor(3s);
  EXPECT_EQ(ann.Ask(Where()).code(), Code::kNotBound);
  ASSERT_EQ(ann.Enter(), Code::kOk);
  sim.RunFor(30s);
  EXPECT_EQ(ann.Ask(Where())->gold(), 70);
}

TEST(Nodes, AStoredEntityOfANodeThatItsSuccessorsNeverKnewLoadsAtTheFirstCall) {
  Simulation sim;
  Realm realm(sim, true);
  const EntityId id = realm.Open().Ensure("ann", "west");
  realm.Ask(id, MakeGo(realm.AddressOf("east"))).value();
  sim.RunFor(1s);
  for (SimNode& node : realm.cluster.nodes()) node.Crash();
  realm.Recover();
  EXPECT_EQ(realm.Ask(id, Where())->gold(), 100);
}

TEST(Nodes, ADrainWithNowhereToGoEndsAndSaves) {
  Simulation sim;
  Realm realm(sim, true);
  const EntityId id = realm.Open().Ensure("ann", "east");
  for (const char* zone : {"west", "north", "east"}) EXPECT_EQ(realm.nodes[zone]->Drain(), 0);
  EXPECT_EQ(realm.log.back(), "east leave closed");
  EXPECT_TRUE(realm.vault.rows[id].snapshot.has_value());
  EXPECT_LT(sim.Elapsed(), 30s);
}

TEST(Nodes, NodesThatEnsureOneKeyAtOnceGetOneEntity) {
  ForEachSeed(6, [](Simulation& sim) {
    std::vector<Address> places;
    Realm realm(sim, sim.Seed() % 3 == 0);
    realm.Open();
    sim.SetFaults(kSlowness);
    for (const char* zone : kZones) {
      realm.Start(zone, [&, zone]() -> FlowTask<> {
        const Address place = co_await realm.hero.Id("ann").Ensure(realm.AddressOf(zone));
        places.push_back(place);
      });
    }
    sim.RunUntil([&] { return places.size() == kZones.size(); }, 1min);
    ASSERT_EQ(places.size(), kZones.size());
    EXPECT_THAT(places, testing::Each(places[0]));
    EXPECT_EQ(realm.Count("arrive"), 1U);
  });
}

TEST(Nodes, AKeyIsNotCreatedAgainWhileItsNodeIsOnlyCutOff) {
  Simulation sim;
  Realm realm(sim, false);
  const EntityId id = realm.Open().Ensure("ann", "east");
  realm.nodes["east"]->machine().Partition(realm.nodes["west"]->machine());
  realm.In("west", [&]() -> FlowTask<> { EXPECT_THROW(co_await id.Ensure(realm.AddressOf("west")), RpcError); });
  realm.Recover();
  EXPECT_EQ(realm.WhereIs(realm.Ensure("ann", "west"), "west"), "east");
}

TEST(Nodes, AnEntityOnANodeWithNoListedHostIsFoundAndNotCreatedAgain) {
  Simulation sim;
  Realm realm(sim, false);
  realm.unlisted = "east";
  const EntityId id = realm.Open().Ensure("bob", "east");
  for (const char* name : {"west", "north"}) realm.nodes[name]->Crash();  // They forget the trail that the claim left.
  realm.Recover();
  EXPECT_EQ(realm.WhereIs(id, "door"), "east");
  realm.Ensure("bob", "north");
  EXPECT_THAT(realm.live[id], ElementsAre("east"));
}

TEST(Nodes, R4_ChainsAreLetInAndDeadlocksFoundAcrossNodes) {
  ForEachSeed(3, [](Simulation& sim) {
    std::vector<uint32_t> codes;
    Realm realm(sim, false);
    const EntityId a = realm.Open().Create("east");
    const EntityId b = realm.Create("west");
    EXPECT_TRUE(realm.Ask(a, MakeRelay({b.Text(), "north", a.Text()})));
    const auto call = [&](const EntityId& first, const EntityId& second) -> FlowTask<> {
      const Relay relay = MakeRelay({second.Text()}, 200);
      const Result<Place> place = co_await first.TryCall<Place>(relay);
      codes.push_back(place.code());
    };
    realm.Start("gate", [&] { return call(a, b); });
    realm.Start("door", [&] { return call(b, a); });
    sim.RunFor(1s);
    EXPECT_THAT(codes, testing::UnorderedElementsAre(Code::kOk, Code::kDeadlock));
  });
}

}  // namespace
}  // namespace entitytest
