// Rules 25 to 31.
#include <chrono>
#include <memory>

#include "flow/support.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Failure = FlowTest;
using Combining = FlowTest;

FlowTask<> Middle(FlowTask<> task) { co_await task; }

TEST_F(Failure, Rule25_AnUncaughtErrorIsReportedOnceWithThePathWhereItBegan) {
  const auto flow = world.Run(Named("root", Middle(Middle(Finally(Throw("boom", NextFrame()), [] {})))));
  world.Step();
  EXPECT_EQ(flow.Status(), kFaulted);
  EXPECT_THROW(flow.Result(), std::runtime_error);
  EXPECT_EQ(world.ExpectReport(kUnhandled, "boom").path, "root/Middle/Throw");
}

TEST_F(Failure, Rule25_AnErrorThrownAfterACatchHasItsOwnPath) {
  world.Run(Named("outer", []() -> FlowTask<> {
    try {
      co_await Throw("first");
    } catch (const std::runtime_error&) {
      throw std::runtime_error("second");
    }
  }));
  EXPECT_EQ(world.ExpectReport(kUnhandled, "second").path, "outer");
}

TEST_F(Failure, Rule26_ASpawnedChildsFailureCancelsItsSiblingsAndFaultsItsOwner) {
  FlowHandle<> sibling;
  const auto owner = [&]() -> FlowTask<> {
    const Probe local(this, "owner");
    sibling = Spawn(Hold("sibling"));
    Spawn(Throw("boom", NextFrame()));
    co_await Catch(Hold("awaited"));
  };
  world.Run(Catch(owner()));
  world.Step();
  EXPECT_EQ(Said(), "~awaited ~sibling ~owner boom");
  EXPECT_EQ(sibling.Cause(), CancelCause::kFault);
}

TEST_F(Failure, Rule26_AChildThatFailsInsideSpawnFaultsItsOwnerAtTheNextAwait) {
  const auto owner = [&]() -> FlowTask<> {
    Spawn(Hold("sibling"));
    Spawn(Throw("boom"));
    Say("still-running");
    co_await CompletedTask();
    Say("resumed");
  };
  world.Run(Catch(owner()));
  EXPECT_EQ(Said(), "still-running ~sibling boom");
}

TEST_F(Failure, Rule27_AnErrorWhoseReceiverWasCancelledOrDecidedIsUndelivered) {
  FlowHandle<> victim = world.Run(Middle(Throw("cancelled", a.Next())));
  world.Run([&]() -> FlowTask<> {
    co_await a.Next();
    victim.Cancel();
  });
  a.Emit(1);
  world.Flush();
  world.ExpectReport(kUndelivered, "cancelled");

  world.Run(Race(NonCancelable(Throw("decided", NextFrame())), CompletedTask()));
  InFlow([&] { Spawn(NonCancelable(Throw("returned", NextFrame()))); });
  world.Step();
  world.ExpectReport(kUndelivered, "decided");
  world.ExpectReport(kUndelivered, "returned");
}

TEST_F(Failure, Rule27_WithNoHookReportsAreThrownTogetherAndTheWorldStaysUsable) {
  FlowWorld bare;
  bare.Run(Throw("one", NextFrame()));
  bare.Run(Throw("two", NextFrame()));
  bare.Run(Then(NextFrame(), "unharmed"));
  EXPECT_THAT([&] { bare.Tick(1); },
              testing::Throws<FlowErrors>(testing::Property(&FlowErrors::Reports, testing::SizeIs(2))));
  EXPECT_EQ(Said(), "unharmed");
  EXPECT_THAT([&] { bare.Run(Throw("three")); }, testing::ThrowsMessage<FlowErrors>(HasSubstr("three")));
  EXPECT_NO_THROW(bare.Tick(1));
}

TEST_F(Failure, Rule27_AThrowingHookStopsNeitherTheSchedulerNorOtherHooks) {
  world.OnUnhandledException([](const FlowReport&) { throw std::runtime_error("hook"); });
  world.OnUnhandledException([&](const FlowReport& report) { Say(ErrorMessage(report.error)); });
  world.Run(Throw("boom", NextFrame()));
  world.Run(Then(NextFrame(), "unharmed"));
  world.Step();
  EXPECT_EQ(Said(), "boom hook unharmed");
  world.ExpectReport(kUnhandled, "boom");
  world.ExpectReport(kUnhandled, "hook");
}

TEST_F(Combining, Rule28_BranchesStartInOrderUntilOneDecides) {
  const auto branch = [&](std::string name, FlowTask<> rest) -> FlowTask<> {
    Say(name);
    co_await rest;
  };
  const auto race = world.Run(Race(branch("0", Never()), branch("1", {}), branch("2", {}), [&] { Say("3"); }));
  EXPECT_EQ(race.Result().index(), 1);
  world.Run(Catch(WhenAll(branch("a", {}), branch("b", Throw("boom")), branch("c", {}))));
  EXPECT_EQ(Said(), "0 1 a b boom");
}

TEST_F(Combining, Rule29_ALeafWinsAtItsEntryAndACoroutineWhenItHasFullyEnded) {
  const auto slow_to_end = [&]() -> FlowTask<> {
    Spawn(Finally(Never(), NextFrame()));
    co_await a.Next();
  };
  const auto by_entry = world.Run(Race(b.Next(), a.Next()));
  const auto by_end = world.Run(Race(slow_to_end(), b.Next()));
  a.Emit(1);
  b.Emit(2);
  world.Step(2);
  EXPECT_EQ(std::get<1>(by_entry.Result()), 1);
  EXPECT_EQ(std::get<1>(by_end.Result()), 2);
}

