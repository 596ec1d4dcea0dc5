#include <gmock/gmock.h>
#include <troupe/membership.h>
#include <troupe/testing/sim_etcd.h>
#include <troupe/testing/simulation.h>

#include <deque>
#include <set>

namespace troupe {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr const char* kSeat = "matchmaker";
constexpr std::chrono::seconds kLease = 10s;

std::vector<NodeId> IdsIn(const ClusterView& view) {
  std::vector<NodeId> ids;
  ids.reserve(view.nodes.size());
  for (const ClusterNode& node : view.nodes) ids.push_back(node.id);
  return ids;
}

// A Membership on a machine of its own, which checks and records its events.
struct Node {
  Node(Simulation& sim, SimEtcd& etcd, NodeId id, const MembershipConfig& config = {})
      : id(id), machine(sim.AddMachine()), membership(machine, etcd.Connect(machine), config, Events()) {
    membership.Join(id, {});
  }

  MembershipEvents Events() {
    return {.on_view = [this](const std::shared_ptr<const ClusterView>& view) { See(*view); },
            .on_standing = [this](Standing standing) { standings.push_back(standing); },
            .on_elected = [this](const std::string&, int64_t) { EXPECT_FALSE(std::exchange(elected, true)); },
            .on_deposed = [this](const std::string&) { EXPECT_TRUE(std::exchange(elected, false)); }};
  }

  void See(const ClusterView& view) {
    EXPECT_GT(view.revision, last.revision);
    for (const NodeId before : IdsIn(last)) {
      if (view.Find(before) == nullptr) gone.insert(before);
    }
    for (const ClusterNode& node : view.nodes) {
      EXPECT_FALSE(gone.contains(node.id));
      const NodeInfo* before = last.Find(node.id);
      EXPECT_GE(node.info.load, before != nullptr ? before->load : 0) << "a late write undid a newer one";
    }
    last = view;
  }

  std::vector<NodeId> Sees() const { return IdsIn(*membership.View()); }

  const NodeId id;
  SimMachine& machine;
  ClusterView last;
  std::set<NodeId> gone;
  std::vector<Standing> standings;
  bool elected = false;
  Membership membership;
};

// Two nodes that stand for one election, which the first has won.
struct Pair : ::testing::Test {
  Pair() {
    a.membership.Campaign(kSeat);
    sim.RunUntil([&] { return a.elected; });
    b.membership.Campaign(kSeat);
    sim.RunFor(1s);
  }

