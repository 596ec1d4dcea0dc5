// Rules 32 to 36, and mutexes.
#include <memory>

#include "flow/support.h"

namespace troupe {
namespace {

class Signals : public FlowTest {
 public:
  std::string Drain(Subscription<int>& values) {
    while (const auto value = values.TryTake()) Say(*value);
    return Said();
  }
};
using State = FlowTest;

TEST_F(Signals, Rule32_EmitPicksWaitersInOrderThenSubscriptions) {
  auto values = a.Subscribe(Buffer::Latest());
  auto made_early = a.Next();
  world.Run(SayResult(values.Next(), "subscriber"));
  world.Run(SayResult(a.Next(), "first"));
  world.Run(SayResult(a.Next(), "second"));
  InFlow([&] {
    a.Emit(1);
    Say("emitter");
  });
  world.Run(SayResult(std::move(made_early), "late"));
  a.Emit(2);
  world.Flush();
  EXPECT_EQ(Said(), "emitter first1 second1 subscriber1 late2");
}

TEST_F(Signals, ASignalCarriesNothingOrAMoveOnlyValue) {
  Signal<> ping;
  Signal<std::unique_ptr<int>> owned;
  const auto both = world.Run(WhenAll(ping.Next(), owned.Next()));
  ping.Emit();
  owned.Emit(std::make_unique<int>(4));
  world.Flush();
  EXPECT_EQ(*std::get<1>(both.Result()), 4);
}

TEST_F(Signals, AMoveOnlyValueForTwoWaitersIsMisuseAndBothKeepWaiting) {
  Signal<std::unique_ptr<int>> owned;
  world.Run(Catch(owned.Next()));
  world.Run(Catch(owned.Next()));
  EXPECT_THROW(owned.Emit(std::make_unique<int>(4)), FlowMisuse);
  owned.Close();
  world.Flush();
  EXPECT_EQ(Said(), "closed closed");
}

TEST_F(Signals, Rule33_EachValueGoesToTheOldestWaiterOrTheBuffer) {
  a.Emit(0);
  auto values = a.Subscribe(Buffer::DropOldest(4));
  world.Run(SayResult(values.Next(), "x"));
  world.Run(SayResult(values.Next(), "y"));
  for (const int value : {1, 2, 3}) a.Emit(value);
  world.Run(SayResult(values.Next(), "inline"));
  world.Flush();
  EXPECT_EQ(Said(), "inline3 x1 y2");
}

TEST_F(Signals, Rule33_AFullBufferDropsAsNamed) {
  auto oldest = a.Subscribe(Buffer::DropOldest(2));
  auto newest = a.Subscribe(Buffer::DropNewest(2));
  auto latest = a.Subscribe(Buffer::Latest());
  for (const int value : {1, 2, 3}) a.Emit(value);
  EXPECT_EQ(Drain(oldest), "2 3");
  EXPECT_EQ(Drain(newest), "1 2");
  EXPECT_EQ(Drain(latest), "3");
  EXPECT_THROW(Buffer::DropOldest(0), FlowMisuse);
}

TEST_F(Signals, Rule33_FailFaultsTheSubscriberAndNotTheEmitter) {
  const auto subscriber = [&]() -> FlowTask<> {
    const auto values = a.Subscribe(Buffer::Fail(1));
    co_await Hold("subscriber");
  };
  const auto flow = world.Run(subscriber);
  InFlow([&] {
    for (const int value : {1, 2, 3}) a.Emit(value);
    Say("emitter");
  });
  world.Flush();
  EXPECT_EQ(Said(), "emitter ~subscriber");
  EXPECT_THROW(flow.Result(), SubscriptionOverflow);
  world.ExpectReport(kUnhandled, "full");
}

TEST_F(Signals, Rule33_FailWithNoScopeIsReported) {
  const auto values = a.Subscribe(Buffer::Fail(1));
  for (const int value : {1, 2}) a.Emit(value);
  world.ExpectReport(kUnhandled, "full");
}

TEST_F(Signals, Rule33_AValueReturnedToAFullBufferIsItsOldestAndNeverFails) {
  auto oldest = a.Subscribe(Buffer::DropOldest(2));
  auto newest = a.Subscribe(Buffer::DropNewest(2));
  auto failing = a.Subscribe(Buffer::Fail(2));
  const auto taker = world.Run(WhenAll(oldest.Next(), newest.Next(), failing.Next()));
  for (const int value : {1, 2, 3}) a.Emit(value);
  taker.Cancel();
  world.Flush();
  EXPECT_EQ(Drain(oldest), "2 3");
  EXPECT_EQ(Drain(newest), "1 2");
  EXPECT_EQ(Drain(failing), "1 2 3");
}

TEST_F(Signals, Rule34_SubscriptionsDrainBeforeTheySeeTheClose) {
  auto values = a.Subscribe(Buffer::Latest());
  a.Emit(1);
  world.Run(Catch(a.Next()));
  const auto or_closed = world.Run(a.NextOrClosed());
  a.Close();
  a.Close();
  world.Run(SayResult(values.Next()));
  world.Run(Catch(values.Next()));
  world.Flush();
  EXPECT_EQ(Said(), "1 closed closed");
  EXPECT_EQ(or_closed.Result(), std::nullopt);
  EXPECT_EQ(world.Run(values.NextOrClosed()).Result(), std::nullopt);
  EXPECT_THROW(a.Emit(2), FlowMisuse);
}

TEST_F(Signals, Rule34_ACrossThreadEmitAfterCloseOrDestructionIsDropped) {
  auto doomed = std::make_unique<Signal<int>>(world);
  auto from_doomed = doomed->Subscribe(Buffer::DropOldest(4));
  auto from_closed = a.Subscribe(Buffer::DropOldest(4));
  OnOtherThread([&] {
    doomed->EmitFromAnyThread(1);
    a.EmitFromAnyThread(2);
    a.CloseFromAnyThread();
    a.EmitFromAnyThread(3);
  });
  doomed.reset();
  world.Flush();
  EXPECT_EQ(Drain(from_doomed), "");
  EXPECT_EQ(Drain(from_closed), "2");
  EXPECT_TRUE(a.IsClosed());
}

TEST_F(Signals, ACrossThreadEmitBeforeAnyWaitStillHappensAtTheNextIntake) {
  OnOtherThread([&] { a.EmitFromAnyThread(1); });
  world.Flush();
  OnOtherThread([&] { b.EmitFromAnyThread(2); });
  world.Run(SayResult(a.Next()));
  world.Run(SayResult(b.Next()));
  world.Flush();
  EXPECT_EQ(Said(), "2");
}

TEST_F(Signals, EverySourceIsSafeToDestroyWhileWaitedOnOrHeld) {
  FlowLock held;
  FlowLock held_key;
  FlowTask<int> unstarted;
  {
    Signal<int> signal;
    auto values = a.Subscribe(Buffer::Latest());
    FlowProperty<int> property;
    Once<int> once;
    FlowMutex mutex;
    KeyedFlowMutex<int> keyed;
    held = world.Finish(mutex.Lock());
    held_key = world.Finish(keyed.Lock(1));
    unstarted = signal.Next();
    world.Run(Catch(signal.Next()));
    world.Run(Catch(values.Next()));
    world.Run(Catch(property.WaitUntil([](int) { return false; })));
    world.Run(Catch(once.Wait()));
    world.Run(Catch(mutex.Lock()));
    world.Run(Catch(keyed.Lock(1)));
  }
  world.Run(Catch(std::move(unstarted)));
  world.Flush();
  EXPECT_EQ(Said(), "closed closed closed closed closed closed closed");
}

TEST_F(State, Rule35_SetTestsWaitersInOrderWithTheValueThatMatchedThenEmitsChanged) {
  FlowProperty<int> health(10);
  auto changes = health.Changed().Subscribe(Buffer::DropOldest(8));
  world.Run(SayResult(health.Changed().Next(), "changed"));
  world.Run(SayResult(health.WaitUntil([](int value) { return value < 5; }), "low"));
  world.Run(SayResult(health.WaitUntil([](int value) { return value < 9; }), "hurt"));
  world.Run(SayResult(health.WaitUntil([](int value) { return value == 10; }), "inline"));
  health.Set(10);
  health.Set(3);
  health.Set(10);
  world.Flush();
  EXPECT_EQ(Said(), "inline10 low3 hurt3 changed3");
  EXPECT_EQ(changes.Count(), 2);
}

TEST_F(State, Rule35_ASetDuringANotificationIsAnnouncedAfterItAndNotToLaterWaiters) {
  FlowProperty<int> property(0);
  const auto watch = [&](const std::string& name) {
    return property.WaitUntil([this, name](int value) {
      Say(name + std::to_string(value));
      return false;
    });
  };
  world.Run(property.WaitUntil([&](int value) {
    if (value != 1) return false;
    property.Set(2);
    property.Set(3);
    world.Run(watch("late"));
    return true;
  }));
  world.Run(watch("early"));
  property.Set(1);
  EXPECT_EQ(Said(), "early0 late3 early1 early2 early3");
  EXPECT_EQ(property.Value(), 3);
  world.Dispose();
}

TEST_F(State, Rule35_AThrowingPredicateFailsOnlyItsOwnWait) {
  FlowProperty<int> property(0);
  world.Run(Catch(property.WaitUntil([](int value) { return value == 1 ? throw std::runtime_error("bad") : false; })));
  world.Run(Catch(property.WaitUntil([](int value) { return value == 1; })));
  property.Set(1);
  world.Flush();
  EXPECT_EQ(Said(), "bad ok");
}

TEST_F(State, Rule36_OnceIsSetOnceAndLaterWaitsAreInline) {
  Once<int> once;
  world.Run(SayResult(once.Wait(), "before"));
  once.Set(1);
  EXPECT_THROW(once.Set(2), FlowMisuse);
  world.Run(SayResult(once.Wait(), "after"));
  world.Flush();
  EXPECT_EQ(Said(), "after1 before1");
}

TEST_F(State, AMutexServesInOrderAndSkipsCancelledWaiters) {
  FlowMutex mutex;
  const auto use = [&](std::string name) -> FlowTask<> {
    const FlowLock lock = co_await mutex.Lock();
    Say(name);
    co_await NextFrame();
  };
  world.Run(use("1"));
  const auto cancelled = world.Run(use("cancelled"));
  world.Run(use("2"));
  world.Run(use("3"));
  cancelled.Cancel();
  for (const char* holder : {"1", "2", "3"}) {
    EXPECT_EQ(Said(), holder);
    world.Step();
  }
  EXPECT_FALSE(mutex.IsLocked());
}

TEST_F(State, AKeyedMutexExcludesOnlyWithinAKey) {
  KeyedFlowMutex<std::string> mutex;
  FlowLock held = world.Finish(mutex.Lock("x"));
  world.Run(Then(mutex.Lock("x"), "x"));
  world.Run(Then(mutex.Lock("y"), "y"));
  world.Flush();
  EXPECT_EQ(Said(), "y");
  held.Unlock();
  world.Flush();
  EXPECT_EQ(Said(), "x");
  EXPECT_FALSE(mutex.IsLocked("x"));
}

}  // namespace
}  // namespace troupe
