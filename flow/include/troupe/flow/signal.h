#pragma once

#include <troupe/flow/detail/source.h>
#include <troupe/flow/subscription.h>

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace troupe {
namespace detail {

template <class T>
struct SignalState : Affinity {
  void Emit(Stored<T> value) {
    while (Receiver<T>* receiver = waiters.Front()) {
      if (waiters.After(*receiver) == nullptr && subscriptions.Empty()) {
        receiver->Unlink();
        receiver->Give(std::move(value));
        return;
      }
      if (receiver->Wanted()) receiver->Give(Copy(value));  // If the copy throws, it is still waiting.
      receiver->Unlink();
    }
    bool told = true;
    for (auto* next = subscriptions.Front(); next != nullptr;) {
      auto* subscription = std::exchange(next, subscriptions.After(*next));
      told &= subscription->Record(next == nullptr ? std::move(value) : Copy(value));  // NOLINT(*-use-after-move)
    }
    if (!told) throw SubscriptionOverflow();
  }

  void Close() {
    closed = true;
    while (Receiver<T>* receiver = waiters.PopFront()) receiver->GiveClosed();
    while (SubscriptionState<T>* subscription = subscriptions.Front()) subscription->Close();
  }

  static Stored<T> Copy(const Stored<T>& value) {
    if constexpr (std::is_copy_constructible_v<Stored<T>>) {
      return value;
    } else {
      throw FlowMisuse("a value that cannot be copied has room for one receiver: emit a std::shared_ptr instead");
    }
  }

  List<Receiver<T>> waiters;
  List<SubscriptionState<T>> subscriptions;
  bool closed = false;
};

template <class T, bool kOrClosed>
class SignalWait final : public ReceiverWait<T, kOrClosed> {
 public:
  explicit SignalWait(std::shared_ptr<SignalState<T>> state) : state_(std::move(state)) {}

 private:
  void Begin() override {
    state_->BindTo(*this, "Signal::Next");
    if (state_->closed) {
      this->Receiving().GiveClosed();
    } else {
      state_->waiters.PushBack(this->Receiving());
    }
  }
  [[nodiscard]] std::string Describe() const override { return "Signal::Next"; }

  std::shared_ptr<SignalState<T>> state_;
};

}  // namespace detail

/// An event that flows wait for. It belongs to the thread of the first World that uses it; only the FromAnyThread
/// functions may be called elsewhere. Destroying it closes it.
template <class T = void>
class Signal {
 public:
  Signal() = default;
  /// Names the World whose inbox the FromAnyThread functions use.
  explicit Signal(FlowWorld& world) { state_->BindTo(world); }
  Signal(Signal&&) noexcept = default;
  Signal& operator=(Signal&& other) noexcept {
    if (auto old = std::exchange(state_, std::move(other.state_))) old->Close();
    return *this;
  }
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal() {
    if (state_) state_->Close();
  }

  /// Gives `value` to the flows waiting now, then to the subscriptions. They resume later, through the queue.
  void Emit(detail::Stored<T> value) {
    detail::SignalState<T>& state = *Checked("Signal::Emit");
    if (state.closed) throw FlowMisuse("Emit on a closed Signal: test IsClosed() first, or close it later");
    state.Emit(std::move(value));
  }
  void Emit()
    requires std::is_void_v<T>
  {
    Emit({});
  }

  /// The first value emitted after this wait starts. Throws SignalClosed. A value that a cancelled wait took is
  /// lost; Subscribe to miss none.
  FlowTask<T> Next() { return MakeWait<detail::SignalWait<T, false>>(Checked("Signal::Next")); }
  /// As Next, with nullopt in place of SignalClosed.
  FlowTask<std::optional<detail::Stored<T>>> NextOrClosed() {
    return MakeWait<detail::SignalWait<T, true>>(Checked("Signal::NextOrClosed"));
  }

  Subscription<T> Subscribe(Buffer buffer) {
    Checked("Signal::Subscribe")->BindHere();
    auto subscription = std::make_shared<detail::SubscriptionState<T>>(buffer, state_);
    if (state_->closed) {
      subscription->Close();
    } else {
      state_->subscriptions.PushBack(*subscription);
    }
    return Subscription<T>(std::move(subscription));
  }

  void Close() { Checked("Signal::Close")->Close(); }
  [[nodiscard]] bool IsClosed() const { return Checked("Signal::IsClosed")->closed; }

  /// Emits at the World's next intake, unless the signal is closed or destroyed by then.
  void EmitFromAnyThread(detail::Stored<T> value) const {
    auto emit = [weak = std::weak_ptr(State()), value = std::move(value)]() mutable {
      if (const auto state = weak.lock(); state && !state->closed) state->Emit(std::move(value));
    };
    state_->Post(std::move(emit), /*perishable=*/true);
  }
  void EmitFromAnyThread() const
    requires std::is_void_v<T>
  {
    EmitFromAnyThread({});
  }

  /// Closes at the World's next intake.
  void CloseFromAnyThread() const {
    auto close = [weak = std::weak_ptr(State())] {
      if (const auto state = weak.lock()) state->Close();
    };
    state_->Post(std::move(close), /*perishable=*/false);
  }

 private:
  template <class>
  friend class FlowProperty;
  using Shared = std::shared_ptr<detail::SignalState<T>>;

  [[nodiscard]] const Shared& State() const {
    if (!state_) throw FlowMisuse("this Signal was moved from: use the one that it was moved to");
    return state_;
  }
  [[nodiscard]] const Shared& Checked(std::string_view caller) const {
    State()->Check(caller);
    return state_;
  }

  Shared state_ = std::make_shared<detail::SignalState<T>>();
};

}  // namespace troupe
