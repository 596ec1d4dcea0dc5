// Cancelling and ending. Nothing here recurses over the tree, and user code may run, and cancel, at every step.
#include <algorithm>
#include <cstddef>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {
namespace {

using ReportKind = FlowReport::Kind;

bool IsAboveCurrent(const Node& node) {
  const Node* ancestor = current_node;
  while (ancestor != nullptr && ancestor != &node) ancestor = ancestor->parent;
  return ancestor != nullptr;
}

bool IsDetached(const Node& node) { return node.role == NodeRole::kSpawned || node.role == NodeRole::kTopLevel; }

void UnwindLater(Node& node) {
  Scheduler& world = *node.scheduler;
  const bool from_flow = current_node != nullptr && current_node->scheduler == &world;
  (from_flow ? world.cancels_before_next_entry : world.cancels_for_next_flush).push_back(NodeRef::Share(node));
  if (!from_flow) world.WakeHost();
}

void DiscardValueOf(Node& node) {
  CallReporting(*node.scheduler, ReportKind::kCleanup, &node, [&] { node.DiscardValue(); });
}

void RunCleanups(Node& node) {
  while (std::unique_ptr<Cleanup> cleanup = std::move(node.extras->newest_cleanup)) {
    node.extras->newest_cleanup = std::move(cleanup->earlier);
    CallReporting(*node.scheduler, ReportKind::kCleanup, &node, [&] { cleanup->Run(); });
  }
}

FlowStatus Outcome(const Node& node) {
  const Extras* extras = node.extras;
  if (node.Marked() && (extras == nullptr || !extras->fault_decides)) return FlowStatus::kCanceled;
  return extras != nullptr && extras->failure ? FlowStatus::kFaulted : FlowStatus::kSucceeded;
}

/// Destroys what the scope holds and sets its status. False if it has to wait after all.
bool End(Node& node) {
  const InsideNode inside(node);
  if (node.kind != NodeKind::kCoroutine) {
    node.Unlink();
    if (!node.returned && !node.ReadyToEnd()) return false;
  }
  node.returned = true;
  if (node.frame) std::exchange(node.frame, nullptr).destroy();
  if (node.extras != nullptr) {
    RunCleanups(node);
    node.extras->Unlink();
  }
  const FlowStatus status = Outcome(node);
  SetStatus(node, status);
  if (status != FlowStatus::kSucceeded) DiscardValueOf(node);
  if (node.extras == nullptr) return true;
  if (status == FlowStatus::kCanceled && node.extras->failure) {
    Report(*node.scheduler, ReportKind::kUndelivered, TakeFailure(node));
  }
  if (node.kind == NodeKind::kCoroutine && node.extras->callable) {
    node.label = nullptr;  // The callable may own it.
    node.extras->callable = {};
  }
  return true;
}

/// Tells the observer of a spawned or top-level flow, and returns the error that it did not take.
Failure Release(NodeRef node) {
  Observer* observer = std::exchange(node->observer, nullptr);
  Failure failure;
  if (node->status == FlowStatus::kFaulted && (observer == nullptr || !observer->takes_errors)) {
    failure = node->extras->failure;
  }
  if (observer == nullptr) {
    DiscardValueOf(*node);
    return failure;
  }
  observer->observed = nullptr;
  const Running outside(nullptr);
  CallReporting(*node->scheduler, ReportKind::kUnhandled, nullptr, [&] { observer->OnFlowEnded(std::move(node)); });
  return failure;
}

Node* TellOwner(Node& node, Node& owner) {
  Failure failure;
  {
    const Counted hold(owner.holds);
    failure = Release(Detach(node));
  }
  if (!failure) return &owner;
  if (owner.parent == nullptr) {
    Report(*owner.scheduler, ReportKind::kUnhandled, std::move(failure));
  } else if (Fault(owner, std::move(failure))) {
    Close(owner);
  }
  return &owner;
}

void PushChildren(Scheduler& world, const Node& node) {
  const auto first = static_cast<std::ptrdiff_t>(world.walk.size());
  for (Node* child = node.newest_child; child != nullptr; child = child->older) {
    world.walk.push_back({NodeRef::Share(*child), false});
  }
  std::reverse(world.walk.begin() + first, world.walk.end());
}

/// One child met on the way down. Its parent is held.
void Visit(Scheduler& world, NodeRef node) {
  if (node->parent == nullptr) return;
  if (node->Finished()) {
    const bool queued = node->holds == 0;
    if (queued && (IsDetached(*node) || !node->shielded || !world.Alive())) {
      node->Unlink();
      Node& finished = *node;
      node = {};
      Tell(finished);
    }
  } else if (node->Marked()) {
    Node& marked = *node;
    marked.closing = true;
    ++marked.holds;
    world.walk.push_back({std::move(node), true});
    PushChildren(world, marked);
  } else if (node->shielded) {
    WatchLingering(*node->parent);
  }
}

}  // namespace

