// The inside of a FlowWorld. The work is split by stage: start.cpp runs tasks, end.cpp cancels and ends them,
// world.cpp has the passes, clocks.cpp and waits.cpp keep time, and reports.cpp and dump.cpp tell the user.
#pragma once

#include <troupe/flow/detail/source.h>
#include <troupe/flow/scope.h>
#include <troupe/flow/world.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clocks.h"
#include "inbox.h"

namespace troupe::detail {

inline constexpr int kResumesPerFlush = 65'536;
inline constexpr double kLongCleanupSeconds = 10;

struct Failure {
  explicit operator bool() const noexcept { return static_cast<bool>(error); }

  std::exception_ptr error;
  std::string path;
};

/// The parts of a node that few need. Its Link is in Scheduler::lingering.
struct Extras : Link, Pooled {
  explicit Extras(Node& node) noexcept : owner(node) {}

  Node& owner;
  NodeRef callable;  // The deferred node that made this one, whose captures it may point into.
  std::unique_ptr<Cleanup> newest_cleanup;
  std::shared_ptr<ClockState> own_clock;
  std::string own_name;
  Failure failure;
  Failure rethrown;  // What the last failed await threw, so that an uncaught error keeps its path.
  double lingering_since = 0;
  bool watched = false;
  bool fault_decides = false;  // `failure` is why the node is marked, so it ends Faulted.
};

inline Extras& ExtrasOf(Node& node) {
  if (node.extras == nullptr) node.extras = new Extras(node);
  return *node.extras;
}

struct Scheduler {
  enum class Life : std::uint8_t { kAlive, kDisposing, kAwaitingBorrowers, kDisposed };

  /// One step of the walk that unwinds a subtree without recursion.
  struct Visit {
    NodeRef node;
    bool leaving;
  };

  Scheduler();

  [[nodiscard]] bool Alive() const noexcept { return life == Life::kAlive; }
  /// Whether a Flush would do anything, posts aside.
  [[nodiscard]] bool HasOwnWork() const noexcept {
    return !queue.Empty() || !cancels_for_next_flush.empty() || !cancels_before_next_entry.empty() || !at_end.empty() ||
           !unheard.empty();
  }
  /// Tells a sleeping host of work that was queued outside a pass.
  void WakeHost() const {
    if (!in_pass) inbox->Wake();
  }
  void Enqueue(Node& finished) {
    queue.PushBack(finished);
    WakeHost();
  }

  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>(*this);
  Life life = Life::kAlive;
  bool in_pass = false;
  bool flush_limit_reported = false;
  int depth = 0;  // Passes, Runs and hooks in progress.
  int hooks_running = 0;
  int unwinding = 0;
  int nesting = 0;          // Coroutines on the native stack that began bare.
  std::uint32_t epoch = 0;  // Counts outermost passes and Runs.
  std::uint64_t last_intake = 0;
  Node* to_start = nullptr;  // The coroutine that the one now suspending awaits.

  Node root{NodeKind::kCombinator};
  Node launcher{NodeKind::kCombinator};  // Stands for a FlowRoot that runs bare. It is in no list.
  Node* before_launch = nullptr;
  Clocks clocks{*this};
  List<Node> queue;
  List<Node> held;  // Entries that found their waiter paused.
  List<Extras> lingering;
  std::vector<NodeRef> cancels_for_next_flush;
  std::vector<NodeRef> cancels_before_next_entry;
  std::vector<Visit> walk;
  Inbox::Batch intake;
  std::vector<UniqueFunction<void()>> after_unwinding;
  std::vector<UniqueFunction<void()>> at_end;

  std::vector<std::unique_ptr<UniqueFunction<void(const FlowReport&)>>> error_hooks;
  std::vector<std::unique_ptr<UniqueFunction<void(const FlowWarning&)>>> warning_hooks;
  std::vector<FlowReport> unheard;
};

struct WorldAccess {
  static Scheduler& Of(FlowWorld& world) { return *world.scheduler_; }
};

/// The fences let a signal handler on this thread walk from current_node to the root at any moment.
inline void SetCurrent(Node* node) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  current_node = node;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Makes a node, or none, the current one.
class Running {
 public:
  explicit Running(Node* node) noexcept : outer_(current_node) { SetCurrent(node); }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { SetCurrent(outer_); }

 private:
  Node* outer_;
};

template <class Count>
class Counted {
 public:
  explicit Counted(Count& count) noexcept : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  Count& count_;
};

/// Calls user code on behalf of a node, which cannot end meanwhile.
class InsideNode {
 public:
  explicit InsideNode(Node& node) noexcept : hold_(node.holds), running_(&node) {}

 private:
  Counted<std::uint32_t> hold_;
  Running running_;
};

class HookCall {
 public:
  explicit HookCall(Scheduler& world) noexcept : depth_(world.depth), hooks_(world.hooks_running) {}

 private:
  Counted<int> depth_;
  Counted<int> hooks_;
  Running outside_{nullptr};
};

/// Defers AfterUnwinding calls until the outermost one of these has gone.
class Unwinding {
 public:
  explicit Unwinding(Scheduler& world) noexcept : world_(world) { ++world_.unwinding; }
  Unwinding(const Unwinding&) = delete;
  Unwinding& operator=(const Unwinding&) = delete;
  ~Unwinding() {
    if (--world_.unwinding == 0 && !world_.after_unwinding.empty()) RunDeferred();
  }

