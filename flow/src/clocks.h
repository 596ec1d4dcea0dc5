#pragma once

#include <troupe/flow/clock.h>
#include <troupe/flow/wait.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::detail {

class Inbox;
class WaitHeap;

/// A wait that a Tick's scan finishes. It is in one of its clock's heaps, or in the scan in progress.
class ClockWait : public FlowWait<void> {
 public:
  explicit ClockWait(Clock clock) noexcept : given_(std::move(clock)) {}

  /// The scan has reached this wait, and its key is due. False puts it back for the next scan.
  virtual bool TryFinish();

  ClockState* counts_on = nullptr;
  WaitHeap* heap = nullptr;
  double key = 0;
  std::uint64_t serial = 0;  // The order in which waits began.
  std::size_t position = kAbsent;
  static constexpr std::size_t kAbsent = std::numeric_limits<std::size_t>::max();

 protected:
  /// Settles which clock the wait counts on. Throws FlowMisuse if that is not a live one of this World.
  ClockState& ChooseClock();
  void Schedule(WaitHeap& into, double due);
  void Abandon() noexcept override;

 private:
  Clock given_;
};

/// A four-ary min-heap by key, from which any wait can be removed.
class WaitHeap {
 public:
  [[nodiscard]] bool Empty() const noexcept { return slots_.empty(); }
  [[nodiscard]] double FirstKey() const noexcept { return slots_.front().key; }
  void Push(ClockWait& wait);
  void Remove(ClockWait& wait) noexcept;
  /// Moves the waits whose key is at most `limit` to `out`, in no particular order.
  void TakeUpTo(double limit, std::vector<NodeRef>& out);

 private:
  struct Slot {
    double key;
    ClockWait* wait;
  };
  static constexpr std::size_t kArity = 4;

  void Put(std::size_t at, Slot slot) noexcept;
  void SiftUp(std::size_t at, Slot slot) noexcept;
  void SiftDown(std::size_t at, Slot slot) noexcept;

  std::vector<Slot> slots_;
};

struct ClockState {
  Scheduler* world = nullptr;  // Null once the clock has gone.
  std::shared_ptr<Inbox> inbox;
  ClockState* parent = nullptr;
  std::string name;

  double time = 0;
  double delta = 0;
  std::int64_t frames = 0;
  double scale = 1;
  int pauses = 0;
  // With those of its ancestors.
  double effective_scale = 1;
  bool paused = false;

  WaitHeap by_time;
  WaitHeap by_frame;  // Predicates are here too, due in every frame.
};

struct ClockAccess {
  static Clock Wrap(std::shared_ptr<ClockState> state) noexcept { return Clock(std::move(state)); }
  static const std::shared_ptr<ClockState>& State(const Clock& clock) noexcept { return clock.state_; }
};

/// A World's clocks, parents first.
class Clocks {
 public:
  explicit Clocks(Scheduler& world);

  [[nodiscard]] const std::shared_ptr<ClockState>& Default() const noexcept { return default_; }
  [[nodiscard]] const std::shared_ptr<ClockState>& Unscaled() const noexcept { return unscaled_; }
  [[nodiscard]] double Now() const noexcept { return unscaled_->time; }
  /// The time on `clock` at which a wait begun now starts.
  [[nodiscard]] double StartTime(const ClockState& clock) const noexcept;
  std::uint64_t NextSerial() noexcept { return ++serial_; }
  void SetLag(double seconds) noexcept { lag_ = seconds; }

  std::shared_ptr<ClockState> Create(std::string_view name, ClockState* parent);
  /// Removes `clock` and the clocks below it, and fails their waits.
  void Remove(ClockState& clock);
  void RemoveAll() noexcept;
  /// Recomputes what clocks inherit, and gives held entries another try if a pause has ended.
  void Refresh(bool released = false);

  void Advance(double seconds, std::int64_t frames) noexcept;
  void Scan();
  [[nodiscard]] std::optional<double> NextDue() const;

 private:
  Scheduler& world_;
  std::vector<std::shared_ptr<ClockState>> all_;
  std::shared_ptr<ClockState> unscaled_;
  std::shared_ptr<ClockState> default_;
  std::vector<NodeRef> due_;
  std::uint64_t serial_ = 0;
  double lag_ = 0;
};

/// Throws FlowMisuse unless `value` is finite and not negative.
void CheckAmount(double value, std::string_view what);

}  // namespace troupe::detail
