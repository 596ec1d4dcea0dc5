// What a run measured. Names and messages may come from a game or a server: every writer treats them as text.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "latencies.h"

namespace troupe::loadtest {

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

struct Percentile {
  std::string_view name;
  std::string_view json_key;
  double share;
};
inline constexpr std::array<Percentile, 5> kPercentiles = {{{"p50", "p50_ms", 0.5},
                                                            {"p90", "p90_ms", 0.9},
                                                            {"p99", "p99_ms", 0.99},
                                                            {"p99.9", "p999_ms", 0.999},
                                                            {"max", "max_ms", 1}}};

constexpr double ToMilliseconds(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }

// The calls of one type. Failed ones have latencies too, so that a timeout shows.
struct Series {
  Series& operator+=(const Series& other);
  uint64_t Errors() const;

  Latencies latencies;
  ByName<uint64_t> errors;  // By the name of the code.
};

// One interval of the run. A sample belongs to the interval in which it ended.
struct Point {
  Point& operator+=(const Point& other);

  uint64_t connections = 0;
  uint64_t errors = 0;
  double busy = 0;  // See Generator.
  Latencies calls;
  ByName<Latencies> measures;
};

// How the bots' own machines fared.
struct Generator {
  Generator& operator+=(const Generator& other);

  uint64_t processes = 0;
  uint64_t threads = 0;
  uint64_t peak_bytes = 0;
  double busy = 0;                 // From 0 to 1: the use of the CPUs or of the busiest thread, in the busiest process.
  Latencies lateness;              // Of the timers that wake the bots.
  std::set<std::string> warnings;  // Why the generator was the limit, if it was.
};

struct Report {
  // Adds a run that took place at the same time. Throws std::invalid_argument if the intervals differ.
  Report& operator+=(const Report& other);

  Latencies AllCalls() const;
  // Failed calls and incidents.
  uint64_t Errors() const;
  double PerSecond(uint64_t count) const { return seconds > 0 ? static_cast<double>(count) / seconds : 0; }

  std::set<std::string> urls;
  uint64_t bots = 0;
  double rate = 0;  // Turns a second that were asked for; 0 in a closed loop.
  double seconds = 0;
  bool interrupted = false;
  ByName<Series> calls;
  ByName<Latencies> measures;
  Latencies connects;
  ByName<uint64_t> incidents;  // Errors other than failed calls, by description.
  Generator generator;
  Duration interval{};
  std::vector<Point> timeline;
};

// A threshold, and what was found.
struct Verdict {
  std::string rule;
  std::string found;
  bool held = false;
};

// One run of a search for capacity.
struct Trial {
  uint64_t bots = 0;
  double calls_per_second = 0;
  Duration p99{};
  uint64_t errors = 0;
  bool generator_limited = false;
  std::string broken;  // Empty if every threshold held.
};

// Everything that the writers show.
struct Outcome {
  bool Passed() const;
  // The most bots with which a trial passed.
  uint64_t Capacity() const;

  Report report;
  std::vector<Verdict> verdicts;
  std::vector<Trial> trials;
};

}  // namespace troupe::loadtest
