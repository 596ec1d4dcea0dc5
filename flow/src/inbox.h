#pragma once

#include <troupe/flow/detail/node.h>
#include <troupe/flow/unique_function.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string_view>
#include <vector>

namespace troupe::detail {

/// The node whose code this thread is running, or null. Its address also identifies the thread.
extern constinit thread_local Node* current_node;

/// The part of a World that other threads may touch. Handles, signals and completers keep it past the World's end.
class Inbox {
 public:
  using Batch = std::vector<UniqueFunction<void()>>;

  explicit Inbox(Scheduler& world) noexcept : world_(&world) {}

  // From any thread.
  [[nodiscard]] bool OnThread() const noexcept { return thread_.load(std::memory_order_relaxed) == &current_node; }
  [[nodiscard]] bool Closed() const noexcept { return closed_.load(std::memory_order_acquire); }
  /// Throws FlowMisuse, naming `caller`, off the World's thread, unless the World is disposed.
  void CheckThread(std::string_view caller) const {
    if (!OnThread() && !Closed()) [[unlikely]]
      ThrowWrongThread(caller);
  }
  bool Post(UniqueFunction<void()> callback);
  /// The World, if it is not gone and this is its thread.
  [[nodiscard]] Scheduler* WorldHere() const noexcept { return OnThread() ? world_.load() : nullptr; }
  void BindToThisThread() noexcept { thread_.store(&current_node, std::memory_order_relaxed); }

  // On the World's thread.
  [[nodiscard]] bool HasPosts() const noexcept { return has_posts_.load(std::memory_order_acquire); }
  /// Whether the host has been woken since the last Take.
  [[nodiscard]] bool Signalled() const noexcept { return signalled_.load(std::memory_order_acquire); }
  /// Swaps the posts with the empty `batch`.
  void Take(Batch& batch);
  void Wake() {
    if (wake_ && !Signalled()) Signal(std::unique_lock(mutex_));
  }
  void SetWake(UniqueFunction<void()> wake);
  /// Refuses further posts, waits for wake calls in progress, and destroys what is still posted.
  void Close();

 private:
  [[noreturn]] static void ThrowWrongThread(std::string_view caller);
  void Signal(std::unique_lock<std::mutex> lock);

  std::atomic<Node**> thread_ = &current_node;
  std::atomic<Scheduler*> world_;

  // Written under the mutex.
  std::mutex mutex_;
  std::condition_variable wakes_over_;
  std::atomic<bool> has_posts_ = false;
  std::atomic<bool> signalled_ = false;
  std::atomic<bool> closed_ = false;
  int wakes_in_progress_ = 0;
  bool has_run_ = false;
  UniqueFunction<void()> wake_;
  Batch posts_;
};

}  // namespace troupe::detail
