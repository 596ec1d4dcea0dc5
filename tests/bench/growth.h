// Times the jobs of a scenario at two sizes, and compares what a unit costs.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "bench/measure.h"

namespace troupe::growth {

// Data that outgrows a cache costs up to three times as much, and a quadratic job up to ten.
inline constexpr double kMostGrowth = 4;

// One run of a scenario: its size, and the CPU time of each job in it.
class Laps {
 public:
  struct Lap {
    std::string job;
    double microseconds_each = 0;
  };

  explicit Laps(size_t size) : size(size) {}

  void Begin() { began_ = CpuSeconds(); }
  // Ends a job of `size` units, or of so many, and begins the next.
  void End(std::string job, size_t units = 0) {
    const double microseconds = 1e6 * (CpuSeconds() - began_);
    laps.push_back({std::move(job), microseconds / static_cast<double>(units != 0 ? units : size)});
    Begin();
  }

  const size_t size;
  std::vector<Lap> laps;

 private:
  double began_ = CpuSeconds();
};

// 0 to `count` - 1, in an order that favours no container.
inline std::vector<size_t> Shuffled(size_t count) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(count));
  return order;
}

struct Scenario {
  std::string_view name;
  size_t usual_size;
  std::function<void(Laps&)> run;
};

// The best of a few runs of each job.
inline std::vector<Laps::Lap> Measure(const Scenario& scenario, size_t size, int runs) {
  std::vector<Laps::Lap> best;
  for (int run = 0; run < runs; ++run) {
    Laps laps(size);
    scenario.run(laps);
    if (best.empty()) best = laps.laps;
    for (size_t i = 0; i < best.size(); ++i) {
      best[i].microseconds_each = std::min(best[i].microseconds_each, laps.laps[i].microseconds_each);
    }
  }
  return best;
}

inline bool Report(const Scenario& scenario) {
  const auto usual = Measure(scenario, scenario.usual_size, 3);
  const auto large = Measure(scenario, 10 * scenario.usual_size, 2);
  bool met = true;
  for (size_t i = 0; i < usual.size(); ++i) {
    const double growth = large[i].microseconds_each / usual[i].microseconds_each;
    met = met && growth <= kMostGrowth;
    fmt::print("{:<52}{:>7}{:>10.2f}{:>10.2f}{:>8.1f} {}\n", usual[i].job, scenario.usual_size,
               usual[i].microseconds_each, large[i].microseconds_each, growth, growth <= kMostGrowth ? "ok" : "MISSED");
  }
  std::fflush(stdout);
  return met;
}

}  // namespace troupe::growth
