#pragma once

#include <troupe/flow/detail/source.h>
#include <troupe/flow/wait.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace troupe {

/// How many values a subscription keeps, and what happens to one more.
class Buffer {
 public:
  enum class Overflow : std::uint8_t { kDropOldest, kDropNewest, kFail };

  static Buffer DropOldest(std::ptrdiff_t capacity) { return {Overflow::kDropOldest, capacity}; }
  static Buffer DropNewest(std::ptrdiff_t capacity) { return {Overflow::kDropNewest, capacity}; }
  /// One more faults the scope that subscribed with SubscriptionOverflow.
  static Buffer Fail(std::ptrdiff_t capacity) { return {Overflow::kFail, capacity}; }
  static Buffer Latest() { return DropOldest(1); }

  [[nodiscard]] Overflow WhenFull() const { return overflow_; }
  [[nodiscard]] std::size_t Capacity() const { return capacity_; }

 private:
  Buffer(Overflow overflow, std::ptrdiff_t capacity)
      : overflow_(overflow), capacity_(static_cast<std::size_t>(capacity)) {
    if (capacity < 1)
      throw FlowMisuse("a subscription's buffer holds at least one value: pass a capacity of 1 or more");
  }

  Overflow overflow_;
  std::size_t capacity_;
};

namespace detail {

/// A wait's result for `Next`, or for `NextOrClosed` if kOrClosed.
template <class T, bool kOrClosed>
using NextResult = std::conditional_t<kOrClosed, std::optional<Stored<T>>, T>;

/// Lets a source serve both kinds of wait from one list. The waits in it are not always still wanted.
template <class T>
struct Receiver : Link {
  Receiver() = default;
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  virtual ~Receiver() = default;

  [[nodiscard]] virtual bool Wanted() const = 0;
  virtual void Give(Stored<T>&& value) = 0;
  virtual void GiveClosed() = 0;

  std::uint64_t serial = 0;  // Of the value given, in its subscription.
};

template <class T, bool kOrClosed>
class ReceiverWait : public FlowWait<NextResult<T, kOrClosed>> {
 protected:
  struct Port final : Receiver<T> {
    explicit Port(ReceiverWait& owner) : wait(owner) {}
    [[nodiscard]] bool Wanted() const override { return !wait.Marked(); }
    void Give(Stored<T>&& value) override { wait.Resolve(std::move(value)); }
    void GiveClosed() override {
      if constexpr (kOrClosed) {
        wait.Resolve(std::nullopt);
      } else {
        wait.Fail(std::make_exception_ptr(SignalClosed()));
      }
    }

    ReceiverWait& wait;
  };

  void Abandon() noexcept override { port_.Unlink(); }
  Port& Receiving() { return port_; }

 private:
  Port port_{*this};
};

template <class T>
class SubscriptionState : public Link {
 public:
  SubscriptionState(Buffer buffer, std::shared_ptr<Affinity> affinity)
      : buffer_(buffer),
        affinity_(std::move(affinity)),
        scope_(buffer.WhenFull() == Buffer::Overflow::kFail ? SubscribingScope() : NodeRef()) {}

  [[nodiscard]] Affinity& Owner() const { return *affinity_; }
  [[nodiscard]] std::size_t Count() const { return values_.size(); }

  /// False if it overflowed and there was nobody to tell.
  bool Record(Stored<T> value) {
    Serve();
    if (values_.size() >= buffer_.Capacity() && buffer_.WhenFull() == Buffer::Overflow::kFail) {
      return std::exchange(overflowed_, true) || RaiseOverflow(scope_.Get(), affinity_->World());
    }
    overflowed_ = false;
    values_.push_back({++last_serial_, std::move(value)});
    Serve();
    return true;
  }

  /// Takes back a value that nobody received. Serve must follow.
  void Restore(std::uint64_t serial, Stored<T>&& value) {
    if (dropped_) return;
    const auto place = std::find_if(values_.begin(), values_.end(), [&](const Item& it) { return it.serial > serial; });
    values_.insert(place, {serial, std::move(value)});
  }

  void Wait(Receiver<T>& receiver) {
    waiters_.PushBack(receiver);
    Serve();
  }

