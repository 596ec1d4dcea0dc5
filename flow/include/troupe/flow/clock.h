#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

namespace troupe {
namespace detail {
struct ClockState;
struct ClockAccess;
}  // namespace detail

/// Keeps a clock paused until it is released or destroyed. It may outlive the clock.
class [[nodiscard]] PauseGuard {
 public:
  PauseGuard() noexcept = default;
  PauseGuard(PauseGuard&&) noexcept = default;
  PauseGuard& operator=(PauseGuard&& other) noexcept {
    const PauseGuard old(std::exchange(clock_, std::move(other.clock_)));
    return *this;
  }
  PauseGuard(const PauseGuard&) = delete;
  PauseGuard& operator=(const PauseGuard&) = delete;
  ~PauseGuard();

  void Release();

 private:
  friend class Clock;
  explicit PauseGuard(std::shared_ptr<detail::ClockState> clock) noexcept : clock_(std::move(clock)) {}

  std::shared_ptr<detail::ClockState> clock_;
};

/// A handle to one of a World's clocks, for that World's thread. It stays readable after the clock has gone.
/// `Clock{}` is no clock: as an argument it means the clock of the current scope.
class Clock {
 public:
  Clock() noexcept = default;

  explicit operator bool() const noexcept { return state_ != nullptr; }
  bool operator==(const Clock&) const noexcept = default;

  [[nodiscard]] std::string_view Name() const;
  /// Scaled seconds since the clock was made.
  [[nodiscard]] double Time() const;
  /// Scaled seconds that the last Tick added; zero if the clock was paused.
  [[nodiscard]] double DeltaTime() const;
  /// Ticks in which the clock was not paused.
  [[nodiscard]] std::int64_t FrameCount() const;
  /// This clock's own factor, without those of its ancestors.
  [[nodiscard]] double TimeScale() const;
  /// Whether it or an ancestor is paused.
  [[nodiscard]] bool IsPaused() const;

  /// Zero stops time but not frames. A negative or non-finite scale is FlowMisuse.
  void SetTimeScale(double scale) const;
  /// Stops time and frames here and on the clocks below, and holds the resumes of the flows that live on them.
  PauseGuard Pause() const;

 private:
  friend struct detail::ClockAccess;
  explicit Clock(std::shared_ptr<detail::ClockState> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<detail::ClockState> state_;
};

}  // namespace troupe
