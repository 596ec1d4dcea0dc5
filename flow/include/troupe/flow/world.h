#pragma once

#include <troupe/flow/bind.h>
#include <troupe/flow/clock.h>
#include <troupe/flow/errors.h>
#include <troupe/flow/handle.h>
#include <troupe/flow/unique_function.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace troupe {
namespace detail {
struct WorldAccess;
}

/// Runs flows in a fixed order on one thread: the one that made it, until BindToThisThread. Only Post may be called
/// from another. Tick and Flush are its passes. They, Run and Dispose end by throwing FlowErrors for the reports that
/// no hook took, and the World stays usable. It must not be destroyed by its own flows or hooks.
class FlowWorld {
 public:
  FlowWorld();
  FlowWorld(const FlowWorld&) = delete;
  FlowWorld& operator=(const FlowWorld&) = delete;
  /// Disposes, on whichever thread it is called. Reports that no hook takes go to standard error.
  ~FlowWorld();

  /// Starts a top-level flow and runs it to its first suspension. `work` is a task, or a callable as for Bind.
  template <detail::TaskLike Work>
  FlowHandle<detail::ValueOf<Work>> Run(Work&& work) {
    return RunOn(detail::ToTask(std::forward<Work>(work)), {});
  }
  /// `Run(callable, args...)`, or `Run(work, clock)` where `work` cannot take the clock as its argument.
  template <class F, class First, class... Rest>
  auto Run(F&& callable, First&& first, Rest&&... rest) {
    if constexpr (sizeof...(Rest) == 0 && std::is_same_v<std::decay_t<First>, Clock> &&
                  !std::is_invocable_v<std::decay_t<F>&, Clock&>) {
      return RunOn(detail::ToTask(std::forward<F>(callable)), first);
    } else {
      return RunOn(Bind(std::forward<F>(callable), std::forward<First>(first), std::forward<Rest>(rest)...), {});
    }
  }

  /// Takes in the inbox, advances the clocks, queues the waits that are due and runs the queue.
  void Tick(double seconds);
  /// Takes in the inbox and runs the queue. No time passes.
  void Flush();
  /// From any thread: runs `callback` at the next intake, in no scope. After Dispose it is dropped, and this is false.
  bool Post(UniqueFunction<void()> callback);
  /// Unwinds every flow, newest first, and drops what is still posted. A second call does nothing.
  void Dispose();

  /// A clock that lasts as long as `parent`, which is the default clock if none is given.
  Clock CreateClock(std::string_view name, const Clock& parent = {});
  [[nodiscard]] Clock DefaultClock() const;
  [[nodiscard]] Clock UnscaledClock() const;

  /// Each adds a hook. Hooks log and count; to start or cancel a flow they Post. With no warning hook, warnings go to
  /// standard error.
  void OnUnhandledException(UniqueFunction<void(const FlowReport&)> hook);
  void OnWarning(UniqueFunction<void(const FlowWarning&)> hook);

  /// The tree of flows, one to a line.
  [[nodiscard]] std::string Dump() const;

  // For a host that sleeps.

  /// Hands the World, and the signals that it uses, to the calling thread. No other thread may be running it.
  void BindToThisThread();
  /// Sets the function that tells the host to run a pass and then ask NextDue again. It is called on the thread that
  /// brought the work, with no lock held, at most once from one intake to the next, and never after Dispose.
  void OnWake(UniqueFunction<void()> wake);
  /// The `seconds` that the next Tick needs to find a wait due, counted from when the clocks last advanced. Zero for
  /// frame and predicate waits; nullopt if time alone will bring nothing.
  [[nodiscard]] std::optional<double> NextDue() const;
  /// Whether a pass is needed before the host sleeps: to run something, or because OnWake has fired and will not fire
  /// again until then.
  [[nodiscard]] bool HasWork() const;
  /// Advances the clocks as `frames` Ticks of `seconds` in all would, and runs nothing.
  void Skip(double seconds, std::int64_t frames);
  /// Real time that has passed since the clocks last advanced. Time waits begun from now on start that much later, so
  /// that the next Tick does not cut them short. Tick and Skip reset it.
  void SetLag(double seconds);

 private:
  friend struct detail::WorldAccess;

  template <class T>
  FlowHandle<T> RunOn(FlowTask<T> task, const Clock& clock) {
    auto state = detail::MakeHandleState<T>();
    RunNode(detail::TaskAccess::Take(std::move(task)), clock, state);
    return FlowHandle<T>(std::move(state));
  }
  void RunNode(detail::NodeRef task, const Clock& clock, const std::shared_ptr<detail::HandleCore>& handle);

  std::unique_ptr<detail::Scheduler> scheduler_;
};

}  // namespace troupe