  /// Gives values to waiters, oldest to oldest, then fits the rest to the buffer.
  void Serve() {
    while (!waiters_.Empty() && (closed_ || !values_.empty())) {
      Receiver<T>& receiver = *waiters_.PopFront();
      if (!receiver.Wanted()) continue;
      if (values_.empty()) {
        receiver.GiveClosed();
      } else {
        receiver.serial = values_.front().serial;
        receiver.Give(PopOldest());
      }
    }
    while (values_.size() > buffer_.Capacity() && buffer_.WhenFull() != Buffer::Overflow::kFail) {
      buffer_.WhenFull() == Buffer::Overflow::kDropOldest ? values_.pop_front() : values_.pop_back();
    }
  }

  Stored<T> PopOldest() {
    Stored<T> value = std::move(values_.front().value);
    values_.pop_front();
    return value;
  }

  void Close() {
    closed_ = true;
    Unlink();
    Serve();
  }

  void Drop() {
    dropped_ = true;
    values_.clear();
    scope_ = {};
    Close();
  }

 private:
  struct Item {
    std::uint64_t serial;
    Stored<T> value;
  };

  Buffer buffer_;
  std::shared_ptr<Affinity> affinity_;
  NodeRef scope_;
  List<Receiver<T>> waiters_;
  std::deque<Item> values_;
  std::uint64_t last_serial_ = 0;
  bool closed_ = false;
  bool dropped_ = false;
  bool overflowed_ = false;  // One error for each run of lost values.
};

template <class T, bool kOrClosed>
class SubscriptionWait final : public ReceiverWait<T, kOrClosed> {
 public:
  explicit SubscriptionWait(std::shared_ptr<SubscriptionState<T>> state) : state_(std::move(state)) {}

 private:
  void Begin() override {
    state_->Owner().BindTo(*this, "Subscription::Next");
    state_->Wait(this->Receiving());
  }

  // One unwinding may bring back several values, newest first, so waiters are served only when it is over.
  void DiscardValue() override {
    if (auto& held = this->stored_value; held && this->Receiving().serial != 0) {
      if constexpr (kOrClosed) {
        if (*held) state_->Restore(this->Receiving().serial, std::move(**held));
      } else {
        state_->Restore(this->Receiving().serial, std::move(*held));
      }
      AfterUnwinding(*this, [state = state_] { state->Serve(); });
    }
    this->stored_value.reset();
  }

  [[nodiscard]] std::string Describe() const override { return "Subscription::Next"; }

  std::shared_ptr<SubscriptionState<T>> state_;
};

}  // namespace detail

/// Records a signal's values from its creation until it is destroyed, which its waiters see as a close. It belongs to
/// the signal's thread and may outlive the signal.
template <class T = void>
class [[nodiscard]] Subscription {
 public:
  Subscription() noexcept = default;
  explicit Subscription(std::shared_ptr<detail::SubscriptionState<T>> state) noexcept : state_(std::move(state)) {}
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept {
    const Subscription old(std::exchange(state_, std::move(other.state_)));
    return *this;
  }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() {
    if (state_) state_->Drop();
  }

  /// The oldest value, at once if there is one. Throws SignalClosed once the signal is closed and the buffer is empty.
  /// If the wait is cancelled after taking a value, the value goes back to the front.
  FlowTask<T> Next() { return MakeWait<detail::SubscriptionWait<T, false>>(State("Subscription::Next")); }
  /// As Next, with nullopt in place of SignalClosed.
  FlowTask<std::optional<detail::Stored<T>>> NextOrClosed() {
    return MakeWait<detail::SubscriptionWait<T, true>>(State("Subscription::NextOrClosed"));
  }

  std::optional<detail::Stored<T>> TryTake() {
    if (State("Subscription::TryTake")->Count() == 0) return std::nullopt;
    return state_->PopOldest();
  }

  /// The number of values in the buffer.
  [[nodiscard]] std::size_t Count() const { return State("Subscription::Count")->Count(); }

 private:
  [[nodiscard]] const std::shared_ptr<detail::SubscriptionState<T>>& State(std::string_view caller) const {
    if (!state_) throw FlowMisuse("this Subscription is empty or moved from: get one from Signal::Subscribe");
    state_->Owner().Check(caller);
    return state_;
  }

  std::shared_ptr<detail::SubscriptionState<T>> state_;
};

}  // namespace troupe
