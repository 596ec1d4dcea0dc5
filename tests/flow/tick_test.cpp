// Rules 5 to 17, and the worked orders.
#include <chrono>

#include "flow/support.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using OneTick = FlowTest;
using Queue = FlowTest;
using WorkedOrder = FlowTest;

bool IsReady(const std::future<void>& future) { return future.wait_for(0s) == std::future_status::ready; }

TEST_F(OneTick, Rule05_IntakeThenAdvanceThenScanThenFlush) {
  const Clock clock = world.DefaultClock();
  const auto say_time = [&](const std::string& step) { Say(step + std::to_string(static_cast<int>(clock.Time()))); };
  world.Run([&]() -> FlowTask<> {
    co_await WaitUntil([&] {
      say_time("scan");
      return clock.Time() > 0;
    });
    say_time("flush");
    a.Emit(0);
  });
  world.Run(Then(a.Next(), "queued-meanwhile"));
  world.Post([&] { say_time("first"); });
  world.Post([&] { say_time("second"); });
  world.Tick(2);
  EXPECT_EQ(Said(), "scan0 first0 second0 scan2 flush2 queued-meanwhile");
}

TEST_F(OneTick, Rule06_FlushMovesNoTimeAndScansNothing) {
  bool ready = false;
  world.Run(Then(WaitUntil([&] { return ready; }), "predicate"));
  world.Run(Then(WaitForSeconds(0), "zero"));
  world.Run(Then(a.Next(), "signal"));
  ready = true;
  world.Post([&] { a.Emit(1); });
  world.Flush();
  EXPECT_EQ(Said(), "signal");
  EXPECT_EQ(world.DefaultClock().FrameCount(), 0);
}

TEST_F(OneTick, Rule06_AFutureCompletesAtTheEndOfAFlushRunOrDispose) {
  const auto flushed = world.Run(Then(a.Next(), "ended")).AsFuture();
  world.Run([&]() -> FlowTask<> {
    co_await a.Next();
    Say(IsReady(flushed) ? "ready" : "not-ready");
  });
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "ended not-ready");
  EXPECT_TRUE(IsReady(flushed));

  const auto victim = world.Run(Never());
  const auto cancelled = victim.AsFuture();
  InFlow([&] {
    victim.Cancel();
    EXPECT_FALSE(IsReady(cancelled));
    EXPECT_FALSE(IsReady(victim.AsFuture()));
  });
  EXPECT_TRUE(IsReady(cancelled));

  auto disposed = world.Run(Never()).AsFuture();
  world.Dispose();
  ASSERT_TRUE(IsReady(disposed));
  EXPECT_THROW(disposed.get(), JoinError);
}

TEST_F(OneTick, Rule07_AnIntakeIsASnapshotAndSurvivesAThrow) {
  world.Post([&] {
    Say("path=" + CurrentScopePath());
    world.Post([&] { Say("later"); });
    throw std::runtime_error("posted");
  });
  world.Post([&] { Say("next"); });
  world.Step();
  EXPECT_EQ(Said(), "path= next");
  world.ExpectReport(kUnhandled, "posted");
  world.Step();
  EXPECT_EQ(Said(), "later");
}

TEST_F(OneTick, Rule07_OneThreadsPostsEmitsCancelsAndCompletionsKeepTheirOrder) {
  Completer<int> completer;
  world.Run(Then(FromCallback<int>([&](Completer<int> given) { completer = std::move(given); }), "completed"));
  world.Run(Then(a.Next(), "a"));
  world.Run(Then(b.Next(), "b"));
  const auto victim = world.Run(Never());
  const auto say_cause = [&] { Say(std::string(ToString(victim.Cause()))); };
  OnOtherThread([&] {
    b.EmitFromAnyThread(1);
    world.Post(say_cause);
    victim.Cancel();
    world.Post(say_cause);
    completer.Complete(1);
    a.EmitFromAnyThread(1);
  });
  world.Flush();
  EXPECT_EQ(Said(), "None Explicit b completed a");
}

