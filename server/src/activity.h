#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace troupe::kernel {

// Tells a Server that is shutting down when its Scenes have nothing left to do. Mail that is on its way counts, in the
// same word as the Scenes, because a handler may start work in a Scene that has already gone quiet.
class Activity {
 public:
  explicit Activity(std::function<void()> on_change) : on_change_(std::move(on_change)) {}

  void Add(int64_t busy_scenes, int64_t mail) {
    if (busy_scenes == 0 && mail == 0) return;
    const int64_t change = (busy_scenes * kScene) + mail;
    if ((count_.fetch_add(change) + change) < kScene && watched_) on_change_();
  }

  void Watch() { watched_ = true; }
  bool NoBusyScene() const { return count_ < kScene; }
  bool Quiet() const { return count_ == 0; }

 private:
  static constexpr int64_t kScene = int64_t{1} << 32;

  std::atomic<int64_t> count_ = 0;
  std::atomic<bool> watched_ = false;
  std::function<void()> on_change_;
};

}  // namespace troupe::kernel
