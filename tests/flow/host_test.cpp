// What a host builds on: custom waits, roots, sleeping, UniqueFunction and TestWorld.
#include <gtest/gtest-spi.h>

#include <array>
#include <memory>

#include "flow/support.h"

namespace troupe {
namespace {

using Host = FlowTest;

class ManualWait final : public FlowWait<int> {
 public:
  ManualWait(FlowTest* test, UniqueFunction<void(ManualWait&)> begin) : test_(test), begin_(std::move(begin)) {}
  ~ManualWait() override { test_->Say("~wait"); }

 private:
  void Begin() override { begin_(*this); }
  void Abandon() noexcept override { test_->Say("abandoned"); }

  FlowTest* test_;
  UniqueFunction<void(ManualWait&)> begin_;
};

TEST_F(Host, ACustomWaitResolvesInlineOrLaterOrThrows) {
  world.Run(SayResult(MakeWait<ManualWait>(this, [](ManualWait& wait) { wait.Resolve(1); })));
  world.Run(Catch(MakeWait<ManualWait>(this, [](ManualWait&) { throw std::runtime_error("thrown"); })));
  ManualWait* begun = nullptr;
  world.Run(SayResult(MakeWait<ManualWait>(this, [&](ManualWait& wait) { begun = &wait; })));
  begun->Resolve(2);
  begun->Resolve(3);
  world.Flush();
  EXPECT_EQ(Said(), "1 ~wait thrown ~wait 2 ~wait");
}

TEST_F(Host, ACustomWaitIsAbandonedOnlyIfBegunAndUnfinished) {
  ManualWait* begun = nullptr;
  const auto make = [&] { return MakeWait<ManualWait>(this, [&](ManualWait& wait) { begun = &wait; }); };
  world.Run(Race(CompletedTask(), make()));
  EXPECT_EQ(begun, nullptr);
  const auto finished = world.Run(SayResult(make()));
  begun->Resolve(1);
  finished.Cancel();
  world.Run(SayResult(make())).Cancel();
  begun->Resolve(2);
  world.Flush();
  EXPECT_EQ(Said(), "~wait ~wait abandoned ~wait");
}

struct Root final : FlowRoot<int> {
  explicit Root(FlowTest* owner) : test(owner) {}
  void OnValue(int&& value) override {
    test->Say(value);
    if (const auto call = std::move(then)) call();
  }
  void OnError(std::exception_ptr error, std::string_view path) override {
    test->Say(ErrorMessage(error) + "@" + std::string(path));
  }
  void OnCanceled() override { test->Say("canceled"); }

