#pragma once

#include <troupe/net/platform.h>

#include <utility>

#include "stats.h"

namespace troupe::kernel {

// A thread's idea of the time. Reading the clock costs a fifth of a trivial handler, so consecutive runs of a handler
// that has proved quick share one reading.
class Stopwatch {
 public:
  explicit Stopwatch(net::Platform& platform) : platform_(platform), now_(platform.Now()) {}

  // The time as last read.
  Instant Now() const { return now_; }

  Instant Read() {
    const Instant before = std::exchange(now_, platform_.Now());
    if (untimed_ != 0) Share(now_ - before);
    return now_;
  }

  // Counts a run that began after the last reading and has ended. False if the clock must be read now.
  bool Defer(HandlerStats& handler) {
    handler_ = &handler;
    return ++untimed_ < kMostUntimed && handler.quick;
  }

  // The runs that the next reading will be shared among. Read before anything but their handler runs.
  size_t Untimed() const { return untimed_; }
  bool OwesOtherThan(const HandlerStats& handler) const { return untimed_ != 0 && handler_ != &handler; }

 private:
  static constexpr size_t kMostUntimed = 16;
  static constexpr std::chrono::microseconds kQuick{2};

  // If the runs were slow together, one is taken to be the cause, so that an average hides no outlier.
  void Share(Duration elapsed) {
    const auto runs = static_cast<int64_t>(std::exchange(untimed_, 0));
    handler_->quick = elapsed < runs * kQuick;
    const Duration each = handler_->quick ? elapsed / runs : Duration::zero();
    handler_->durations.Add(each, runs - 1);
    handler_->durations.Add(elapsed - (each * (runs - 1)));
  }

  net::Platform& platform_;
  Instant now_;
  HandlerStats* handler_ = nullptr;
  size_t untimed_ = 0;
};

}  // namespace troupe::kernel
