#include "clocks.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "scheduler.h"

namespace troupe {
namespace detail {
namespace {

constexpr double kForever = std::numeric_limits<double>::infinity();

ClockWait& AsWait(const NodeRef& node) { return static_cast<ClockWait&>(*node); }

void SortByBeginning(std::vector<NodeRef>& waits) {
  const auto serial = [](const NodeRef& wait) { return AsWait(wait).serial; };
  if (!std::ranges::is_sorted(waits, {}, serial)) std::ranges::sort(waits, {}, serial);
}

void FailForLostClock(ClockWait& wait) {
  wait.Fail(std::make_exception_ptr(FlowMisuse(
      "the clock of this wait went with the scope that made it: create the clock in a scope that outlives its waits")));
}

/// The least step that, scaled and added to the clock's time in floating point, reaches `due`.
double SecondsUntil(const ClockState& clock, double due) {
  if (due <= clock.time) return 0;
  if (clock.effective_scale == 0) return kForever;
  double seconds = (due - clock.time) / clock.effective_scale;
  while (clock.time + (seconds * clock.effective_scale) < due) seconds = std::nextafter(seconds, kForever);
  return seconds;
}

ClockState& Readable(const std::shared_ptr<ClockState>& state, std::string_view caller) {
  if (!state) throw FlowMisuse("this Clock is empty: get one from CreateClock or FlowWorld::DefaultClock");
  state->inbox->CheckThread(caller);
  return *state;
}

ClockState& Adjustable(const std::shared_ptr<ClockState>& state, std::string_view caller) {
  ClockState& clock = Readable(state, caller);
  if (clock.world == nullptr) throw FlowMisuse("this clock has gone with its scope or World: use a live one");
  if (state == clock.world->clocks.Unscaled()) {
    throw FlowMisuse("the unscaled clock cannot be paused or scaled: use DefaultClock() or CreateClock()");
  }
  return clock;
}

void Unpause(ClockState& clock) {
  --clock.pauses;
  if (clock.world != nullptr) clock.world->clocks.Refresh();
}

}  // namespace

void CheckAmount(double value, std::string_view what) {
  if (!std::isfinite(value) || value < 0) throw FlowMisuse(std::string(what) + " must be finite and not negative");
}

Clocks::Clocks(Scheduler& world)
    : world_(world), unscaled_(Create("unscaled", nullptr)), default_(Create("default", nullptr)) {}

double Clocks::StartTime(const ClockState& clock) const noexcept {
  return clock.paused ? clock.time : clock.time + (lag_ * clock.effective_scale);
}

std::shared_ptr<ClockState> Clocks::Create(std::string_view name, ClockState* parent) {
  if (parent != nullptr && parent->world != &world_) {
    throw FlowMisuse("the parent clock has gone or belongs to another World: use a live clock of this World");
  }
  auto clock = std::make_shared<ClockState>();
  clock->world = &world_;
  clock->inbox = world_.inbox;
  clock->parent = parent;
  clock->name = name;
  if (parent != nullptr) {
    clock->effective_scale = parent->effective_scale;
    clock->paused = parent->paused;
  }
  return all_.emplace_back(std::move(clock));
}

void Clocks::Remove(ClockState& clock) {
  clock.world = nullptr;
  bool released = false;
  std::vector<NodeRef> orphans;
  for (const auto& each : all_) {
    if (each->parent != nullptr && each->parent->world == nullptr) each->world = nullptr;
    if (each->world != nullptr) continue;
    released |= std::exchange(each->paused, false);
    each->by_time.TakeUpTo(kForever, orphans);
    each->by_frame.TakeUpTo(kForever, orphans);
  }
  std::erase_if(all_, [](const auto& each) { return each->world == nullptr; });
  if (released) Refresh(true);
  SortByBeginning(orphans);
  for (const NodeRef& wait : orphans) FailForLostClock(AsWait(wait));
}

void Clocks::RemoveAll() noexcept {
  for (const auto& clock : all_) clock->world = nullptr;
  all_.clear();
}

void Clocks::Refresh(bool released) {
  for (const auto& clock : all_) {
    const ClockState* parent = clock->parent;
    const bool paused = clock->pauses > 0 || (parent != nullptr && parent->paused);
    released |= std::exchange(clock->paused, paused) && !paused;
    clock->effective_scale = parent != nullptr ? parent->effective_scale * clock->scale : clock->scale;
  }
  if (released) world_.queue.SpliceFront(world_.held);
  world_.WakeHost();
}

void Clocks::Advance(double seconds, std::int64_t frames) noexcept {
  lag_ = 0;
  for (const auto& clock : all_) {
    clock->delta = clock->paused ? 0 : seconds * clock->effective_scale;
    clock->time += clock->delta;
    if (!clock->paused) clock->frames += frames;
  }
}

// Paused clocks are looked at too, because a predicate earlier in the scan may release one.
void Clocks::Scan() {
  for (const auto& clock : all_) {
    clock->by_time.TakeUpTo(clock->time, due_);
    clock->by_frame.TakeUpTo(static_cast<double>(clock->frames), due_);
  }
  SortByBeginning(due_);
  for (const NodeRef& node : due_) {
    ClockWait& wait = AsWait(node);
    if (wait.Finished() || wait.Marked()) continue;
    if (wait.counts_on->world != nullptr && !wait.counts_on->paused && wait.TryFinish()) continue;
    if (wait.Finished() || wait.Marked()) continue;
    if (wait.counts_on->world != nullptr) {
      wait.heap->Push(wait);
    } else {
      FailForLostClock(wait);
    }
  }
  due_.clear();
}

std::optional<double> Clocks::NextDue() const {
  double soonest = kForever;
  for (const auto& clock : all_) {
    if (clock->paused) continue;
    if (!clock->by_frame.Empty()) return 0;
    if (!clock->by_time.Empty()) soonest = std::min(soonest, SecondsUntil(*clock, clock->by_time.FirstKey()));
  }
  if (const Extras* oldest = world_.lingering.Front()) {
    soonest = std::min(soonest, SecondsUntil(*unscaled_, oldest->lingering_since + kLongCleanupSeconds));
  }
  return soonest == kForever ? std::nullopt : std::optional(soonest);
}

}  // namespace detail

std::string_view Clock::Name() const { return detail::Readable(state_, "Clock::Name").name; }
double Clock::Time() const { return detail::Readable(state_, "Clock::Time").time; }
double Clock::DeltaTime() const { return detail::Readable(state_, "Clock::DeltaTime").delta; }
std::int64_t Clock::FrameCount() const { return detail::Readable(state_, "Clock::FrameCount").frames; }
double Clock::TimeScale() const { return detail::Readable(state_, "Clock::TimeScale").scale; }
bool Clock::IsPaused() const { return detail::Readable(state_, "Clock::IsPaused").paused; }

void Clock::SetTimeScale(double scale) const {
  detail::ClockState& clock = detail::Adjustable(state_, "Clock::SetTimeScale");
  detail::CheckAmount(scale, "a time scale");
  clock.scale = scale;
  clock.world->clocks.Refresh();
}

PauseGuard Clock::Pause() const {
  detail::ClockState& clock = detail::Adjustable(state_, "Clock::Pause");
  ++clock.pauses;
  clock.world->clocks.Refresh();
  return PauseGuard(state_);
}

// A destructor cannot refuse the wrong thread, so it sends the release to the right one.
PauseGuard::~PauseGuard() {
  if (!clock_) return;
  if (clock_->inbox->OnThread()) {
    detail::Unpause(*clock_);
  } else {
    clock_->inbox->Post([clock = clock_] { detail::Unpause(*clock); });
  }
}

void PauseGuard::Release() {
  if (!clock_) return;
  clock_->inbox->CheckThread("PauseGuard::Release");
  *this = {};
}

}  // namespace troupe
