// Starting tasks and running coroutines.
#include <string>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {
namespace {

constexpr int kDeepestNesting = 16;

[[noreturn]] void ThrowUnstartable(const Node* task) {
  if (task == nullptr) {
    throw FlowMisuse("this FlowTask is empty or was moved from: a task starts once, so call its function again");
  }
  if (task->role != NodeRole::kUnstarted) {
    throw FlowMisuse("this FlowTask was already started: call its function again, or Spawn it and Join the handle");
  }
  throw FlowMisuse("this task's clock has gone or belongs to another World: use a live clock of this World");
}

inline Node& Adopt(NodeRef task, Node& parent, NodeRole role) noexcept {
  Node& node = *task.Release();
  Scheduler& world = *parent.scheduler;
  node.role = role;
  node.status = FlowStatus::kRunning;
  if (parent.Marked() && !node.shielded) node.cause = parent.cause;
  node.scheduler = &world;
  node.started_at = world.clocks.Now();
  if (node.lives_on == nullptr) node.lives_on = parent.lives_on;
  if (node.flow_context == nullptr) node.flow_context = parent.flow_context;
  node.parent = &parent;
  node.older = std::exchange(parent.newest_child, &node);
  if (node.older != nullptr) node.older->newer = &node;
  return node;
}

NodeRef CallDeferred(Node& deferred) {
  const InsideNode inside(deferred);
  try {
    NodeRef task = deferred.ExpandDeferred();
    CheckStartable(task.Get(), *deferred.scheduler);
    return task;
  } catch (...) {
    NodeRef failed = NodeRef::Adopt(new Node(NodeKind::kReady));
    ExtrasOf(*failed).failure = {std::current_exception(), PathOf(&deferred)};
    return failed;
  }
}

void InheritName(Node& node, const Node& deferred) {
  if (deferred.label == nullptr) return;
  if (node.label_size != 0) {
    SetName(NodeRef::Share(node), {deferred.label, deferred.label_size});
  } else {
    node.label = deferred.label;
    node.label_size = deferred.label_size;
  }
}

/// Puts the task that `deferred` returns in its place.
Node& Expand(Node& deferred) {
  NodeRef task = CallDeferred(deferred);
  Node& parent = *deferred.parent;
  task->shielded |= deferred.shielded;
  if (!task->shielded || deferred.cause == CancelCause::kWorldDisposed) task->cause = deferred.cause;
  if (task->lives_on == nullptr) task->lives_on = deferred.lives_on;
  task->flow_context = deferred.flow_context;
  task->observer = std::exchange(deferred.observer, nullptr);
  if (task->observer != nullptr) task->observer->observed = task.Get();
  InheritName(*task, deferred);
  ExtrasOf(*task).callable = Detach(deferred);
  return Adopt(std::move(task), parent, deferred.role);
}

[[gnu::always_inline]] inline void BeginWait(Node& wait) {
  {
    const InsideNode inside(wait);
    try {
      wait.Begin();
    } catch (...) {
      wait.returned = true;
      FailOrReport(wait, std::current_exception());
    }
  }
  if (wait.Finished()) {
    Settle(Tell(wait));
  } else if (wait.Marked()) {
    Land(wait);
  }
}

[[gnu::noinline]] void EndRunaway(Node& self, Node& child) {
  Drop(child);
  const FlowMisuse error("this flow completed " + std::to_string(kInlineCompletionsPerPass) +
                         " awaits without suspending: await NextFrame() inside the loop");
  Fault(self, {std::make_exception_ptr(error), PathOf(&self)});
}

/// The task that `self` awaits has been started. True if it has ended too, and `self` takes its outcome now.
inline bool ContinuesInline(Node& self, Node& child) {
  child.starting = false;
  if (!child.Finished()) return false;
  if (Refuses(self, child)) [[unlikely]] {
    Drop(child);
    return false;
  }
  if (child.kind == NodeKind::kReady) return true;
  if (++self.inline_count <= kInlineCompletionsPerPass) [[likely]]
    return true;
  EndRunaway(self, child);
  return false;
}

/// Whether a coroutine that has stopped running has returned, with nothing left to unwind, clean up or report.
inline bool EndedPlainly(const Node& node) noexcept {
  return !node.frame && node.extras == nullptr && node.newest_child == nullptr && !node.Marked();
}

/// Lands `child`, which `parent` started with an await and which has just stopped running.
inline void LandAwaited(Node& child) {
  if (EndedPlainly(child)) [[likely]] {
    child.status = FlowStatus::kSucceeded;
    Detach(child);
  } else {
    Land(child);
  }
}

/// A coroutine is about to run.
inline void Enter(Node& node) noexcept {
  const Scheduler& world = *node.scheduler;
  if (std::exchange(node.inline_epoch, world.epoch) != world.epoch) node.inline_count = 0;
  node.may_nest = world.nesting < kDeepestNesting;
  ++node.holds;
  SetCurrent(&node);
}

/// `base` has just suspended or returned. Runs the coroutines that it awaits until it stops with none left to start.
/// They run from this one loop, so their depth takes no stack and needs no tail call. Each stays held, as if it were on
/// the stack, until the one below it has stopped.
[[gnu::always_inline]] inline void RunChain(Node& base) {
  Scheduler& world = *base.scheduler;
  for (Node* node = &base;;) {
    if (world.to_start != nullptr) {
      node = std::exchange(world.to_start, nullptr);
      Enter(*node);
      node->frame.resume();
      continue;
    }
    --node->holds;
    if (node == &base) return;
    Node& child = *std::exchange(node, node->parent);
    SetCurrent(node);
    LandAwaited(child);
    if (ContinuesInline(*node, child)) node->frame.resume();
  }
}

[[gnu::always_inline]] inline void LandBase(Node& base, Node* outer) {
  RunChain(base);
  SetCurrent(outer);
  if (!EndedPlainly(base)) return Land(base);
  base.status = FlowStatus::kSucceeded;
  IsAwaitedLater(base) ? base.scheduler->Enqueue(base) : Settle(Tell(base));
}

/// Makes the root that the launcher stands for a top-level flow like any other.
void AdoptLaunched(Node& node, const Node& launcher) {
  node.label = launcher.label;
  node.label_size = launcher.label_size;
  node.flow_context = launcher.flow_context;
  node.observer = launcher.observer;
  if (node.observer != nullptr) node.observer->observed = &node;
  Enter(Adopt(NodeRef::Share(node), launcher.scheduler->root, NodeRole::kTopLevel));
  if (launcher.Marked()) RequestCancel(node);
}

}  // namespace

