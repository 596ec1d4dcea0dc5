#pragma once

#include <atomic>
#include <cstdint>

namespace troupe::net {

// Lets a waker skip the system call unless the thread is really asleep.
class SleepState {
 public:
  // For a waker. True if the sleeper needs a signal.
  bool Notify() { return state_.exchange(State::kNotified) == State::kAsleep; }

  // For the sleeper, before it looks for work. True if it has been notified since the last call.
  bool Awaken() { return state_.exchange(State::kAwake) == State::kNotified; }

  // For the sleeper. False if there is new work.
  bool TrySleep() {
    State expected = State::kAwake;
    return state_.compare_exchange_strong(expected, State::kAsleep);
  }

  bool Notified() const { return state_.load(std::memory_order_relaxed) == State::kNotified; }

 private:
  enum class State : uint8_t { kAwake, kNotified, kAsleep };
  std::atomic<State> state_ = State::kAwake;
};

}  // namespace troupe::net
