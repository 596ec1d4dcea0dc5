// A whole game in the simulation. `./dev check simulation` runs these with many more seeds.
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <map>
#include <set>
#include <unordered_set>

#include "support.h"

namespace simtest {
namespace {

constexpr int kPlayers = 50;
constexpr int64_t kBanks = 3;

// Two gates pass purchases to a shop, which opens a pooled Scene for each bank and has it take one coin.
class Market {
 public:
  explicit Market(Simulation& sim) : sim_(sim) {
    for (const char* name : {"gate-1", "gate-2"}) {
      server_.AddScene(name, [this](Scene& scene) { SetUpGate(scene); }, {.gate = true});
    }
    server_.AddScene("shop", [this](Scene& scene) { SetUpShop(scene); }, {.placement = Placement::kHost});
    server_.Start(sim);
  }

  int Stop() { return server_.Stop(); }

  int64_t coins_taken = 0;
  int64_t items_sold = 0;
  int sessions = 0;

 private:
  void SetUpGate(Scene& scene) {
    auto& everyone = scene.Emplace<Group>();
    scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
    scene.OnConnect([&](Session session) {
      ++sessions;
      everyone.Add(session);
    });
    scene.OnDisconnect([&](Session session, const Status& why) {
      --sessions;
      sim_.Note(fmt::format("{} left {} with {}", session.User(), scene.Name(), why.code));
    });
    scene.On([&](Session session, const Buy& buy) -> FlowTask<Answer> {
      co_await session.Call<Answer>(Ask());
      const Answer item = co_await scene.Find("shop").Call<Answer>(buy);
      if (item.number() % 10 == 0) everyone.Broadcast(Numbered<Notice>(item.number()));
      co_return item;
    });
  }

  void SetUpShop(Scene& scene) {
    // The order of this set depends on the Scenes' ids, which must therefore be the same in every run.
    auto& banks = scene.Emplace<std::unordered_set<Address>>();
    for (int bank = 0; bank < kBanks; ++bank) {
      banks.insert(scene.AddScene(fmt::format("bank-{}", bank), [this](Scene& own) { SetUpBank(own); }));
    }
    scene.OnInternal([&](const Caller& caller, const Buy& buy) -> FlowTask<Answer> {
      const Address bank = *std::next(banks.begin(), static_cast<int64_t>(scene.Random() % kBanks));
      co_await bank.Call<Answer>(buy);
      sim_.Note(fmt::format("{} buys item {} through {}", caller.User(), ++items_sold, bank.Id()));
      co_return Numbered<Answer>(items_sold);
    });
  }

  void SetUpBank(Scene& scene) {
    scene.OnInternal([&](Caller, const Buy&) -> FlowTask<Answer> {
      co_await Delay(sim_.Between(0ms, 50ms));
      co_return Numbered<Answer>(coins_taken += co_await Offload([] { return 1; }));
    });
  }

