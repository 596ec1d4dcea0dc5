// The two observers of a flow: FlowHandle and FlowRoot.
#include <troupe/flow/handle.h>
#include <troupe/flow/root.h>

#include <utility>

#include "scheduler.h"

namespace troupe {
namespace detail {

void ThrowEmptyHandle() { throw FlowMisuse("this FlowHandle is empty or moved from: get one from Run or Spawn"); }

void HandleCore::Watch(Scheduler& scheduler, std::shared_ptr<HandleCore> self) {
  inbox_ = scheduler.inbox;
  self_ = std::move(self);
}

CancelCause HandleCore::Cause() const {
  if (Status() != FlowStatus::kRunning) return cause_;
  return inbox_->OnThread() && observed != nullptr ? observed->cause : CancelCause::kNone;
}

void HandleCore::Cancel(const std::shared_ptr<HandleCore>& self) {
  if (self->Status() != FlowStatus::kRunning) return;
  if (!self->inbox_->OnThread()) {
    self->inbox_->Post([self] { Cancel(self); });
  } else if (Node* node = self->observed) {
    CheckNotInHook(*node->scheduler, "Cancel");
    RequestCancel(*node);
  }
}

void HandleCore::RequireSuccess() const {
  const FlowStatus status = Status();
  if (status == FlowStatus::kRunning) throw FlowMisuse("the flow is still running: test Status() first, or Join it");
  if (status == FlowStatus::kFaulted) std::rethrow_exception(error_);
  if (status == FlowStatus::kCanceled) throw JoinError(cause_, nullptr);
}

void HandleCore::BeginJoin(Node& join) {
  inbox_->CheckThread("Join");
  for (const Node* above = join.parent; above != nullptr && observed != nullptr; above = above->parent) {
    if (above == observed) throw FlowMisuse("a flow cannot Join itself or an ancestor: Join it from outside that flow");
  }
  if (std::exchange(joined_, true)) {
    throw FlowMisuse("a flow is joined once: give further waiters its result through a Once");
  }
  if (Status() == FlowStatus::kRunning) {
    joiner_.PushBack(join);
  } else {
    FinishJoin(join);
  }
}

void HandleCore::FinishJoin(Node& join) const {
  if (!CanFinish(join)) return;
  if (Status() == FlowStatus::kSucceeded) {
    FinishWait(join);
  } else {
    FinishWait(join, std::make_exception_ptr(JoinError(cause_, error_)));
  }
}

void HandleCore::AfterEnd(UniqueFunction<void()> callback) {
  inbox_->CheckThread("AsFuture");
  Scheduler* world = inbox_->WorldHere();
  if (Status() == FlowStatus::kRunning) {
    after_end_.push_back(std::move(callback));
  } else if (world != nullptr && world->depth != 0) {
    world->at_end.push_back(std::move(callback));
  } else {
    callback();
  }
}

void HandleCore::OnWaitFinished(Node& node) {
  FlowStatus status = node.status;
  cause_ = node.cause;
  if (status == FlowStatus::kFaulted) error_ = node.extras->failure.error;
  try {
    if (status == FlowStatus::kSucceeded) StoreResult(node);
  } catch (...) {
    status = FlowStatus::kFaulted;
    error_ = std::current_exception();
    Report(*node.scheduler, FlowReport::Kind::kUnhandled, {error_, PathOf(&node)});
  }
  status_.store(status, std::memory_order_release);
}

void HandleCore::OnFlowEnded(NodeRef node) {
  const std::shared_ptr<HandleCore> self = std::move(self_);
  if (Status() == FlowStatus::kRunning) OnWaitFinished(*node);
  if (Node* join = joiner_.PopFront()) FinishJoin(*join);
  for (auto& callback : after_end_) node->scheduler->at_end.push_back(std::move(callback));
  after_end_.clear();
}

}  // namespace detail

FlowRootBase::~FlowRootBase() {
  if (observed == nullptr) return;
  observed->observer = nullptr;
  const detail::Running outside(nullptr);
  detail::RequestCancel(*observed);
}

void FlowRootBase::Cancel() {
  if (observed == nullptr) return;
  observed->scheduler->inbox->CheckThread("FlowRoot::Cancel");
  detail::CheckNotInHook(*observed->scheduler, "Cancel");
  detail::RequestCancel(*observed);
}

void FlowRootBase::StartNode(FlowWorld& world, detail::NodeRef task, std::string_view name, FlowContext* context) {
  detail::Scheduler& scheduler = detail::WorldAccess::Of(world);
  detail::CheckCanStartTopLevel(scheduler, task.Get());
  if (Running()) throw FlowMisuse("this FlowRoot is still running a flow: Start it again from its On function");
  if (task->label_size != 0) {
    task = detail::SetName(std::move(task), name);
  } else if (!name.empty()) {
    task->label = name.data();
    task->label_size = static_cast<std::uint32_t>(name.size());
  }
  detail::StartTopLevel(scheduler, std::move(task), *this, context);
}

void FlowRootBase::OnFlowEnded(detail::NodeRef node) {
  if (node->status == FlowStatus::kSucceeded) {
    OnSucceeded(std::move(node));
    return;
  }
  detail::Failure failure = detail::TakeFailure(*node);
  node = {};
  if (failure) {
    OnError(std::move(failure.error), failure.path);
  } else {
    OnCanceled();
  }
}

}  // namespace troupe
