#pragma once

#include <troupe/flow/clock.h>
#include <troupe/flow/wait.h>

#include <algorithm>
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
class WaitQueue;

/// A wait that a Tick's scan finishes. It is in one of its clock's queues, or in the scan in progress.
class ClockWait : public FlowWait<void> {
 public:
  explicit ClockWait(Clock clock) noexcept : given_(std::move(clock)) {}

  /// The scan has reached this wait, which is due, running and not marked. False puts it back for the next scan.
  virtual bool TryFinish();

  ClockState* counts_on = nullptr;
  WaitQueue* queue = nullptr;
  double key = 0;
  std::uint64_t serial = 0;        // The order in which waits began.
  std::size_t position = kAbsent;  // In the heap.
  static constexpr std::size_t kAbsent = std::numeric_limits<std::size_t>::max();

 protected:
  /// Settles which clock the wait counts on. Throws FlowMisuse if that is not a live one of this World.
  ClockState& ChooseClock();
  void Schedule(WaitQueue& into, double due);
  void Abandon() noexcept override;

 private:
  Clock given_;
};

/// A wait that has left its queue. The serial is a copy, so that sorting touches no wait.
struct DueWait {
  explicit DueWait(ClockWait& wait) noexcept : serial(wait.serial), node(NodeRef::Share(wait)) {}
  [[nodiscard]] ClockWait& Wait() const noexcept { return static_cast<ClockWait&>(*node); }

  std::uint64_t serial;
  NodeRef node;
};

/// A clock's waits by key, from which any can be removed. Most begin in the order of their keys, as NextFrame and equal
/// timeouts do, and those stand in a line. The rest are in a four-ary min-heap.
class WaitQueue {
 public:
  [[nodiscard]] bool Empty() const noexcept { return slots_.empty() && line_.Empty(); }
  /// Infinity if it is empty.
  [[nodiscard]] double FirstKey() const noexcept;
  /// No key is below it. Unlike FirstKey it reads no wait, which counts when a World has a clock for each of many
  /// rooms.
  [[nodiscard]] double Floor() const noexcept { return floor_; }

  /// For a wait that has just begun, and whose TryFinish always succeeds and runs no user code.
  void Append(ClockWait& wait) {
    if (wait.key < last_in_line_ && !line_.Empty()) return Push(wait);
    last_in_line_ = wait.key;
    floor_ = std::min(floor_, wait.key);
    line_.PushBack(wait);
  }
  /// For any wait.
  void Push(ClockWait& wait);
  /// For a wait in the heap. One in the line leaves by its Link.
  void Remove(ClockWait& wait) noexcept;

  // A wait is due if its key is at most `limit`.
  [[nodiscard]] bool AnyDue(double limit) noexcept {
    if (floor_ <= limit) floor_ = FirstKey();
    return floor_ <= limit;
  }
  [[nodiscard]] bool DueInLine(double limit) const noexcept { return !line_.Empty() && line_.Front()->key <= limit; }
  [[nodiscard]] bool DueInHeap(double limit) const noexcept { return !slots_.empty() && slots_.front().key <= limit; }
  /// Moves the due waits to `out`, in no particular order.
  void TakeUpTo(double limit, std::vector<DueWait>& out);
  /// Finishes the due waits of the line, in the order in which they began.
  void FinishLineUpTo(double limit);

 private:
  struct Slot {
    double key;
    ClockWait* wait;
  };
  static constexpr std::size_t kArity = 4;

  void Put(std::size_t at, Slot slot) noexcept;
  void SiftUp(std::size_t at, Slot slot) noexcept;
  void SiftDown(std::size_t at, Slot slot) noexcept;

  double floor_ = std::numeric_limits<double>::infinity();
  List<ClockWait> line_;
  double last_in_line_ = 0;
  std::vector<Slot> slots_;
};

/// Its Link is in its parent's `children` until it has gone.
struct ClockState : Link {
  Scheduler* world = nullptr;  // Null once the clock has gone.
  std::shared_ptr<Inbox> inbox;
  ClockState* parent = nullptr;
  List<ClockState> children;
  std::size_t index = 0;  // In Clocks::all_.
  std::string name;

  double time = 0;
  double delta = 0;
  std::int64_t frames = 0;
  double scale = 1;
  int pauses = 0;
  // With those of its ancestors.
  double effective_scale = 1;
  bool paused = false;

  WaitQueue by_time;
  WaitQueue by_frame;  // Predicates are here too, due in every frame.
};

struct ClockAccess {
  static Clock Wrap(std::shared_ptr<ClockState> state) noexcept { return Clock(std::move(state)); }
  static const std::shared_ptr<ClockState>& State(const Clock& clock) noexcept { return clock.state_; }
};

/// A World's clocks.
class Clocks {
 public:
  explicit Clocks(Scheduler& world);

  [[nodiscard]] const std::shared_ptr<ClockState>& Default() const noexcept { return default_; }
  [[nodiscard]] const std::shared_ptr<ClockState>& Unscaled() const noexcept { return unscaled_; }
  [[nodiscard]] double Now() const noexcept { return now_; }
  [[nodiscard]] bool AnyPaused() const noexcept { return paused_ != 0; }
  /// The time on `clock` at which a wait begun now starts.
  [[nodiscard]] double StartTime(const ClockState& clock) const noexcept;
  std::uint64_t NextSerial() noexcept { return ++serial_; }
  void SetLag(double seconds) noexcept { lag_ = seconds; }

  std::shared_ptr<ClockState> Create(std::string_view name, ClockState* parent);
  /// Removes `clock` and the clocks below it, and fails their waits.
  void Remove(ClockState& clock);
  void RemoveAll() noexcept;
  /// Recomputes what `clock` and those below it inherit, and gives held entries another try if a pause has ended.
  void Refresh(ClockState& clock);

  void Advance(double seconds, std::int64_t frames) noexcept;
  void Scan();
  [[nodiscard]] std::optional<double> NextDue() const;

 private:
  /// True if this ends a pause.
  bool SetPaused(ClockState& clock, bool paused) noexcept;
  void RetryHeld();
  void ScanInGeneral();

  Scheduler& world_;
  std::vector<std::shared_ptr<ClockState>> all_;
  std::shared_ptr<ClockState> unscaled_;
  std::shared_ptr<ClockState> default_;
  std::vector<DueWait> due_;
  std::uint64_t serial_ = 0;
  double lag_ = 0;
  double now_ = 0;  // The unscaled time.
  int paused_ = 0;
};

/// Throws FlowMisuse unless `value` is finite and not negative.
void CheckAmount(double value, std::string_view what);

}  // namespace troupe::detail
