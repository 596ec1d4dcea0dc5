// Rules 1 to 4, and Bind.
#include <pthread.h>

#include <limits>
#include <memory>

#include "flow/support.h"

namespace troupe {
namespace {

using Starting = FlowTest;

TEST_F(Starting, Rule01_ATaskRunsOnlyOnceStartedAndThenUpToItsFirstSuspension) {
  const auto flow = [&]() -> FlowTask<> {
    Say("start");
    co_await CompletedTask();
    Say("on");
    co_await NextFrame();
    Say("end");
  };
  auto task = flow();
  EXPECT_EQ(task.Status(), kNotStarted);
  EXPECT_EQ(Said(), "");
  world.Run(task);
  EXPECT_EQ(Said(), "start on");
  EXPECT_EQ(task.Status(), kRunning);
  world.Step();
  EXPECT_EQ(task.Status(), kSucceeded);
}

TEST_F(Starting, Rule01_RunDoesNotDrainTheQueue) {
  world.Run(Then(a.Next(), "woken"));
  a.Emit(1);
  world.Run(Then(CompletedTask(), "run"));
  EXPECT_EQ(Said(), "run");
}

TEST_F(Starting, Rule02_ASecondStartIsMisuseAndLeavesTheFirstAlone) {
  auto task = Then(NextFrame(), "done");
  world.Run(task);
  EXPECT_THAT([&] { world.Run(task); }, testing::ThrowsMessage<FlowMisuse>(HasSubstr("call its function again")));
  world.Run(Catch(Race(task, Never())));
  world.Run(Catch(std::move(task)));
  EXPECT_THROW(world.Run(std::move(task)), FlowMisuse);  // NOLINT(bugprone-use-after-move)
  world.Step();
  EXPECT_EQ(Said(), "misuse misuse done");
}

TEST_F(Starting, Rule02_AnEmptyVoidTaskIsCompleteAndAnEmptyValueTaskIsNone) {
  EXPECT_EQ(FlowTask<>{}.Status(), kSucceeded);
  EXPECT_EQ(FlowTask<int>{}.Status(), kNone);
  world.Run(Catch(FlowTask<>{}));
  world.Run(Catch(FlowTask<int>{}));
  EXPECT_EQ(Said(), "ok misuse");
  EXPECT_EQ(world.Run(FromResult(7)).Result(), 7);
}

TEST_F(Starting, Rule02_ATaskDroppedUnstartedOnlyDestroysItsParameters) {
  const auto flow = [&](Probe) -> FlowTask<> {
    Say("ran");
    co_return;
  };
  std::ignore = flow(Probe(this, "parameter"));
  EXPECT_EQ(Said(), "~parameter");
}

TEST_F(Starting, Rule03_ChildrenTakeTheScopesClockAndRunTakesTheDefault) {
  const Clock slow = world.CreateClock("slow");
  slow.SetTimeScale(0.5);
  const auto flow = [&]() -> FlowTask<> {
    Spawn(Then(WaitForSeconds(1), "spawned"));
    world.Run(Then(WaitForSeconds(1), "run"));
    co_await Then(WaitForSeconds(1), "awaited");
  };
  world.Run(flow, slow);
  world.Tick(1);
  EXPECT_EQ(Said(), "run");
  world.Tick(1);
  EXPECT_EQ(Said(), "spawned awaited");
}

constexpr int kDeep = 20'000;

FlowTask<int> Nest(int depth, FlowTask<int> bottom) {
  if (depth == 0) co_return co_await bottom;
  co_return 1 + co_await Nest(depth - 1, std::move(bottom));
}

/// Each level starts from the queue, as a Spawn and a combinator start their children on the stack.
FlowTask<> NestEveryWay(int depth, FlowTask<int> bottom) {
  Signal<> turn;
  co_await WhenAll(turn.Next(), [&] { turn.Emit(); });
  if (depth == 0) {
    co_await bottom;
  } else if (depth % 2 == 0) {
    co_await Race(NestEveryWay(depth - 1, std::move(bottom)), Never());
  } else {
    Spawn(NestEveryWay(depth - 1, std::move(bottom)));
    co_await Never();
  }
}

void OnSmallStack(UniqueFunction<void()> code) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{1} << 20);
  pthread_t thread{};
  const auto call = [](void* function) -> void* {
    (*static_cast<UniqueFunction<void()>*>(function))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, call, &code), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(Starting, Rule03_ADeepChainStartsAndCompletesOnASmallStack) {
  OnSmallStack([&] {
    world.BindToThisThread();
    EXPECT_EQ(world.Run(Nest(kDeep, FromResult(0))).Result(), kDeep);
    const auto flow = world.Run(Nest(kDeep, a.Next()));
    a.Emit(0);
    world.Flush();
    EXPECT_EQ(flow.Result(), kDeep);
  });
  world.BindToThisThread();
}

TEST_F(Starting, Rule03_ADeepTreeIsDumpedCancelledFailedAndDisposedOnASmallStack) {
  OnSmallStack([&] {
    world.BindToThisThread();
    const auto cancelled = world.Run(NestEveryWay(kDeep, a.Next()));
    world.Flush();
    const auto failed = world.Run(NestEveryWay(kDeep, b.Next()));
    world.Flush();
    const auto disposed = world.Run(NestEveryWay(kDeep, a.Next()));
    world.Flush();
    EXPECT_GT(std::ranges::count(world.Dump(), '\n'), 3 * kDeep);
    cancelled.Cancel();
    b.Close();
    world.Flush();
    EXPECT_EQ(cancelled.Status(), kCanceled);
    EXPECT_EQ(failed.Status(), kFaulted);
    world.Dispose();
    EXPECT_EQ(disposed.Status(), kCanceled);
  });
  world.ExpectReport(kUnhandled, "closed");
}

TEST_F(Starting, Rule04_BadAmountsAndAnEmptyRaceAreRefused) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const double bad : {-1.0, kInfinity, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_THROW(world.Tick(bad), FlowMisuse);
    EXPECT_THROW(world.DefaultClock().SetTimeScale(bad), FlowMisuse);
    if (bad != kInfinity) EXPECT_THROW(std::ignore = WaitForSeconds(bad), FlowMisuse);
  }
  EXPECT_THROW(std::ignore = DelayFrames(-1), FlowMisuse);
  EXPECT_THROW(std::ignore = Race(std::vector<FlowTask<int>>()), FlowMisuse);
  EXPECT_EQ(world.DefaultClock().FrameCount(), 0);
  EXPECT_EQ(world.Run(WaitForSeconds(kInfinity)).Status(), kRunning);
}

