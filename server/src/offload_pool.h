#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/net/platform.h>

#include <list>
#include <map>
#include <mutex>

namespace troupe::kernel {

// The threads for blocking work, each started when a job first needs it. Any thread may call it.
class OffloadPool {
 public:
  using Ticket = uint64_t;

  OffloadPool(net::Platform& platform, size_t most_threads, size_t most_waiting)
      : platform_(platform), most_threads_(most_threads), most_waiting_(most_waiting) {}

  // Jobs begin in order, and must not throw. Throws RpcError if the queue is full.
  Ticket Submit(UniqueFunction<void()> job);
  // Destroys the job, unless it has begun.
  void Withdraw(Ticket ticket);

 private:
  // Unlike other actors it blocks, which is why it has a thread to itself.
  struct Hand final : net::Actor {
    Hand(OffloadPool& pool, const std::string& name) : pool(pool), thread(pool.platform_.StartThread(name, *this)) {}
    Instant Step() override { return pool.RunOne(*this) ? pool.platform_.Now() : kNever; }

    OffloadPool& pool;
    bool idle = false;
    const std::unique_ptr<net::Thread> thread;
  };

  bool RunOne(Hand& hand);
  void CallAHand();

  net::Platform& platform_;
  const size_t most_threads_;
  const size_t most_waiting_;

  std::mutex mutex_;
  std::map<Ticket, UniqueFunction<void()>> waiting_;
  Ticket last_ticket_ = 0;
  size_t running_ = 0;
  std::list<Hand> hands_;  // Last, so that the threads end first.
};

}  // namespace troupe::kernel
