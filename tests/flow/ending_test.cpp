// Rules 18 to 24.
#include "flow/support.h"

namespace troupe {
namespace {

class Ending : public FlowTest {
 public:
  /// Spawns the children in order, then waits for ever with a local that says `~name`.
  template <class... Task>
  FlowTask<> Parent(std::string name, Task... children) {
    const Probe local(this, std::move(name));
    (Spawn(std::move(children)), ...);
    co_await Never();
  }
};

TEST_F(Ending, Rule18_LocalsThenChildrenThenCleanupsThenStatusThenConsumer) {
  FlowTask<> task;
  const auto flow = [&]() -> FlowTask<> {
    const Probe local(this, "local");
    AddCleanup([&] { Say("cleanup:" + std::string(ToString(task.Status()))); });
    Own(Probe(this, "owned"));
    AddCleanup([] { throw std::runtime_error("bad cleanup"); });
    Spawn(Hold("first"));
    Spawn(Finally(Hold("second"), Then(NextFrame(), "waited-for")));
    co_return;
  };
  task = flow();
  world.Run([&]() -> FlowTask<> {
    co_await task;
    Say("consumer");
  });
  EXPECT_EQ(Said(), "~local ~second ~first");
  world.Step();
  EXPECT_EQ(Said(), "waited-for ~owned cleanup:Running consumer");
  world.ExpectReport(kCleanup, "bad cleanup");
}

TEST_F(Ending, Rule18_AChildSpawnedByACleanupNeverStarts) {
  FlowHandle<> late;
  InFlow([&] { AddCleanup([&] { late = Spawn(Then(CompletedTask(), "ran")); }); });
  EXPECT_EQ(late.Cause(), CancelCause::kParentEnded);
  EXPECT_EQ(Said(), "");
}

TEST_F(Ending, Rule19_EachCancelHasItsCause) {
  const auto spawn_into = [](FlowHandle<>& child, FlowTask<> rest) -> FlowTask<> {
    child = Spawn(Never());
    co_await rest;
  };
  std::array<FlowHandle<>, 5> children;
  world.Run(spawn_into(children[0], Never())).Cancel();
  world.Run(spawn_into(children[1], {}));
  world.Run(Race(spawn_into(children[2], Never()), NextFrame()));
  world.Run(Catch(WhenAll(spawn_into(children[3], Never()), Throw("boom"))));
  world.Run(spawn_into(children[4], Never()));
  Said();
  world.Step();
  world.Dispose();
  for (const auto& child : children) Say(std::string(ToString(child.Cause())));
  EXPECT_EQ(Said(), "Explicit ParentEnded RaceLost Fault WorldDisposed");
}

TEST_F(Ending, Rule19_TheFirstCauseSticksAndMarkedWaitsReceiveNothing) {
  auto values = a.Subscribe(Buffer::DropNewest(4));
  const auto victim = world.Run(SayResult(values.Next()));
  victim.Cancel();
  a.Emit(1);
  EXPECT_EQ(values.Count(), 1);
  world.Dispose();
  EXPECT_EQ(victim.Cause(), CancelCause::kExplicit);
  EXPECT_EQ(Said(), "");
}

TEST_F(Ending, Rule19_NoCatchSeesACancel) {
  const auto flow = world.Run([&]() -> FlowTask<> {
    try {
      co_await Hold("local");
    } catch (...) {
      Say("caught");
    }
  });
  flow.Cancel();
  world.Flush();
  EXPECT_EQ(Said(), "~local");
}

TEST_F(Ending, Rule20_DescendantsUnwindFirstAndNewestSiblingsFirst) {
  world.Run(Parent("root", Parent("a", Hold("a1"), Hold("a2")), Parent("b", Hold("b1")))).Cancel();
  world.Flush();
  EXPECT_EQ(Said(), "~b1 ~b ~a2 ~a1 ~a ~root");
}

TEST_F(Ending, Rule20_ASuspendedCleanupHoldsItsParentButNotItsSibling) {
  world.Run(Parent("root", Hold("older"), Hold("newer", Finally(Never(), Then(a.Next(), "cleaned"))))).Cancel();
  world.Flush();
  EXPECT_EQ(Said(), "~older");
  world.Run(Then(a.Next(), "queued"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "cleaned ~newer ~root queued");
}

TEST_F(Ending, Rule21_FlowCodeCancelsAtOnce) {
  const auto victim = world.Run(Hold("victim"));
  InFlow([&] {
    victim.Cancel();
    Say(std::string(ToString(victim.Status())));
  });
  EXPECT_EQ(Said(), "~victim Canceled");
}

TEST_F(Ending, Rule21_OtherCancelsUnwindAtTheHeadOfTheFlushInRequestOrder) {
  const auto by_predicate = world.Run(Hold("predicate"));
  const auto by_post = world.Run(Hold("post"));
  const auto by_thread = world.Run(Hold("thread"));
  const auto from_outside = world.Run(Hold("outside"));
  world.Run(Then(a.Next(), "queued"));
  world.Run(WaitUntil([&, first = true]() mutable {
    if (!std::exchange(first, false)) by_predicate.Cancel();
    return by_predicate.Cause() != CancelCause::kNone;
  }));
  a.Emit(1);
  OnOtherThread([&] { by_thread.Cancel(); });
  world.Post([&] {
    by_post.Cancel();
    Say(std::string(ToString(by_post.Status())));
  });
  from_outside.Cancel();
  world.Step();
  EXPECT_EQ(Said(), "Running ~outside ~thread ~post ~predicate queued");
}

TEST_F(Ending, Rule21_CancellingAnAncestorLandsAtTheNextAwaitWhichStartsNothing) {
  FlowHandle<> root;
  const auto cancel = [&]() -> FlowTask<> {
    const Probe local(this, "canceller");
    root.Cancel();
    Say("still-running");
    co_await Then(CompletedTask(), "started");
  };
  const auto middle = [&]() -> FlowTask<> {
    const Probe local(this, "middle");
    co_await NextFrame();
    co_await cancel();
  };
  root = world.Run(Parent("root", Hold("older"), middle(), Hold("newer")));
  world.Step();
  EXPECT_EQ(Said(), "still-running ~newer ~canceller ~middle ~older ~root");
}

TEST_F(Ending, Rule21_AFlowThatCancelsItselfAndReturnsEndsCanceled) {
  FlowHandle<int> self;
  self = world.Run([&]() -> FlowTask<int> {
    co_await NextFrame();
    self.Cancel();
    co_return 1;
  });
  world.Step();
  EXPECT_EQ(self.Status(), kCanceled);
}

TEST_F(Ending, Rule22_NonCancelableStartsAndDeliversInAMarkedScope) {
  const auto flow = world.Run([&]() -> FlowTask<> {
    const Probe local(this, "local");
    Spawn(Hold("child"));
    Say(co_await NonCancelable(a.Next()));
    co_await NonCancelable(SayResult(a.Next()));
    Say("delivered");
    co_await CompletedTask();
    Say("past-the-cancel");
  });
  flow.Cancel();
  for (const int value : {1, 2}) {
    a.Emit(value);
    world.Flush();
  }
  EXPECT_EQ(Said(), "~child 1 2 delivered ~local");
  EXPECT_EQ(flow.Status(), kCanceled);
}

TEST_F(Ending, Rule22_ShieldedWorkHoldsUpARaceAndObeysPause) {
  world.Run(Then(Race(NonCancelable(Then(a.Next(), "shielded")), NextFrame()), "raced"));
  world.Step();
  PauseGuard pause = world.DefaultClock().Pause();
  a.Emit(1);
  world.Step();
  EXPECT_EQ(Said(), "");
  pause.Release();
  world.Flush();
  EXPECT_EQ(Said(), "shielded raced");
}

TEST_F(Ending, Rule22_TenUnscaledSecondsOfCleanupOrShieldRaiseOneWarning) {
  world.DefaultClock().SetTimeScale(0);
  world.Run(Named("saving", Finally(Never(), a.Next()))).Cancel();
  world.Run(Named("shielding", Hold("x", NonCancelable(a.Next())))).Cancel();
  world.Run(NonCancelable(a.Next()));
  world.Flush();
  EXPECT_EQ(world.NextDue(), 10);
  world.Tick(9.5);
  EXPECT_TRUE(world.TakeWarnings().empty());
  world.Tick(0.5);
  world.ExpectWarning(kLongCleanup, "saving");
  world.ExpectWarning(kLongCleanup, "shielding");
  world.Tick(30);
  a.Emit(1);
  world.Flush();
}

TEST_F(Ending, FinallyRunsItsCleanupHoweverTheBodyEnds) {
  world.Run(SayResult(Finally(FromResult(7), Then(NextFrame(), "after-value"))));
  world.Step();
  world.Run(Catch(Finally(Throw("boom"), Then(NextFrame(), "after-error"))));
  world.Step();
  const auto flow = world.Run(Hold("above", Finally(CompletedTask(), Then(NextFrame(), "uninterrupted"))));
  flow.Cancel();
  world.Step();
  EXPECT_EQ(Said(), "after-value 7 after-error boom uninterrupted ~above");
  world.Run(Catch(Finally(Throw("body"), Throw("cleanup"))));
  EXPECT_EQ(Said(), "body");
  world.ExpectReport(kCleanup, "cleanup");
}

TEST_F(Ending, FinallyInACancelledScopeSkipsItsBody) {
  FlowHandle<> self;
  self = world.Run([&]() -> FlowTask<> {
    co_await NextFrame();
    self.Cancel();
    co_await Finally([&] { Say("body"); }, Then(NextFrame(), "cleanup"));
    Say("resumed");
  });
  world.Step(2);
  EXPECT_EQ(Said(), "cleanup");
  EXPECT_EQ(self.Status(), kCanceled);
}

TEST_F(Ending, Rule23_DisposeUnwindsNewestFirstThroughPausesAndShields) {
  const auto cleanup = [&]() -> FlowTask<> {
    co_await Then(CompletedTask(), "cleaning");
    co_await Hold("cleanup", NonCancelable(NextFrame()));
  };
  world.Run(Hold("first", NonCancelable(Hold("shielded"))));
  world.Run(Hold("second", Finally(Never(), cleanup)));
  world.Run(Hold("third", Finally(CompletedTask(), Hold("running-cleanup"))));
  world.Post([&] { Say("posted"); });
  const PauseGuard pause = world.DefaultClock().Pause();
  world.Dispose();
  EXPECT_EQ(Said(), "~running-cleanup ~third cleaning ~cleanup ~second ~shielded ~first");
  EXPECT_EQ(world.UnscaledClock().Time(), 0);
  world.ExpectWarning(kCleanupCut);
  world.ExpectWarning(kCleanupCut);
}

TEST_F(Ending, Rule23_ACleanupGoesOnPastAnInnerCleanupThatWasCut) {
  world.Run(Finally(Never(), SayResult(Finally(FromResult(1), Hold("inner")))));
  world.Dispose();
  EXPECT_EQ(Said(), "~inner 1");
  world.ExpectWarning(kCleanupCut);
}

TEST_F(Ending, Rule23_ADisposedWorldStartsNothing) {
  FlowHandle<> late;
  world.Run(Finally(Never(), [&] { late = world.Run(NonCancelable(Then(CompletedTask(), "ran"))); }));
  world.Dispose();
  EXPECT_EQ(late.Cause(), CancelCause::kWorldDisposed);
  EXPECT_THROW(world.Run(Never()), FlowMisuse);
  EXPECT_THROW(world.Step(), FlowMisuse);
  EXPECT_FALSE(world.Post([] {}));
  EXPECT_EQ(Said(), "");
}

TEST_F(Ending, Rule24_HandlesOutliveTheirWorld) {
  FlowHandle<std::string> done;
  FlowHandle<> cut;
  {
    FlowWorld brief;
    done = brief.Run(FromResult(std::string("kept")));
    cut = brief.Run(Never());
    EXPECT_THROW(cut.Result(), FlowMisuse);
  }
  cut.Cancel();
  EXPECT_EQ(cut.Cause(), CancelCause::kWorldDisposed);
  EXPECT_EQ(world.Finish(done.Join()), "kept");
  EXPECT_EQ(done.AsFuture().get(), "kept");
  EXPECT_EQ(done.Result(), "kept");
}

TEST_F(Ending, Rule24_JoinIsOncePerFlowAndThrowsForCancelAndFailure) {
  const auto cancelled = world.Run(Never());
  world.Run(Catch(cancelled.Join()));
  world.Run(Catch(cancelled.Join()));
  world.Run(Catch(world.Run(Throw("boom", NextFrame())).Join()));
  cancelled.Cancel();
  world.Step();
  EXPECT_EQ(Said(), "misuse join:Canceled join:Faulted");
  world.ExpectReport(kUnhandled, "boom");
}

TEST_F(Ending, Rule24_JoiningOneselfOrAnAncestorIsMisuse) {
  FlowHandle<> self;
  self = world.Run([&]() -> FlowTask<> {
    co_await NextFrame();
    Spawn(Catch(self.Join()));
    EXPECT_THROW(co_await self.Join(), FlowMisuse);
  });
  world.Step();
  EXPECT_EQ(Said(), "misuse");
  EXPECT_EQ(self.Status(), kSucceeded);
}

}  // namespace
}  // namespace troupe
