// Rules 39 to 41.
#include <atomic>
#include <semaphore>

#include "flow/support.h"

namespace troupe {
namespace {

class Threads : public FlowTest {
 public:
  /// A wait whose Completer and stop token land in the members.
  FlowTask<int> Outside(bool borrowing = false) {
    const auto start = [this](Completer<int> given, std::stop_token token) {
      completer = std::move(given);
      stop = std::move(token);
    };
    const auto discard = [this](int value) { Say("discarded" + std::to_string(value)); };
    return borrowing ? FromBorrowingCallback<int>(start, discard) : FromCallback<int>(start, discard);
  }

  Completer<int> completer;
  std::stop_token stop;
};

TEST_F(Threads, Rule39_UseFromAnotherThreadIsMisuseAndChangesNothing) {
  FlowProperty<int> property(0);
  Once<int> once;
  FlowMutex mutex;
  auto values = a.Subscribe(Buffer::Latest());
  const Clock clock = world.DefaultClock();
  world.Finish(mutex.Lock()).Unlock();
  const auto flow = world.Run(Race(a.Next(), once.Wait(), property.WaitUntil([](int value) { return value != 0; })));
  OnOtherThread([&] {
    EXPECT_THAT([&] { world.Tick(1); }, testing::ThrowsMessage<FlowMisuse>(HasSubstr("use Post")));
    const std::vector<std::function<void()>> uses = {
        [&] { world.Flush(); },
        [&] { world.Dispose(); },
        [&] { world.Run(Never()); },
        [&] { world.CreateClock("x"); },
        [&] { std::ignore = world.Dump(); },
        [&] { a.Emit(1); },
        [&] { a.Close(); },
        [&] { std::ignore = a.Next(); },
        [&] { std::ignore = a.Subscribe(Buffer::Latest()); },
        [&] { values.TryTake(); },
        [&] { property.Set(1); },
        [&] { once.Set(1); },
        [&] { std::ignore = mutex.Lock(); },
        [&] { clock.SetTimeScale(2); },
        [&] { std::ignore = clock.Pause(); },
        [&] { std::ignore = flow.AsFuture(); },
    };
    for (const auto& use : uses) EXPECT_THROW(use(), FlowMisuse) << "use " << &use - uses.data();
  });
  world.Tick(1);
  EXPECT_EQ(flow.Status(), kRunning);
  EXPECT_EQ(clock.Time(), 1);
  EXPECT_EQ(property.Value(), 0);
  world.Dispose();
}

TEST_F(Threads, Rule39_ManyThreadsPostEmitCancelAndCompleteWhileTheWorldRuns) {
  constexpr int kThreads = 4;
  constexpr int kEach = 500;
  std::counting_semaphore<> woken(0);
  world.OnWake([&] { woken.release(); });
  auto values = a.Subscribe(Buffer::DropNewest(kThreads * kEach));
  std::vector<std::pair<Completer<int>, FlowHandle<int>>> work;
  int outcomes = 0;  // Each value is received or discarded, whichever way its race with the cancel goes.
  for (int i = 0; i < kThreads * kEach; ++i) {
    const auto flow = world.Run([&]() -> FlowTask<int> {
      co_await FromCallback<int>([&](Completer<int> given) { completer = std::move(given); }, [&](int) { ++outcomes; });
      co_return ++outcomes;
    });
    work.emplace_back(std::move(completer), flow);
  }
  int posts = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads.emplace_back([&, first] {
      for (int i = first; i < kThreads * kEach; i += kThreads) {
        work[i].first.Complete(i);
        work[(i + 1) % work.size()].second.Cancel();
        a.EmitFromAnyThread(i);
        world.Post([&] { ++posts; });
      }
    });
  }
  while (posts < kThreads * kEach) {
    woken.acquire();
    world.Flush();
  }
  world.Dispose();
  EXPECT_EQ(outcomes, kThreads * kEach);
  EXPECT_EQ(values.Count(), kThreads * kEach);
}

TEST_F(Threads, Rule40_ACompleterIsInlineInsideStartAndOtherwiseGoesThroughTheInbox) {
  world.Run(SayResult(FromCallback<int>([](Completer<int> done, std::stop_token) { done.Complete(1); })));
  EXPECT_EQ(Said(), "1");
  world.Run(SayResult(FromCallback<int>([](Completer<int> done) { OnOtherThread([&] { done.Complete(2); }); })));
  const auto bare = world.Run(Outside());
  completer.Complete(3);
  EXPECT_EQ(bare.Status(), kRunning);
  EXPECT_EQ(Said(), "");
  world.Flush();
  EXPECT_EQ(Said(), "2");
  EXPECT_EQ(bare.Result(), 3);
}

TEST_F(Threads, Rule40_CancellingFiresTheTokenAndALateValueIsDiscardedOnce) {
  const auto flow = world.Run(Hold("local", Outside()));
  flow.Cancel();
  world.Flush();
  EXPECT_TRUE(stop.stop_requested());
  EXPECT_EQ(Said(), "~local");
  EXPECT_TRUE(completer.Complete(1));
  EXPECT_FALSE(completer.Complete(2));
  world.Step(2);
  EXPECT_EQ(Said(), "discarded1 discarded2");
}

TEST_F(Threads, Rule40_ErrorsReachTheFlowOrAreReported) {
  world.Run(Catch(Outside()));
  completer.Fail(std::make_exception_ptr(std::runtime_error("failed")));
  world.Run(Catch(FromCallback<int>([](Completer<int>) { throw std::runtime_error("start"); })));
  world.Run(Named("late", Outside())).Cancel();
  world.Flush();
  completer.Fail(std::make_exception_ptr(std::runtime_error("too late")));
  world.Flush();
  EXPECT_EQ(Said(), "start failed");
  EXPECT_EQ(world.ExpectReport(kUndelivered, "too late").path, "late");
}

TEST_F(Threads, Rule40_ADroppedCompleterFailsItsFlow) {
  world.Run(Catch(FromCallback<int>([](Completer<int>) {})));
  world.Run(Catch(Outside()));
  OnOtherThread([&] { completer = {}; });
  world.Flush();
  EXPECT_EQ(Said(), "misuse misuse");
}

TEST_F(Threads, Rule40_ACompleterOutlivesItsWorldHarmlessly) {
  {
    FlowWorld brief;
    brief.Run(Outside());
    completer.Complete(1);
    brief.Run(Outside());
  }
  completer.Complete(2);
  EXPECT_EQ(Said(), "discarded1 discarded2");
}

TEST_F(Threads, BorrowingWorkKeepsItsFramesUntilItStops) {
  const auto flow = world.Run(Hold("outer", Hold("inner", Outside(true))));
  flow.Cancel();
  world.Step(3);
  EXPECT_TRUE(stop.stop_requested());
  EXPECT_EQ(flow.Status(), kRunning);
  OnOtherThread([&] { completer.Complete(1); });
  world.Flush();
  EXPECT_EQ(Said(), "discarded1 ~inner ~outer");
}

TEST_F(Threads, DisposeStopsAllBorrowingWorkBeforeItBlocksForAny) {
  std::atomic<int> stops = 0;
  std::vector<std::jthread> workers;
  const auto borrow = [&]() -> FlowTask<> {
    std::string local(100, 'x');
    const std::unique_ptr<std::string, std::function<void(std::string*)>> check(&local,
                                                                                [&](auto* text) { Say(*text); });
    co_await FromBorrowingCallback([&](Completer<> done, std::stop_token token) {
      workers.emplace_back([&, done, token] {
        const std::stop_callback on_stop(token, [&] {
          ++stops;
          stops.notify_all();
        });
        for (int seen = stops; seen < 2; seen = stops) stops.wait(seen);
        local = "written";
        done.Complete();
      });
    });
  };
  world.Run(borrow);
  world.Run(borrow);
  world.Dispose();
  EXPECT_EQ(Said(), "written written");
}

constexpr int kAwaitLine = __LINE__ + 1;
FlowTask<> Patrol() { co_await WaitForSeconds(30); }

TEST_F(Threads, Rule41_DumpShowsEachFlowsNameClockWaitPlaceAndAge) {
  world.Tick(1);
  world.Run(Named("guard", Hold("x", Race(Patrol(), a.Next()))), world.CreateClock("game"));
  world.Tick(2.5);
  const std::string dump = world.Dump();
  EXPECT_THAT(dump, testing::StartsWith("guard [clock game] awaits Race at "));
  EXPECT_THAT(dump, HasSubstr("\n    Patrol [clock game] awaits WaitForSeconds(30, game) at "));
  EXPECT_THAT(dump, HasSubstr("thread_test.cpp:" + std::to_string(kAwaitLine) + " for 2.500 s\n    Signal::Next"));
}

}  // namespace
}  // namespace troupe
