#include "threads.h"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <troupe/net/signal_stack.h>

namespace troupe::net {

std::thread StartNamedThread(const std::string& name, std::function<void()> body) {
  constexpr size_t kMostNameBytes = 15;
  // spdlog makes its logger on first use, under a guard that ThreadSanitizer cannot see in a prebuilt library.
  spdlog::default_logger_raw();
  return std::thread([name = name.substr(0, kMostNameBytes), body = std::move(body)] {
    pthread_setname_np(pthread_self(), name.c_str());
    const SignalStack signal_stack;
    body();
  });
}

timespec ToTimespec(Instant time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {seconds.time_since_epoch().count(), std::chrono::nanoseconds(time - seconds).count()};
}

SleepingThread::SleepingThread(Actor& actor) : actor_(actor) { sem_init(&semaphore_, 0, 0); }

SleepingThread::~SleepingThread() { sem_destroy(&semaphore_); }

void SleepingThread::Wake() {
  if (state_.Notify()) sem_post(&semaphore_);
}

bool SleepingThread::RunUntil(const std::function<bool()>& done, Instant deadline) {
  while (true) {
    state_.Awaken();
    const Instant next = actor_.Step();
    if (done()) return true;
    if (deadline != kNever && deadline <= std::chrono::steady_clock::now()) return false;
    Sleep(std::min(next, deadline));
  }
}

// May return early: after a signal, or for a post that an earlier timeout left behind.
void SleepingThread::Sleep(Instant until) {
  if (until != kNever && until <= std::chrono::steady_clock::now()) return;
  if (!state_.TrySleep()) return;
  if (until == kNever) {
    sem_wait(&semaphore_);
    return;
  }
  const timespec time = ToTimespec(until);
  sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &time);
}

OwnThread::OwnThread(const std::string& name, Actor& actor)
    : SleepingThread(actor), thread_(StartNamedThread(name, [this] {
        while (!Woken()) Sleep(kNever);
        RunUntil([this] { return stop_.load(); }, kNever);
      })) {}

OwnThread::~OwnThread() {
  stop_ = true;
  Wake();
  thread_.join();
}

}  // namespace troupe::net
