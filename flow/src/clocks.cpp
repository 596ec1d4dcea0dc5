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

void SortByBeginning(std::vector<DueWait>& waits) {
  if (!std::ranges::is_sorted(waits, {}, &DueWait::serial)) std::ranges::sort(waits, {}, &DueWait::serial);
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

/// Visits `top` and the clocks below it, parents first.
template <class F>
void ForEachBelow(ClockState& top, const F& visit) {
  for (ClockState* at = &top; at != nullptr;) {
    visit(*at);
    ClockState* next = at->children.Front();
    for (; next == nullptr && at != &top; at = at->parent) next = at->parent->children.After(*at);
    at = next;
  }
}

void Unpause(ClockState& clock) {
  --clock.pauses;
  if (clock.world != nullptr) clock.world->clocks.Refresh(clock);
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
  clock->index = all_.size();
  if (parent != nullptr) {
    parent->children.PushBack(*clock);
    clock->effective_scale = parent->effective_scale;
    SetPaused(*clock, parent->paused);
  }
  return all_.emplace_back(std::move(clock));
}

void Clocks::Remove(ClockState& clock) {
  if (clock.world == nullptr) return;
  std::vector<std::shared_ptr<ClockState>> gone;
  ForEachBelow(clock, [&](ClockState& each) { gone.push_back(all_[each.index]); });
  bool released = false;
  std::vector<DueWait> orphans;
  for (const auto& each : gone) {
    each->world = nullptr;
    each->Unlink();
    released |= SetPaused(*each, false);
    each->by_time.TakeUpTo(kForever, orphans);
    each->by_frame.TakeUpTo(kForever, orphans);
    all_.back()->index = each->index;
    std::swap(all_[each->index], all_.back());
    all_.pop_back();
  }
  if (released) RetryHeld();
  SortByBeginning(orphans);
  for (const DueWait& orphan : orphans) FailForLostClock(orphan.Wait());
}

void Clocks::RemoveAll() noexcept {
  for (const auto& clock : all_) {
    clock->world = nullptr;
    clock->Unlink();
  }
  all_.clear();
}

void Clocks::Refresh(ClockState& clock) {
  bool released = false;
  ForEachBelow(clock, [&](ClockState& each) {
    const ClockState* parent = each.parent;
    released |= SetPaused(each, each.pauses > 0 || (parent != nullptr && parent->paused));
    each.effective_scale = parent != nullptr ? parent->effective_scale * each.scale : each.scale;
  });
  released ? RetryHeld() : world_.WakeHost();
}

bool Clocks::SetPaused(ClockState& clock, bool paused) noexcept {
  const bool was = std::exchange(clock.paused, paused);
  paused_ += static_cast<int>(paused) - static_cast<int>(was);
  return was && !paused;
}

void Clocks::RetryHeld() {
  world_.queue.SpliceFront(world_.held);
  world_.WakeHost();
}

void Clocks::Advance(double seconds, std::int64_t frames) noexcept {
  lag_ = 0;
  for (const auto& clock : all_) {
    clock->delta = clock->paused ? 0 : seconds * clock->effective_scale;
    clock->time += clock->delta;
    if (!clock->paused) clock->frames += frames;
  }
  now_ = unscaled_->time;
}

// Usually all that is due stands in one line, which is in order already.
void Clocks::Scan() {
  WaitQueue* only = nullptr;
  double only_limit = 0;
  for (const auto& clock : all_) {
    const auto is_simple = [&](WaitQueue& queue, double limit) {
      if (!queue.AnyDue(limit)) return true;
      if (queue.DueInHeap(limit)) return false;
      only_limit = limit;
      return std::exchange(only, &queue) == nullptr && !clock->paused;
    };
    if (!is_simple(clock->by_time, clock->time) || !is_simple(clock->by_frame, static_cast<double>(clock->frames))) {
      return ScanInGeneral();
    }
  }
  if (only != nullptr) only->FinishLineUpTo(only_limit);
}

// Paused clocks are looked at too, because a predicate earlier in the scan may release one.
void Clocks::ScanInGeneral() {
  for (const auto& clock : all_) {
    const auto frames = static_cast<double>(clock->frames);
    if (clock->by_time.AnyDue(clock->time)) clock->by_time.TakeUpTo(clock->time, due_);
    if (clock->by_frame.AnyDue(frames)) clock->by_frame.TakeUpTo(frames, due_);
  }
  SortByBeginning(due_);
  for (DueWait& each : due_) {
    const DueWait due = std::move(each);
    ClockWait& wait = due.Wait();
    if (wait.Finished() || wait.Marked()) continue;
    if (wait.counts_on->world != nullptr && !wait.counts_on->paused && wait.TryFinish()) continue;
    if (wait.Finished() || wait.Marked()) continue;
    if (wait.counts_on->world != nullptr) {
      wait.queue->Push(wait);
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
    if (clock->by_time.Empty() || SecondsUntil(*clock, clock->by_time.Floor()) >= soonest) continue;
    soonest = std::min(soonest, SecondsUntil(*clock, clock->by_time.FirstKey()));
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
  clock.world->clocks.Refresh(clock);
}

PauseGuard Clock::Pause() const {
  detail::ClockState& clock = detail::Adjustable(state_, "Clock::Pause");
  ++clock.pauses;
  clock.world->clocks.Refresh(clock);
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
