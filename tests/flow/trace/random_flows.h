#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

struct RandomRun {
  std::string trace;                    // Everything that happened, in order.
  std::vector<std::string> violations;  // The promises that were broken.
};

/// Runs a random tree of flows that spawn, race, cancel, pause and throw, then disposes its World.
RandomRun RunRandomFlows(std::uint64_t seed);

}  // namespace troupe
