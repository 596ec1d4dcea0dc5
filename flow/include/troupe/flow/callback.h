// Awaiting work that reports through a callback, on any thread.
#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/flow/wait.h>

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

namespace troupe {
namespace detail {

class Inbox;

/// What a callback wait shares with its Completer. The outcome is written once, by the thread that claims it.
class CallbackCore : public std::enable_shared_from_this<CallbackCore> {
 public:
  explicit CallbackCore(bool borrows) noexcept : borrows_(borrows) {}
  CallbackCore(const CallbackCore&) = delete;
  CallbackCore& operator=(const CallbackCore&) = delete;
  virtual ~CallbackCore() = default;

  // From any thread.
  bool Claim() noexcept { return !claimed_.exchange(true); }
  /// Sends the claimed outcome: `error`, or else the stored value, or else that the Completer was dropped.
  void Send(std::exception_ptr error);
  /// Sends an outcome that came after the first to where undelivered ones go.
  void SendSpare(CallbackCore& spare, std::exception_ptr error) const;

  // On the World's thread.
  void Begin(Node& wait, const UniqueFunction<void(std::stop_token)>& start);
  bool ReadyToEnd();

 protected:
  [[nodiscard]] virtual bool HasValue() const = 0;
  virtual void MoveValueTo(Node& wait) = 0;
  virtual void DiscardOwnValue() = 0;

 private:
  class Delivery;
  void Deliver();
  void GiveUp() noexcept;

  const bool borrows_;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> sent_ = false;
  std::exception_ptr error_;
  std::shared_ptr<Inbox> inbox_;
  std::stop_source stop_;

  Node* wait_ = nullptr;  // Null once the wait needs nothing more from the work.
  std::string path_;      // Of a cancelled wait, for the report of a late error.
  bool starting_ = false;
  bool sent_inline_ = false;
  bool lingering_ = false;
};

template <class T>
class CallbackState final : public CallbackCore {
 public:
  using OnDiscard = UniqueFunction<void(Stored<T>)>;

  CallbackState(bool borrows, OnDiscard on_discard) : CallbackCore(borrows), on_discard_(std::move(on_discard)) {}

  void Discard(std::optional<Stored<T>>& unwanted) const {
    if (auto taken = std::exchange(unwanted, std::nullopt); taken && on_discard_) on_discard_(std::move(*taken));
  }

  /// The first outcome goes to the wait, and a later one the way of any that nobody receives.
  static bool Finish(const std::shared_ptr<CallbackState>& self, std::optional<Stored<T>> value,
                     std::exception_ptr error) {
    if (self->Claim()) {
      if (value) self->value_.emplace(std::move(*value));
      self->Send(std::move(error));
      return true;
    }
    auto spare = std::make_shared<CallbackState>(false, [self](Stored<T> late) {
      if (self->on_discard_) self->on_discard_(std::move(late));
    });
    if (value) spare->value_.emplace(std::move(*value));
    self->SendSpare(*spare, std::move(error));
    return false;
  }

 private:
  [[nodiscard]] bool HasValue() const override { return value_.has_value(); }
  void MoveValueTo(Node& wait) override {
    if (auto taken = std::exchange(value_, std::nullopt)) static_cast<FlowWait<T>&>(wait).Resolve(std::move(*taken));
  }
  void DiscardOwnValue() override { Discard(value_); }

  OnDiscard on_discard_;
  std::optional<Stored<T>> value_;
};

}  // namespace detail

/// Ends one FromCallback wait, from any thread. Copies share the wait, and the first outcome counts. Dropping the last
/// copy unused fails the flow with FlowMisuse, or, after a cancel, just says that the work has stopped. It may outlive
/// the World.
template <class T = void>
class Completer {
 public:
  Completer() noexcept = default;
  explicit Completer(std::shared_ptr<detail::CallbackState<T>> state)
      : owner_(std::make_shared<Owner>(std::move(state))) {}

  /// Each is true if it gave the first outcome. A value that nobody receives goes to `on_discard`, and such an error
  /// is reported as undelivered.
  bool Complete(detail::Stored<T> value) const {
    return Finish(std::optional<detail::Stored<T>>(std::in_place, std::move(value)), nullptr);
  }
  bool Complete() const
    requires std::is_void_v<T>
  {
    return Complete({});
  }
  bool Fail(std::exception_ptr error) const {
    if (!error) throw FlowMisuse("Completer::Fail needs an error: pass std::current_exception() inside a catch block");
    return Finish(std::nullopt, std::move(error));
  }

 private:
  struct Owner {
    explicit Owner(std::shared_ptr<detail::CallbackState<T>> shared) : state(std::move(shared)) {}
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() {
      if (state->Claim()) state->Send(nullptr);
    }

    std::shared_ptr<detail::CallbackState<T>> state;
  };

  [[nodiscard]] bool Finish(std::optional<detail::Stored<T>> value, std::exception_ptr error) const {
    if (!owner_) throw FlowMisuse("this Completer is empty or moved from: use the one that FromCallback gave");
    const auto state = owner_->state;  // Once the outcome is sent, the flow may destroy this Completer.
    return detail::CallbackState<T>::Finish(state, std::move(value), std::move(error));
  }

  std::shared_ptr<Owner> owner_;
};

namespace detail {

template <class T, class Start>
class CallbackWait final : public FlowWait<T> {
 public:
  CallbackWait(Start start, bool borrows, typename CallbackState<T>::OnDiscard on_discard)
      : start_(std::move(start)), state_(std::make_shared<CallbackState<T>>(borrows, std::move(on_discard))) {}

 private:
  void Begin() override {
    state_->Begin(*this, [this]([[maybe_unused]] std::stop_token stop) {
      if constexpr (std::is_invocable_v<Start&, Completer<T>, std::stop_token>) {
        start_(Completer<T>(state_), std::move(stop));
      } else {
        start_(Completer<T>(state_));
      }
    });
  }
  bool ReadyToEnd() override { return state_->ReadyToEnd(); }
  void DiscardValue() override { state_->Discard(this->stored_value); }
  [[nodiscard]] std::string Describe() const override { return "FromCallback"; }

  Start start_;
  std::shared_ptr<CallbackState<T>> state_;
};

}  // namespace detail

/// Calls `start(Completer<T>, std::stop_token)` when the wait starts. The flow resumes on the World's thread: at once
/// if `start` itself completes, otherwise through the inbox. Cancelling fires the stop token and does not wait, so the
/// work must not point into the flow. `on_discard` runs on the World's thread, or on the completing one after Dispose.
template <class T = void, class Start>
FlowTask<T> FromCallback(Start start, typename detail::CallbackState<T>::OnDiscard on_discard = {}) {
  return MakeWait<detail::CallbackWait<T, Start>>(std::move(start), false, std::move(on_discard));
}

/// As FromCallback, for work that points into the flow. Cancelling fires the stop token and keeps the frames alive
/// until the Completer is used or dropped. Dispose blocks until then, so that must not need the World's thread.
template <class T = void, class Start>
FlowTask<T> FromBorrowingCallback(Start start, typename detail::CallbackState<T>::OnDiscard on_discard = {}) {
  return MakeWait<detail::CallbackWait<T, Start>>(std::move(start), true, std::move(on_discard));
}

}  // namespace troupe