TEST_F(OneTick, Rule08_DueWaitsAreQueuedInTheOrderTheyBegan) {
  const Clock other = world.CreateClock("other");
  bool ready = false;
  world.Run(Then(WaitForSeconds(5, other), "1"));
  world.Run(Then(NextFrame(), "2"));
  world.Run(Then(WaitForSeconds(1), "3"));
  world.Run(Then(WaitUntil([&] { return ready; }), "4"));
  world.Run(Then(WaitForSeconds(99), "late"));
  world.Run(Then(Delay(1ms, world.UnscaledClock()), "5"));
  ready = true;
  world.Tick(10);
  EXPECT_EQ(Said(), "1 2 3 4 5");
}

TEST_F(OneTick, Rule08_ManyTimersWithCancelsAmongThemFireOnTimeAndInOrder) {
  std::vector<std::string> expected(50);
  std::vector<FlowHandle<>> cancelled;
  for (int i = 0; i < 1000; ++i) {
    const int due = 1 + (i * 37 % 50);
    const auto flow = world.Run(Then(WaitForSeconds(due - (i % 7 * 0.1)), std::to_string(i)));
    std::string& words = expected[due - 1];
    i % 3 == 0 ? cancelled.push_back(flow) : void(words += (words.empty() ? "" : " ") + std::to_string(i));
  }
  for (const auto& flow : cancelled) flow.Cancel();
  for (const std::string& words : expected) {
    world.Tick(1);
    EXPECT_EQ(Said(), words);
  }
}

TEST_F(OneTick, Rule08_APredicateThatPausesOrCancelsAffectsLaterWaits) {
  const Clock other = world.CreateClock("other");
  PauseGuard pause;
  FlowHandle<> victim;
  world.Run(Then(NextFrame(other), "earlier"));
  world.Run(WaitUntil([&] {
    if (victim.Status() == kNone) return false;
    pause = other.Pause();
    victim.Cancel();
    return true;
  }));
  world.Run(Then(NextFrame(other), "later"));
  victim = world.Run(Then(NextFrame(), "victim"));
  world.Step();
  EXPECT_EQ(Said(), "earlier");
  EXPECT_EQ(victim.Status(), kCanceled);
  pause.Release();
  world.Step();
  EXPECT_EQ(Said(), "later");
}

TEST_F(OneTick, Rule09_FramesCountUnpausedTicksAndZeroIsInline) {
  world.Run(Then(DelayFrames(0), "inline"));
  EXPECT_EQ(Said(), "inline");
  const auto flow = world.Run(DelayFrames(2));
  world.Step();
  {
    const PauseGuard pause = world.DefaultClock().Pause();
    world.Step(5);
  }
  EXPECT_EQ(world.StepUntilDone(flow), 1);
}

TEST_F(OneTick, Rule09_AWaitBegunInAPostedCallbackIsScannedInThatTick) {
  world.Post([&] { world.Run(Then(NextFrame(), "frame")); });
  world.Step();
  EXPECT_EQ(Said(), "frame");
}

TEST_F(OneTick, Rule10_TimeIsAPlainSumWithNoTolerance) {
  EXPECT_EQ(world.StepUntilDone(world.Run(WaitForSeconds(0.1))), 7);
  const auto zero = world.Run(WaitForSeconds(0));
  EXPECT_EQ(zero.Status(), kRunning);
  world.Tick(0);
  EXPECT_EQ(zero.Status(), kSucceeded);
}

TEST_F(OneTick, Rule11_WaitUntilTestsAtItsStartThenInEachUnpausedTick) {
  world.Run(Then(WaitUntil([] { return true; }), "inline"));
  int tests = 0;
  world.Run(Catch(WaitUntil([&] { return ++tests == 3 ? throw std::runtime_error("thrown") : false; })));
  EXPECT_EQ(tests, 1);
  {
    const PauseGuard pause = world.DefaultClock().Pause();
    world.Step(3);
  }
  EXPECT_EQ(tests, 1);
  world.Step(2);
  EXPECT_EQ(Said(), "inline thrown");
}