  Simulation& sim_;
  Server server_;
};

// Buys until it has five receipts, and connects again whenever it has to.
FlowTask<> Shop(Simulation& sim, int player, std::set<int64_t>& receipts) {
  CurrentScene().On([](Session, const Ask&) { return Answer(); });
  CurrentScene().On([&sim, player](Session, const Notice& notice) {
    sim.Note(fmt::format("{} hears of item {}", player, notice.number()));
  });
  Session session;
  for (int bought = 0; bought < 5;) {
    co_await Delay(sim.Between(0ms, 200ms));
    try {
      if (!session.IsOpen()) session = co_await Connect(kUrl, {.token = std::to_string(player)});
      EXPECT_TRUE(receipts.insert((co_await session.Call<Answer>(Buy())).number()).second);
      ++bought;
    } catch (const RpcError& error) {
      sim.Note(fmt::format("{} fails: {}", player, error.what()));
      EXPECT_EQ(error.code(), Code::kUnavailable);
    }
  }
}

void PlayMarket(Simulation& sim) {
  std::set<int64_t> receipts;
  Market market(sim);
  auto players = StartClients(sim, kPlayers, [&](int player) { return Shop(sim, player, receipts); });
  sim.SetFaults(kAllFaults);
  sim.RunFor(2s);
  sim.SetFaults({});
  sim.Run();
  players.clear();
  EXPECT_EQ(market.Stop(), 0);
  EXPECT_EQ(receipts.size(), 5 * kPlayers);
  EXPECT_GE(market.items_sold, receipts.size());
  EXPECT_EQ(market.coins_taken, market.items_sold);
  EXPECT_EQ(market.sessions, 0);
  EXPECT_THAT(sim.Trace(), ::testing::AllOf(::testing::HasSubstr("is reset"), ::testing::HasSubstr("stalls")));
}

TEST(Market, EachSeedGivesItsOwnTraceAndGivesItAgain) {
  std::map<uint64_t, std::pair<uint64_t, size_t>> traces;
  const auto trace_of = [](Simulation& sim) {
    PlayMarket(sim);
    return std::pair(sim.TraceHash(), std::hash<std::string>()(sim.Trace()));
  };
  ForEachSeed(10, [&](Simulation& sim) { traces[sim.Seed()] = trace_of(sim); });
  ForEachSeed(10, [&](Simulation& sim) { EXPECT_EQ(trace_of(sim), traces[sim.Seed()]); });

  std::set<uint64_t> distinct;
  uint64_t all = 0;
  for (const auto& [seed, trace] : traces) {
    distinct.insert(trace.first);
    all ^= trace.first;
  }
  EXPECT_EQ(distinct.size(), traces.size());
  RecordProperty("seeds", std::to_string(traces.size()));
  RecordProperty("hash", fmt::format("{:016x}", all));
}

TEST(Market, NobodyIsDroppedInAnIdleHour) {
  Simulation sim;
  Market market(sim);
  const auto players = StartClients(sim, kPlayers, [](int) -> FlowTask<> { co_await Connect(kUrl); });
  sim.RunFor(1h);
  EXPECT_EQ(market.sessions, kPlayers);
  EXPECT_EQ(sim.CountLogged("warning"), 0);
}

// The handler checks, awaits and spends. The two clicks are so far apart that it takes a stall to make them overlap.
void DoubleClick(Simulation& sim, HandlerOptions options) {
  int gold = 100;
  Server server;
  server.AddScene("gate", [&](Scene& scene) {
    const auto buy = [&](Session, const Buy&) -> FlowTask<> {
      if (gold < 100) co_return;
      co_await scene.Find("stock").Call<Answer>(Ask());
      gold -= 100;
    };
    scene.On(buy, options);
  });
  server.AddScene("stock", [](Scene& scene) { scene.OnInternal([](Caller, const Ask&) { return Answer(); }); });
  server.Start(sim);
  const Player player(sim);
  for (int click = 0; click < 2; ++click) {
    player.session.Send(Buy()).value();
    sim.RunFor(100ms);
  }
  sim.RunFor(5s);
  EXPECT_EQ(gold, 0);
}

std::vector<std::string> FailuresOfDoubleClick(HandlerOptions options) {
  ::testing::TestPartResultArray results;
  {
    const ::testing::ScopedFakeTestPartResultReporter reporter(&results);
    ForEachSeed(1000, {.faults = kSlowness}, [&](Simulation& sim) { DoubleClick(sim, options); });
  }
  std::vector<std::string> failures(results.size());
  for (int i = 0; i < results.size(); ++i) failures[i] = results.GetTestPartResult(i).message();
  return failures;
}

TEST(PlantedBug, ADoubleSpendIsFoundAndItsSeedReplaysIt) {
  const Variable seeds("TROUPE_SEEDS", "1000");
  EXPECT_THAT(FailuresOfDoubleClick({}), ::testing::IsEmpty());
  const std::vector<std::string> failures = FailuresOfDoubleClick(kConcurrent);
  ASSERT_THAT(failures, ::testing::Not(::testing::IsEmpty()));
  EXPECT_LT(failures.size(), 100) << "the bug is meant to be rare";
  EXPECT_THAT(failures[0], ::testing::HasSubstr("-100"));

  const std::string hint = "TROUPE_SEED=";
  const std::string seed = std::to_string(std::stoull(failures[0].substr(failures[0].find(hint) + hint.size())));
  const Variable replay("TROUPE_SEED", seed);
  EXPECT_THAT(FailuresOfDoubleClick(kConcurrent), ::testing::ElementsAre(failures[0]));
  RecordProperty("seed", seed);
  RecordProperty("failing_seeds", std::to_string(failures.size()));
}

}  // namespace
}  // namespace simtest
