#include "alarm.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "threads.h"

namespace troupe::net {

// It is edge-triggered, so it is never read.
Alarm::Alarm(ReadySet& ready) : descriptor_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (descriptor_ < 0 || !ready.Watch(descriptor_, *this, 0, EPOLLIN | EPOLLET)) {
    throw std::system_error(errno, std::generic_category(), "cannot start a network thread");
  }
}

Alarm::~Alarm() { close(descriptor_); }

void Alarm::RingBy(Instant due) {
  if (due >= due_) return;
  due_ = due;
  const Instant earliest(Instant::duration(1));  // Zero would switch it off.
  const itimerspec setting{.it_interval = {}, .it_value = ToTimespec(std::max(due, earliest))};
  timerfd_settime(descriptor_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace troupe::net