  Simulation sim;
  SimEtcd etcd{sim};
  Node a{sim, etcd, 9};
  Node b{sim, etcd, 5};
};

TEST_F(Pair, NodesAreListedInJoinOrderAndGamesDoNotMix) {
  const Node stranger(sim, etcd, 5, {.prefix = "/troupe2"});
  sim.RunFor(1s);
  EXPECT_THAT(a.Sees(), ElementsAre(9, 5));
  EXPECT_THAT(stranger.Sees(), ElementsAre(5));
  EXPECT_FALSE(b.elected);
}

TEST_F(Pair, AnIdIsNeverAdmittedTwice) {
  const auto join = [&] { Node(sim, etcd, 9); };
  EXPECT_THAT(join, ThrowsMessage<std::runtime_error>(HasSubstr("used before")));
  EXPECT_EQ(a.membership.CurrentStanding(), Standing::kMember);
  a.membership.Leave();
  EXPECT_THAT(join, ThrowsMessage<std::runtime_error>(HasSubstr("used before")));
}

TEST_F(Pair, AJoinWaitsForEtcdAndThenGivesUpWithTheReason) {
  etcd.Stop();
  EXPECT_THAT([&] { Node(sim, etcd, 1); }, ThrowsMessage<std::runtime_error>(HasSubstr("not running")));
  sim.After(20s, [&] { etcd.Start(); });
  EXPECT_THAT(Node(sim, etcd, 2).Sees(), ElementsAre(9, 5, 2));
}

TEST_F(Pair, ResigningOrLeavingHandsOnAtOnceInALaterTerm) {
  const int64_t term = a.membership.Leads(kSeat).value();
  a.membership.Resign(kSeat);
  EXPECT_FALSE(a.membership.Leads(kSeat));
  ASSERT_TRUE(sim.RunUntil([&] { return b.elected; }, 100ms));
  EXPECT_GT(b.membership.Leads(kSeat).value(), term);
  a.membership.Campaign(kSeat);
  b.membership.Leave();
  EXPECT_FALSE(b.elected);
  ASSERT_TRUE(sim.RunUntil([&] { return a.elected; }, 100ms));
  EXPECT_THAT(a.Sees(), ElementsAre(9));
}

TEST(Membership, N1ACrashedNodeIsGoneWithOverASecondOfTheLeaseToSpare) {
  ForEachSeed(20, [](Simulation& sim) {
    const std::chrono::milliseconds lease(sim.Between(4000, 12000));
    SimEtcd etcd(sim);
    const Node survivor(sim, etcd, 1);
    const Node victim(sim, etcd, 2, {.lease = lease});
    sim.RunFor(sim.Between(1s, kLease));
    victim.machine.Crash();
    EXPECT_TRUE(sim.RunUntil([&] { return survivor.gone.contains(2); }, lease - 1400ms));
  });
}

TEST_F(Pair, ALeaseThatEtcdCannotKeepToIsRefused) {
  EXPECT_THROW(Node(sim, etcd, 1, {.lease = 3s}), std::invalid_argument);
  etcd.SetFaults({.least_ttl = 9s});
  EXPECT_THAT([&] { Node(sim, etcd, 2); }, ThrowsMessage<std::runtime_error>(HasSubstr("11s or more")));
  EXPECT_THAT(Node(sim, etcd, 3, {.lease = 11s}).Sees(), ElementsAre(9, 5, 3));
}

TEST_F(Pair, NodesAreOutOnceEtcdIsRestoredToAnEarlierRevision) {
  const auto restore = etcd.Snapshot();
  a.membership.Resign(kSeat);
  sim.RunUntil([&] { return b.elected; });
  b.machine.Partition(etcd.machine());  // It does not even hear its watch end.
  etcd.Stop();
  restore(false);
  etcd.Start();
  sim.HealAll();
  sim.RunFor(1s);
  EXPECT_THAT(a.standings, ElementsAre(Standing::kMember, Standing::kExpelled));
  EXPECT_THAT(b.standings, ElementsAre(Standing::kMember, Standing::kExpelled));
  EXPECT_THAT(Node(sim, etcd, 3).Sees(), ElementsAre(3));
}

TEST_F(Pair, NodesAreOutOnceAnotherEtcdClusterAnswers) {
  etcd.Stop();
  etcd.Snapshot()(true);
  etcd.Start();
  sim.RunFor(1s);
  EXPECT_THAT(a.standings, ElementsAre(Standing::kMember, Standing::kExpelled));
  EXPECT_FALSE(a.elected || b.elected);
}

TEST_F(Pair, N2ANodePausedPastItsLeaseLeadsNothingEvenBeforeItHearsSo) {
  a.machine.Pause(2 * kLease);
  sim.RunUntil([&] { return b.elected; });
  EXPECT_FALSE(a.membership.Leads(kSeat));
  EXPECT_EQ(a.membership.CurrentStanding(), Standing::kUnsure);
  sim.RunFor(2 * kLease);
  EXPECT_THAT(a.standings, ElementsAre(Standing::kMember, Standing::kUnsure, Standing::kExpelled));
  EXPECT_FALSE(a.elected);
  EXPECT_THAT(b.Sees(), ElementsAre(5));
}

TEST_F(Pair, ALeaderCutOffFromEtcdIsDeposedBeforeItsSuccessorIsElected) {
  a.machine.Partition(etcd.machine());
  sim.RunUntil([&] { return !a.elected; });
  EXPECT_FALSE(sim.RunUntil([&] { return b.elected; }, 750ms));
  EXPECT_TRUE(sim.RunUntil([&] { return b.elected; }, 1s));
}

TEST_F(Pair, N6AShortOutageChangesNothing) {
  for (int round = 0; round < 20; ++round) {
    etcd.Stop();
    sim.RunFor(6s);
    etcd.Start();
    sim.RunFor(sim.Between(kLease, 2 * kLease));
    a.machine.Partition(etcd.machine());
    sim.RunFor(4s);
    sim.HealAll();
    sim.RunFor(sim.Between(kLease, 2 * kLease));
  }
  EXPECT_THAT(a.standings, ElementsAre(Standing::kMember));
  EXPECT_TRUE(a.elected);
}

TEST_F(Pair, N6ALongOutageSuspendsTheLeaderAndExpelsNobody) {
  const auto term = a.membership.Leads(kSeat);
  etcd.Stop();
  sim.RunFor(10min);
  EXPECT_FALSE(a.elected);
  etcd.Start();
  sim.RunFor(3 * kLease);
  EXPECT_THAT(a.standings, ElementsAre(Standing::kMember, Standing::kUnsure, Standing::kMember));
  EXPECT_EQ(a.membership.Leads(kSeat), term);
  EXPECT_THAT(b.Sees(), ElementsAre(9, 5));
}

TEST_F(Pair, N6ADepartureIsSeenThoughItWasMissedAndCompactedAway) {
  b.machine.Partition(etcd.machine());
  a.membership.Leave();
  etcd.Compact();
  sim.HealAll();
  ASSERT_TRUE(sim.RunUntil([&] { return b.elected; }, kLease));
  EXPECT_THAT(b.Sees(), ElementsAre(5));
}

TEST_F(Pair, SyncBringsInWhatTheWatchMissed) {
  a.machine.Partition(etcd.machine());
  const Node late(sim, etcd, 3);
  std::vector<NodeId> seen;
  ASSERT_TRUE(a.membership.Sync([&] { seen = a.Sees(); }));
  sim.After(1s, [&] { sim.HealAll(); });
  sim.RunUntil([&] { return !seen.empty(); });
  EXPECT_THAT(seen, ElementsAre(9, 5, 3));
}

TEST_F(Pair, TheLoadOnEtcdDoesNotGrowWithTheRateOfChangeButDrainingGoesAtOnce) {
  uint32_t load = 0;
  const auto requests_in_20s = [&](Duration step) {
    const uint64_t before = etcd.Requests();
    for (const Instant end = sim.Now() + 20s; sim.Now() < end; sim.RunFor(step)) {
      a.membership.Update([&](NodeInfo& info) { info.load = ++load; });
    }
    return etcd.Requests() - before;
  };
  const uint64_t slowly = requests_in_20s(1s);
  EXPECT_LE(requests_in_20s(10ms), slowly + 2);
  a.membership.Update([](NodeInfo& info) { info.draining = true; });
  sim.RunFor(10ms);
  EXPECT_TRUE(b.membership.View()->Find(9)->draining);
  EXPECT_EQ(b.membership.View()->Find(9)->load, load);
}

// Five nodes under random faults. A node that is out is replaced, as a supervisor would.
class Storm {
 public:
  explicit Storm(Simulation& sim) : sim_(sim) {
    for (auto& node : nodes_) Replace(node);
  }

