#pragma once

#include <csignal>
#include <cstddef>
#include <memory>

namespace troupe::net {

// Gives the calling thread a second stack, so that a signal handler can still run when the first has overflowed.
// Destroy it on the same thread.
class SignalStack {
 public:
  SignalStack() {
    const stack_t stack{.ss_sp = memory_.get(), .ss_flags = 0, .ss_size = kBytes};
    sigaltstack(&stack, &before_);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() { sigaltstack(&before_, nullptr); }

 private:
  static constexpr size_t kBytes = size_t{256} << 10;  // Address space only, until a signal comes.

  std::unique_ptr<char[]> memory_ = std::make_unique_for_overwrite<char[]>(kBytes);
  stack_t before_{};
};

}  // namespace troupe::net