template <class Awaitable>
concept CanAwait = requires(FlowTask<>::promise_type promise, Awaitable it) { promise.await_transform(std::move(it)); };
static_assert(CanAwait<FlowTask<int>> && !CanAwait<std::suspend_always>, "a flow awaits only FlowTasks");

FlowTask<std::string> Concatenate(const std::string& first, std::string_view second, std::unique_ptr<int> third) {
  co_await NextFrame();
  co_return first + std::string(second) + std::to_string(*third);
}

TEST_F(Starting, RunOwnsItsArgumentsAndTheirConversions) {
  const std::string tail(40, 'b');
  const auto flow =
      world.Run(Concatenate, "a literal too long for a short string ", tail + "!", std::make_unique<int>(3));
  world.Step();
  EXPECT_EQ(flow.Result(), "a literal too long for a short string " + tail + "!3");
}

TEST_F(Starting, BindPassesStdRefAndTakesMemberFunctions) {
  int count = 0;
  world.Run([](int& target) { ++target; }, std::ref(count));
  world.Run(&FlowTest::SayResult, this, FromResult(count), "count=");
  EXPECT_EQ(Said(), "count=1");
}

TEST_F(Starting, ABoundCallableOutlivesTheCleanupsAndGoesBeforeTheStatusShows) {
  world.Run([this, probe = Probe(this, "capture")]() -> FlowTask<> {
    AddCleanup([this] { Say("cleanup"); });
    co_await NextFrame();
  });
  world.Step();
  EXPECT_EQ(Said(), "cleanup ~capture");
}

TEST_F(Starting, ABoundCallableIsCalledAtTheStartAndWhatItThrowsIsTheTasksError) {
  auto task = Bind([&]() -> FlowTask<int> {
    Say("called");
    throw std::runtime_error("early");
  });
  EXPECT_EQ(Said(), "");
  world.Run(Catch(std::move(task)));
  EXPECT_EQ(Said(), "called early");
}

FlowTask<std::string> WithoutAwaiting(UniqueFunction<void()> on_exit) {
  const std::shared_ptr<void> local(nullptr, [&](void*) { on_exit(); });
  co_return CurrentScopePath();
}

TEST_F(Starting, AChildThatAwaitsNothingIsStillAScopeOfItsOwn) {
  FlowHandle<> self;
  self = world.Run(Named("top", [&]() -> FlowTask<> {
    co_await NextFrame();
    Say(co_await WithoutAwaiting([] {}));
    Say(co_await WithoutAwaiting([&] { Spawn(Hold("grandchild")); }));
    Say(co_await WithoutAwaiting([&] { EXPECT_THAT(world.Dump(), HasSubstr("  WithoutAwaiting [")); }));
    Say(co_await WithoutAwaiting([&] { self.Cancel(); }));
  }));
  world.Step();
  EXPECT_EQ(Said(), "top/WithoutAwaiting ~grandchild top/WithoutAwaiting top/WithoutAwaiting");
  EXPECT_EQ(self.Status(), kCanceled);
}

TEST_F(Starting, ScopeFunctionsOutsideAFlowAreMisuse) {
  EXPECT_THROW(Spawn(Never()), FlowMisuse);
  EXPECT_THROW(AddCleanup([] {}), FlowMisuse);
  EXPECT_THROW(Own(1), FlowMisuse);
  EXPECT_THROW(CreateClock("x"), FlowMisuse);
  EXPECT_EQ(CurrentScopePath(), "");
}

}  // namespace
}  // namespace troupe
