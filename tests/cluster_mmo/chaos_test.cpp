// The MMO sample on five nodes, through every kind of fault at once.
#include <fmt/format.h>
#include <troupe/testing/sim_cluster.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "counters.h"
#include "mmo/realm.h"

namespace mmo {
namespace {

using testing::IsEmpty;

constexpr int kPlayers = 5;
constexpr int kFaults = 10;
constexpr auto kLease = 3s;
constexpr auto kRecovery = 40s;

Options Cramped() {
  return {.secret = kSecret,
          .zone_size = 10,
          .boars = 0,
          .persistence = {.save_interval = 500ms, .unload_after = 2s, .sweep_interval = 1s}};
}

void Hurry(Config& config, ClusterConfig& cluster) {
  config.call_timeout = 3s;
  config.drain_timeout = 10s;
  config.shutdown_timeout = 30s;           // Outlasts the faults, so a shutdown that runs out of time is a failure.
  cluster.membership.lease = kLease + 2s;  // So that etcd is asked for kLease.
  cluster.etcd.timeout = 600ms;
  cluster.link_timeout = 1500ms;
}

std::string NameOf(int player) { return "player-" + std::to_string(player % kPlayers); }

class Chaos {
 public:
  explicit Chaos(Simulation& simulation) : sim_(simulation) {
    sim_.AllowError("this node has lost its lease");
    sim_.AllowError("was not saved");
    for (const char* name : {"gate-1", "gate-2"}) gates_.push_back(cluster_.Add(name, {"gate"}, Hurry).Url());
    for (const char* name : {"zones-1", "zones-2", "zones-3"}) cluster_.Add(name, {"zone-*"}, Hurry);
    cluster_.Settle();
    for (int i = 0; i < kPlayers; ++i) {
      Player& player = players_.emplace_back(sim_, NameOf(i), gates_);
      player.client.Start([this, &player, i] { return Play(player, i); });
    }
    cluster_.RunFor(1s);
  }

  // Each fault ends by itself, so they overlap.
  void Rage() {
    Faults network = kSlowness;
    network.disconnect = 0.0005;
    sim_.SetFaults(network);
    database_.SetFaults(kStorageFaults);
    cluster_.etcd().SetFaults({.lost_request = 0.02, .lost_reply = 0.02, .late = 0.02, .longest_delay = 1s});
    for (int i = 0; i < kFaults && !testing::Test::HasFailure(); ++i) {
      Strike();
      // A stale write is looked for often, since the true owner's next save would hide it.
      for (int64_t steps = sim_.Between(1, 8); steps > 0; --steps) {
        cluster_.RunFor(400ms);
        ASSERT_THAT(Audit(BooksOf(database_), ledger_).faults, IsEmpty());
      }
      if (sim_.Chance(0.6)) RestartTheDead();
    }
  }

  void Calm() {
    sim_.SetFaults({});
    database_.SetFaults({});
    cluster_.etcd().SetFaults({});
    cluster_.RunFor(calm_at_ - sim_.Elapsed() + kLease);
    ASSERT_TRUE(cluster_.RunUntil([this] { return std::ranges::none_of(cluster_.nodes(), Leaving); }, kRecovery));
    RestartTheDead();
    ASSERT_TRUE(std::ranges::all_of(cluster_.nodes(), &SimNode::Running));
    cluster_.Settle();
  }

  void ExpectRecovery() {
    for (Player& player : players_) player.playing = false;
    ASSERT_TRUE(cluster_.RunUntil([this] { return finished_ == kPlayers; }, kRecovery));
    for (Player& player : players_) {
      player.playing = true;
      player.Enter();
      EXPECT_TRUE(player.Ask<Belongings>(ClaimReward())) << player.hero.Name();
    }
    const auto before = counters.All();
    const auto counts_alone = [&](const auto& entry) {
      return entry.second.copies == 1 && entry.second.count > before.at(entry.first).count;
    };
    Eventually("one copy of each counter counts", [&] { return std::ranges::all_of(counters.All(), counts_alone); });
    Eventually("the players of each zone see each other", [this] { return AllMeet(); });
    Eventually("every letter arrives", [this] { return BooksOf(database_).in_transit.empty(); });
    report = Audit(BooksOf(database_), ledger_);
    EXPECT_THAT(report.faults, IsEmpty());
  }

 private:
  static bool Leaving(SimNode& node) { return node.Running() && !node.server().Ready(); }

  FlowTask<> Play(Player& player, int number) {
    Trader trader(player.hero, NameOf(number + 1), [this](const std::string& line) { ledger_.push_back(line); });
    while (co_await player.hero.Pause(1ms * player.hero.Random(400))) {
      co_await trader.AnyErrand();
      if (player.hero.Random(8) != 0 || !co_await player.explorer.Ready()) continue;
      const auto portals = player.hero.view().map.portals();
      co_await player.explorer.Travel(portals[static_cast<int>(player.hero.Random(portals.size()))].to(), "party");
    }
    ++finished_;
  }

