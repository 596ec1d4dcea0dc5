#pragma once

#include <semaphore.h>
#include <troupe/net/platform.h>

#include <thread>

#include "sleep_state.h"

namespace troupe::net {

// Starts a thread under the name that top and gdb show, with a stack for signal handlers.
std::thread StartNamedThread(const std::string& name, std::function<void()> body);

timespec ToTimespec(Instant time);

// Steps an actor on the calling thread, and sleeps on a semaphore in between.
class SleepingThread : public HostThread {
 public:
  explicit SleepingThread(Actor& actor);
  ~SleepingThread() override;

  void Wake() override;
  bool RunUntil(const std::function<bool()>& done, Instant deadline) override;

 protected:
  void Sleep(Instant until);
  bool Woken() { return state_.Awaken(); }

 private:
  Actor& actor_;
  SleepState state_;
  sem_t semaphore_{};  // Unlike a condition variable, it may be posted from a signal handler.
};

class OwnThread final : public SleepingThread {
 public:
  OwnThread(const std::string& name, Actor& actor);
  ~OwnThread() override;

 private:
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace troupe::net