  FlowTest* test;
  UniqueFunction<void()> then;
};

FlowTask<int> After(FlowTask<> task, int value) {
  co_await task;
  co_return value;
}

TEST_F(Host, ARootHearsEachOutcomeLastAndWithNoQueueHop) {
  Root root(this);
  root.Start(world, Bind([probe = Probe(this, "capture")] { return After({}, 1); }));
  EXPECT_EQ(Said(), "~capture 1");
  root.Start(world, After(Throw("boom", NextFrame()), 0), "handler");
  EXPECT_THROW(root.Start(world, FromResult(0)), FlowMisuse);
  world.Step();
  root.Start(world, After(Hold("local"), 0));
  root.Cancel();
  EXPECT_TRUE(root.Running());
  world.Flush();
  root.Start(world, After(NextFrame(), 2));
  world.Run(Then(NextFrame(), "next"));
  world.Step();
  EXPECT_EQ(Said(), "boom@handler/Throw ~local canceled 2 next");
}

// A named coroutine starts with no node, and gets one only when it needs it.
TEST_F(Host, ARootThatHasNotSuspendedActsLikeAnyOther) {
  auto root = std::make_unique<Root>(this);
  FlowContext context;
  const auto run = [&](const std::function<void()>& first, bool suspends) {
    const auto body = [](std::function<void()> begin, bool wait) -> FlowTask<int> {
      begin();
      if (wait) co_await NextFrame();
      co_return 1;
    };
    root->Start(world, body(first, suspends), "handler", &context);
    if (suspends) world.Step();
    return Said();
  };
  for (const bool suspends : {false, true}) {
    const auto look = [&] {
      EXPECT_TRUE(root->Running());
      EXPECT_EQ(CurrentFlowContext(), &context);
      Say(CurrentScopePath());
    };
    EXPECT_EQ(run(look, suspends), "handler 1");
    EXPECT_EQ(run([&] { AddCleanup([&] { Say("cleanup"); }); }, suspends), "cleanup 1");
    EXPECT_EQ(run([] { throw std::runtime_error("boom"); }, suspends), "boom@handler");
    EXPECT_EQ(run([&] { root->Cancel(); }, suspends), "canceled");
    EXPECT_FALSE(root->Running());
    EXPECT_EQ(run([&] { root.reset(); }, suspends), "");
    root = std::make_unique<Root>(this);
  }
  EXPECT_EQ(CurrentFlowContext(), nullptr);
}

TEST_F(Host, ARootMayRestartOrDestroyItself) {
  auto root = std::make_unique<Root>(this);
  root->then = [&] {
    root->then = [&] { root.reset(); };
    root->Start(world, a.Next());
  };
  root->Start(world, FromResult(1));
  a.Emit(2);
  world.Flush();
  EXPECT_EQ(Said(), "1 2");
  EXPECT_EQ(root, nullptr);
}

TEST_F(Host, DestroyingARunningRootCancelsItsFlow) {
  Root(this).Start(world, After(Hold("local"), 0));
  world.Flush();
  EXPECT_EQ(Said(), "~local");
}

TEST_F(Host, ChildrenInheritTheRootsContextAndPath) {
  FlowContext context;
  const auto child = [&]() -> FlowTask<> {
    co_await NextFrame();
    EXPECT_EQ(CurrentFlowContext(), &context);
    InFlow([] { EXPECT_EQ(CurrentFlowContext(), nullptr); });
    std::array<char, 7> cut{};
    Say(CurrentScopePath());
    Say(std::string(cut.data(), WriteCurrentScopePath(cut)));
  };
  Root root(this);
  root.Start(world, Bind([&] {
               EXPECT_EQ(CurrentFlowContext(), &context);
               return After(Named("child", child), 0);
             }),
             "root", &context);
  world.Step();
  EXPECT_EQ(Said(), "root/child root/ch 0");
}

TEST_F(Host, AWorldIsPostedToAndThenUsedOnAnotherThread) {
  world.Run(SayResult(a.Next()));
  world.Post([&] { a.Emit(1); });
  OnOtherThread([&] {
    world.BindToThisThread();
    world.Flush();
  });
  world.BindToThisThread();
  EXPECT_EQ(Said(), "1");
}

TEST_F(Host, OneWorldIsFlushedInsideAnothersFlow) {
  TestWorld inner;
  const auto victim = inner.Run(Hold("victim"));
  inner.Post([&] { Say("path=" + CurrentScopePath()); });
  world.Run(Named("outer", [&]() -> FlowTask<> {
    victim.Cancel();
    inner.Flush();
    Say(CurrentScopePath());
    co_return;
  }));
  EXPECT_EQ(Said(), "path= ~victim outer");
}

TEST_F(Host, EachKindOfNewWorkWakesTheHostOnceBetweenPasses) {
  int wakes = 0;
  world.OnWake([&] { ++wakes; });
  const auto wakes_for = [&](const std::function<void()>& action) {
    action();
    action();
    world.Flush();
    return std::exchange(wakes, 0);
  };
  FlowHandle<> flow;
  EXPECT_EQ(wakes_for([&] { flow = world.Run(Hold("x", a.Next())); }), 0);
  EXPECT_EQ(wakes_for([&] { flow.Cancel(); }), 1);
  EXPECT_EQ(wakes_for([&] { a.Emit(1); }), 1);
  EXPECT_EQ(wakes_for([&] { world.Run(WaitForSeconds(1)); }), 1);
  EXPECT_EQ(wakes_for([&] { world.DefaultClock().SetTimeScale(2); }), 1);
  EXPECT_EQ(wakes_for([&] { OnOtherThread([&] { world.Post([] {}); }); }), 1);
  EXPECT_FALSE(world.HasWork());
  world.Dispose();
  world.Post([] {});
  EXPECT_EQ(wakes, 0);
}

TEST_F(Host, WorkLeftOverFromAPassWakesTheHost) {
  const auto victim = world.Run(Never());
  Root root(this);
  root.then = [&] { victim.Cancel(); };
  root.Start(world, a.Next());
  a.Emit(1);
  world.OnWake([&] { Say("wake"); });
  world.Flush();
  EXPECT_EQ(Said(), "wake 1 wake");
  EXPECT_TRUE(world.HasWork());
}

TEST_F(Host, NextDueIsTheTickThatFindsAWaitDue) {
  const Clock fast = world.CreateClock("fast");
  fast.SetTimeScale(4);
  world.Run(Never(fast));
  EXPECT_EQ(world.NextDue(), std::nullopt);
  world.Run(WaitForSeconds(3));
  world.Run(WaitForSeconds(8, fast));
  EXPECT_EQ(world.NextDue(), 2);
  world.Run(NextFrame(fast));
  EXPECT_EQ(world.NextDue(), 0);
  const PauseGuard pause = fast.Pause();
  EXPECT_EQ(world.NextDue(), 3);
}

TEST_F(Host, TickingByNextDueNeverFallsShortByRounding) {
  world.DefaultClock().SetTimeScale(0.3);
  for (int i = 1; i < 200; ++i) {
    const auto flow = world.Run(WaitForSeconds(i * 0.017));
    world.Tick(world.NextDue().value());
    ASSERT_EQ(flow.Status(), kSucceeded) << i;
  }
}

TEST_F(Host, SkipMovesClocksAndRunsNothing) {
  world.Run(Then(WaitForSeconds(1), "due"));
  world.Skip(5, 300);
  world.Flush();
  EXPECT_EQ(Said(), "");
  EXPECT_EQ(world.DefaultClock().Time(), 5);
  EXPECT_EQ(world.DefaultClock().FrameCount(), 300);
}

TEST_F(Host, LagKeepsADelayBegunBetweenTicksFromBeingCutShort) {
  world.DefaultClock().SetTimeScale(2);
  world.SetLag(0.75);
  world.Run(Then(WaitForSeconds(1), "lagged"));
  world.Tick(1);
  world.Run(Then(WaitForSeconds(0.5), "reset"));
  EXPECT_EQ(Said(), "");
  world.Tick(0.25);
  EXPECT_EQ(Said(), "lagged reset");
}

TEST_F(Host, AUniqueFunctionMovesAndDestroysSmallAndLargeCallablesOnce) {
  UniqueFunction<int(int)> small = [probe = Probe(this, "small")](int value) { return value + 1; };
  UniqueFunction<int(int)> large = [probe = Probe(this, "large"), pad = std::array<int, 64>{2}](int) { return pad[0]; };
  std::swap(small, large);
  EXPECT_EQ(small(0) + large(10), 13);
  small = std::move(large);
  small = nullptr;
  EXPECT_EQ(Said(), "~large ~small");
  EXPECT_FALSE(small);
  EXPECT_THROW(small(0), std::bad_function_call);
}

TEST(TestWorldTest, FailsTheTestOnWhatWasNotExpectedOrDidNotHappen) {
  EXPECT_NONFATAL_FAILURE(TestWorld().Run(FlowTest::Throw("boom")), "unexpected report");
  EXPECT_NONFATAL_FAILURE(TestWorld().Run(Finally(Never(), Never())), "unexpected warning");
  EXPECT_NONFATAL_FAILURE(TestWorld().ExpectReport(kCleanup), "there was none");
  TestWorld world;
  EXPECT_NONFATAL_FAILURE(world.StepUntilDone(world.Run(Named("stuck", Never())), 3), "stuck");
}

}  // namespace
}  // namespace troupe
