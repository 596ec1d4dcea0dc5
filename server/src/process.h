// What a Main function does to the whole process.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <functional>

namespace troupe {

// While it exists, SIGTERM and SIGINT call `stop`, which must be async-signal-safe. One at a time.
class StopOnSignals {
 public:
  explicit StopOnSignals(std::function<void()> stop);
  StopOnSignals(const StopOnSignals&) = delete;
  StopOnSignals& operator=(const StopOnSignals&) = delete;
  ~StopOnSignals();

 private:
  static constexpr std::array kSignals = {SIGTERM, SIGINT};
  const std::function<void()> stop_;
  std::array<struct sigaction, kSignals.size()> before_{};
};

// Raises the soft limit on open files to the hard one, and returns it.
uint64_t RaiseDescriptorLimit();

}  // namespace troupe
