// The tree of tasks. A Node outlives its coroutine frame.
#pragma once

#include <troupe/flow/detail/list.h>
#include <troupe/flow/detail/pool.h>
#include <troupe/flow/errors.h>

#include <coroutine>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

namespace troupe {
struct FlowContext;
}

namespace troupe::detail {

struct BareRun;
struct ClockState;
struct Extras;
struct Scheduler;
class Node;
class NodeRef;
class Observer;

/// How a result of type T is stored.
template <class T>
using Stored = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

enum class NodeKind : std::uint8_t {
  kCoroutine,
  kWait,
  kCombinator,
  kReady,     // Has its outcome before it starts.
  kDeferred,  // A callable, replaced by the task it returns when it starts.
};

/// What a node is to its parent.
enum class NodeRole : std::uint8_t { kUnstarted, kAwaited, kBranch, kSpawned, kTopLevel };

/// The scheduler's record of one task. Its Link is in its source's list while it waits, and in the World's queue once
/// it has finished. A node stays its parent's child, and referenced by it, until the parent has been told.
class Node : public Link, public Pooled {
 public:
  explicit Node(NodeKind node_kind) noexcept : kind(node_kind) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() {
    if (frame || extras != nullptr) [[unlikely]]
      FreeParts();
  }

  [[nodiscard]] bool Finished() const noexcept { return status > FlowStatus::kRunning; }
  [[nodiscard]] bool Marked() const noexcept { return cause != CancelCause::kNone; }

  /// Waits and combinators: starts the work.
  virtual void Begin() {}
  /// Waits and combinators: asked when nothing else holds up the end. One that says no calls Settle later.
  virtual bool ReadyToEnd() { return true; }
  /// Combinators: a branch has ended and left the tree.
  virtual void OnBranchEnded(Node& /*branch*/) {}
  /// Deferred nodes: calls the callable.
  virtual NodeRef ExpandDeferred();
  /// The result is about to be read. Called only if `late_value` is set.
  virtual void ReceiveValue() {}
  /// Nobody will read the result. May be called more than once.
  virtual void DiscardValue() {}
  [[nodiscard]] virtual std::string Describe() const { return "a wait"; }

  // What starts as zero comes first and together, so that a few aligned stores clear it.
  Observer* observer = nullptr;
  Extras* extras = nullptr;  // What few nodes need.
  ClockState* lives_on = nullptr;
  FlowContext* flow_context = nullptr;
  Node* parent = nullptr;
  Node* newer = nullptr;
  Node* newest_child = nullptr;
  BareRun* bare_child = nullptr;
  std::uint32_t inline_epoch = 0;
  std::uint32_t inline_count = 0;
  std::uint32_t holds = 0;       // Calls in progress on this node. It cannot end under them.
  std::uint32_t label_size = 0;  // Zero for a null-terminated function name.
  NodeRole role = NodeRole::kUnstarted;
  CancelCause cause = CancelCause::kNone;
  bool shielded = false;    // Cancels from above stop here.
  bool starting = false;    // Its awaiter or combinator is still in the call that starts it.
  bool closing = false;     // Ends as soon as it has no children and no holds.
  bool returned = false;    // Its own code has ended for good.
  bool late_value = false;  // See ReceiveValue.
  FlowStatus status = FlowStatus::kNotStarted;
  NodeKind kind;
  bool may_nest = false;  // The native stack has room for a BareRun.
  std::uint32_t refs = 1;

  const char* label = nullptr;
  std::coroutine_handle<> frame;
  std::source_location await_site;

  // Set when it starts.
  Scheduler* scheduler;
  Node* older;
  double started_at;  // On the unscaled clock.

 private:
  void FreeParts() noexcept;
};

/// A counted reference to a Node, for one thread at a time.
class NodeRef {
 public:
  NodeRef() noexcept = default;
  /// Takes over a reference that the caller holds.
  static NodeRef Adopt(Node* node) noexcept { return NodeRef(node); }
  static NodeRef Share(Node& node) noexcept {
    ++node.refs;
    return NodeRef(&node);
  }

  NodeRef(NodeRef&& other) noexcept : node_(other.Release()) {}
  NodeRef& operator=(NodeRef&& other) noexcept {
    const NodeRef old(std::exchange(node_, other.Release()));
    return *this;
  }
  NodeRef(const NodeRef&) = delete;
  NodeRef& operator=(const NodeRef&) = delete;
  ~NodeRef() {
    if (node_ != nullptr && --node_->refs == 0) delete node_;
  }

  explicit operator bool() const noexcept { return node_ != nullptr; }
  [[nodiscard]] Node* Get() const noexcept { return node_; }
  Node& operator*() const noexcept { return *node_; }
  Node* operator->() const noexcept { return node_; }
  void Swap(NodeRef& other) noexcept { std::swap(node_, other.node_); }
  Node* Release() noexcept { return std::exchange(node_, nullptr); }

 private:
  explicit NodeRef(Node* node) noexcept : node_(node) {}

  Node* node_ = nullptr;
};

template <class V>
class StoringNode : public Node {
 public:
  using Node::Node;
  void DiscardValue() override { stored_value.reset(); }

  std::optional<V> stored_value;
};

template <class T>
using ValueNode = StoringNode<Stored<T>>;

/// The result of a node that succeeded, for its one receiver.
template <class T>
Stored<T>&& TakeValue(Node& node) {
  if (node.late_value) node.ReceiveValue();
  return std::move(*static_cast<ValueNode<T>&>(node).stored_value);
}

/// Learns how a top-level or spawned flow ended.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// The flow is a bare wait and has just finished. OnFlowEnded follows through the queue.
  virtual void OnWaitFinished(Node& /*node*/) {}
  /// The flow has left the tree. The observer may be gone when this returns.
  virtual void OnFlowEnded(NodeRef node) = 0;

  Node* observed = nullptr;  // Null once the flow has ended.
  bool takes_errors = false;
};

/// A task that has already succeeded, with no value.
NodeRef MakeCompletedNode();

}  // namespace troupe::detail
