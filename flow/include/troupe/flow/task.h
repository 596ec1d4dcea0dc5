#pragma once

#include <troupe/flow/detail/promise.h>

#include <coroutine>
#include <type_traits>
#include <utility>

namespace troupe {

template <class T>
inline constexpr bool kIsFlowTask = false;
template <class T>
inline constexpr bool kIsFlowTask<FlowTask<T>> = true;

namespace detail {

/// The library's way in and out of a FlowTask. A null NodeRef stands for no task.
struct TaskAccess {
  template <class T>
  static FlowTask<T> Wrap(NodeRef node) noexcept {
    return FlowTask<T>(std::move(node));
  }

  template <class T>
  static NodeRef Share(const FlowTask<T>& task) {
    if (task.bare_) task.node_ = Promise<T>::MakeNode(std::exchange(task.bare_, nullptr));
    if (task.node_) return NodeRef::Share(*task.node_);
    return task.completed_ ? MakeCompletedNode() : NodeRef();
  }

  /// The frame of an unstarted coroutine that has no node, or null.
  template <class T>
  static std::coroutine_handle<>& Bare(FlowTask<T>& task) noexcept {
    return task.bare_;
  }

  template <class T>
  static NodeRef Take(FlowTask<T>&& task) {
    if (task.bare_) return Promise<T>::MakeNode(std::exchange(task.bare_, nullptr));
    return std::exchange(task.completed_, false) ? MakeCompletedNode() : std::move(task.node_);
  }
};

template <class T>
Awaiter<T> PromiseBase::await_transform(const FlowTask<T>& task, std::source_location site) {
  Self().await_site = site;
  return Awaiter<T>(TaskAccess::Share(task));
}

template <class T>
Awaiter<T> PromiseBase::await_transform(FlowTask<T>&& task, std::source_location site) {
  Node& self = Self();
  self.await_site = site;
  if (task.bare_ && CanRunBareChild(self)) return Awaiter<T>(std::exchange(task.bare_, nullptr));
  return Awaiter<T>(TaskAccess::Share(task));
}

}  // namespace detail

/// Work that gives a T: a coroutine, a wait or a combinator. It runs nothing until it is awaited or given to Run, Spawn
/// or a combinator, and it starts once. Once started it belongs to that World's thread, and dropping the FlowTask does
/// not stop it. `FlowTask<>{}` is a completed task; `FlowTask<T>{}` is no task.
template <class T>
class [[nodiscard]] FlowTask {
  static_assert(!std::is_reference_v<T>, "a flow returns a value: use a pointer or std::reference_wrapper");

 public:
  using Value = T;
  using promise_type = detail::Promise<T>;

  FlowTask() noexcept : completed_(std::is_void_v<T>) {}
  FlowTask(FlowTask&& other) noexcept { Swap(other); }
  FlowTask& operator=(FlowTask&& other) noexcept {
    FlowTask(std::move(other)).Swap(*this);
    return *this;
  }
  FlowTask(const FlowTask&) = delete;
  FlowTask& operator=(const FlowTask&) = delete;
  ~FlowTask() {
    if (bare_) bare_.destroy();
  }

  /// Stays readable once the task has started, if it was awaited or passed as an lvalue.
  [[nodiscard]] FlowStatus Status() const noexcept {
    if (bare_) return FlowStatus::kNotStarted;
    if (node_) return node_->status;
    return completed_ ? FlowStatus::kSucceeded : FlowStatus::kNone;
  }

 private:
  friend struct detail::TaskAccess;
  friend class detail::PromiseBase;
  friend promise_type;
  explicit FlowTask(detail::NodeRef node) noexcept : node_(std::move(node)) {}
  explicit FlowTask(std::coroutine_handle<> frame) noexcept : bare_(frame) {}

  void Swap(FlowTask& other) noexcept {
    std::swap(bare_, other.bare_);
    node_.Swap(other.node_);
    std::swap(completed_, other.completed_);
  }

  mutable std::coroutine_handle<> bare_;  // An unstarted coroutine that has not needed a node yet.
  mutable detail::NodeRef node_;
  bool completed_ = false;
};

inline FlowTask<> CompletedTask() noexcept { return {}; }

/// A task that already has its result.
template <class T>
FlowTask<std::decay_t<T>> FromResult(T&& value) {
  using Value = std::decay_t<T>;
  auto* node = new detail::ValueNode<Value>(detail::NodeKind::kReady);
  auto task = detail::TaskAccess::Wrap<Value>(detail::NodeRef::Adopt(node));
  node->stored_value.emplace(std::forward<T>(value));
  node->status = FlowStatus::kSucceeded;
  return task;
}

}  // namespace troupe
