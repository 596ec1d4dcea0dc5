// The coroutine side of a FlowTask.
#pragma once

#include <troupe/flow/detail/node.h>

#include <coroutine>
#include <cstdint>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

namespace troupe {

template <class T = void>
class FlowTask;

namespace detail {

class PromiseBase;
template <class T>
class Promise;

inline constexpr std::uint32_t kInlineCompletionsPerPass = 1'000'000;

/// An awaited coroutine that runs as a plain call from its awaiter, with no node. Most of the cost of an await is the
/// node, so the coroutine gets one only when it awaits, throws or uses its scope. Until then it cannot be told apart
/// from its awaiter, whose clock, context and cancel it shares.
struct BareRun {
  NodeRef task;                    // Null while the coroutine is bare.
  PromiseBase* promise = nullptr;  // Null once it has returned.
  std::coroutine_handle<> frame;
  NodeRef (*make_node)(std::coroutine_handle<>) = nullptr;
};

inline bool CanRunBareChild(const Node& self) noexcept {
  return self.may_nest && !self.Marked() && self.inline_count < kInlineCompletionsPerPass;
}

/// Puts the running coroutine in the tree, if it is bare.
void EnsureCurrentHasNode();
/// Starts `task` for the running coroutine `self`. False if the result is there and `self` goes straight on.
bool Await(Node& self, NodeRef& task);
/// The rest of Await, for a `task` that began bare and has now suspended or returned.
bool AwaitAfterBareStart(Node& self, Node& task);
/// Throws the error of `task` into its awaiter.
[[noreturn]] void RethrowFrom(Node& task);
/// Records the exception being handled as the outcome of the coroutine `self`.
void CaptureException(Node& self) noexcept;

template <class T>
struct Awaiter : BareRun {
  explicit Awaiter(NodeRef node) noexcept : BareRun{std::move(node)} {}
  explicit Awaiter(std::coroutine_handle<> bare) noexcept : BareRun{{}, nullptr, bare, &Promise<T>::MakeNode} {}

  [[nodiscard]] bool await_ready() const noexcept { return false; }

  template <class P>
  bool await_suspend(std::coroutine_handle<P> awaiting) {
    Node& self = *awaiting.promise().self_;
    if (!frame) return Await(self, task);
    RunUnder(self);
    if (task) return AwaitAfterBareStart(self, *task);
    self.bare_child = nullptr;
    ++self.inline_count;
    return self.Marked();
  }

  /// Runs the bare coroutine until it returns or suspends. `self` is the current node.
  void RunUnder(Node& self) {
    Promise<T>& child = Promise<T>::Of(frame);
    promise = &child;
    child.run_ = this;
    self.bare_child = this;
    frame.resume();
    // A local's destructor may have asked for the node after the result was given.
    if (task && bare_result) static_cast<ValueNode<T>&>(*task).stored_value.emplace(std::move(*bare_result));
  }

  T await_resume() {
    if (!task) return static_cast<T>(std::move(*bare_result));
    if (task->status != FlowStatus::kSucceeded) [[unlikely]]
      RethrowFrom(*task);
    return static_cast<T>(TakeValue<T>(*task));
  }

  std::optional<Stored<T>> bare_result;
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

  [[nodiscard]] const char* FunctionName() const noexcept { return function_; }

  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  FinalAwaiter final_suspend() noexcept {
    if (self_ == nullptr) {
      run_->promise = nullptr;
      return {{}, true};
    }
    self_->returned = true;
    const bool childless = self_->newest_child == nullptr;
    if (childless) self_->frame = nullptr;
    return {{}, childless};
  }
  void unhandled_exception() noexcept { CaptureException(Self()); }

  // The only overloads, so that awaiting anything but a FlowTask does not compile.
  template <class T>
  Awaiter<T> await_transform(const FlowTask<T>& task, std::source_location site = std::source_location::current());
  template <class T>
  Awaiter<T> await_transform(FlowTask<T>&& task, std::source_location site = std::source_location::current());

 protected:
  template <class T, class U>
  void Return(U&& value) {
    auto& result = self_ == nullptr ? static_cast<Awaiter<T>*>(run_)->bare_result
                                    : static_cast<ValueNode<T>*>(self_)->stored_value;
    result.emplace(std::forward<U>(value));
  }

 private:
  template <class>
  friend struct Awaiter;
  template <class>
  friend class Promise;

  Node& Self() {
    if (self_ == nullptr) EnsureCurrentHasNode();
    return *self_;
  }

  Node* self_ = nullptr;
  BareRun* run_ = nullptr;
  const char* function_ = nullptr;
};

template <class T>
struct Returning : PromiseBase {
  template <class U = T>
    requires std::is_convertible_v<U, T>
  void return_value(U&& value) {
    Return<T>(std::forward<U>(value));
  }
};

template <>
struct Returning<void> : PromiseBase {
  void return_void() noexcept { Return<void>(std::monostate()); }
};

template <class T>
class Promise : public Returning<T> {
 public:
  static Promise& Of(std::coroutine_handle<> frame) noexcept {
    return std::coroutine_handle<Promise>::from_address(frame.address()).promise();
  }

  /// Makes the node that owns `frame` from now on.
  static NodeRef MakeNode(std::coroutine_handle<> frame) {
    Promise& promise = Of(frame);
    promise.self_ = new ValueNode<T>(NodeKind::kCoroutine);
    promise.self_->frame = frame;
    promise.self_->label = promise.function_;
    return NodeRef::Adopt(promise.self_);
  }

  FlowTask<T> get_return_object(const char* function = __builtin_FUNCTION()) {
    this->function_ = function;
    return FlowTask<T>(std::coroutine_handle<Promise>::from_promise(*this));
  }
};

}  // namespace detail
}  // namespace troupe
