#include <troupe/flow/detail/prefetch.h>
#include <troupe/flow/root.h>
#include <troupe/flow/world.h>

#include <cstdio>
#include <string>
#include <utility>

#include "scheduler.h"

namespace troupe {
namespace detail {
namespace {

using ReportKind = FlowReport::Kind;

[[noreturn]] void Misuse(std::string_view caller, std::string_view rest) {
  throw FlowMisuse(std::string(caller) + std::string(rest));
}

void CheckIdle(const Scheduler& world, std::string_view caller) {
  world.inbox->CheckThread(caller);
  if (world.depth != 0) [[unlikely]] {
    Misuse(caller, " was called while the World was running a flow, callback or hook: call it from the host's loop");
  }
}

void CheckNotDisposed(const Scheduler& world, std::string_view caller) {
  if (world.life == Scheduler::Life::kDisposed) [[unlikely]]
    Misuse(caller, " was called after Dispose: make a new World");
}

/// Completes futures and throws what no hook heard.
void EndStep(Scheduler& world) {
  if (!world.at_end.empty()) {
    for (const auto& call : std::exchange(world.at_end, {})) call();
  }
  if (!world.unheard.empty()) [[unlikely]]
    throw FlowErrors(std::exchange(world.unheard, {}));
}

/// The state of a World during Tick, Flush and Dispose.
class Pass {
 public:
  explicit Pass(Scheduler& world) noexcept : world_(world), depth_(world.depth) {
    ++world.epoch;
    world.in_pass = true;
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { world_.in_pass = false; }

 private:
  Scheduler& world_;
  Counted<int> depth_;
  Running outside_{nullptr};
};

void Intake(Scheduler& world) {
  world.last_intake = kept_calls.load(std::memory_order_relaxed);
  if (!world.inbox->Signalled() && !world.inbox->HasPosts()) return;
  world.inbox->Take(world.intake);
  for (auto& posted : world.intake) {
    CallReporting(world, ReportKind::kUnhandled, nullptr, posted);
    posted = nullptr;
  }
  world.intake.clear();
}

/// Serves the entry at the front of the queue. False if it was held instead.
bool Serve(Scheduler& world, Node& entry) {
  Node& waiter = *entry.parent;
  const bool wanted = (entry.role == NodeRole::kAwaited || entry.role == NodeRole::kBranch) && !Refuses(waiter, entry);
  if (wanted && world.clocks.AnyPaused() && waiter.lives_on->paused) {
    world.held.PushBack(entry);
    return false;
  }
  if (wanted && entry.role == NodeRole::kAwaited) {
    Detach(entry);
    Drive(waiter);
  } else {
    Settle(Tell(entry));
  }
  return true;
}

/// Each flow is fetched over the three turns before its own: the entry, then its waiter, then the waiter's frame and
/// context.
void PrefetchBehindFront(const List<Node>& queue) {
  const Node* second = queue.After(*queue.Front());
  const Node* third = second != nullptr ? queue.After(*second) : nullptr;
  if (third == nullptr) return;
  constexpr std::size_t kUsualBytes = 4 * kCacheLine;
  Prefetch(queue.After(*third), kUsualBytes);
  Prefetch(third->parent, kUsualBytes);
  Prefetch(second->parent->frame.address(), kUsualBytes);
  Prefetch(second->parent->flow_context, kUsualBytes);
}

void FlushQueue(Scheduler& world) {
  if (!world.cancels_for_next_flush.empty()) UnwindAll(world, world.cancels_for_next_flush);
  for (int resumes = 0;;) {
    if (!world.cancels_before_next_entry.empty()) UnwindAll(world, world.cancels_before_next_entry);
    if (world.queue.Empty()) return;
    if (resumes == kResumesPerFlush) break;
    PrefetchBehindFront(world.queue);
    if (Serve(world, *world.queue.PopFront())) ++resumes;
  }
  if (!std::exchange(world.flush_limit_reported, true)) {
    Warn(world, FlowWarning::Kind::kFlushLimit,
         "one flush ran " + std::to_string(kResumesPerFlush) + " resumes and the rest carry over; next is " +
             PathOf(world.queue.Front()));
  }
}

void FinishPass(Scheduler& world) {
  if (!world.queue.Empty() || !world.cancels_for_next_flush.empty()) world.WakeHost();
  EndStep(world);
}

void UnwindEverything(Scheduler& world) {
  const Pass pass(world);
  world.life = Scheduler::Life::kDisposing;
  do {
    Mark(world.root, CancelCause::kWorldDisposed);
    Close(world.root);
    // Every stop token has now fired, so blocking on one piece of borrowing work cannot hold up another.
    world.life = Scheduler::Life::kAwaitingBorrowers;
  } while (world.root.newest_child != nullptr);
  world.cancels_for_next_flush.clear();
  world.cancels_before_next_entry.clear();
  world.inbox->Close();
  world.clocks.RemoveAll();
  world.life = Scheduler::Life::kDisposed;
}

}  // namespace

constinit std::atomic<std::uint64_t> kept_calls = 0;

std::weak_ptr<Inbox>& NewestInbox() {
  thread_local std::weak_ptr<Inbox> newest;
  return newest;
}

Scheduler::Scheduler() {
  root.scheduler = this;
  root.lives_on = clocks.Default().get();
  root.status = FlowStatus::kRunning;
  root.holds = 1;
  launcher.scheduler = this;
  launcher.lives_on = root.lives_on;
  launcher.status = FlowStatus::kRunning;
}

void CheckNotInHook(const Scheduler& world, std::string_view caller) {
  if (world.hooks_running != 0) [[unlikely]]
    Misuse(caller, " was called from a hook: Post a callback that does it");
}

void CheckCanStartTopLevel(const Scheduler& world, const Node* task) {
  world.inbox->CheckThread("Run");
  CheckNotDisposed(world, "Run");
  CheckNotInHook(world, "Run");
  CheckStartable(task, world);
}

void StartTopLevel(Scheduler& world, NodeRef task, Observer& observer, FlowContext* context) {
  task->observer = &observer;
  task->flow_context = context;
  task->cause = world.root.cause;
  observer.observed = task.Get();
  const bool outermost = world.depth == 0;
  {
    const Counted depth(world.depth);
    if (outermost) ++world.epoch;
    Start(Attach(std::move(task), world.root, NodeRole::kTopLevel));
    if (outermost && !world.cancels_before_next_entry.empty()) UnwindAll(world, world.cancels_before_next_entry);
  }
  if (outermost) EndStep(world);
}

}  // namespace detail

detail::Node* FlowRootBase::Launch(FlowWorld& world, std::string_view name, FlowContext* context) {
  detail::Scheduler& scheduler = detail::WorldAccess::Of(world);
  if (!scheduler.inbox->OnThread() || scheduler.depth != 0 || !scheduler.Alive() || Running() || name.empty())
    return nullptr;
  detail::Node& launcher = scheduler.launcher;
  launcher.label = name.data();
  launcher.label_size = static_cast<std::uint32_t>(name.size());
  launcher.flow_context = context;
  launcher.cause = CancelCause::kNone;
  launcher.observer = this;
  observed = &launcher;
  ++scheduler.depth;
  ++scheduler.epoch;
  scheduler.before_launch = detail::current_node;
  detail::SetCurrent(&launcher);
  return &launcher;
}

bool FlowRootBase::Land(detail::Node& launcher, detail::BareRun& run) {
  if (run.task) {
    detail::Node& node = *run.task;
    run.task = {};
    detail::LandDriven(node, nullptr);
    return false;
  }
  launcher.bare_child = nullptr;
  detail::SetCurrent(nullptr);
  auto* root = static_cast<FlowRootBase*>(launcher.observer);
  if (root == nullptr) return false;
  root->observed = nullptr;
  if (!launcher.Marked()) return true;
  root->OnCanceled();
  return false;
}

void FlowRootBase::EndLaunch(detail::Node& launcher, std::exception_ptr from_on_value) {
  detail::Scheduler& world = *launcher.scheduler;
  if (from_on_value) detail::Report(world, FlowReport::Kind::kUnhandled, {std::move(from_on_value), {}});
  if (!world.cancels_before_next_entry.empty()) detail::UnwindAll(world, world.cancels_before_next_entry);
  detail::SetCurrent(world.before_launch);
  --world.depth;
  detail::EndStep(world);
}

FlowWorld::FlowWorld() : scheduler_(std::make_unique<detail::Scheduler>()) { BindToThisThread(); }

FlowWorld::~FlowWorld() {
  scheduler_->inbox->BindToThisThread();
  try {
    Dispose();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "troupe: destroying a FlowWorld: %s\n", error.what());
    if (scheduler_->depth != 0) std::terminate();  // The frames on the stack would return into freed memory.
  }
}

void FlowWorld::RunNode(detail::NodeRef task, const Clock& clock, const std::shared_ptr<detail::HandleCore>& handle) {
  if (clock) task = detail::SetClock(std::move(task), clock);
  detail::CheckCanStartTopLevel(*scheduler_, task.Get());
  handle->Watch(*scheduler_, handle);
  detail::StartTopLevel(*scheduler_, std::move(task), *handle, nullptr);
}

void FlowWorld::Tick(double seconds) {
  detail::Scheduler& world = *scheduler_;
  detail::CheckIdle(world, "Tick");
  detail::CheckNotDisposed(world, "Tick");
  detail::CheckAmount(seconds, "a Tick's seconds");
  {
    const detail::Pass pass(world);
    detail::Intake(world);
    world.clocks.Advance(seconds, 1);
    world.clocks.Scan();
    detail::FlushQueue(world);
    detail::WarnOfLongCleanups(world);
  }
  detail::FinishPass(world);
}

void FlowWorld::Flush() {
  detail::Scheduler& world = *scheduler_;
  detail::CheckIdle(world, "Flush");
  detail::CheckNotDisposed(world, "Flush");
  {
    const detail::Pass pass(world);
    detail::Intake(world);
    detail::FlushQueue(world);
  }
  detail::FinishPass(world);
}

bool FlowWorld::Post(UniqueFunction<void()> callback) {
  if (!callback) throw FlowMisuse("Post needs a callback");
  return scheduler_->inbox->Post(std::move(callback));
}

void FlowWorld::Dispose() {
  detail::CheckIdle(*scheduler_, "Dispose");
  if (!scheduler_->Alive()) return;
  detail::UnwindEverything(*scheduler_);
  detail::EndStep(*scheduler_);
}

Clock FlowWorld::CreateClock(std::string_view name, const Clock& parent) {
  scheduler_->inbox->CheckThread("CreateClock");
  detail::CheckNotDisposed(*scheduler_, "CreateClock");
  const auto& above = parent ? detail::ClockAccess::State(parent) : scheduler_->clocks.Default();
  return detail::ClockAccess::Wrap(scheduler_->clocks.Create(name, above.get()));
}

Clock FlowWorld::DefaultClock() const { return detail::ClockAccess::Wrap(scheduler_->clocks.Default()); }
Clock FlowWorld::UnscaledClock() const { return detail::ClockAccess::Wrap(scheduler_->clocks.Unscaled()); }

void FlowWorld::OnUnhandledException(UniqueFunction<void(const FlowReport&)> hook) {
  scheduler_->inbox->CheckThread("OnUnhandledException");
  if (hook) scheduler_->error_hooks.push_back(std::make_unique<decltype(hook)>(std::move(hook)));
}

void FlowWorld::OnWarning(UniqueFunction<void(const FlowWarning&)> hook) {
  scheduler_->inbox->CheckThread("OnWarning");
  if (hook) scheduler_->warning_hooks.push_back(std::make_unique<decltype(hook)>(std::move(hook)));
}

std::string FlowWorld::Dump() const {
  scheduler_->inbox->CheckThread("Dump");
  return detail::DumpTree(*scheduler_);
}

void FlowWorld::BindToThisThread() {
  scheduler_->inbox->BindToThisThread();
  detail::NewestInbox() = scheduler_->inbox;
}

void FlowWorld::OnWake(UniqueFunction<void()> wake) {
  scheduler_->inbox->CheckThread("OnWake");
  detail::CheckNotInHook(*scheduler_, "OnWake");
  scheduler_->inbox->SetWake(std::move(wake));
  if (HasWork()) scheduler_->inbox->Wake();
}

std::optional<double> FlowWorld::NextDue() const {
  scheduler_->inbox->CheckThread("NextDue");
  return scheduler_->clocks.NextDue();
}

bool FlowWorld::HasWork() const {
  scheduler_->inbox->CheckThread("HasWork");
  return scheduler_->inbox->HasPosts() || scheduler_->inbox->Signalled() || scheduler_->HasOwnWork();
}

void FlowWorld::Skip(double seconds, std::int64_t frames) {
  detail::CheckIdle(*scheduler_, "Skip");
  detail::CheckAmount(seconds, "the seconds to Skip");
  detail::CheckAmount(static_cast<double>(frames), "the frames to Skip");
  scheduler_->clocks.Advance(seconds, frames);
}

void FlowWorld::SetLag(double seconds) {
  scheduler_->inbox->CheckThread("SetLag");
  detail::CheckAmount(seconds, "a lag");
  scheduler_->clocks.SetLag(seconds);
}

}  // namespace troupe
