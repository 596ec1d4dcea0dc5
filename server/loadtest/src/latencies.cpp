#include "latencies.h"

#include <algorithm>
#include <boost/histogram/axis/regular.hpp>
#include <boost/histogram/make_histogram.hpp>
#include <cmath>

namespace troupe::loadtest {
namespace {

namespace bh = boost::histogram;

// Saved reports hold bucket indices, so changing these changes their format.
constexpr int kBuckets = 2212;
constexpr double kLeastNanoseconds = 1e3;
constexpr double kMostNanoseconds = 3600e9;

auto MakeHistogram() {
  using Axis = bh::axis::regular<double, bh::axis::transform::log, bh::axis::null_type>;
  return bh::make_histogram_with(std::vector<uint64_t>(), Axis(kBuckets, kLeastNanoseconds, kMostNanoseconds));
}

}  // namespace

// Index -1 holds what is shorter than the range, and kBuckets what is longer.
struct Latencies::Histogram {
  decltype(MakeHistogram()) counts = MakeHistogram();
};

Latencies::Latencies() = default;
Latencies::Latencies(const Latencies& other) { *this += other; }
Latencies::Latencies(Latencies&& other) noexcept
    : bins_(std::move(other.bins_)), count_(std::exchange(other.count_, 0)), max_(std::exchange(other.max_, {})) {}
Latencies::~Latencies() = default;

Latencies::Latencies(const Buckets& buckets, Duration max) : max_(max) {
  for (const auto& [index, count] : buckets) {
    Bins().counts.at(index) += count;
    count_ += count;
  }
}

Latencies& Latencies::operator=(Latencies other) noexcept {
  bins_ = std::move(other.bins_);
  count_ = other.count_;
  max_ = other.max_;
  return *this;
}

Latencies::Histogram& Latencies::Bins() {
  if (!bins_) bins_ = std::make_unique<Histogram>();
  return *bins_;
}

void Latencies::Add(Duration sample) {
  Bins().counts(static_cast<double>(std::max<Duration::rep>(sample.count(), 1)));
  ++count_;
  max_ = std::max(max_, sample);
}

Latencies& Latencies::operator+=(const Latencies& other) {
  if (other.count_ == 0) return *this;
  Bins().counts += other.bins_->counts;
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
  return *this;
}

Duration Latencies::Quantile(double share) const {
  constexpr double kRounding = 1e-6;
  const double rank = std::ceil((share * static_cast<double>(count_)) - kRounding);
  uint64_t seen = 0;
  for (const auto& [index, count] : Filled()) {
    seen += count;
    if (static_cast<double>(seen) < rank) continue;
    const double edge = std::ceil(bins_->counts.axis().value(index + 1));
    return edge < static_cast<double>(max_.count()) ? Duration(static_cast<Duration::rep>(edge)) : max_;
  }
  return {};
}

Latencies::Buckets Latencies::Filled() const {
  Buckets filled;
  for (int index = -1; bins_ && index <= kBuckets; ++index) {
    if (const uint64_t count = bins_->counts.at(index); count != 0) filled.emplace_back(index, count);
  }
  return filled;
}

}  // namespace troupe::loadtest