TEST_F(Combining, Rule29_LosersAreAllMarkedThenUnwoundLastToFirstBeforeTheCallerIsQueued) {
  auto values = b.Subscribe(Buffer::Latest());
  const auto emits_as_it_unwinds = [&]() -> FlowTask<> {
    AddCleanup([&] {
      b.Emit(9);
      Say("buffered=" + std::to_string(values.Count()));
    });
    co_await Never();
  };
  world.Run(Then(Race(Hold("0", values.Next()), a.Next(), Hold("2"), emits_as_it_unwinds()), "caller"));
  world.Run(Then(a.Next(), "other"));
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(Said(), "buffered=1 ~2 ~0 other caller");
}

TEST_F(Combining, Rule29_AnErrorWinsToo) {
  world.Run(Catch(Race(Hold("loser"), Throw("boom", NextFrame()))));
  world.Step();
  EXPECT_EQ(Said(), "~loser boom");
}

TEST_F(Combining, Rule30_WhenAllEndsAtTheLastSuccess) {
  const auto all = world.Run(WhenAll(a.Next(), NextFrame(), FromResult(std::make_unique<int>(3))));
  world.Step();
  EXPECT_EQ(all.Status(), kRunning);
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(std::get<0>(all.Result()), 1);
  EXPECT_EQ(*std::get<2>(all.Result()), 3);
}

TEST_F(Combining, Rule30_WhenAllEndsAtTheFirstErrorAndLaterOnesAreUndelivered) {
  world.Run(Catch(WhenAll(Hold("rest"), Throw("first", a.Next()), b.Next())));
  a.Emit(1);
  b.Close();
  world.Flush();
  EXPECT_EQ(Said(), "~rest first");
  world.ExpectReport(kUndelivered, "closed");
}

TEST_F(Combining, VectorsAndTimeoutsGiveTheirResults) {
  const auto pair = [&] {
    std::vector<FlowTask<int>> tasks;
    tasks.push_back(a.Next());
    tasks.push_back(b.Next());
    return tasks;
  };
  const auto race = world.Run(Race(pair()));
  const auto all = world.Run(WhenAll(pair()));
  const auto in_time = world.Run(Timeout(1s, a.Next()));
  b.Emit(2);
  a.Emit(1);
  world.Flush();
  EXPECT_EQ(race.Result().index, 1);
  EXPECT_EQ(race.Result().value, 2);
  EXPECT_THAT(all.Result(), testing::ElementsAre(1, 2));
  EXPECT_EQ(in_time.Result(), 1);
  EXPECT_EQ(world.Finish(Timeout(1s, a.Next())), std::nullopt);
  EXPECT_TRUE(world.Run(WhenAll(std::vector<FlowTask<int>>())).Result().empty());
}

TEST_F(Combining, Rule31_ValuesThatLosersTookGoBackInOrder) {
  auto values = a.Subscribe(Buffer::DropNewest(8));
  world.Run(Race(b.Next(), values.Next(), WhenAll(values.Next(), Never()), values.NextOrClosed()));
  world.Run(SayResult(values.Next(), "early"));
  b.Emit(0);
  for (const int value : {1, 2, 3, 4, 5}) a.Emit(value);
  world.Flush();
  while (const auto value = values.TryTake()) Say(*value);
  EXPECT_EQ(Said(), "early4 1 2 3 5");
}

TEST_F(Combining, Rule31_ReturnedValuesReachWaitersOldestFirst) {
  auto values = a.Subscribe(Buffer::DropNewest(8));
  const auto first = world.Run(SayResult(values.Next()));
  const auto second = world.Run(SayResult(values.Next()));
  world.Run(SayResult(values.Next(), "x"));
  world.Run(SayResult(values.Next(), "y"));
  a.Emit(1);
  a.Emit(2);
  second.Cancel();
  first.Cancel();
  world.Flush();
  EXPECT_EQ(Said(), "x1 y2");
}

TEST_F(Combining, Rule31_AWinnersValueGoesBackIfTheCallerIsCancelledBeforeItResumes) {
  auto values = a.Subscribe(Buffer::Latest());
  const auto caller = world.Run(Then(Race(values.Next(), Never()), "resumed"));
  world.Run([&]() -> FlowTask<> {
    co_await b.Next();
    caller.Cancel();
  });
  a.Emit(7);
  b.Emit(0);
  world.Flush();
  EXPECT_EQ(Said(), "");
  EXPECT_EQ(values.TryTake(), 7);
}

TEST_F(Combining, Rule31_ALosersCallbackValueIsDiscardedAndItsMutexPassesOn) {
  FlowMutex mutex;
  FlowLock held = world.Finish(mutex.Lock());
  Completer<int> completer;
  auto outside = FromCallback<int>([&](Completer<int> given) { completer = std::move(given); },
                                   [&](int value) { Say("discarded" + std::to_string(value)); });
  world.Run(Race(a.Next(), mutex.Lock(), std::move(outside)));
  world.Run(Then(mutex.Lock(), "next-in-line"));
  a.Emit(0);
  held.Unlock();
  completer.Complete(4);
  world.Flush();
  EXPECT_EQ(Said(), "discarded4 next-in-line");
  EXPECT_FALSE(mutex.IsLocked());
}

}  // namespace
}  // namespace troupe
