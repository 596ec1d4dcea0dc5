#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/flow/wait.h>

#include <atomic>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace troupe {
namespace detail {

class Inbox;

/// What the copies of a FlowHandle share. The outcome is written once, before `status_` shows it.
class HandleCore : public Observer {
 public:
  /// Called before the flow starts. The state keeps itself alive until the flow has ended.
  void Watch(Scheduler& scheduler, std::shared_ptr<HandleCore> self);

  [[nodiscard]] FlowStatus Status() const { return status_.load(std::memory_order_acquire); }
  [[nodiscard]] CancelCause Cause() const;
  static void Cancel(const std::shared_ptr<HandleCore>& self);
  /// Throws unless the flow succeeded.
  void RequireSuccess() const;
  void BeginJoin(Node& join);
  /// Calls `callback` at the end of the pass in which the flow ends, or now if that is over.
  void AfterEnd(UniqueFunction<void()> callback);

 protected:
  virtual void StoreResult(Node& node) = 0;

 private:
  void OnWaitFinished(Node& node) override;
  void OnFlowEnded(NodeRef node) override;
  void FinishJoin(Node& join) const;

  std::atomic<FlowStatus> status_ = FlowStatus::kRunning;
  CancelCause cause_ = CancelCause::kNone;
  bool joined_ = false;
  std::exception_ptr error_;
  std::shared_ptr<Inbox> inbox_;
  std::shared_ptr<HandleCore> self_;
  List<Node> joiner_;
  std::vector<UniqueFunction<void()>> after_end_;
};

template <class T>
class HandleState final : public HandleCore {
 public:
  Stored<T>& Result() {
    RequireSuccess();
    return *result_;
  }

  /// A copy, so that the handle stays readable, unless the type can only be moved.
  Stored<T> HandOut() {
    if constexpr (std::is_copy_constructible_v<Stored<T>>) {
      return Result();
    } else {
      return std::move(Result());
    }
  }

 private:
  void StoreResult(Node& node) override { result_.emplace(TakeValue<T>(node)); }

  std::optional<Stored<T>> result_;
};

template <class T>
class JoinWait final : public FlowWait<T> {
 public:
  explicit JoinWait(std::shared_ptr<HandleState<T>> state) : state_(std::move(state)) { this->late_value = true; }

 private:
  void Begin() override { state_->BeginJoin(*this); }
  void ReceiveValue() override { this->stored_value.emplace(state_->HandOut()); }
  [[nodiscard]] std::string Describe() const override { return "Join"; }

  std::shared_ptr<HandleState<T>> state_;
};

[[noreturn]] void ThrowEmptyHandle();

}  // namespace detail

/// A copyable view of a flow started by Run or Spawn. It stays readable after the flow and its World have gone, and
/// dropping it does not cancel. Join and AsFuture belong to the World's thread; the rest works from any.
template <class T = void>
class FlowHandle {
 public:
  FlowHandle() noexcept = default;
  explicit FlowHandle(std::shared_ptr<detail::HandleState<T>> state) noexcept : state_(std::move(state)) {}

  [[nodiscard]] FlowStatus Status() const { return state_ ? state_->Status() : FlowStatus::kNone; }
  [[nodiscard]] CancelCause Cause() const { return state_ ? state_->Cause() : CancelCause::kNone; }

  /// The flow's value. Throws its error if it failed, JoinError if it was cancelled, and FlowMisuse while it runs.
  std::add_lvalue_reference_t<T> Result() const {
    return static_cast<std::add_lvalue_reference_t<T>>(State()->Result());
  }

  /// Flow code unwinds the flow at once; from anywhere else it unwinds at the head of the next flush.
  void Cancel() const {
    if (state_) detail::HandleCore::Cancel(state_);
  }

  /// Waits for the flow's end, once per flow. Throws JoinError if the flow was cancelled or failed. Cancelling the
  /// wait leaves the flow running.
  FlowTask<T> Join() const { return MakeWait<detail::JoinWait<T>>(State()); }

  /// Gives what Result() would, at the end of the pass in which the flow ends.
  [[nodiscard]] std::future<T> AsFuture() const {
    std::packaged_task<T()> read([state = State()] { return static_cast<T>(state->HandOut()); });
    std::future<T> future = read.get_future();
    state_->AfterEnd(std::move(read));
    return future;
  }

 private:
  [[nodiscard]] const std::shared_ptr<detail::HandleState<T>>& State() const {
    if (!state_) detail::ThrowEmptyHandle();
    return state_;
  }

  std::shared_ptr<detail::HandleState<T>> state_;
};

namespace detail {

template <class T>
std::shared_ptr<HandleState<T>> MakeHandleState() {
  return std::allocate_shared<HandleState<T>>(PoolAllocator<HandleState<T>>());
}

}  // namespace detail
}  // namespace troupe