  void Rage() {
    etcd_.SetFaults({.lost_request = 0.05, .lost_reply = 0.05, .late = 0.1});
    for (int round = 0; round < 60; ++round) {
      Strike(nodes_[sim_.Between(0, 4)]);
      Watch(sim_.Between(0ms, sim_.Chance(0.5) ? 4000ms : 5ms));
    }
  }

  void Recover() {
    etcd_.SetFaults({});
    etcd_.Start();
    sim_.HealAll();
    Watch(4 * kLease);
    for (auto& node : nodes_) {
      if (!node || node->membership.CurrentStanding() != Standing::kMember) Replace(node);
      node->membership.Campaign(kSeat);
    }
    Watch(2 * kLease);
    EXPECT_EQ(std::ranges::count_if(nodes_, [](const auto& node) { return node->elected; }), 1);
    for (const auto& node : nodes_) {
      EXPECT_EQ(node->Sees().size(), nodes_.size());
      EXPECT_EQ(node->last.revision, nodes_[0]->last.revision);
    }
  }

 private:
  void Replace(std::unique_ptr<Node>& node) {
    if (node) node->machine.Crash();
    node.reset();
    try {
      node = std::make_unique<Node>(sim_, etcd_, ++last_id_, MembershipConfig{.join_timeout = 5s});
      node->membership.Campaign(kSeat);
    } catch (const std::runtime_error& error) {
      sim_.Note(error.what());
    }
  }

  void Strike(std::unique_ptr<Node>& node) {
    if (!node) return Replace(node);
    node->membership.Update([](NodeInfo& info) { info.details = std::to_string(++info.load); });
    switch (sim_.Between(0, 9)) {
      case 0:
        return Replace(node);
      case 1:
        return node->machine.Pause(sim_.Between(0s, 2 * kLease));
      case 2:
        return node->machine.Partition(etcd_.machine());
      case 3:
        return sim_.HealAll();
      case 4:
        return sim_.Chance(0.3) ? etcd_.Stop() : etcd_.Compact();
      case 5:
      case 6:
        for (auto& each : nodes_) {
          if (!each || !each->elected) continue;
          each->membership.Resign(kSeat);
          Watch(sim_.Between(0us, 200us));
          each->membership.Campaign(kSeat);
        }
        return;
      default:
        return etcd_.Start();
    }
  }

  // Checks, after every step, that at most one node leads, and never in a term before the latest.
  void Watch(Duration duration) {
    const auto broken = [this] {
      int leaders = 0;
      for (const auto& node : nodes_) {
        const auto term = node ? node->membership.Leads(kSeat) : std::nullopt;
        if (term && (++leaders > 1 || *term < std::exchange(latest_term_, *term))) return true;
      }
      return false;
    };
    EXPECT_FALSE(sim_.RunUntil(broken, duration));
  }

  Simulation& sim_;
  SimEtcd etcd_{sim_};
  NodeId last_id_ = 0;
  int64_t latest_term_ = 0;
  std::array<std::unique_ptr<Node>, 5> nodes_;
};

TEST(Membership, UnderFaultsThereAreNeverTwoLeadersAndAllAgreeAfterwards) {
  ForEachSeed(10, [](Simulation& sim) {
    Storm storm(sim);
    storm.Rage();
    storm.Recover();
  });
}

TEST(Membership, ASeedReplaysExactly) {
  const auto run = [] {
    Simulation sim(7);
    Storm(sim).Rage();
    return sim.TraceHash();
  };
  EXPECT_EQ(run(), run());
}

}  // namespace
}  // namespace troupe
