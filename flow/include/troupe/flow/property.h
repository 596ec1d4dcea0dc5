#pragma once

#include <troupe/flow/signal.h>

#include <concepts>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace troupe {
namespace detail {

template <class T>
class PropertyWait;

template <class T>
struct PropertyState {
  PropertyState(T initial, std::shared_ptr<SignalState<T>> signal)
      : value(std::move(initial)), changed(std::move(signal)) {}

  /// Tells everyone of each change in turn, including those that the predicates make.
  void Announce() {
    while (!unannounced.empty()) {
      const std::uint64_t change = version + 1 - unannounced.size();
      std::vector<NodeRef> present;  // A predicate may start, end or cancel waits.
      for (Node* wait = waiters.Front(); wait != nullptr; wait = waiters.After(*wait)) {
        present.push_back(NodeRef::Share(*wait));
      }
      for (const NodeRef& wait : present) static_cast<PropertyWait<T>&>(*wait).Test(unannounced.front(), change);
      if (!changed->closed) changed->Emit(std::move(unannounced.front()));
      unannounced.pop_front();
    }
  }

  T value;
  std::uint64_t version = 0;
  std::shared_ptr<SignalState<T>> changed;
  List<Node> waiters;
  std::list<T> unannounced;
  bool destroyed = false;
};

template <class T>
class PropertyWait final : public FlowWait<T> {
 public:
  PropertyWait(std::shared_ptr<PropertyState<T>> state, UniqueFunction<bool(const T&)> predicate)
      : state_(std::move(state)), predicate_(std::move(predicate)) {}

  void Test(const T& value, std::uint64_t change) {
    if (change > began_at_ && !this->Finished() && !this->Marked()) Test(value);
  }

 private:
  void Begin() override {
    state_->changed->BindTo(*this, "FlowProperty::WaitUntil");
    if (state_->destroyed) throw SignalClosed();
    began_at_ = state_->version;
    state_->waiters.PushBack(*this);
    Test(T(state_->value));  // A copy, since the predicate may Set.
  }

  void Test(const T& value) {
    const OutsideFlow outside(*this);
    try {
      if (predicate_(value)) this->Resolve(value);
    } catch (...) {
      FailOrReport(*this, std::current_exception());
    }
  }

  [[nodiscard]] std::string Describe() const override { return "FlowProperty::WaitUntil"; }

  std::shared_ptr<PropertyState<T>> state_;
  UniqueFunction<bool(const T&)> predicate_;
  std::uint64_t began_at_ = 0;
};

}  // namespace detail

/// A value whose changes flows wait for. It belongs to the thread of the first World that uses it. When it is
/// destroyed its waiters get SignalClosed.
template <class T>
class FlowProperty {
 public:
  FlowProperty() : FlowProperty(T{}) {}
  explicit FlowProperty(T initial)
      : state_(std::make_shared<detail::PropertyState<T>>(std::move(initial), changed_.state_)) {}
  FlowProperty(const FlowProperty&) = delete;
  FlowProperty& operator=(const FlowProperty&) = delete;
  ~FlowProperty() {
    state_->destroyed = true;
    detail::FailAsClosed(state_->waiters);
  }

  [[nodiscard]] const T& Value() const {
    state_->changed->Check("FlowProperty::Value");
    return state_->value;
  }

  /// Does nothing for an equal value. Otherwise tests the waiters' predicates, in order, then emits Changed.
  void Set(T value) {
    state_->changed->Check("FlowProperty::Set");
    if constexpr (std::equality_comparable<T>) {
      if (state_->value == value) return;
    }
    const auto state = state_;  // A predicate may destroy the property.
    state->value = value;
    state->unannounced.push_back(std::move(value));
    ++state->version;
    if (state->unannounced.size() > 1) return;
    try {
      state->Announce();
    } catch (...) {
      state->unannounced.clear();
      throw;
    }
  }

  /// The first value that `predicate` accepts, starting with the present one. What it throws is thrown at the await.
  FlowTask<T> WaitUntil(UniqueFunction<bool(const T&)> predicate) {
    state_->changed->Check("FlowProperty::WaitUntil");
    return MakeWait<detail::PropertyWait<T>>(state_, std::move(predicate));
  }

  /// Emits each new value.
  Signal<T>& Changed() { return changed_; }

 private:
  Signal<T> changed_;
  std::shared_ptr<detail::PropertyState<T>> state_;
};

}  // namespace troupe
