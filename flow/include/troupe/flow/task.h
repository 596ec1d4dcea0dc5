#pragma once

#include <troupe/flow/detail/node.h>

#include <coroutine>
#include <source_location>
#include <type_traits>
#include <utility>

namespace troupe {

template <class T = void>
class FlowTask;

template <class T>
inline constexpr bool kIsFlowTask = false;
template <class T>
inline constexpr bool kIsFlowTask<FlowTask<T>> = true;

namespace detail {

template <class T>
class Promise;

/// The library's way in and out of a FlowTask. A null NodeRef stands for no task.
struct TaskAccess {
  template <class T>
  static FlowTask<T> Wrap(NodeRef node) noexcept {
    return FlowTask<T>(std::move(node));
  }

  template <class T>
  static NodeRef Share(const FlowTask<T>& task) {
    if (task.node_) [[likely]]
      return NodeRef::Share(*task.node_);
    return task.completed_ ? MakeCompletedNode() : NodeRef();
  }

  template <class T>
  static NodeRef Take(FlowTask<T>&& task) {
    return std::exchange(task.completed_, false) ? MakeCompletedNode() : std::move(task.node_);
  }
};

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
  FlowTask(FlowTask&& other) noexcept
      : node_(std::move(other.node_)), completed_(std::exchange(other.completed_, false)) {}
  FlowTask& operator=(FlowTask&& other) noexcept {
    completed_ = std::exchange(other.completed_, false);
    node_ = std::move(other.node_);
    return *this;
  }
  FlowTask(const FlowTask&) = delete;
  FlowTask& operator=(const FlowTask&) = delete;
  ~FlowTask() = default;

  /// Stays readable after the task was awaited or passed as an lvalue.
  [[nodiscard]] FlowStatus Status() const noexcept {
    if (node_) return node_->status;
    return completed_ ? FlowStatus::kSucceeded : FlowStatus::kNone;
  }

 private:
  friend struct detail::TaskAccess;
  explicit FlowTask(detail::NodeRef node) noexcept : node_(std::move(node)) {}

  detail::NodeRef node_;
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

namespace detail {

template <class T>
struct Awaiter {
  NodeRef task;

  [[nodiscard]] bool await_ready() const noexcept { return false; }
  template <class P>
  bool await_suspend(std::coroutine_handle<P> self) {
    return Await(self.promise().Self(), task);
  }
  T await_resume() {
    if (task->status != FlowStatus::kSucceeded) [[unlikely]]
      RethrowFrom(*task);
    if constexpr (!std::is_void_v<T>) {
      return TakeValue<T>(*task);
    } else if (task->late_value) {
      task->ReceiveValue();
    }
  }
};

/// A frame with no children frees itself. Otherwise it, and so the coroutine's parameters, outlive them.
struct FinalAwaiter : std::suspend_always {
  bool childless;
  [[nodiscard]] bool await_ready() const noexcept { return childless; }
};

class PromiseBase {
 public:
  static void* operator new(std::size_t size) { return PoolAllocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { PoolFree(block, size); }

  [[nodiscard]] Node& Self() const noexcept { return *self_; }

  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  FinalAwaiter final_suspend() noexcept {
    self_->returned = true;
    const bool childless = self_->newest_child == nullptr;
    if (childless) self_->frame = nullptr;
    return {{}, childless};
  }
  void unhandled_exception() noexcept { CaptureException(*self_); }

  /// The only overload, so that awaiting anything but a FlowTask does not compile.
  template <class U>
  Awaiter<U> await_transform(const FlowTask<U>& task, std::source_location site = std::source_location::current()) {
    self_->await_site = site;
    return {TaskAccess::Share(task)};
  }

 protected:
  template <class T>
  FlowTask<T> MakeTask(std::coroutine_handle<> frame, const char* function) {
    self_ = new ValueNode<T>(NodeKind::kCoroutine);
    self_->frame = frame;
    self_->label = function;
    return TaskAccess::Wrap<T>(NodeRef::Adopt(self_));
  }

 private:
  Node* self_ = nullptr;
};

template <class T>
class Promise : public PromiseBase {
 public:
  FlowTask<T> get_return_object(const char* function = __builtin_FUNCTION()) {
    return MakeTask<T>(std::coroutine_handle<Promise>::from_promise(*this), function);
  }
  template <class U = T>
    requires std::is_convertible_v<U, T>
  void return_value(U&& value) {
    static_cast<ValueNode<T>&>(Self()).stored_value.emplace(std::forward<U>(value));
  }
};

template <>
class Promise<void> : public PromiseBase {
 public:
  FlowTask<> get_return_object(const char* function = __builtin_FUNCTION()) {
    return MakeTask<void>(std::coroutine_handle<Promise>::from_promise(*this), function);
  }
  void return_void() noexcept { static_cast<ValueNode<void>&>(Self()).stored_value.emplace(); }
};

}  // namespace detail
}  // namespace troupe
