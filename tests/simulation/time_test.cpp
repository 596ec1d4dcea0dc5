// Ticks and timers, in virtual time.
#include <gmock/gmock.h>

#include "support.h"

namespace simtest {
namespace {

TEST(Ticks, TwentyMillisecondsOfWorkEveryFiftyGiveTwelveHundredAMinute) {
  ForEachSeed(20, [](Simulation& sim) {
    int ticks = 0;
    const auto setup = [&](Scene& scene) {
      scene.OnTick([&](double) {
        ++ticks;
        sim.Spend(20ms);
      });
    };
    const OneScene server(sim, setup, {.tick_rate = 20});
    sim.RunFor(1min + 10ms);
    EXPECT_EQ(ticks, 1200);
  });
}

TEST(Ticks, AFloodedMailboxDoesNotDelayThem) {
  ForEachSeed(5, [](Simulation& sim) {
    std::vector<Instant> ticks;
    const auto setup = [&](Scene& scene) {
      scene.OnTick([&](double) { ticks.push_back(sim.Now()); });
      scene.OnInternal([&](Caller, const Buy&) { sim.Spend(100us); });
    };
    Config config{.tick_rate = 20};
    config.limits.mailbox_messages = 5000;
    const Instant origin = sim.Now();
    const OneScene server(sim, setup, config);
    const Address gate = server.Find("gate");
    while (sim.Elapsed() < 5s) {
      while (gate.Send(Buy())) {
      }
      sim.RunFor(100ms);  // A fifth of what is waiting.
    }
    ASSERT_GE(ticks.size(), 100);
    for (size_t tick = 0; tick < ticks.size(); ++tick) {
      EXPECT_THAT(ticks[tick] - (origin + (tick + 1) * 50ms), ::testing::AllOf(::testing::Ge(0ms), ::testing::Lt(3ms)));
    }
  });
}

TEST(Ticks, AStallSkipsThemSaysSoAndKeepsTheGrid) {
  ForEachSeed(20, [](Simulation& sim) {
    std::vector<int64_t> ticks;
    double clock_time = 0;
    const auto setup = [&](Scene& scene) {
      scene.OnTick([&](double) {
        ticks.push_back(sim.Elapsed() / 1ms);
        clock_time = scene.World().DefaultClock().Time();
        if (ticks.size() == 2) sim.Spend(1050ms);
      });
    };
    const OneScene server(sim, setup, {.tick_rate = 10});
    sim.RunFor(1450ms);
    EXPECT_THAT(ticks, ::testing::ElementsAre(100, 200, 1250, 1300, 1400));
    EXPECT_NEAR(clock_time, 1.4, 1e-9);
    EXPECT_EQ(sim.CountLogged("950 ms late: skipping 9"), 1);
  });
}

TEST(Timers, ARepeatingOneDoesNotDrift) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& sim) {
    constexpr auto kPeriod = 470ms;  // No multiple of a tick.
    SimClient client(sim);
    client.Wait([&]() -> FlowTask<> {
      const Instant origin = sim.Now();
      Ticker ticker(kPeriod);
      for (int beat = 1; beat <= 5000; ++beat) {
        co_await ticker.Next();
        const Duration lateness = sim.Now() - (origin + beat * kPeriod);
        EXPECT_TRUE(lateness >= -1us && lateness < 34ms + kSlowness.longest_stall) << beat << ": " << lateness.count();
        sim.Spend(sim.Between(0ms, 20ms));
      }
    });
  });
}

TEST(Timers, ADelayBegunAfterALongIdleTimeIsNotCutShort) {
  ForEachSeed(50, [](Simulation& sim) {
    std::vector<Duration> waits;
    const auto wait = [&]() -> FlowTask<Answer> {
      const Instant began = sim.Now();
      co_await Delay(1s);
      waits.push_back(sim.Now() - began);
      co_return Answer();
    };
    const OneScene server(sim, [&](Scene& scene) {
      scene.On([&](Session, const Ask&) { return wait(); });
      scene.Background([&]() -> FlowTask<> {
        co_await FromCallback([&](const Completer<>& done) { sim.After(3min, [done] { done.Complete(); }); });
        co_await wait();
      });
    });
    Player player(sim);
    sim.RunFor(sim.Between(10min, 20min));
    EXPECT_TRUE(player.Call(1));
    player.Wait(wait);
    EXPECT_THAT(waits, ::testing::SizeIs(3));
    EXPECT_THAT(waits, ::testing::Each(::testing::AllOf(::testing::Ge(1s), ::testing::Lt(1s + 34ms))));
  });
}

}  // namespace
}  // namespace simtest
