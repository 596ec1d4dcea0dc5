#pragma once

#include <troupe/net/deadline_heap.h>

#include <functional>
#include <random>

namespace troupe::sim {

class Timeline;

// Something that happens at one virtual moment. Destroying it calls it off.
class Event : public net::DeadlineEntry {
 public:
  explicit Event(Timeline& timeline) : timeline_(timeline) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  virtual ~Event();

  // Makes it happen at `due`, unless it is already coming sooner.
  void NoLaterThan(Instant due);
  void CallOff();

 private:
  friend class Timeline;

  // It may destroy the Event.
  virtual void Happen() = 0;
  // When whatever it runs on is next able to.
  virtual Instant HeldUntil() const = 0;

  Timeline& timeline_;
};

// Virtual time, the events to come, and the dice.
class Timeline {
 public:
  Timeline(uint64_t seed, Duration patience) : dice_(seed), patience_(patience) {}

  Instant Now() const { return now_; }
  Duration Elapsed() const { return now_ - kOrigin; }
  // Now plus `wait`, or kNever where that would overflow.
  Instant In(Duration wait) const { return wait >= kNever - now_ ? kNever : now_ + std::max(wait, Duration::zero()); }
  void Spend(Duration duration) { now_ = In(duration); }

  // Runs events until `done` (true) or the deadline (false). With no deadline it throws SimulationStuck instead.
  bool RunUntil(const std::function<bool()>& done, Instant deadline);

  // The standard's distributions differ between libraries, so these use the engine alone.
  uint64_t Random() { return dice_(); }
  bool Chance(double probability);
  int64_t Between(int64_t least, int64_t most);
  Duration Between(Duration least, Duration most) { return Duration(Between(least.count(), most.count())); }

 private:
  friend class Event;

  static constexpr Instant kOrigin{std::chrono::hours(24)};

  net::DeadlineHeap events_;
  std::mt19937_64 dice_;
  const Duration patience_;
  Instant now_ = kOrigin;
};

}  // namespace troupe::sim
