#include "report.h"

#include <algorithm>
#include <stdexcept>

namespace troupe::loadtest {
namespace {

template <class T>
void AddEach(ByName<T>& into, const ByName<T>& from) {
  for (const auto& [name, value] : from) into[name] += value;
}

uint64_t Sum(const ByName<uint64_t>& counts) {
  uint64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

}  // namespace

Series& Series::operator+=(const Series& other) {
  latencies += other.latencies;
  AddEach(errors, other.errors);
  return *this;
}

uint64_t Series::Errors() const { return Sum(errors); }

Point& Point::operator+=(const Point& other) {
  connections += other.connections;
  errors += other.errors;
  busy = std::max(busy, other.busy);
  calls += other.calls;
  AddEach(measures, other.measures);
  return *this;
}

Generator& Generator::operator+=(const Generator& other) {
  processes += other.processes;
  threads += other.threads;
  peak_bytes += other.peak_bytes;
  busy = std::max(busy, other.busy);
  lateness += other.lateness;
  warnings.insert(other.warnings.begin(), other.warnings.end());
  return *this;
}

Report& Report::operator+=(const Report& other) {
  if (!other.timeline.empty()) {
    if (!timeline.empty() && interval != other.interval) {
      throw std::invalid_argument("its timeline has another interval: give each run the same --duration and --ramp-up");
    }
    interval = other.interval;
  }
  timeline.resize(std::max(timeline.size(), other.timeline.size()));
  for (size_t i = 0; i < other.timeline.size(); ++i) timeline[i] += other.timeline[i];
  urls.insert(other.urls.begin(), other.urls.end());
  bots += other.bots;
  rate += other.rate;
  seconds = std::max(seconds, other.seconds);
  interrupted |= other.interrupted;
  AddEach(calls, other.calls);
  AddEach(measures, other.measures);
  connects += other.connects;
  AddEach(incidents, other.incidents);
  generator += other.generator;
  return *this;
}

Latencies Report::AllCalls() const {
  Latencies all;
  for (const auto& [name, series] : calls) all += series.latencies;
  return all;
}

uint64_t Report::Errors() const {
  uint64_t errors = Sum(incidents);
  for (const auto& [name, series] : calls) errors += series.Errors();
  return errors;
}

bool Outcome::Passed() const { return std::ranges::all_of(verdicts, &Verdict::held); }

uint64_t Outcome::Capacity() const {
  uint64_t most = 0;
  for (const Trial& trial : trials) most = std::max(most, trial.broken.empty() ? trial.bots : 0);
  return most;
}

}  // namespace troupe::loadtest
