// Rules 37 and 38, and Ticker.
#include <chrono>
#include <vector>

#include "flow/support.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Clocks = FlowTest;

TEST_F(Clocks, Rule37_ScaleMultipliesDownTheChainAndSparesTheUnscaledClock) {
  const Clock child = world.CreateClock("child");
  const Clock grandchild = world.CreateClock("grandchild", child);
  world.DefaultClock().SetTimeScale(2);
  grandchild.SetTimeScale(3);
  world.Tick(1);
  EXPECT_EQ(child.Time(), 2);
  EXPECT_EQ(grandchild.DeltaTime(), 6);
  EXPECT_EQ(world.UnscaledClock().Time(), 1);
  EXPECT_THROW(world.UnscaledClock().SetTimeScale(2), FlowMisuse);
  EXPECT_THROW(std::ignore = world.UnscaledClock().Pause(), FlowMisuse);
}

TEST_F(Clocks, Rule37_PauseIsInheritedAndCounted) {
  const Clock child = world.CreateClock("child");
  PauseGuard first = world.DefaultClock().Pause();
  PauseGuard second = world.DefaultClock().Pause();
  first.Release();
  first.Release();
  world.Tick(1);
  EXPECT_TRUE(child.IsPaused());
  EXPECT_EQ(child.FrameCount(), 0);
  second.Release();
  world.Tick(1);
  EXPECT_EQ(child.Time(), 1);
  EXPECT_EQ(world.UnscaledClock().FrameCount(), 2);
}

TEST_F(Clocks, Rule37_ScaleZeroStopsTimeButNotFrames) {
  world.DefaultClock().SetTimeScale(0);
  world.Run(Then(WaitForSeconds(0.1), "time"));
  world.Run(Then(NextFrame(), "frame"));
  world.Tick(1);
  EXPECT_EQ(Said(), "frame");
}

TEST_F(Clocks, Rule37_AScopesClockHangsUnderItsOwnAndGoesWithIt) {
  const Clock fast = world.CreateClock("fast");
  fast.SetTimeScale(4);
  Clock scoped;
  const auto owner = [&]() -> FlowTask<> {
    scoped = CreateClock("scoped");
    co_await DelayFrames(2);
  };
  world.Run(owner, fast);
  world.Tick(1);
  EXPECT_EQ(scoped.Time(), 4);
  world.Run(Catch(WaitForSeconds(99, scoped)));
  world.Run(Catch(Never()), scoped);
  const PauseGuard outliving = scoped.Pause();
  world.Tick(1);
  world.Run(Catch(NextFrame(scoped)));
  EXPECT_EQ(Said(), "misuse misuse misuse");
  EXPECT_EQ(scoped.Time(), 4);
}

TEST_F(Clocks, Rule37_APauseAndARemovalReachEveryBranchBelowAndNoOther) {
  const Clock older = world.CreateClock("older");
  Clock top;
  const auto owner = world.Run([&]() -> FlowTask<> {
    top = CreateClock("top");
    co_await Never();
  });
  const Clock left = world.CreateClock("left", top);
  const Clock newer = world.CreateClock("newer");
  const std::vector<Clock> below = {left, world.CreateClock("deep", left), world.CreateClock("right", top)};
  {
    const PauseGuard paused = top.Pause();
    world.Tick(1);
  }
  world.Tick(2);
  owner.Cancel();
  world.Flush();
  world.Tick(4);
  for (const Clock& clock : below) EXPECT_EQ(clock.Time(), 2) << clock.Name();
  EXPECT_EQ(older.Time(), 7);
  EXPECT_EQ(newer.Time(), 7);
}

TEST_F(Clocks, AClockOfAnotherWorldIsMisuse) {
  FlowWorld other;
  world.Run(Catch(NextFrame(other.DefaultClock())));
  EXPECT_EQ(Said(), "misuse");
  EXPECT_THROW(world.Run(Never(), other.DefaultClock()), FlowMisuse);
  EXPECT_THROW(world.CreateClock("x", other.DefaultClock()), FlowMisuse);
}

TEST_F(Clocks, Rule38_AWaitIsDueByItsOwnClockAndHeldByItsWaiters) {
  const Clock game = world.CreateClock("game");
  auto wait = WaitForSeconds(1, world.UnscaledClock());
  const auto flow = [&]() -> FlowTask<> {
    co_await wait;
    Say("resumed");
  };
  world.Run(flow, game);
  PauseGuard pause = game.Pause();
  world.Tick(1);
  EXPECT_EQ(wait.Status(), kSucceeded);
  EXPECT_EQ(Said(), "");
  pause.Release();
  world.Flush();
  EXPECT_EQ(Said(), "resumed");
}

TEST_F(Clocks, Rule38_PauseIsTestedAtTheFrontAndHeldEntriesReturnThere) {
  const Clock game = world.CreateClock("game");
  PauseGuard pause;
  const auto on_signal = [&](UniqueFunction<void()> action) -> FlowTask<> {
    co_await a.Next();
    action();
  };
  world.Run(on_signal([&] { pause = game.Pause(); }));
  world.Run(Then(a.Next(), "held1"), game);
  world.Run(Then(a.Next(), "held2"), game);
  world.Run(Then(a.Next(), "free"));
  world.Run(on_signal([&] { pause.Release(); }));
  world.Run(Then(a.Next(), "last"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "free held1 held2 last");
}

TEST_F(Clocks, Rule38_UnwindingIsNeverHeld) {
  const auto flow = world.Run(Hold("local", a.Next()));
  const PauseGuard pause = world.DefaultClock().Pause();
  a.Emit(1);
  world.Flush();
  flow.Cancel();
  world.Flush();
  EXPECT_EQ(Said(), "~local");
}

class Tickers : public FlowTest {
 public:
  FlowTask<> CountBeats(std::chrono::duration<double> period) {
    Ticker ticker(period);
    for (;; ++beats) co_await ticker.Next();
  }
  int beats = 0;
};

TEST_F(Tickers, LateServiceDoesNotAddUp) {
  world.Run(CountBeats(50ms));
  for (int tick = 0; tick < 2001; ++tick) world.Tick(0.03);
  EXPECT_EQ(beats, 1200);
}

TEST_F(Tickers, BeatsMissedInAStallMergeAndTheGridStays) {
  world.Run(CountBeats(1s));
  world.Tick(5.5);
  world.Tick(0.25);
  EXPECT_EQ(beats, 1);
  world.Tick(0.25);
  EXPECT_EQ(beats, 2);
  EXPECT_THROW(Ticker(0s), FlowMisuse);
}

TEST_F(Tickers, ABeatThatLostARaceIsKept) {
  Ticker ticker(1s);
  world.Run(Race(NextFrame(), ticker.Next()));
  world.Tick(1);
  world.Run(Then(ticker.Next(), "beat"));
  world.Tick(0);
  EXPECT_EQ(Said(), "beat");
}

}  // namespace
}  // namespace troupe
