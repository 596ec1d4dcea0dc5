// What a flow does with its own scope. Spawn, AddCleanup, Own and CreateClock are FlowMisuse outside a flow.
#pragma once

#include <troupe/flow/bind.h>
#include <troupe/flow/clock.h>
#include <troupe/flow/handle.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace troupe {

/// A base for a host's data about one flow. FlowRoot::Start sets it, and children inherit it.
struct FlowContext {};

/// Null outside a flow, or if the flow has none.
FlowContext* CurrentFlowContext() noexcept;
/// The names from the top-level flow down to the running one, joined by '/'. Empty outside a flow.
std::string CurrentScopePath();
/// Writes as much of the path as fits, with no terminator, and returns that length. Async-signal-safe.
std::size_t WriteCurrentScopePath(std::span<char> out) noexcept;

/// A clock under the scope's current one. It goes when the scope ends.
Clock CreateClock(std::string_view name);

namespace detail {

/// An entry of a scope's cleanup list: run, then destroyed.
struct Cleanup : Pooled {
  Cleanup() = default;
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  virtual ~Cleanup() = default;
  virtual void Run() = 0;

  std::unique_ptr<Cleanup> earlier;
};

template <class T, bool kCall>
struct CleanupOf final : Cleanup {
  template <class U>
  CleanupOf(std::in_place_t /*tag*/, U&& given) : held(std::forward<U>(given)) {}
  void Run() override {
    if constexpr (kCall) held();
  }

  T held;
};

/// The running coroutine. `caller` names the function that needs one.
Node& CurrentScope(std::string_view caller);
void PushCleanup(Node& scope, std::unique_ptr<Cleanup> cleanup);
void SpawnNode(NodeRef task, const std::shared_ptr<HandleCore>& handle);
NodeRef SetShield(NodeRef task);
NodeRef SetClock(NodeRef task, const Clock& clock);
NodeRef SetName(NodeRef task, std::string_view name);

}  // namespace detail

/// Starts a child that runs beside its owner. It is cancelled when the owner ends, and its failure faults the owner.
template <detail::TaskLike Work>
FlowHandle<detail::ValueOf<Work>> Spawn(Work&& work) {
  auto state = detail::MakeHandleState<detail::ValueOf<Work>>();
  detail::SpawnNode(detail::ToNode(std::forward<Work>(work)), state);
  return FlowHandle<detail::ValueOf<Work>>(std::move(state));
}

template <class F, class First, class... Rest>
auto Spawn(F&& callable, First&& first, Rest&&... rest) {
  return Spawn(Bind(std::forward<F>(callable), std::forward<First>(first), std::forward<Rest>(rest)...));
}

/// Calls `callback` when the scope ends, after its locals and children have gone, newest first.
template <class F>
void AddCleanup(F&& callback) {
  detail::Node& scope = detail::CurrentScope("AddCleanup");
  using Entry = detail::CleanupOf<std::decay_t<F>, true>;
  detail::PushCleanup(scope, std::make_unique<Entry>(std::in_place, std::forward<F>(callback)));
}

/// Keeps `value` in the scope's cleanup list, where it outlives every child.
template <class T>
std::decay_t<T>& Own(T&& value) {
  detail::Node& scope = detail::CurrentScope("Own");
  auto entry = std::make_unique<detail::CleanupOf<std::decay_t<T>, false>>(std::in_place, std::forward<T>(value));
  auto& held = entry->held;
  detail::PushCleanup(scope, std::move(entry));
  return held;
}

// The next three change the task that they are given and add no layer, so they cost nothing in order.

/// Only Dispose cancels `work`. Awaited in a cancelled scope it still starts and delivers.
template <detail::TaskLike Work>
FlowTask<detail::ValueOf<Work>> NonCancelable(Work&& work) {
  return detail::TaskAccess::Wrap<detail::ValueOf<Work>>(detail::SetShield(detail::ToNode(std::forward<Work>(work))));
}

/// `work` and its children live on `clock`.
template <detail::TaskLike Work>
FlowTask<detail::ValueOf<Work>> WithClock(const Clock& clock, Work&& work) {
  return detail::TaskAccess::Wrap<detail::ValueOf<Work>>(
      detail::SetClock(detail::ToNode(std::forward<Work>(work)), clock));
}

/// Paths and dumps show a copy of `name` in place of the coroutine's function name.
template <detail::TaskLike Work>
FlowTask<detail::ValueOf<Work>> Named(std::string_view name, Work&& work) {
  return detail::TaskAccess::Wrap<detail::ValueOf<Work>>(
      detail::SetName(detail::ToNode(std::forward<Work>(work)), name));
}

}  // namespace troupe
