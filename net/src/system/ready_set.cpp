#include "ready_set.h"

#include <system_error>
#include <utility>

namespace troupe::net {

ReadySet::ReadySet(boost::asio::io_context& io) : io_(io), epoll_(io), events_() {
  const int descriptor = epoll_create1(EPOLL_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot start a network thread");
  epoll_.assign(descriptor);
}

bool ReadySet::Watch(int descriptor, Member& member, uint32_t before, uint32_t after) {
  if (before == after) return true;
  epoll_event event{after, {.ptr = &member}};
  const int change = after == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  return epoll_ctl(epoll_.native_handle(), before == 0 ? EPOLL_CTL_ADD : change, descriptor, &event) == 0;
}

// Asio has work only now and then, such as a dial. Without any it stops at once, and a round is one system call.
void ReadySet::Dispatch(bool may_sleep) {
  constexpr int kMostHandlers = 256;
  io_.restart();
  int handlers = 0;
  while (handlers < kMostHandlers && io_.poll_one() != 0) ++handlers;
  may_sleep = may_sleep && handlers == 0;
  if (may_sleep && !io_.stopped()) {
    SleepInAsio();
    may_sleep = false;
  }
  const int count =
      epoll_wait(epoll_.native_handle(), events_.data(), static_cast<int>(events_.size()), may_sleep ? -1 : 0);
  for (int i = 0; i < count; ++i) static_cast<Member*>(events_[i].data.ptr)->OnReady(events_[i].events);
}

void ReadySet::SleepInAsio() {
  if (!std::exchange(asio_watches_, true)) {
    epoll_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                      [this](boost::system::error_code /*error*/) { asio_watches_ = false; });
  }
  io_.run_one();
}

}  // namespace troupe::net
