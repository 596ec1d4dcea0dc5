#pragma once

#include <troupe/flow/task.h>

#include <exception>
#include <string_view>
#include <utility>

namespace troupe {

class FlowWorld;

/// A host's own record of one top-level flow at a time, which costs no allocation. For the World's thread only.
/// Destroying it while its flow runs cancels the flow at the next flush, and no On function is called.
class FlowRootBase : private detail::Observer {
 public:
  FlowRootBase() noexcept { takes_errors = true; }
  FlowRootBase(const FlowRootBase&) = delete;
  FlowRootBase& operator=(const FlowRootBase&) = delete;
  ~FlowRootBase() override;

  /// True from Start until just before the On function is called.
  [[nodiscard]] bool Running() const noexcept { return observed != nullptr; }
  /// As FlowHandle::Cancel. Does nothing unless Running.
  void Cancel();

 protected:
  // Exactly one On function is called for each Start, in no scope, after everything else about the flow is over. It
  // may destroy or restart this object. What it throws is reported.

  /// `error` is not also reported. `path` is where it was first thrown, and lasts for the call.
  virtual void OnError(std::exception_ptr error, std::string_view path) = 0;
  virtual void OnCanceled() = 0;

  void StartNode(FlowWorld& world, detail::NodeRef task, std::string_view name, FlowContext* context);

  // A root that never suspends needs no node either. It runs as the bare child of the World's launcher, which Launch
  // makes current unless it returns null. Land is true if the result is in `run`, and owed to OnValue. By then this
  // object may be gone.
  detail::Node* Launch(FlowWorld& world, std::string_view name, FlowContext* context);
  static bool Land(detail::Node& launcher, detail::BareRun& run);
  static void EndLaunch(detail::Node& launcher, std::exception_ptr from_on_value);

 private:
  virtual void OnSucceeded(detail::NodeRef node) = 0;
  void OnFlowEnded(detail::NodeRef node) final;
};

namespace detail {

template <class T>
class ValueRoot : public FlowRootBase {
 protected:
  virtual void OnValue(T&& value) = 0;
  void Give(T& value) { OnValue(std::move(value)); }

 private:
  void OnSucceeded(NodeRef node) final {
    T value = TakeValue<T>(*node);
    node = {};
    OnValue(std::move(value));
  }
};

template <>
class ValueRoot<void> : public FlowRootBase {
 protected:
  virtual void OnValue() = 0;
  void Give(std::monostate /*value*/) { OnValue(); }

 private:
  void OnSucceeded(NodeRef node) final {
    if (node->late_value) node->ReceiveValue();
    node = {};
    OnValue();
  }
};

}  // namespace detail

/// Derive from it and define `OnValue(T&&)` (`OnValue()` for void), `OnError` and `OnCanceled`.
template <class T = void>
class FlowRoot : public detail::ValueRoot<T> {
 public:
  /// Like FlowWorld::Run. If the task never suspends, the On function is called before this returns. `name` and
  /// `context` must outlive the flow. Starting while Running is FlowMisuse.
  void Start(FlowWorld& world, FlowTask<T> task, std::string_view name = {}, FlowContext* context = nullptr) {
    std::coroutine_handle<>& bare = detail::TaskAccess::Bare(task);
    detail::Node* launcher = bare ? this->Launch(world, name, context) : nullptr;
    if (launcher == nullptr) return this->StartNode(world, detail::TaskAccess::Take(std::move(task)), name, context);
    detail::Awaiter<T> run(std::exchange(bare, nullptr));
    run.RunUnder(*launcher);
    try {
      if (FlowRootBase::Land(*launcher, run)) this->Give(*run.bare_result);
    } catch (...) {
      return FlowRootBase::EndLaunch(*launcher, std::current_exception());
    }
    FlowRootBase::EndLaunch(*launcher, nullptr);
  }
};

}  // namespace troupe
