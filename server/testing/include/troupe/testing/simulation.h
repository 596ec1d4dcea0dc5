#pragma once

#include <gtest/gtest.h>
#include <troupe/testing/simulator.h>

#include <string>

namespace troupe {

// A Simulator whose failures fail the running GoogleTest test. Declare it before the Servers and Clients that use it.
class Simulation : ::testing::ScopedTrace, public Simulator {
 public:
  explicit Simulation(uint64_t seed = 1, const SimulationOptions& options = {})
      : ScopedTrace(__FILE__, __LINE__, "to replay this run, set TROUPE_SEED=" + std::to_string(seed)),
        Simulator(seed, options, [](const std::string& message) { ADD_FAILURE() << message; }) {}
};

// Calls `body(Simulation&)` for each of SeedRange's seeds, and stops at the first that fails the test or throws. Each
// failure names its seed. A replay prints its trace and log.
template <class Body>
void ForEachSeed(uint64_t count, SimulationOptions options, const Body& body) {
  const SeedRange seeds = SeedRange::FromEnvironment(count);
  options.print = options.print || seeds.replay;
  for (uint64_t done = 0; done < seeds.count && !::testing::Test::HasFailure(); ++done) {
    Simulation simulation(seeds.first + done, options);
    try {
      body(simulation);
    } catch (const std::exception& error) {
      ADD_FAILURE() << "the simulation threw: " << error.what();
    }
  }
}

template <class Body>
void ForEachSeed(uint64_t count, const Body& body) {
  ForEachSeed(count, {}, body);
}

}  // namespace troupe