void Node::FreeParts() noexcept {
  if (frame) frame.destroy();
  delete extras;
}

NodeRef Node::ExpandDeferred() { return {}; }

NodeRef MakeCompletedNode() { return TaskAccess::Take(FromResult(std::monostate())); }

void CheckStartable(const Node* task, const Scheduler& world) {
  if (task == nullptr || task->role != NodeRole::kUnstarted ||
      (task->lives_on != nullptr && task->lives_on->world != &world)) [[unlikely]] {
    ThrowUnstartable(task);
  }
}

Node& Attach(NodeRef task, Node& parent, NodeRole role) {
  Node* node = &Adopt(std::move(task), parent, role);
  while (node->kind == NodeKind::kDeferred && !node->Marked()) node = &Expand(*node);
  return *node;
}

void Start(Node& node) {
  if (node.Marked() || node.kind == NodeKind::kReady) {
    node.returned = node.kind == NodeKind::kWait;  // It never began, so there is nothing to abandon.
    node.closing = true;
    Settle(&node);
  } else if (node.kind == NodeKind::kCoroutine) {
    Drive(node);
  } else if (node.kind == NodeKind::kWait) {
    BeginWait(node);
  } else {
    {
      const InsideNode inside(node);
      node.Begin();
    }
    Land(node);
  }
}

bool Await(Node& self, NodeRef& task) {
  CheckStartable(task.Get(), *self.scheduler);
  Node* child = task.Get();
  if (child->kind == NodeKind::kDeferred) [[unlikely]] {
    child = &Attach(std::move(task), self, NodeRole::kAwaited);
    task = NodeRef::Share(*child);
  } else {
    Adopt(NodeRef::Share(*child), self, NodeRole::kAwaited);
  }
  child->starting = true;
  if (child->kind == NodeKind::kCoroutine && !child->Marked()) {
    self.scheduler->to_start = child;
    return true;
  }
  child->kind == NodeKind::kWait && !child->Marked() ? BeginWait(*child) : Start(*child);
  return !ContinuesInline(self, *child);
}

void Drive(Node& base) {
  Node* const outer = current_node;
  Enter(base);
  base.frame.resume();
  LandBase(base, outer);
}

void LandDriven(Node& base, Node* outer) { LandBase(base, outer); }

void EnsureCurrentHasNode() {
  Node* awaiter = current_node;
  if (awaiter == nullptr || awaiter->bare_child == nullptr || awaiter->bare_child->promise == nullptr) return;
  BareRun& run = *std::exchange(awaiter->bare_child, nullptr);
  run.task = run.make_node(run.frame);
  if (awaiter == &awaiter->scheduler->launcher) return AdoptLaunched(*run.task, *awaiter);
  Node& node = Adopt(NodeRef::Share(*run.task), *awaiter, NodeRole::kAwaited);
  node.starting = true;
  ++node.scheduler->nesting;
  Enter(node);
}

bool AwaitAfterBareStart(Node& self, Node& task) {
  RunChain(task);
  --self.scheduler->nesting;
  SetCurrent(&self);
  LandAwaited(task);
  return !ContinuesInline(self, task);
}

void RethrowFrom(Node& task) {
  Failure& rethrown = ExtrasOf(*current_node).rethrown;
  rethrown = TakeFailure(task);
  std::rethrow_exception(rethrown.error);
}

void CaptureException(Node& self) noexcept {
  Extras& extras = ExtrasOf(self);
  Failure failure = std::exchange(extras.rethrown, {});
  if (std::exception_ptr error = std::current_exception(); error != failure.error) {
    failure = {std::move(error), PathOf(&self)};
  }
  if (extras.failure) {
    Report(*self.scheduler, FlowReport::Kind::kUndelivered, std::move(failure));
  } else {
    extras.failure = std::move(failure);
  }
}

bool CanFinish(const Node& wait) {
  if (wait.status != FlowStatus::kRunning) return false;
  wait.scheduler->inbox->CheckThread("Finishing a wait");
  return !wait.Marked();
}

void FinishWait(Node& wait) {
  wait.Unlink();
  Conclude(wait, wait.extras != nullptr && wait.extras->failure ? FlowStatus::kFaulted : FlowStatus::kSucceeded);
}

void FinishWait(Node& wait, std::exception_ptr error) {
  if (!error) throw FlowMisuse("Fail needs an error: pass std::current_exception() inside a catch block");
  ExtrasOf(wait).failure = {std::move(error), PathOf(&wait)};
  FinishWait(wait);
}

void FailOrReport(Node& wait, std::exception_ptr error) {
  if (CanFinish(wait)) {
    FinishWait(wait, std::move(error));
  } else {
    Report(*wait.scheduler, FlowReport::Kind::kUndelivered, {std::move(error), PathOf(&wait)});
  }
}

}  // namespace troupe::detail