 private:
  void RunDeferred() noexcept;

  Scheduler& world_;
};

/// Takes `child` out of the tree, and returns the tree's reference.
inline NodeRef Detach(Node& child) noexcept {
  if (child.older != nullptr) child.older->newer = child.newer;
  (child.newer != nullptr ? child.newer->older : child.parent->newest_child) = child.older;
  child.parent = nullptr;
  return NodeRef::Adopt(&child);
}

/// Whether the parent of the finished `child` has stopped waiting for it.
inline bool Refuses(const Node& parent, const Node& child) noexcept {
  if (!parent.Marked()) return child.status == FlowStatus::kCanceled;
  return !child.shielded || child.status == FlowStatus::kCanceled || !parent.scheduler->Alive();
}

inline void SetStatus(Node& node, FlowStatus status) noexcept {
  for (Node* at = &node; at != nullptr; at = at->extras != nullptr ? at->extras->callable.Get() : nullptr) {
    at->status = status;
  }
}

/// Ends a wait that is in no source's list.
inline void Conclude(Node& wait, FlowStatus status) {
  SetStatus(wait, status);
  if (wait.observer != nullptr) wait.observer->OnWaitFinished(wait);
  if (wait.holds == 0) wait.scheduler->Enqueue(wait);
}

/// Whether the finished `node` reaches its parent through the queue.
inline bool IsAwaitedLater(const Node& node) noexcept {
  return node.role == NodeRole::kAwaited && !node.starting && !Refuses(*node.parent, node);
}

// start.cpp

/// Throws FlowMisuse unless `task` can start in `world`.
void CheckStartable(const Node* task, const Scheduler& world);
/// Makes `task` the newest child of `parent`, which must be held. A deferred task is replaced by what it returns.
Node& Attach(NodeRef task, Node& parent, NodeRole role);
/// Runs an attached task to its first suspension. It may have ended and been freed on return.
void Start(Node& node);
/// Resumes a coroutine, and runs the coroutines that it awaits, until it really suspends or ends.
void Drive(Node& base);
/// The rest of Drive, once `base` has suspended or returned. `outer` becomes the current node.
void LandDriven(Node& base, Node* outer);

// end.cpp

/// Marks `node` and what is below it, up to shields. True if code in the marked part, or below it, is running.
bool Mark(Node& node, CancelCause cause);
/// Marks every child of `node` that is not shielded.
void MarkChildren(Node& node, CancelCause cause);
/// An explicit cancel: marks now, and unwinds when rule 21 says.
void RequestCancel(Node& node);
/// Marks `scope` to end Faulted, or reports `failure` if it is too late. True if it can be unwound right now.
bool Fault(Node& scope, Failure failure);
/// Sets `node` closing and unwinds its marked children. Settle must follow.
void Close(Node& node);
/// Ends `node` if nothing holds it up, then each ancestor that was waiting only for that.
void Settle(Node* node);
void Unwind(Node& node);
/// The part of Land for a node that is marked, has returned or is closing.
void LandEnding(Node& node);
/// What follows when a node's own code has stopped running: it ends if it is done, and a cancel lands.
inline void Land(Node& node) {
  if (node.Marked() || node.returned || node.closing) LandEnding(node);
}
/// Passes a finished node to its consumer. Returns the node that may now be able to end.
Node* Tell(Node& node);
/// Disposes of the outcome of a finished node that nobody will receive.
void Drop(Node& node);
void UnwindAll(Scheduler& world, std::vector<NodeRef>& nodes);

// world.cpp

/// Run, for a handle or a FlowRoot.
void StartTopLevel(Scheduler& world, NodeRef task, Observer& observer, FlowContext* context);
void CheckCanStartTopLevel(const Scheduler& world, const Node* task);
void CheckNotInHook(const Scheduler& world, std::string_view caller);
/// Counts calls kept by an Affinity that has no World yet, in the whole process.
extern constinit std::atomic<std::uint64_t> kept_calls;
/// The inbox of the World last made on, or bound to, this thread.
std::weak_ptr<Inbox>& NewestInbox();

// reports.cpp

void Report(Scheduler& world, FlowReport::Kind kind, Failure failure) noexcept;
void Warn(Scheduler& world, FlowWarning::Kind kind, std::string message) noexcept;
/// Starts the time after which `node`, held up by cleanup or shielded work, raises LongCleanup.
void WatchLingering(Node& node);
void WarnOfLongCleanups(Scheduler& world);

// dump.cpp

std::string PathOf(const Node* node);
std::string DumpTree(const Scheduler& world);

inline Failure TakeFailure(Node& node) {
  return node.extras != nullptr ? std::exchange(node.extras->failure, {}) : Failure{};
}

/// Calls user code, and reports what it throws as coming from `node`, which may be null.
template <class F>
void CallReporting(Scheduler& world, FlowReport::Kind kind, const Node* node, const F& call) noexcept {
  try {
    call();
  } catch (...) {
    Report(world, kind, {std::current_exception(), PathOf(node)});
  }
}

}  // namespace troupe::detail