TEST_F(OneTick, Rule12_PassesAreMisuseWhileTheWorldRunsAnything) {
  const auto try_passes = [&] {
    EXPECT_THAT([&] { world.Tick(0); }, testing::ThrowsMessage<FlowMisuse>(HasSubstr("host's loop")));
    EXPECT_THROW(world.Flush(), FlowMisuse);
    EXPECT_THROW(world.Dispose(), FlowMisuse);
    Say("tried");
    return true;
  };
  InFlow(try_passes);
  world.Post(try_passes);
  FlowProperty<int> property(0);
  world.Run(property.WaitUntil([&](int value) { return value == 1 && try_passes(); }));
  property.Set(1);
  world.OnUnhandledException([&](const FlowReport&) { try_passes(); });
  world.Run(Throw("boom"));
  world.Step();
  EXPECT_EQ(Said(), "tried tried tried tried");
  world.ExpectReport(kUnhandled, "boom");
}

TEST_F(OneTick, Rule12_HooksPostToStartOrCancel) {
  const auto victim = world.Run(Never());
  world.OnUnhandledException([&](const FlowReport&) {
    EXPECT_THROW(world.Run(Never()), FlowMisuse);
    EXPECT_THROW(victim.Cancel(), FlowMisuse);
    world.Post([&] { victim.Cancel(); });
  });
  world.Run(Throw("boom"));
  world.Flush();
  EXPECT_EQ(victim.Status(), kCanceled);
  world.ExpectReport(kUnhandled, "boom");
}

