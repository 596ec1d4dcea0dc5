#include "inbox.h"

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {

constinit thread_local Node* current_node = nullptr;

void Inbox::ThrowWrongThread(std::string_view caller) {
  throw FlowMisuse(std::string(caller) +
                   " was called off its World's thread: use Post, Cancel, EmitFromAnyThread or a Completer from there");
}

bool Inbox::Post(UniqueFunction<void()> callback) {
  std::unique_lock lock(mutex_);
  if (Closed()) return false;
  posts_.push_back(std::move(callback));
  has_posts_.store(true, std::memory_order_release);
  Signal(std::move(lock));
  return true;
}

void Inbox::Signal(std::unique_lock<std::mutex> lock) {
  if (Signalled() || Closed()) return;
  signalled_.store(true, std::memory_order_release);
  if (!wake_) return;
  ++wakes_in_progress_;
  // Before its first intake, a World may be passing from this thread to another, so its state is not ours to touch.
  Scheduler* world = has_run_ ? WorldHere() : nullptr;
  lock.unlock();
  std::exception_ptr error;
  try {
    std::optional<HookCall> hook;
    if (world != nullptr) hook.emplace(*world);
    wake_();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  if (error) {
    posts_.emplace_back([error = std::move(error)] { std::rethrow_exception(error); });
    has_posts_.store(true, std::memory_order_release);
  }
  if (--wakes_in_progress_ == 0) wakes_over_.notify_all();
}

void Inbox::Take(Batch& batch) {
  const std::lock_guard lock(mutex_);
  batch.swap(posts_);
  has_run_ = true;
  has_posts_.store(false, std::memory_order_relaxed);
  signalled_.store(false, std::memory_order_relaxed);
}

void Inbox::SetWake(UniqueFunction<void()> wake) {
  std::unique_lock lock(mutex_);
  wakes_over_.wait(lock, [this] { return wakes_in_progress_ == 0; });
  std::swap(wake_, wake);
  signalled_.store(false, std::memory_order_relaxed);
}

void Inbox::Close() {
  Batch dropped;
  UniqueFunction<void()> wake;
  {
    std::unique_lock lock(mutex_);
    closed_.store(true, std::memory_order_release);
    wakes_over_.wait(lock, [this] { return wakes_in_progress_ == 0; });
    dropped.swap(posts_);
    wake = std::move(wake_);
    has_posts_.store(false, std::memory_order_relaxed);
  }
  dropped.clear();  // Completions among these still report to the World.
  world_.store(nullptr);
}

}  // namespace troupe::detail
