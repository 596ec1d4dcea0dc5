#include <troupe/net/deadline_heap.h>

#include <utility>

namespace troupe::net {

void DeadlineHeap::Set(DeadlineEntry& entry, Instant due) {
  if (due == DueOf(entry)) return;
  if (due == kNever) {
    const size_t hole = std::exchange(entry.index_, DeadlineEntry::kOutside);
    const Slot last = slots_.back();
    slots_.pop_back();
    if (hole < slots_.size()) Place(hole, last);
    return;
  }
  if (entry.index_ == DeadlineEntry::kOutside) {
    slots_.emplace_back();
    entry.index_ = slots_.size() - 1;
  }
  Place(entry.index_, {due, order_++, &entry});
}

// Moves the hole up or down to where the slot belongs, and fills it.
void DeadlineHeap::Place(size_t hole, Slot slot) {
  const auto fill_from = [&](size_t from) {
    slots_[hole] = slots_[from];
    slots_[hole].entry->index_ = hole;
    hole = from;
  };
  while (hole > 0 && slot.Before(slots_[(hole - 1) / 2])) fill_from((hole - 1) / 2);
  for (size_t child = (2 * hole) + 1; child < slots_.size(); child = (2 * hole) + 1) {
    if (child + 1 < slots_.size() && slots_[child + 1].Before(slots_[child])) ++child;
    if (!slots_[child].Before(slot)) break;
    fill_from(child);
  }
  slots_[hole] = slot;
  slot.entry->index_ = hole;
}

}  // namespace troupe::net
