#pragma once

#include <troupe/net/platform.h>

#include <atomic>
#include <map>

#include "worker.h"

namespace troupe::kernel {

// Logs each Scene that stays in one piece of a game's code for the stuck_after setting, while it is still there. Its
// thread sleeps for as long as no Scene runs.
class Watchdog final : public net::Actor {
 public:
  // It does nothing in a Client, in a simulation, or if stuck_after is 0.
  explicit Watchdog(Runtime& runtime);

  // For a Worker, after it has said which Scene it is running.
  void NoteRunning() {
    if (!watching_) Alert();
  }

  Instant Step() override;

 private:
  void Alert();
  void Report(const Worker& worker, const Worker::Progress& progress);

  Runtime& runtime_;
  std::atomic<bool> watching_ = true;  // Whether a Scene that starts now needs no Alert.
  std::atomic<bool> alerted_ = false;
  std::map<const Worker*, Instant> reported_;
  std::unique_ptr<net::Thread> thread_;
};

}  // namespace troupe::kernel
