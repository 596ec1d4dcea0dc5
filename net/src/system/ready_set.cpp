#include "ready_set.h"

#include <system_error>

namespace troupe::net {

ReadySet::ReadySet(boost::asio::io_context& io) : epoll_(io), events_() {
  const int descriptor = epoll_create1(EPOLL_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot start a network thread");
  epoll_.assign(descriptor);
  Wait();
}

bool ReadySet::Watch(int descriptor, Member& member, uint32_t before, uint32_t after) {
  if (before == after) return true;
  epoll_event event{after, {.ptr = &member}};
  const int change = after == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  return epoll_ctl(epoll_.native_handle(), before == 0 ? EPOLL_CTL_ADD : change, descriptor, &event) == 0;
}

void ReadySet::Wait() {
  epoll_.async_wait(boost::asio::posix::descriptor_base::wait_read, [this](boost::system::error_code error) {
    if (error) return;
    const int count = epoll_wait(epoll_.native_handle(), events_.data(), static_cast<int>(events_.size()), 0);
    for (int i = 0; i < count; ++i) static_cast<Member*>(events_[i].data.ptr)->OnReady(events_[i].events);
    Wait();
  });
}

}  // namespace troupe::net
