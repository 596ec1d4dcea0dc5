#pragma once

#include <troupe/net/time.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace troupe::loadtest {

// A distribution of durations. Every one has the same buckets, 1% wide from 1 us to an hour, so adding two loses
// nothing. An empty one holds no memory.
class Latencies {
 public:
  using Buckets = std::vector<std::pair<int, uint64_t>>;  // Index and count, in order, without the empty ones.

  Latencies();
  // The inverse of Filled and Max. Throws std::out_of_range for an index that names no bucket.
  Latencies(const Buckets& buckets, Duration max);
  Latencies(const Latencies& other);
  Latencies(Latencies&& other) noexcept;
  Latencies& operator=(Latencies other) noexcept;
  ~Latencies();

  void Add(Duration sample);
  Latencies& operator+=(const Latencies& other);

  uint64_t Count() const { return count_; }
  Duration Max() const { return max_; }
  // The sample of that rank, rounded up to its bucket's edge or to Max. Zero if there is none.
  Duration Quantile(double share) const;
  Buckets Filled() const;

 private:
  struct Histogram;
  Histogram& Bins();

  std::unique_ptr<Histogram> bins_;
  uint64_t count_ = 0;
  Duration max_{};
};

}  // namespace troupe::loadtest
