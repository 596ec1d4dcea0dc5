#pragma once

#include <troupe/net/limits.h>
#include <troupe/net/time.h>

#include <algorithm>

namespace troupe::net {

// A token bucket for one connection's frames. It starts full.
class RateLimiter {
 public:
  void Refill(Instant now, const Limits& limits) {
    used_ = std::max(0.0, used_ - (ToSeconds(now - refilled_) * static_cast<double>(limits.frames_per_second)));
    refilled_ = now;
  }

  bool Take(const Limits& limits) {
    if (limits.frames_per_second == 0) return true;
    if (used_ + 1 > static_cast<double>(std::max<size_t>(limits.frame_burst, 1))) return false;
    used_ += 1;
    return true;
  }

 private:
  double used_ = 0;
  Instant refilled_;
};

}  // namespace troupe::net