bool Mark(Node& node, CancelCause cause) {
  const bool through_shields = !node.scheduler->Alive() && cause == CancelCause::kWorldDisposed;
  bool running = false;
  bool met_shield = false;
  for (Node* at = &node;;) {
    bool descend = !at->Finished() && (through_shields || !at->Marked());
    if (descend && at != &node && at->shielded && !through_shields) {
      descend = false;
      met_shield = true;
    }
    if (descend && !at->Marked()) at->cause = cause;
    running |= at->holds != 0;
    if (descend && at->newest_child != nullptr) {
      at = at->newest_child;
      continue;
    }
    while (at != &node && at->older == nullptr) at = at->parent;
    if (at == &node) return running || (met_shield && IsAboveCurrent(node));
    at = at->older;
  }
}

void MarkChildren(Node& node, CancelCause cause) {
  for (Node* child = node.newest_child; child != nullptr; child = child->older) {
    if (!child->shielded) Mark(*child, cause);
  }
}

void RequestCancel(Node& node) {
  if (node.Finished() || node.Marked() || node.shielded) return;
  if (&node == &node.scheduler->launcher) {
    node.cause = CancelCause::kExplicit;
    return;
  }
  const bool running = Mark(node, CancelCause::kExplicit);
  if (!running && current_node != nullptr && current_node->scheduler == node.scheduler) {
    Unwind(node);
  } else {
    UnwindLater(node);
  }
}

bool Fault(Node& scope, Failure failure) {
  if (scope.Marked() || scope.returned) {
    Report(*scope.scheduler, ReportKind::kUndelivered, std::move(failure));
    return false;
  }
  Extras& extras = ExtrasOf(scope);
  extras.failure = std::move(failure);
  extras.fault_decides = true;
  if (!Mark(scope, CancelCause::kFault)) return true;
  UnwindLater(scope);
  return false;
}

bool RaiseOverflow(Node* scope, Scheduler* world) {
  const std::exception_ptr error = std::make_exception_ptr(SubscriptionOverflow());
  if (scope != nullptr && !scope->Finished()) {
    if (Fault(*scope, {error, PathOf(scope)})) UnwindLater(*scope);
  } else if (world != nullptr) {
    Report(*world, ReportKind::kUnhandled, {error, {}});
  } else {
    return false;
  }
  return true;
}

void Close(Node& node) {
  node.closing = true;
  if (node.newest_child == nullptr) return;
  Scheduler& world = *node.scheduler;
  const Counted hold(node.holds);
  const Unwinding unwinding(world);
  const std::size_t base = world.walk.size();
  PushChildren(world, node);
  while (world.walk.size() > base) {
    Scheduler::Visit visit = std::move(world.walk.back());
    world.walk.pop_back();
    if (visit.leaving) {
      Node* left = visit.node.Get();
      visit.node = {};  // The tree still has a reference.
      --left->holds;
      Settle(left);
    } else {
      Visit(world, std::move(visit.node));
    }
  }
}

void Settle(Node* node) {
  while (node != nullptr && node->closing && node->holds == 0 && node->newest_child == nullptr && !node->Finished()) {
    if (!End(*node)) return;
    node = Tell(*node);
  }
}

void Unwind(Node& node) {
  if (node.Finished()) return;
  const Unwinding unwinding(*node.scheduler);
  Close(node);
  Settle(&node);
}

void UnwindAll(Scheduler& world, std::vector<NodeRef>& nodes) {
  const Unwinding unwinding(world);
  for (std::size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): unwinding may add more.
    Node* node = nodes[i].Get();
    const bool in_tree = node->parent != nullptr;
    nodes[i] = {};
    if (in_tree) Unwind(*node);
  }
  nodes.clear();
}

void LandEnding(Node& node) {
  if (node.Marked()) {
    // The flow may have cancelled an ancestor. Unwinding starts as high as nothing else is running, and a
    // parent that is in the middle of starting this node is about to land too.
    if (node.starting && !node.shielded && node.parent->Marked()) return;
    Node* top = &node;
    while (top->parent->Marked() && top->parent->holds == 0 && !top->parent->closing) top = top->parent;
    Unwind(*top);
  } else if (node.returned) {
    MarkChildren(node, CancelCause::kParentEnded);
    Unwind(node);
  } else {
    Settle(&node);
  }
}

Node* Tell(Node& node) {
  if (IsAwaitedLater(node)) {
    node.scheduler->Enqueue(node);
    return nullptr;
  }
  Node& parent = *node.parent;
  if (IsDetached(node)) return TellOwner(node, parent);
  if (node.role == NodeRole::kBranch) {
    const Counted hold(parent.holds);
    parent.OnBranchEnded(*Detach(node));
    return &parent;
  }
  if (node.starting) {
    Detach(node);
    return nullptr;
  }
  const Counted hold(parent.holds);
  Drop(*Detach(node));
  return &parent;
}

void Drop(Node& node) {
  if (node.status == FlowStatus::kFaulted) Report(*node.scheduler, ReportKind::kUndelivered, TakeFailure(node));
  if (node.status == FlowStatus::kSucceeded) DiscardValueOf(node);
}

void AfterUnwinding(const Node& node, UniqueFunction<void()> call) {
  const Unwinding unwinding(*node.scheduler);
  node.scheduler->after_unwinding.push_back(std::move(call));
}

void Unwinding::RunDeferred() noexcept {
  for (const auto& call : std::exchange(world_.after_unwinding, {})) {
    CallReporting(world_, ReportKind::kCleanup, nullptr, call);
  }
}

}  // namespace troupe::detail
