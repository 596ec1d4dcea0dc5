// Combinators take tasks, or callables that they own and call when the branch starts. Branches start in argument
// order. Cancelling a combinator cancels its branches, and a value that nobody received goes back to its source.
#pragma once

#include <troupe/flow/bind.h>
#include <troupe/flow/detail/group.h>
#include <troupe/flow/waits.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

namespace troupe {

/// The outcome of a Race over a vector.
template <class T>
struct RaceResult {
  std::size_t index;
  detail::Stored<T> value;
};

namespace detail {

template <std::size_t N>
using Branches = std::array<NodeRef, N>;

template <auto Collect, class Storage>
auto MakeGroup(GroupKind kind, Storage branches) {
  using T = decltype(Collect(branches, 0));
  return TaskAccess::Wrap<T>(NodeRef::Adopt(new GroupNode<T, Storage, Collect>(kind, std::move(branches))));
}

template <class Work>
std::vector<NodeRef> ToNodes(std::vector<Work> works) {
  std::vector<NodeRef> nodes;
  nodes.reserve(works.size());
  for (Work& work : works) nodes.push_back(ToNode(std::move(work)));
  return nodes;
}

template <std::size_t I, class... T>
std::variant<Stored<T>...> CollectWinner(Branches<sizeof...(T)>& branches, std::size_t winner) {
  if constexpr (I + 1 < sizeof...(T)) {
    if (winner != I) return CollectWinner<I + 1, T...>(branches, winner);
  }
  using Won = std::tuple_element_t<I, std::tuple<std::type_identity<T>...>>;
  return std::variant<Stored<T>...>(std::in_place_index<I>, TakeValue<typename Won::type>(*branches[I]));
}

template <class T>
RaceResult<T> CollectIndexed(std::vector<NodeRef>& branches, std::size_t winner) {
  return {winner, TakeValue<T>(*branches[winner])};
}

template <class T>
std::optional<Stored<T>> CollectInTime(Branches<2>& branches, std::size_t winner) {
  if (winner != 0) return std::nullopt;
  return std::optional<Stored<T>>(std::in_place, TakeValue<T>(*branches[0]));
}

template <class... T>
std::tuple<Stored<T>...> CollectAll([[maybe_unused]] Branches<sizeof...(T)>& branches, std::size_t /*winner*/) {
  return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    return std::tuple<Stored<T>...>{TakeValue<T>(*branches[Is])...};
  }(std::index_sequence_for<T...>());
}

template <class T>
std::vector<Stored<T>> CollectEach(std::vector<NodeRef>& branches, std::size_t /*winner*/) {
  std::vector<Stored<T>> values;
  values.reserve(branches.size());
  for (const NodeRef& branch : branches) values.push_back(TakeValue<T>(*branch));
  return values;
}

template <class T>
T CollectBody(Branches<2>& branches, std::size_t /*winner*/) {
  return static_cast<T>(TakeValue<T>(*branches[0]));
}

}  // namespace detail

/// The first branch to succeed or fail decides. The caller resumes when the others have been unwound, with a
/// std::variant whose index is the winner's (void is std::monostate), or with the winner's error.
template <detail::TaskLike... Work>
  requires(sizeof...(Work) > 0)
auto Race(Work&&... work) {
  return detail::MakeGroup<&detail::CollectWinner<0, detail::ValueOf<Work>...>>(
      detail::GroupKind::kRace, detail::Branches<sizeof...(Work)>{detail::ToNode(std::forward<Work>(work))...});
}

template <detail::TaskLike Work>
FlowTask<RaceResult<detail::ValueOf<Work>>> Race(std::vector<Work> work) {
  if (work.empty()) throw FlowMisuse("a Race with no branches would never end: give it one, or await Never()");
  return detail::MakeGroup<&detail::CollectIndexed<detail::ValueOf<Work>>>(detail::GroupKind::kRace,
                                                                           detail::ToNodes(std::move(work)));
}

/// Gives a std::tuple of every result, or the first error once the other branches have been unwound.
template <detail::TaskLike... Work>
auto WhenAll(Work&&... work) {
  return detail::MakeGroup<&detail::CollectAll<detail::ValueOf<Work>...>>(
      detail::GroupKind::kWhenAll, detail::Branches<sizeof...(Work)>{detail::ToNode(std::forward<Work>(work))...});
}

/// Gives a std::vector of the results, in the order of `work`.
template <detail::TaskLike Work>
auto WhenAll(std::vector<Work> work) {
  return detail::MakeGroup<&detail::CollectEach<detail::ValueOf<Work>>>(detail::GroupKind::kWhenAll,
                                                                        detail::ToNodes(std::move(work)));
}

/// `Race(work, Delay(limit, clock))` as a std::optional, empty if the time ran out.
template <detail::TaskLike Work>
auto Timeout(std::chrono::duration<double> limit, Work&& work, Clock clock = {}) {
  return detail::MakeGroup<&detail::CollectInTime<detail::ValueOf<Work>>>(
      detail::GroupKind::kTimeout,
      detail::Branches<2>{detail::ToNode(std::forward<Work>(work)), detail::ToNode(Delay(limit, std::move(clock)))});
}

/// Runs `cleanup` when `body` has ended, however it ended, then gives the outcome of `body`. Only Dispose interrupts
/// `cleanup`, and the frames above stay alive for it. What it throws is reported. In a scope that is already
/// cancelled, `body` is skipped.
template <detail::TaskLike Body, detail::TaskLike Cleanup>
FlowTask<detail::ValueOf<Body>> Finally(Body&& body, Cleanup&& cleanup) {
  return detail::MakeGroup<&detail::CollectBody<detail::ValueOf<Body>>>(
      detail::GroupKind::kFinally,
      detail::Branches<2>{detail::ToNode(std::forward<Body>(body)), detail::ToNode(std::forward<Cleanup>(cleanup))});
}

}  // namespace troupe
