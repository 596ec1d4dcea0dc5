#pragma once

#include <troupe/flow/task.h>

#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace troupe {
namespace detail {

// The parameters that std::invoke gives a callable's arguments to, as a tuple; void if it is generic or overloaded.
template <class R, class... P>
std::tuple<P...>* ParametersOf(R (*)(P...));
template <class R, class C, class... P>
std::tuple<C*, P...>* ParametersOf(R (C::*)(P...));
template <class R, class C, class... P>
std::tuple<C*, P...>* ParametersOf(R (C::*)(P...) const);
template <class Object, class... P>
std::tuple<P...>* WithoutObject(std::tuple<Object, P...>*);
template <class F>
auto ParametersOf(const F&) -> decltype(WithoutObject(ParametersOf(&F::operator())));

/// How argument I of F is kept. A reference parameter that needs a conversion gets the converted value, because a
/// temporary made at the call would be gone before the coroutine ran.
template <class F, std::size_t I, class Arg>
struct Kept {
  using Type = std::decay_t<Arg>;
};
template <class F, std::size_t I, class Arg>
  requires requires(F callable) { ParametersOf(callable); }
struct Kept<F, I, Arg> {
  using Parameter = std::tuple_element_t<I, std::remove_pointer_t<decltype(ParametersOf(std::declval<F>()))>>;
  using Referent = std::remove_reference_t<std::unwrap_ref_decay_t<Arg>>;
  static constexpr bool kConverts =
      std::is_reference_v<Parameter> && !std::is_convertible_v<Referent*, std::remove_reference_t<Parameter>*>;
  using Type = std::conditional_t<kConverts, std::remove_cvref_t<Parameter>, std::decay_t<Arg>>;
};

template <class F, class... Args>
decltype(auto) InvokeKept(F& callable, Args&... args) {
  if constexpr (std::is_invocable_v<F&, Args...>) {
    return std::invoke(callable, std::move(args)...);
  } else {
    return std::invoke(callable, args...);
  }
}

template <class R>
struct ValueOfResult {
  using Type = R;
};
template <class T>
struct ValueOfResult<FlowTask<T>> {
  using Type = T;
};

template <class F, class... Args>
class DeferredNode final : public Node {
 public:
  using Result = std::remove_cvref_t<decltype(InvokeKept(std::declval<F&>(), std::declval<Args&>()...))>;
  using Value = typename ValueOfResult<Result>::Type;

  template <class G, class... Given>
  DeferredNode(std::in_place_t /*tag*/, G&& callable, Given&&... args)
      : Node(NodeKind::kDeferred), callable_(std::forward<G>(callable)), args_(std::forward<Given>(args)...) {}

  NodeRef ExpandDeferred() override {
    const auto call = [this](Args&... args) -> Result { return InvokeKept(callable_, args...); };
    if constexpr (kIsFlowTask<Result>) {
      return TaskAccess::Take(std::apply(call, args_));
    } else if constexpr (std::is_void_v<Result>) {
      std::apply(call, args_);
      return MakeCompletedNode();
    } else {
      return TaskAccess::Take(FromResult(std::apply(call, args_)));
    }
  }

 private:
  F callable_;
  std::tuple<Args...> args_;
};

template <std::size_t... I, class F, class... Args>
auto BindKept(std::index_sequence<I...> /*indices*/, F&& callable, Args&&... args) {
  using Deferred = DeferredNode<std::decay_t<F>, typename Kept<std::decay_t<F>, I, Args>::Type...>;
  return TaskAccess::Wrap<typename Deferred::Value>(
      NodeRef::Adopt(new Deferred(std::in_place, std::forward<F>(callable), std::forward<Args>(args)...)));
}

}  // namespace detail

/// A task that owns copies of `callable` and `args` (std::ref passes a reference) until it has ended. It makes the call
/// when it starts, then is the task that the call returned, at no cost in order. A callable that returns no task gives
/// its result at once.
template <class F, class... Args>
auto Bind(F&& callable, Args&&... args) {
  return detail::BindKept(std::index_sequence_for<Args...>{}, std::forward<F>(callable), std::forward<Args>(args)...);
}

namespace detail {

template <class T>
concept AnyTask = kIsFlowTask<std::remove_cvref_t<T>>;

/// What can stand where a task is expected.
template <class T>
concept TaskLike = AnyTask<T> || std::is_invocable_v<std::decay_t<T>&>;

/// An lvalue task is shared, so that its Status() stays readable; a callable is bound.
template <TaskLike Work>
auto ToTask(Work&& work) {
  if constexpr (!AnyTask<Work>) {
    return Bind(std::forward<Work>(work));
  } else if constexpr (std::is_lvalue_reference_v<Work>) {
    return TaskAccess::Wrap<typename std::remove_cvref_t<Work>::Value>(TaskAccess::Share(work));
  } else {
    return std::forward<Work>(work);
  }
}

template <TaskLike Work>
using ValueOf = typename decltype(ToTask(std::declval<Work>()))::Value;

template <TaskLike Work>
NodeRef ToNode(Work&& work) {
  return TaskAccess::Take(ToTask(std::forward<Work>(work)));
}

}  // namespace detail
}  // namespace troupe
