#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace troupe::kernel {

// Objects under 31-bit ids of the table's own choosing. An id's low bits are its slot, so nothing is hashed. The
// object that was removed last is used next, as it was left, while it is still in the cache. Ids count upwards, so one
// returns only after the count has wrapped.
template <class T>
class IdTable {
 public:
  // An id that Add accepts, until the next call of either.
  uint32_t NextId() {
    if (2 * size_ >= slots_.size()) Grow();
    do {
      last_id_ = (last_id_ + 1) & INT32_MAX;
    } while (SlotOf(last_id_).object);
    return last_id_;
  }

  // The object keeps its address until it is removed.
  T& Add(uint32_t id) {
    Slot& slot = SlotOf(id);
    if (spares_.empty()) {
      slot.object = std::make_unique<T>();
    } else {
      slot.object = std::move(spares_.back());
      spares_.pop_back();
    }
    slot.id = id;
    ++size_;
    return *slot.object;
  }

  T* Find(uint32_t id) const {
    if (size_ == 0) return nullptr;
    const Slot& slot = slots_[id & (slots_.size() - 1)];
    return slot.id == id ? slot.object.get() : nullptr;
  }

  void Remove(uint32_t id) {
    constexpr size_t kMostIdleSlots = 1024;
    spares_.push_back(std::move(SlotOf(id).object));
    if (--size_ != 0 || slots_.size() <= kMostIdleSlots) return;
    slots_ = std::vector<Slot>();
    spares_ = std::vector<std::unique_ptr<T>>();
  }

  template <class Visit>
  void ForEach(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.object) visit(*slot.object);
    }
  }

 private:
  struct Slot {
    std::unique_ptr<T> object;  // Null if the slot is free.
    uint32_t id = 0;
  };

  Slot& SlotOf(uint32_t id) { return slots_[id & (slots_.size() - 1)]; }

  // Ids that had different slots still do with one more bit.
  void Grow() {
    std::vector<Slot> old(std::max<size_t>(2, 2 * slots_.size()));
    spares_.reserve(old.size() / 2);  // So that Remove cannot throw.
    old.swap(slots_);
    for (Slot& slot : old) {
      if (slot.object) SlotOf(slot.id) = std::move(slot);
    }
  }

  std::vector<Slot> slots_;  // A power of two, at most half of them used.
  std::vector<std::unique_ptr<T>> spares_;
  size_t size_ = 0;
  uint32_t last_id_ = 0;
};

}  // namespace troupe::kernel
