#include <troupe/flow/detail/group.h>

#include <algorithm>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {

void Group::Begin() {
  const std::size_t count = kind_ == GroupKind::kFinally ? 1 : branches_.size();
  self_.closing = count == 0;
  while (started_ < count && !self_.closing && !self_.Marked()) StartBranch(started_++);
}

void Group::StartBranch(std::size_t index) {
  NodeRef& slot = branches_[index];
  try {
    CheckStartable(slot.Get(), *self_.scheduler);
  } catch (const FlowMisuse&) {
    slot = NodeRef::Adopt(new Node(NodeKind::kReady));
    ExtrasOf(*slot).failure = {std::current_exception(), PathOf(&self_)};
  }
  slot->shielded |= cleanup_started_;
  Node& branch = Attach(std::move(slot), self_, NodeRole::kBranch);
  slot = NodeRef::Share(branch);
  branch.starting = true;
  Start(branch);
  branch.starting = false;
}

void Group::OnBranchEnded(Node& branch) {
  if (kind_ == GroupKind::kFinally) {
    OnFinallyPartEnded(branch);
  } else if (self_.closing || self_.Marked()) {
    Drop(branch);
  } else if (branch.status == FlowStatus::kFaulted) {
    ExtrasOf(self_).failure = TakeFailure(branch);
    const Unwinding unwinding(*self_.scheduler);
    Decide(kind_ == GroupKind::kWhenAll ? CancelCause::kFault : CancelCause::kRaceLost);
    Discard();
  } else if (kind_ == GroupKind::kWhenAll) {
    self_.closing = ++succeeded_ == branches_.size();
  } else {
    while (branches_[winner_].Get() != &branch) ++winner_;
    Decide(CancelCause::kRaceLost);
  }
}

void Group::Decide(CancelCause cause_for_the_rest) {
  MarkChildren(self_, cause_for_the_rest);
  Close(self_);
}

void Group::OnFinallyPartEnded(Node& part) {
  Scheduler& world = *self_.scheduler;
  self_.closing = true;
  if (!cleanup_started_) {
    if (part.status == FlowStatus::kFaulted) ExtrasOf(self_).failure = TakeFailure(part);
  } else if (part.status == FlowStatus::kFaulted) {
    Report(world, FlowReport::Kind::kCleanup, TakeFailure(part));
  } else if (part.status == FlowStatus::kCanceled) {
    Warn(world, FlowWarning::Kind::kCleanupCut, "Dispose cut short a Finally cleanup in " + PathOf(&self_));
  } else {
    Drop(part);
  }
}

void Group::StartCleanup() {
  cleanup_started_ = true;
  StartBranch(1);
  if (self_.newest_child == nullptr) return;
  if (self_.scheduler->Alive()) {
    WatchLingering(self_);
  } else {
    Mark(*self_.newest_child, CancelCause::kWorldDisposed);
    Close(self_);
  }
}

bool Group::ReadyToEnd() {
  if (kind_ == GroupKind::kFinally && !cleanup_started_) StartCleanup();
  if (self_.newest_child != nullptr) return false;
  // A branch that never started may hold a frame, whose parameters go before the caller resumes.
  std::ranges::for_each(branches_.subspan(started_), [](NodeRef& unneeded) { unneeded = {}; });
  return true;
}

void Group::Discard() {
  const Unwinding unwinding(*self_.scheduler);
  for (const NodeRef& branch : branches_.first(std::exchange(started_, 0))) {
    if (branch->status == FlowStatus::kSucceeded) Drop(*branch);
  }
}

std::string Group::Describe() const {
  switch (kind_) {
    case GroupKind::kRace:
      return "Race";
    case GroupKind::kTimeout:
      return "Timeout";
    case GroupKind::kWhenAll:
      return "WhenAll";
    case GroupKind::kFinally:
      break;
  }
  return cleanup_started_ ? "Finally (cleanup)" : "Finally";
}

}  // namespace troupe::detail