  SimNode& AnyNode() { return cluster_.nodes()[sim_.Between(0, std::ssize(cluster_.nodes()) - 1)]; }

  void Strike() {
    SimNode& node = AnyNode();
    SimMachine& machine = node.machine();
    const Duration span = sim_.Between(Duration(100ms), Duration(3 * kLease));
    calm_at_ = std::max(calm_at_, sim_.Elapsed() + span);
    const auto cut_off = [&](SimMachine& other) {
      if (&other == &machine) return;
      machine.Partition(other);
      sim_.After(span, [&machine, &other] { machine.Heal(other); });
    };
    const auto unplug = [&] {
      machine.SetOnline(false);
      sim_.After(span, [&machine] { machine.SetOnline(true); });
    };
    const auto crash = [&] {
      if (node.Running()) node.Crash();
    };
    const std::vector<std::pair<const char*, std::function<void()>>> faults = {
        {"crash", crash},
        {"power cut", [&] { unplug(), crash(); }},
        {"pause", [&] { machine.Pause(span); }},
        {"drain", [&] { node.Running() ? node.server().RequestDrain() : void(); }},
        {"offline", unplug},
        {"partition from a node", [&] { cut_off(AnyNode().machine()); }},
        {"partition from etcd", [&] { cut_off(cluster_.etcd().machine()); }},
        {"partition from all but the database",
         [&] {
           cut_off(cluster_.etcd().machine());
           for (SimNode& other : cluster_.nodes()) cut_off(other.machine());
         }},
        {"links reset", [&] { machine.Cut(); }},
        {"links wedged", [&] { machine.Wedge(); }},
        {"etcd outage", [&] { StopEtcd(span); }},
        {"database outage", [&] { StopDatabase(span); }},
    };
    const auto& [name, begin] = faults[sim_.Between(0, std::ssize(faults) - 1)];
    sim_.Note(fmt::format("{}: {}, for {} ms", name, machine.Name(), span / 1ms));
    begin();
  }

  void StopEtcd(Duration span) {
    if (std::exchange(etcd_stopped_, true)) return;
    cluster_.etcd().Compact();
    cluster_.etcd().Stop();
    sim_.After(span, [this] {
      cluster_.etcd().Start();
      etcd_stopped_ = false;
    });
  }

  void StopDatabase(Duration span) {
    database_.SetOnline(false);
    sim_.After(span, [this] { database_.SetOnline(true); });
  }

  // As a supervisor would. A start that fails is tried again later.
  void RestartTheDead() {
    for (SimNode& node : cluster_.nodes()) {
      try {
        if (!node.Running()) node.Start();
      } catch (const StartupError& error) {
        sim_.Note(node.machine().Name() + " did not start: " + error.what());
      }
    }
  }

  bool AllMeet() {
    std::map<std::string, std::vector<std::string>> by_map;
    for (Player& player : players_) by_map[player.hero.view().map.map()].push_back(player.hero.Name());
    return !by_map.contains("") && std::ranges::all_of(players_, [&](Player& player) {
      const std::string& map = player.hero.view().map.map();
      return map == kDungeon || std::ranges::is_permutation(NamesSeenBy(player), by_map[map]);
    });
  }

  void Eventually(const char* promise, const std::function<bool()>& holds) {
    const Duration end = sim_.Elapsed() + kRecovery;
    while (!holds() && sim_.Elapsed() < end) cluster_.RunFor(250ms);
    EXPECT_TRUE(holds()) << "it never came true that " << promise;
  }

  Simulation& sim_;
  std::vector<std::string> gates_;
  std::vector<std::string> ledger_;
  Duration calm_at_{};
  bool etcd_stopped_ = false;
  int finished_ = 0;

 public:
  Counters counters{sim_};
  AuditReport report;

 private:
  SimStorage database_{sim_};
  SimCluster cluster_{sim_, [this](Server& server, SimMachine&) {
                        const Game& game = AddGame(server, EnableStorage(server, database_.Config()), Cramped());
                        counters.AddTo(server, game.persistence);
                      }};
  std::deque<Player> players_;
};

TEST(ClusterChaos, NoTwoOwnersWriteTotalsAreConservedAndEverythingRecovers) {
  std::map<std::string, size_t> totals;
  ForEachSeed(2, {.patience = 2min}, [&totals](Simulation& simulation) {
    Chaos chaos(simulation);
    for (const auto phase : {&Chaos::Rage, &Chaos::Calm, &Chaos::ExpectRecovery}) {
      if (!testing::Test::HasFailure()) (chaos.*phase)();
    }
    ++totals["seeds"];
    totals["sales"] += chaos.report.sales;
    totals["twins"] += chaos.counters.twins;
    totals["evictions"] += chaos.counters.evictions;
  });
  for (const auto& [name, total] : totals) RecordProperty(name, std::to_string(total));
}

}  // namespace
}  // namespace mmo
