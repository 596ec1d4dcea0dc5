#include <gmock/gmock.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "flow/trace/random_flows.h"

namespace troupe {
namespace {

TEST(RandomFlows, EveryLocalIsDestroyedOnceAndNoErrorOrValueVanishes) {
  const char* replay = std::getenv("TROUPE_SEED");
  const std::uint64_t first = replay != nullptr ? std::stoull(replay) : 0;
  for (std::uint64_t seed = first; seed < first + (replay != nullptr ? 1 : 3000); ++seed) {
    const RandomRun run = RunRandomFlows(seed);
    ASSERT_THAT(run.violations, testing::IsEmpty()) << run.trace << "replay with TROUPE_SEED=" << seed;
  }
}

TEST(RandomFlows, ASeedRepeatsItsTraceAndTheSeedsReachEveryKindOfEnding) {
  std::string all;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const std::string trace = RunRandomFlows(seed).trace;
    ASSERT_EQ(trace, RunRandomFlows(seed).trace) << "seed " << seed;
    all += trace;
  }
  for (const char* event : {"Unhandled in", "Cleanup in", "Undelivered in", "caught", "received", "Explicit",
                            "ParentEnded", "RaceLost", "Canceled Fault", "WorldDisposed", "cut short", "held up"}) {
    EXPECT_NE(all.find(event), std::string::npos) << event;
  }
}

}  // namespace
}  // namespace troupe
