#include "process.h"

#include <sys/resource.h>

#include <atomic>
#include <cerrno>

namespace troupe {
namespace {

std::atomic<const std::function<void()>*> on_stop = nullptr;

}  // namespace

StopOnSignals::StopOnSignals(std::function<void()> stop) : stop_(std::move(stop)) {
  on_stop = &stop_;
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    const int saved = errno;
    if (const std::function<void()>* call = on_stop) (*call)();
    errno = saved;
  };
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &before_[i]);
}

StopOnSignals::~StopOnSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  on_stop = nullptr;
}

uint64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace troupe
