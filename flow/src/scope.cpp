#include <troupe/flow/scope.h>

#include <string>
#include <utility>

#include "scheduler.h"

namespace troupe {
namespace detail {
namespace {

/// The innermost coroutine whose code, or whose task's code, is running.
Node* FindScope() {
  EnsureCurrentHasNode();
  Node* node = current_node;
  while (node != nullptr && (node->kind != NodeKind::kCoroutine || node->Finished())) node = node->parent;
  return node;
}

/// Empty and started tasks pass through unchanged, and are refused when they start.
bool CanChange(const NodeRef& task) { return task && task->role == NodeRole::kUnstarted; }

}  // namespace

Node& CurrentScope(std::string_view caller) {
  Node* scope = FindScope();
  if (scope == nullptr) {
    throw FlowMisuse(std::string(caller) +
                     " was called outside a flow: start one with FlowWorld::Run and call it there");
  }
  return *scope;
}

NodeRef SubscribingScope() {
  Node* scope = FindScope();
  return scope != nullptr ? NodeRef::Share(*scope) : NodeRef();
}

void PushCleanup(Node& scope, std::unique_ptr<Cleanup> cleanup) {
  Extras& extras = ExtrasOf(scope);
  cleanup->earlier = std::move(extras.newest_cleanup);
  extras.newest_cleanup = std::move(cleanup);
}

void SpawnNode(NodeRef task, const std::shared_ptr<HandleCore>& handle) {
  Node& scope = CurrentScope("Spawn");
  Scheduler& world = *scope.scheduler;
  CheckStartable(task.Get(), world);
  handle->Watch(world, handle);
  task->observer = handle.get();
  handle->observed = task.Get();
  if (scope.returned) {
    // A destructor or cleanup of a scope that can no longer wait for a child.
    task->cause = scope.Marked() ? scope.cause : CancelCause::kParentEnded;
    Start(Attach(std::move(task), world.root, NodeRole::kTopLevel));
    return;
  }
  Start(Attach(std::move(task), scope, NodeRole::kSpawned));
}

NodeRef SetShield(NodeRef task) {
  if (CanChange(task)) task->shielded = true;
  return task;
}

NodeRef SetClock(NodeRef task, const Clock& clock) {
  if (CanChange(task) && clock && task->lives_on == nullptr) {
    ExtrasOf(*task).own_clock = ClockAccess::State(clock);
    task->lives_on = task->extras->own_clock.get();
  }
  return task;
}

NodeRef SetName(NodeRef task, std::string_view name) {
  if (!CanChange(task) || name.empty()) return task;
  std::string full(name);
  if (task->label_size != 0) full.append("/").append(task->label, task->label_size);
  const std::string& kept = ExtrasOf(*task).own_name = std::move(full);
  task->label = kept.data();
  task->label_size = static_cast<std::uint32_t>(kept.size());
  return task;
}

}  // namespace detail

FlowContext* CurrentFlowContext() noexcept {
  return detail::current_node != nullptr ? detail::current_node->flow_context : nullptr;
}

Clock CreateClock(std::string_view name) {
  const detail::Node& scope = detail::CurrentScope("CreateClock");
  detail::Clocks& clocks = scope.scheduler->clocks;
  auto clock = clocks.Create(name, scope.lives_on);
  AddCleanup([&clocks, clock] { clocks.Remove(*clock); });
  return detail::ClockAccess::Wrap(std::move(clock));
}

}  // namespace troupe
