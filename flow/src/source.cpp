#include <troupe/flow/detail/source.h>

#include <utility>

#include "scheduler.h"

namespace troupe::detail {
namespace {

constexpr std::size_t kMostKeptCalls = 65'536;
constexpr std::uint64_t kNeverPerishes = std::numeric_limits<std::uint64_t>::max();

}  // namespace

void Affinity::Check(std::string_view caller) const {
  if (const Inbox* inbox = bound_.load(std::memory_order_acquire)) inbox->CheckThread(caller);
}

void Affinity::BindTo(const Node& wait, std::string_view caller) {
  const Inbox* inbox = bound_.load(std::memory_order_acquire);
  if (inbox == wait.scheduler->inbox.get() && !provisional_) return;
  Check(caller);
  if (inbox == nullptr || provisional_ || inbox->Closed()) Bind(*wait.scheduler, false);
}

void Affinity::BindTo(FlowWorld& world) { Bind(WorldAccess::Of(world), false); }

void Affinity::BindHere() {
  if (current_node != nullptr) return BindTo(*current_node, "Signal::Subscribe");
  if (World() != nullptr) return;
  const std::shared_ptr<Inbox> newest = NewestInbox().lock();
  if (Scheduler* world = newest ? newest->WorldHere() : nullptr) return Bind(*world, true);
  const std::lock_guard lock(mutex_);
  recording_ = true;
}

Scheduler* Affinity::World() const {
  const Inbox* inbox = bound_.load(std::memory_order_acquire);
  return inbox != nullptr ? inbox->WorldHere() : nullptr;
}

// The kept calls are posted with no lock held, and until none is left new ones join them, so that order is kept.
void Affinity::Bind(Scheduler& scheduler, bool provisional) {
  provisional_ = provisional;
  std::unique_lock lock(mutex_);
  while (!kept_.empty()) {
    std::vector<Kept> kept = std::exchange(kept_, {});
    lock.unlock();
    for (Kept& each : kept) {
      if (scheduler.last_intake < each.perishes_at) scheduler.inbox->Post(std::move(each.call));
    }
    kept.clear();
    lock.lock();
  }
  bound_.store(scheduler.inbox.get(), std::memory_order_release);
  inbox_ = scheduler.inbox;
}

void Affinity::Post(UniqueFunction<void()> call, bool perishable) {
  std::unique_lock lock(mutex_);
  if (const std::shared_ptr<Inbox> inbox = inbox_) {
    lock.unlock();
    inbox->Post(std::move(call));
    return;
  }
  if (kept_.size() == kMostKeptCalls) {
    throw FlowMisuse("no World has used this Signal, so its values pile up: construct it as Signal(world)");
  }
  kept_.push_back({std::move(call), perishable && !recording_ ? ++kept_calls : kNeverPerishes});
}

void FailAsClosed(List<Node>& waiters) {
  while (Node* wait = waiters.PopFront()) {
    if (CanFinish(*wait)) FinishWait(*wait, std::make_exception_ptr(SignalClosed()));
  }
}

OutsideFlow::OutsideFlow(const Node& wait) noexcept : world_(*wait.scheduler), hidden_(current_node) {
  ++world_.depth;
  SetCurrent(nullptr);
}

OutsideFlow::~OutsideFlow() {
  SetCurrent(hidden_);
  if (--world_.depth == 0 && world_.HasOwnWork()) world_.WakeHost();
}

}  // namespace troupe::detail
