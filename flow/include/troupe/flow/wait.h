#pragma once

#include <troupe/flow/task.h>

#include <exception>
#include <string>
#include <type_traits>
#include <utility>

namespace troupe {
namespace detail {

/// Whether `wait` is running and not cancelled. Throws FlowMisuse on the wrong thread.
bool CanFinish(const Node& wait);
/// Finishes a wait for which CanFinish holds, with `error` or else with the value it has stored.
void FinishWait(Node& wait);
void FinishWait(Node& wait, std::exception_ptr error);
/// Fails `wait`, or reports `error` as undelivered if it is too late for that.
void FailOrReport(Node& wait, std::exception_ptr error);

}  // namespace detail

/// The base of a leaf wait, made with MakeWait. It lives on its World's thread. A pointer to it is good from Begin
/// until Abandon, or until a Resolve or Fail that counted; the destructor is the one call that always comes.
template <class T>
class FlowWait : public detail::ValueNode<T> {
 public:
  using Value = T;

  /// Each finishes the wait and queues its waiter, in or out of a pass. Each does nothing if the wait has finished, or
  /// is marked cancelled, in which case Abandon is still to come.
  void Resolve(detail::Stored<T> value) {
    if (!detail::CanFinish(*this)) return;
    this->stored_value.emplace(std::move(value));
    detail::FinishWait(*this);
  }
  void Resolve()
    requires std::is_void_v<T>
  {
    Resolve({});
  }
  void Fail(std::exception_ptr error) {
    if (detail::CanFinish(*this)) detail::FinishWait(*this, std::move(error));
  }

 protected:
  FlowWait() noexcept : detail::ValueNode<T>(detail::NodeKind::kWait) {}

  /// The wait starts. It may Resolve or Fail at once; what it throws is thrown at the await.
  void Begin() override = 0;
  /// Called once if the wait was begun and is then cancelled before it finishes.
  virtual void Abandon() noexcept {}
  /// What Dump shows.
  [[nodiscard]] std::string Describe() const override { return "a wait"; }

  bool ReadyToEnd() override {
    Abandon();
    return true;
  }
};

/// A task for the wait `W(args...)`. If the task is dropped unstarted, the wait is destroyed without Begin.
template <class W, class... Args>
FlowTask<typename W::Value> MakeWait(Args&&... args) {
  return detail::TaskAccess::Wrap<typename W::Value>(detail::NodeRef::Adopt(new W(std::forward<Args>(args)...)));
}

}  // namespace troupe