TEST_F(OneTick, Rule13_AFlushStopsAtItsLimitAndWarnsOnce) {
  int resumes = 0;
  const auto bounce = [&](Signal<int>& in, Signal<int>& out) -> FlowTask<> {
    for (;; ++resumes) out.Emit(co_await in.Next());
  };
  world.Run(bounce(a, b));
  world.Run(bounce(b, a));
  a.Emit(0);
  world.Flush();
  EXPECT_EQ(resumes, 65'536);
  world.Flush();
  EXPECT_EQ(resumes, 2 * 65'536);
  world.ExpectWarning(kFlushLimit);
  world.Dispose();
}

TEST_F(OneTick, Rule13_AScopeThatNeverSuspendsIsEndedButReadyValuesDoNotCount) {
  const auto child = []() -> FlowTask<> { co_return; };
  int done = 0;
  const auto runaway = [&]() -> FlowTask<> {
    for (int i = 0; i < 1000; ++i) co_await child();
    co_await NextFrame();
    for (;; ++done) {
      co_await FromResult(1);
      co_await CompletedTask();
      co_await child();
    }
  };
  world.Run(Catch(runaway()));
  world.Step();
  EXPECT_EQ(done, 1'000'000);
  EXPECT_EQ(Said(), "misuse");
}

TEST_F(Queue, Rule14_AWaitIsFinishedAtOnceAndItsFlowResumesLater) {
  auto wait = a.Next();
  const auto bare = world.Run(a.Next());
  world.Run([&]() -> FlowTask<> { Say(co_await wait); });
  a.Emit(5);
  EXPECT_EQ(wait.Status(), kSucceeded);
  EXPECT_EQ(bare.Result(), 5);
  EXPECT_EQ(Said(), "");
  world.Flush();
  EXPECT_EQ(Said(), "5");
}

FlowTask<> Layer(FlowTask<int> task) { co_await task; }

TEST_F(Queue, Rule15_EachCoroutineLayerCostsATripAndNestedCombinatorsNone) {
  world.Run(Then(Race(Layer(a.Next()), Never()), "race-of-layer"));
  world.Run(Then(Race(WhenAll(Race(a.Next())), Never()), "nested"));
  world.Run(Then(Then(Layer(a.Next()), "inner"), "two-layers"));
  world.Run(Then(Layer(a.Next()), "layer"));
  world.Run(Then(Named("n", NonCancelable(Bind([&] { return a.Next(); }))), "decorated"));
  world.Run(Then(a.Next(), "direct"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "decorated direct race-of-layer nested inner layer two-layers");
}

TEST_F(Queue, Rule15_JoinIsALeaf) {
  world.Run(Then(Race(world.Run(Layer(a.Next())).Join()), "raced-join"));
  world.Run(Then(world.Run(Layer(a.Next())).Join(), "join"));
  world.Run(Then(Layer(a.Next()), "layer"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "join layer raced-join");
}

TEST_F(Queue, Rule16_AChildThatNeverSuspendsContinuesInlineAndErrorsTakeTheSameHops) {
  world.Run(Then(Then(FromResult(1), "child"), "parent"));
  world.Run(Catch(Throw("inline")));
  EXPECT_EQ(Said(), "child parent inline");
  world.Run(Catch(Throw("first", a.Next())));
  world.Run(Catch(Layer(a.Next())));
  world.Run(Catch(Throw("third", a.Next())));
  world.Run(Then(a.Next(), "direct"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "direct first ok third");
}

TEST_F(Queue, Rule17_TheEntryOfACancelledAwaitIsVoid) {
  FlowHandle<> victim;
  world.Run([&]() -> FlowTask<> {
    co_await a.Next();
    victim.Cancel();
  });
  victim = world.Run(Finally(Then(a.Next(), "body"), Then(b.Next(), "cleanup")));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "");
  b.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "cleanup");
}

TEST_F(WorkedOrder, OwnEmitThenOtherThreadsEmitThenDelay) {
  world.Run(Then(WaitForSeconds(1.0 / 60), "delay"));
  world.Run(Then(a.Next(), "X"));
  world.Run(Then(b.Next(), "M"));
  OnOtherThread([&] { a.EmitFromAnyThread(1); });
  b.Emit(1);
  world.Step();
  EXPECT_EQ(Said(), "M X delay");
}

TEST_F(WorkedOrder, AnEmitInsideAFlushGoesToTheTail) {
  world.Run([&]() -> FlowTask<> {
    co_await a.Next();
    Say("a1");
    b.Emit(1);
  });
  world.Run(Then(a.Next(), "a2"));
  world.Run(Then(b.Next(), "b1"));
  world.Run(Then(a.Next(), "a3"));
  a.Emit(1);
  world.Step();
  EXPECT_EQ(Said(), "a1 a2 a3 b1");
}

TEST_F(WorkedOrder, FramesCountFromTheTickThatBeganThem) {
  world.Run([&]() -> FlowTask<> {
    for (const int frames : {1, 1, 2}) {
      co_await DelayFrames(frames);
      Say(static_cast<int>(world.DefaultClock().FrameCount()));
    }
  });
  world.Step(5);
  EXPECT_EQ(Said(), "1 2 4");
}

TEST_F(WorkedOrder, TheEarlierWaitWinsATieWhateverItsDeadline) {
  const auto race = world.Run(Race(WaitForSeconds(30), WaitForSeconds(20)));
  world.Tick(60);
  EXPECT_EQ(race.Result().index(), 0);
}

TEST_F(WorkedOrder, AnOutsideCancelUnwindsAheadOfTheQueue) {
  const auto victim = world.Run(Hold("V", Then(a.Next(), "V")));
  world.Run(Then(a.Next(), "O"));
  a.Emit(1);
  victim.Cancel();
  EXPECT_EQ(victim.Status(), kRunning);
  world.Step();
  EXPECT_EQ(Said(), "~V O");
}

}  // namespace
}  // namespace troupe
