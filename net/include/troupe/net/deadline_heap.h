#pragma once

#include <troupe/net/time.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace troupe::net {

// The base of whatever waits in a DeadlineHeap. It must leave the heap before it is destroyed.
class DeadlineEntry {
 private:
  friend class DeadlineHeap;
  static constexpr size_t kOutside = SIZE_MAX;
  size_t index_ = kOutside;
};

// One timer for many deadlines, on one thread. Equal deadlines come out in the order in which they were set.
class DeadlineHeap {
 public:
  // Adds or moves the entry. kNever removes it.
  void Set(DeadlineEntry& entry, Instant due);

  Instant DueOf(const DeadlineEntry& entry) const {
    return entry.index_ == DeadlineEntry::kOutside ? kNever : slots_[entry.index_].due;
  }

  Instant Next() const { return slots_.empty() ? kNever : slots_.front().due; }

  // Removes and returns the earliest entry that is due, if any.
  template <class T>
  T* PopDue(Instant now) {
    if (Next() > now) return nullptr;
    DeadlineEntry* entry = slots_.front().entry;
    Set(*entry, kNever);
    return static_cast<T*>(entry);
  }

 private:
  struct Slot {
    bool Before(const Slot& other) const { return due != other.due ? due < other.due : order < other.order; }

    Instant due;
    uint64_t order;
    DeadlineEntry* entry;
  };

  void Place(size_t hole, Slot slot);

  std::vector<Slot> slots_;
  uint64_t order_ = 0;
};

}  // namespace troupe::net
