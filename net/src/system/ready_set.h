#pragma once

#include <sys/epoll.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <cstdint>

namespace troupe::net {

// Tells which of many descriptors are ready, and runs an io_context beside them.
//
// An Asio read per socket would cost an operation object for each idle connection and, because Asio's reactor is
// edge-triggered, a second system call for each read. This set is level-triggered, so one recv is enough.
class ReadySet {
 public:
  class Member {
   public:
    // Must not destroy any member.
    virtual void OnReady(uint32_t events) = 0;

   protected:
    ~Member() = default;
  };

  explicit ReadySet(boost::asio::io_context& io);

  // Changes the epoll events that a descriptor waits for; 0 means not in the set. False if the kernel refuses.
  bool Watch(int descriptor, Member& member, uint32_t before, uint32_t after);

  // Calls some of the members and Asio handlers that are ready. With `may_sleep` it waits for the first. It does not
  // notice a handler that another thread posts meanwhile, unless a member becomes ready too.
  void Dispatch(bool may_sleep);

 private:
  void SleepInAsio();

  boost::asio::io_context& io_;
  boost::asio::posix::stream_descriptor epoll_;
  std::array<epoll_event, 1024> events_;
  bool asio_watches_ = false;
};

}  // namespace troupe::net
