#include <gmock/gmock.h>

#include <latch>
#include <thread>

#include "support.h"

namespace simtest {
namespace {

using ::testing::ElementsAre;

TEST(Offload, RunsElsewhereAndResumesOnTheScenesThread) {
  Client client;
  client.Wait([]() -> FlowTask<> {
    const std::thread::id home = std::this_thread::get_id();
    const auto there = co_await Offload([] { return std::make_unique<std::thread::id>(std::this_thread::get_id()); });
    EXPECT_NE(*there, home);
    EXPECT_EQ(std::this_thread::get_id(), home);
  });
}

TEST(Offload, ThrowsWhatTheWorkThrows) {
  Client client;
  EXPECT_THROW(client.Wait(Offload([] { throw std::range_error("disk"); })), std::range_error);
}

TEST(Offload, TheWorkIsDestroyedOnTheScenesThread) {
  std::thread::id destroyed_on;
  std::shared_ptr<void> probe(nullptr, [&](void*) { destroyed_on = std::this_thread::get_id(); });
  Client().Wait(Offload([probe = std::move(probe)] {}));
  EXPECT_EQ(destroyed_on, std::this_thread::get_id());
}

TEST(Offload, UsesAllItsThreadsAtOnce) {
  Client client({.offload_threads = 3});
  for (int round = 0; round < 100; ++round) {
    std::latch together(3);
    const auto meet = [&] { return Offload([&] { return together.arrive_and_wait(), std::this_thread::get_id(); }); };
    const auto [a, b, c] = client.Wait(WhenAll(meet(), meet(), meet()));
    EXPECT_TRUE(a != b && b != c && a != c);
  }
}

// Works on a local of its flow until it is asked to stop, and for one more write.
FlowTask<> WorkUntilStopped(std::latch& begun, std::string& result) {
  std::string local;
  const std::shared_ptr<void> at_unwind(nullptr, [&](void*) { result = local; });
  co_await Offload([&](const std::stop_token& stop) {
    begun.count_down();
    while (!stop.stop_requested()) std::this_thread::yield();
    local = "written after the stop, and too long to be stored inline";
  });
}

TEST(Offload, CancellingFiresTheTokenAndKeepsTheFrameUntilTheWorkReturns) {
  std::latch begun(1);
  std::string result;
  Client client;
  client.Wait(Race(WorkUntilStopped(begun, result), Offload([&] { begun.wait(); })));
  EXPECT_THAT(result, ::testing::StartsWith("written after the stop"));
}

TEST(Offload, ClosingTheSceneWaitsForTheWork) {
  std::latch begun(1);
  std::string result;
  {
    Client client;
    client.scene().Run(WorkUntilStopped, std::ref(begun), std::ref(result));
    begun.wait();
  }
  EXPECT_THAT(result, ::testing::StartsWith("written after the stop"));
}

TEST(Offload, AFullQueueRefusesAndACancelledJobGivesUpItsPlaceWithoutRunning) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& sim) {
    std::vector<int> ran;
    const auto job = [&](int number) { return Offload([&ran, number] { ran.push_back(number); }); };
    SimClient client(sim, {}, {.offload_threads = 1, .offload_queue = 2});
    client.Wait([&]() -> FlowTask<> {
      Spawn(job(1));
      const auto second = Spawn(job(2));
      Spawn(job(3));
      try {
        co_await job(4);
        ADD_FAILURE() << "a fourth job was taken";
      } catch (const RpcError& error) {
        EXPECT_EQ(error.code(), Code::kResourceExhausted);
      }
      second.Cancel();
      co_await job(5);
    });
    EXPECT_THAT(ran, ElementsAre(1, 3, 5));
  });
}

TEST(Offload, ASimulatedSceneClosesWithWorkStillQueued) {
  Simulation sim;
  int ran = 0;
  {
    SimClient client(sim, {}, {.offload_threads = 1});
    for (int job = 0; job < 1000; ++job) client.scene().Background([&] { return Offload([&] { ++ran; }); });
  }
  EXPECT_LT(ran, 1000);
}

TEST(Offload, OutsideASceneIsMisuse) {
  FlowWorld world;
  bool refused = false;
  world.Run([&]() -> FlowTask<> {
    try {
      co_await Offload([] {});
    } catch (const FlowMisuse&) {
      refused = true;
    }
  });
  EXPECT_TRUE(refused);
}

}  // namespace
}  // namespace simtest
