#pragma once

#include <troupe/flow/detail/source.h>
#include <troupe/flow/wait.h>

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace troupe {

/// A value that is set once and awaited any number of times. It belongs to the thread of the first World that uses it.
template <class T = void>
class Once {
 public:
  Once() = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;
  ~Once() {
    state_->destroyed = true;
    detail::FailAsClosed(state_->waiters);
  }

  void Set(detail::Stored<T> value) {
    if (IsSet()) throw FlowMisuse("a Once is set once: test IsSet() first, or use a FlowProperty");
    const auto& stored = state_->value.emplace(std::move(value));
    while (detail::Node* wait = state_->waiters.PopFront()) static_cast<OnceWait*>(wait)->Resolve(stored);
  }
  void Set()
    requires std::is_void_v<T>
  {
    Set({});
  }

  [[nodiscard]] bool IsSet() const {
    state_->Check("Once");
    return state_->value.has_value();
  }

  /// A copy of the value, at once if it is set. Throws SignalClosed if the Once is destroyed unset.
  FlowTask<T> Wait() {
    state_->Check("Once::Wait");
    return MakeWait<OnceWait>(state_);
  }

 private:
  struct State : detail::Affinity {
    std::optional<detail::Stored<T>> value;
    detail::List<detail::Node> waiters;
    bool destroyed = false;
  };

  class OnceWait final : public FlowWait<T> {
   public:
    explicit OnceWait(std::shared_ptr<State> state) : state_(std::move(state)) {}

   private:
    void Begin() override {
      state_->BindTo(*this, "Once::Wait");
      if (const auto& value = state_->value) return this->Resolve(*value);
      if (state_->destroyed) throw SignalClosed();
      state_->waiters.PushBack(*this);
    }
    [[nodiscard]] std::string Describe() const override { return "Once::Wait"; }

    std::shared_ptr<State> state_;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace troupe
