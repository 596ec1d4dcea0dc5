#include <algorithm>

#include "clocks.h"

namespace troupe::detail {

double WaitQueue::FirstKey() const noexcept {
  const double in_line = line_.Empty() ? std::numeric_limits<double>::infinity() : line_.Front()->key;
  return slots_.empty() ? in_line : std::min(in_line, slots_.front().key);
}

void WaitQueue::Push(ClockWait& wait) {
  floor_ = std::min(floor_, wait.key);
  slots_.emplace_back();
  SiftUp(slots_.size() - 1, {wait.key, &wait});
}

void WaitQueue::FinishLineUpTo(double limit) {
  while (DueInLine(limit)) {
    ClockWait& wait = *line_.PopFront();
    if (!wait.Marked()) wait.TryFinish();
  }
}

void WaitQueue::Remove(ClockWait& wait) noexcept {
  const std::size_t at = std::exchange(wait.position, ClockWait::kAbsent);
  const Slot last = slots_.back();
  slots_.pop_back();
  if (at == slots_.size()) return;
  if (at > 0 && last.key < slots_[(at - 1) / kArity].key) {
    SiftUp(at, last);
  } else {
    SiftDown(at, last);
  }
}

// The due slots form the top of the heap. They are found breadth first, which is by rising position, and removed from
// the far end, so that each removal sifts through nothing but slots that stay.
void WaitQueue::TakeUpTo(double limit, std::vector<DueWait>& out) {
  while (DueInLine(limit)) out.emplace_back(*line_.PopFront());
  if (!DueInHeap(limit)) return;
  if (std::ranges::all_of(slots_, [limit](const Slot& slot) { return slot.key <= limit; })) {
    for (const Slot& slot : slots_) {
      slot.wait->position = ClockWait::kAbsent;
      out.emplace_back(*slot.wait);
    }
    slots_.clear();
    return;
  }
  const std::size_t first = out.size();
  out.emplace_back(*slots_.front().wait);
  for (std::size_t i = first; i < out.size(); ++i) {
    const std::size_t child = (out[i].Wait().position * kArity) + 1;
    for (std::size_t at = child; at < std::min(child + kArity, slots_.size()); ++at) {
      if (slots_[at].key <= limit) out.emplace_back(*slots_[at].wait);
    }
  }
  for (std::size_t i = out.size(); i > first; --i) Remove(out[i - 1].Wait());
}

void WaitQueue::Put(std::size_t at, Slot slot) noexcept {
  slots_[at] = slot;
  slot.wait->position = at;
}

void WaitQueue::SiftUp(std::size_t at, Slot slot) noexcept {
  while (at > 0) {
    const std::size_t parent = (at - 1) / kArity;
    if (slots_[parent].key <= slot.key) break;
    Put(at, slots_[parent]);
    at = parent;
  }
  Put(at, slot);
}

void WaitQueue::SiftDown(std::size_t at, Slot slot) noexcept {
  for (std::size_t child = (at * kArity) + 1; child < slots_.size(); child = (at * kArity) + 1) {
    std::size_t least = child;
    for (std::size_t other = child + 1; other < std::min(child + kArity, slots_.size()); ++other) {
      if (slots_[other].key < slots_[least].key) least = other;
    }
    if (slot.key <= slots_[least].key) break;
    Put(at, slots_[least]);
    at = least;
  }
  Put(at, slot);
}

}  // namespace troupe::detail
