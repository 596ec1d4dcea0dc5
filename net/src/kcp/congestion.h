#pragma once

#include <algorithm>

#include "segment.h"

namespace troupe::net::kcp {

// The longest that an acknowledgement waits for data to ride on.
inline constexpr Duration kAckDelay = std::chrono::milliseconds(10);

// A smoothed round-trip time, and the timeouts that follow from it.
class RoundTrip {
 public:
  void Sample(Duration sample) {
    const bool first = latest_ == Duration::max();
    latest_ = sample;
    variation_ = first ? sample / 2 : (3 * variation_ + std::chrono::abs(smoothed_ - sample)) / 4;
    smoothed_ = first ? sample : (7 * smoothed_ + sample) / 8;
  }

  // How long a segment that another has overtaken may still be on its way.
  Duration Reordering() const {
    const Duration longest = latest_ == Duration::max() ? smoothed_ : std::max(smoothed_, latest_);
    return longest * 9 / 8 + std::chrono::milliseconds(1);
  }

  // How long to wait for an answer after so many waits in vain.
  Duration Timeout(uint32_t failures = 0) const {
    Duration timeout = smoothed_ + std::max(4 * variation_, kAckDelay) + 2 * kAckDelay;
    const Duration longest = std::max<Duration>(timeout, std::chrono::seconds(2));
    for (; failures > 0 && timeout < longest; --failures) timeout += timeout / 2;
    return std::min(timeout, longest);
  }

 private:
  Duration smoothed_ = std::chrono::milliseconds(100);
  Duration variation_ = std::chrono::milliseconds(25);
  Duration latest_ = Duration::max();
};

// How many bytes may be in flight: slow start, then additive increase and multiplicative decrease. The floor keeps a
// game playable on a radio link, whose losses are not congestion.
class CongestionWindow {
 public:
  static constexpr size_t kDatagram = 1200;
  static constexpr size_t kFloor = 8 * kDatagram;
  static constexpr size_t kInitial = 16 * kDatagram;

  size_t Size() const { return size_; }

  void Grow(size_t delivered) {
    size_ += size_ < threshold_ ? delivered : std::max<size_t>(1, kDatagram * delivered / size_);
  }

  void OnLoss() { size_ = threshold_ = std::max(kFloor, size_ * 7 / 10); }

  void OnSilence() {
    OnLoss();
    size_ = kFloor;
  }

  // After a pause, what was learnt of the path is out of date.
  void Restart() { size_ = std::min(size_, kInitial); }

 private:
  size_t size_ = kInitial;
  size_t threshold_ = SIZE_MAX;
};

}  // namespace troupe::net::kcp
