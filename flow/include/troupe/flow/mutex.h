#pragma once

#include <troupe/flow/detail/source.h>
#include <troupe/flow/wait.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

namespace troupe {
namespace detail {

struct LockState {
  std::shared_ptr<Affinity> affinity;
  List<Node> waiters;
  bool held = false;
  bool closed = false;
  UniqueFunction<void()> on_free;
};

}  // namespace detail

/// Holds a FlowMutex until it is unlocked or destroyed, on the mutex's thread. It may outlive the mutex.
class [[nodiscard]] FlowLock {
 public:
  FlowLock() noexcept = default;
  explicit FlowLock(std::shared_ptr<detail::LockState> state) noexcept : state_(std::move(state)) {}
  FlowLock(FlowLock&&) noexcept = default;
  FlowLock& operator=(FlowLock&& other) noexcept {
    const FlowLock old(std::exchange(state_, std::move(other.state_)));
    return *this;
  }
  FlowLock(const FlowLock&) = delete;
  FlowLock& operator=(const FlowLock&) = delete;
  ~FlowLock() { PassOn(); }

  void Unlock();

 private:
  void PassOn() noexcept;

  std::shared_ptr<detail::LockState> state_;
};

namespace detail {

/// Takes the lock for `wait`, or joins its queue.
void Acquire(const std::shared_ptr<LockState>& state, FlowWait<FlowLock>& wait);
void CloseLock(LockState& state);

}  // namespace detail

/// Excludes flows from each other across awaits: first come, first served, and never taken from its holder. It is not
/// reentrant, and belongs to the thread of the first World that uses it.
class FlowMutex {
 public:
  using Guard = FlowLock;

  FlowMutex();
  FlowMutex(const FlowMutex&) = delete;
  FlowMutex& operator=(const FlowMutex&) = delete;
  ~FlowMutex() { detail::CloseLock(*state_); }

  /// At once if the mutex is free. Throws SignalClosed if it is destroyed first. A cancelled wait passes its turn on.
  FlowTask<FlowLock> Lock();
  [[nodiscard]] bool IsLocked() const;

 private:
  std::shared_ptr<detail::LockState> state_;
};

/// One FlowMutex for each key. A key takes memory only while it is held.
template <class Key, class Hash = std::hash<Key>>
class KeyedFlowMutex {
 public:
  using Guard = FlowLock;

  KeyedFlowMutex() = default;
  KeyedFlowMutex(const KeyedFlowMutex&) = delete;
  KeyedFlowMutex& operator=(const KeyedFlowMutex&) = delete;
  ~KeyedFlowMutex() {
    table_->destroyed = true;
    for (const auto& [key, lock] : std::exchange(table_->locks, {})) detail::CloseLock(*lock);
  }

  /// As FlowMutex::Lock.
  FlowTask<FlowLock> Lock(Key key) {
    table_->Check("KeyedFlowMutex::Lock");
    return MakeWait<KeyWait>(table_, std::move(key));
  }
  [[nodiscard]] bool IsLocked(const Key& key) const {
    table_->Check("KeyedFlowMutex::IsLocked");
    return table_->locks.contains(key);
  }

 private:
  struct Table : detail::Affinity {
    std::unordered_map<Key, std::shared_ptr<detail::LockState>, Hash> locks;
    bool destroyed = false;
  };

  class KeyWait final : public FlowWait<FlowLock> {
   public:
    KeyWait(std::shared_ptr<Table> table, Key key) : table_(std::move(table)), key_(std::move(key)) {}

   private:
    void Begin() override {
      table_->BindTo(*this, "KeyedFlowMutex::Lock");
      if (table_->destroyed) throw SignalClosed();
      auto& lock = table_->locks[key_];
      if (!lock) {
        lock = std::make_shared<detail::LockState>();
        lock->affinity = table_;
        lock->on_free = [table = table_.get(), key = std::move(key_)] { table->locks.erase(key); };
      }
      detail::Acquire(lock, *this);
    }
    [[nodiscard]] std::string Describe() const override { return "KeyedFlowMutex::Lock"; }

    std::shared_ptr<Table> table_;
    Key key_;
  };

  std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace troupe
