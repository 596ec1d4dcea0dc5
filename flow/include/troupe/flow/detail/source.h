// What signals, properties, Once and mutexes have in common.
#pragma once

#include <troupe/flow/detail/node.h>
#include <troupe/flow/unique_function.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace troupe {
class FlowWorld;
}

namespace troupe::detail {

class Inbox;

/// Ties an object to the thread of the first World that uses it, for as long as that World lasts.
class Affinity {
 public:
  /// Throws FlowMisuse, naming `caller`, on any other thread.
  void Check(std::string_view caller) const;
  /// Checks, and ties the object to the World in which `wait` is beginning.
  void BindTo(const Node& wait, std::string_view caller);
  void BindTo(FlowWorld& world);
  /// Ties it to the World of the running flow, or else, until a wait begins, to this thread's newest World.
  void BindHere();
  /// The World that it is tied to, if any.
  [[nodiscard]] Scheduler* World() const;

  /// From any thread: runs `call` at that World's next intake. With no World yet, the call is kept for the first one.
  /// A `perishable` call is dropped if that World has had an intake since.
  void Post(UniqueFunction<void()> call, bool perishable);

 private:
  struct Kept {
    UniqueFunction<void()> call;
    std::uint64_t perishes_at;
  };

  void Bind(Scheduler& scheduler, bool provisional);

  std::atomic<Inbox*> bound_ = nullptr;
  bool provisional_ = false;
  bool recording_ = false;  // A subscription exists that kept calls are meant for.
  std::mutex mutex_;        // Guards the members below.
  std::shared_ptr<Inbox> inbox_;
  std::vector<Kept> kept_;
};

/// Empties `waiters`, failing each with SignalClosed.
void FailAsClosed(List<Node>& waiters);

/// Runs the predicate of `wait`: the World is running, but no flow is.
class OutsideFlow {
 public:
  explicit OutsideFlow(const Node& wait) noexcept;
  OutsideFlow(const OutsideFlow&) = delete;
  OutsideFlow& operator=(const OutsideFlow&) = delete;
  ~OutsideFlow();

 private:
  Scheduler& world_;
  Node* hidden_;
};

/// Calls `call` once the unwinding in progress in the World of `node` is over, or now if there is none.
void AfterUnwinding(const Node& node, UniqueFunction<void()> call);

/// The scope that a `Buffer::Fail` subscription faults: the running coroutine, or null.
NodeRef SubscribingScope();
/// Faults `scope` with SubscriptionOverflow. With no scope left to fault the error is reported to `world`, and with
/// no World either this is false.
bool RaiseOverflow(Node* scope, Scheduler* world);

}  // namespace troupe::detail
