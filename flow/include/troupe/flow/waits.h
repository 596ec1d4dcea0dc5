// Waits on time, frames and conditions. Each counts on `clock`, or else on the clock of its scope, and fails with
// FlowMisuse if that clock has gone. Cancelling one just removes it. A bad argument throws FlowMisuse at the call.
#pragma once

#include <troupe/flow/clock.h>
#include <troupe/flow/task.h>
#include <troupe/flow/unique_function.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>

namespace troupe {

/// Resumes in the clock's next frame.
FlowTask<> NextFrame(Clock clock = {});
/// Resumes `frames` frames from now; at once for zero.
FlowTask<> DelayFrames(std::int64_t frames, Clock clock = {});
/// Resumes in the first Tick at which the clock's time is at least its time now plus `seconds`.
FlowTask<> WaitForSeconds(double seconds, Clock clock = {});
inline FlowTask<> Delay(std::chrono::duration<double> duration, Clock clock = {}) {
  return WaitForSeconds(duration.count(), std::move(clock));
}
/// Tests `predicate` when it starts and then in each frame. What the predicate throws is thrown at the await.
FlowTask<> WaitUntil(UniqueFunction<bool()> predicate, Clock clock = {});
/// Ends only by being cancelled.
FlowTask<> Never(Clock clock = {});

namespace detail {
struct TickerState;
}

/// A repeating timer for one World's thread. Beat n is due n periods after the first Next() began, however late the
/// earlier ones were served. Beats missed in a stall merge into one. Its waits may outlive it.
class Ticker {
 public:
  explicit Ticker(std::chrono::duration<double> period, Clock clock = {});

  /// Waits for the next beat. Cancelling leaves that beat for the next call.
  FlowTask<> Next();

 private:
  std::shared_ptr<detail::TickerState> state_;
};

}  // namespace troupe
