#pragma once

#include <troupe/net/deadline_heap.h>

#include "budget.h"
#include "socket.h"
#include "system/asio_thread.h"
#include "tls/context.h"

namespace troupe::net::kcp {

// What the KCP connections of one network thread share: buffers for system calls, and one heap of deadlines. It runs
// after each step of the thread, so that whatever the step wrote leaves together. It lives as long as the thread.
class Pump final : public AsioThread::Hook {
 public:
  // Something that has work after a step or at a time. It must be destroyed on the thread, outside Run.
  class Task : public DeadlineEntry {
   public:
    explicit Task(Pump& pump) : pump_(pump) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;

    // Asks for a Run after the current step.
    void Touch();

   protected:
    ~Task();
    // Returns when it next needs a Run, unless it is touched first.
    virtual Instant Run(Instant now) = 0;

    Pump& pump_;

   private:
    friend class Pump;
    static constexpr size_t kUntouched = SIZE_MAX;
    size_t touched_at_ = kUntouched;
  };

  // Hands a socket's datagrams to its owner for as long as it lives.
  class Watch final : private ReadySet::Member {
   public:
    class Owner {
     public:
      virtual void OnPacket(const Packet& packet, const Path& from, Instant now) = 0;
      // What ICMP said of a connected socket's peer.
      virtual void OnError(int /*error*/, Instant /*now*/) {}

     protected:
      ~Owner() = default;
    };

    // Throws std::system_error.
    Watch(Pump& pump, const Socket& socket, Owner& owner);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    // Sends what waits, so that the socket can be closed.
    ~Watch();

   private:
    void OnReady(uint32_t events) override;

    Pump& pump_;
    const Socket& socket_;
    Owner& owner_;
  };

  explicit Pump(AsioThread& thread);

  AsioThread& Thread() { return thread_; }
  void Send(const Socket& socket, const Path* to, std::string_view datagram) { outbound_.Add(socket, to, datagram); }
  // Throws std::runtime_error if the settings are bad.
  const tls::ClientContext& ClientContext();

  Instant AfterStep() override;

  Budget sending;    // Bytes that await an acknowledgement.
  Budget receiving;  // Segments that came early, or while nobody reads.

 private:
  AsioThread& thread_;
  std::vector<Task*> touched_;  // Null where one has been destroyed.
  DeadlineHeap deadlines_;
  std::optional<tls::ClientContext> client_context_;
  Inbound inbound_;
  Outbound outbound_;
};

}  // namespace troupe::net::kcp
