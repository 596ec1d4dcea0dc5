#include <troupe/flow/callback.h>

#include <cstdio>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {

/// Carries an outcome through the inbox. If it is destroyed without being called, nobody received the outcome.
class CallbackCore::Delivery {
 public:
  explicit Delivery(std::shared_ptr<CallbackCore> core) noexcept : core_(std::move(core)) {}
  Delivery(Delivery&&) noexcept = default;
  Delivery& operator=(Delivery&&) = delete;
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery() {
    if (core_) core_->GiveUp();
  }

  void operator()() { std::exchange(core_, nullptr)->Deliver(); }

 private:
  std::shared_ptr<CallbackCore> core_;
};

void CallbackCore::Send(std::exception_ptr error) {
  error_ = std::move(error);
  if (inbox_->OnThread() && starting_) {
    sent_inline_ = true;
  } else {
    inbox_->Post(Delivery(shared_from_this()));
  }
  sent_.store(true);
  if (borrows_) sent_.notify_all();
}

void CallbackCore::SendSpare(CallbackCore& spare, std::exception_ptr error) const {
  spare.inbox_ = inbox_;
  spare.Send(std::move(error));
}

void CallbackCore::Begin(Node& wait, const UniqueFunction<void(std::stop_token)>& start) {
  inbox_ = wait.scheduler->inbox;
  wait_ = &wait;
  starting_ = true;
  try {
    start(stop_.get_token());
  } catch (...) {
    starting_ = false;
    wait_ = nullptr;
    stop_.request_stop();
    if (sent_inline_) GiveUp();
    throw;
  }
  starting_ = false;
  if (sent_inline_) Deliver();
}

void CallbackCore::Deliver() {
  Node* wait = std::exchange(wait_, nullptr);
  if (wait == nullptr || wait->Marked()) {
    if (wait != nullptr && lingering_) wait->scheduler->cancels_for_next_flush.push_back(NodeRef::Share(*wait));
    GiveUp();
  } else if (HasValue()) {
    MoveValueTo(*wait);
  } else if (error_) {
    FinishWait(*wait, std::exchange(error_, nullptr));
  } else {
    const FlowMisuse dropped("a Completer was dropped unused: call Complete or Fail on every path");
    FinishWait(*wait, std::make_exception_ptr(dropped));
  }
}

void CallbackCore::GiveUp() noexcept {
  const Running outside(nullptr);
  Scheduler* world = inbox_->WorldHere();
  const auto report = [&](FlowReport::Kind kind, std::exception_ptr error) {
    if (world != nullptr) return Report(*world, kind, {std::move(error), path_});
    std::fprintf(stderr, "troupe: after Dispose: %s\n", ErrorMessage(error).c_str());
  };
  if (error_) report(FlowReport::Kind::kUndelivered, std::exchange(error_, nullptr));
  try {
    DiscardOwnValue();
  } catch (...) {
    report(FlowReport::Kind::kCleanup, std::current_exception());
  }
}

bool CallbackCore::ReadyToEnd() {
  Node* wait = wait_;
  if (wait != nullptr && !lingering_) path_ = PathOf(wait);
  stop_.request_stop();
  if (wait != nullptr && borrows_) {
    if (wait->scheduler->life == Scheduler::Life::kAwaitingBorrowers) sent_.wait(false);
    if (!sent_.load()) {
      lingering_ = true;
      WatchLingering(*wait);
      return false;
    }
  }
  wait_ = nullptr;
  return true;
}

}  // namespace troupe::detail
