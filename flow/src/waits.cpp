#include <troupe/flow/waits.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <utility>

#include "scheduler.h"

namespace troupe {
namespace detail {

bool ClockWait::TryFinish() {
  stored_value.emplace();
  Conclude(*this, FlowStatus::kSucceeded);
  return true;
}

namespace {

[[noreturn]] void ThrowForeignClock() {
  throw FlowMisuse("this wait's clock has gone or belongs to another World: use a live clock of this World");
}

}  // namespace

ClockState& ClockWait::ChooseClock() {
  counts_on = given_ ? ClockAccess::State(given_).get() : lives_on;
  if (counts_on->world != scheduler) ThrowForeignClock();
  serial = scheduler->clocks.NextSerial();
  return *counts_on;
}

void ClockWait::Schedule(WaitQueue& into, double due) {
  queue = &into;
  key = due;
  into.Append(*this);
  scheduler->WakeHost();
}

void ClockWait::Abandon() noexcept {
  if (position != kAbsent) queue->Remove(*this);
}

struct TickerState {
  double period;
  Clock clock;
  std::optional<double> origin;
  double next_beat = 1;
};

namespace {

template <class Number>
std::string Call(std::string_view function, Number argument, const ClockState& clock) {
  std::ostringstream text;
  text << function << '(' << argument << ", " << clock.name << ')';
  return text.str();
}

class TimeWait final : public ClockWait {
 public:
  TimeWait(double seconds, Clock clock) noexcept : ClockWait(std::move(clock)), seconds_(seconds) {}

 private:
  void Begin() override {
    ClockState& clock = ChooseClock();
    Schedule(clock.by_time, scheduler->clocks.StartTime(clock) + seconds_);
  }
  [[nodiscard]] std::string Describe() const override { return Call("WaitForSeconds", seconds_, *counts_on); }

  double seconds_;
};

class FrameWait final : public ClockWait {
 public:
  FrameWait(std::int64_t frames, Clock clock) noexcept : ClockWait(std::move(clock)), frames_(frames) {}

 private:
  void Begin() override {
    ClockState& clock = ChooseClock();
    if (frames_ == 0) return Resolve();
    Schedule(clock.by_frame, static_cast<double>(clock.frames) + static_cast<double>(frames_));
  }
  [[nodiscard]] std::string Describe() const override {
    return frames_ == 1 ? "NextFrame(" + counts_on->name + ")" : Call("DelayFrames", frames_, *counts_on);
  }

  std::int64_t frames_;
};

class PredicateWait final : public ClockWait {
 public:
  PredicateWait(UniqueFunction<bool()> predicate, Clock clock) noexcept
      : ClockWait(std::move(clock)), predicate_(std::move(predicate)) {}

 private:
  void Begin() override {
    ClockState& clock = ChooseClock();
    if (TryFinish()) return;
    queue = &clock.by_frame;
    queue->Push(*this);
    scheduler->WakeHost();
  }

  bool TryFinish() override {
    const Running outside(nullptr);
    try {
      if (!predicate_()) return false;
      Resolve();
    } catch (...) {
      FailOrReport(*this, std::current_exception());
    }
    return true;
  }

  [[nodiscard]] std::string Describe() const override { return "WaitUntil(" + counts_on->name + ")"; }

  UniqueFunction<bool()> predicate_;
};

/// It is in a queue so that it fails with its clock, like any other.
class NeverWait final : public ClockWait {
 public:
  using ClockWait::ClockWait;

 private:
  void Begin() override {
    ClockState& clock = ChooseClock();
    if (clock.parent != nullptr) Schedule(clock.by_time, std::numeric_limits<double>::infinity());
  }
  [[nodiscard]] std::string Describe() const override { return "Never"; }
};

class BeatWait final : public ClockWait {
 public:
  explicit BeatWait(std::shared_ptr<TickerState> ticker) noexcept
      : ClockWait(ticker->clock), ticker_(std::move(ticker)) {
    late_value = true;
  }

 private:
  void Begin() override {
    ClockState& clock = ChooseClock();
    if (!ticker_->origin) ticker_->origin = scheduler->clocks.StartTime(clock);
    origin_ = *ticker_->origin;
    beat_ = ticker_->next_beat;
    Schedule(clock.by_time, origin_ + (beat_ * ticker_->period));
  }

  bool TryFinish() override {
    beat_ = std::max(beat_, std::floor((counts_on->time - origin_) / ticker_->period));
    return ClockWait::TryFinish();
  }

  void ReceiveValue() override { ticker_->next_beat = std::max(ticker_->next_beat, beat_ + 1); }
  [[nodiscard]] std::string Describe() const override { return Call("Ticker", ticker_->period, *counts_on); }

  std::shared_ptr<TickerState> ticker_;
  double origin_ = 0;
  double beat_ = 0;
};

}  // namespace
}  // namespace detail

FlowTask<> NextFrame(Clock clock) { return MakeWait<detail::FrameWait>(1, std::move(clock)); }

FlowTask<> DelayFrames(std::int64_t frames, Clock clock) {
  if (frames < 0) throw FlowMisuse("a frame count must not be negative");
  return MakeWait<detail::FrameWait>(frames, std::move(clock));
}

FlowTask<> WaitForSeconds(double seconds, Clock clock) {
  if (std::isnan(seconds) || seconds < 0) throw FlowMisuse("the time to wait must be a number and not negative");
  return MakeWait<detail::TimeWait>(seconds, std::move(clock));
}

FlowTask<> WaitUntil(UniqueFunction<bool()> predicate, Clock clock) {
  if (!predicate) throw FlowMisuse("WaitUntil needs a predicate: to wait for ever, await Never()");
  return MakeWait<detail::PredicateWait>(std::move(predicate), std::move(clock));
}

FlowTask<> Never(Clock clock) { return MakeWait<detail::NeverWait>(std::move(clock)); }

Ticker::Ticker(std::chrono::duration<double> period, Clock clock)
    : state_(std::make_shared<detail::TickerState>(detail::TickerState{period.count(), std::move(clock), {}})) {
  detail::CheckAmount(period.count(), "a Ticker's period");
  if (period.count() == 0) throw FlowMisuse("a Ticker's period must not be zero: await NextFrame() instead");
}

FlowTask<> Ticker::Next() { return MakeWait<detail::BeatWait>(state_); }

}  // namespace troupe
