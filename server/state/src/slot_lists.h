#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "fields.h"

namespace troupe::replication {

// Many lists of slots in one block, so that a pass over them reads memory in order. A vector each would scatter them
// over the heap, at a page for each list.
class SlotLists {
 public:
  // It must be emptied before it is forgotten.
  struct List {
    size_t at = 0;
    uint32_t size = 0;
    uint32_t capacity = 0;
  };

  // The result lasts until any list changes.
  std::span<const Slot> operator[](const List& list) const { return {slots_.data() + list.at, list.size}; }

  // `slots` is not in this block.
  void Assign(List& list, std::span<const Slot> slots) {
    if (slots.empty() || slots.size() > list.capacity) {
      abandoned_ += list.capacity;
      list = slots.empty() ? List() : Allot(slots.size());
    }
    list.size = static_cast<uint32_t>(slots.size());
    std::ranges::copy(slots, slots_.data() + list.at);
  }

  bool NeedsPacking() const { return 2 * abandoned_ > slots_.size(); }

  // Lays the lists out anew, in the order of their owners. `list_of` gives an owner's List&, and no list is left out.
  template <class Owners, class F>
  void Pack(Owners& owners, F list_of) {
    const SlotLists old = std::exchange(*this, {});
    slots_.reserve(old.slots_.size());
    for (auto& owner : owners) {
      List& list = list_of(owner);
      Assign(list, old[std::exchange(list, {})]);
    }
  }

 private:
  List Allot(size_t size) {
    const List list{.at = slots_.size(), .capacity = static_cast<uint32_t>(size + (size / 4) + 4)};
    slots_.resize(list.at + list.capacity);
    return list;
  }

  std::vector<Slot> slots_;
  size_t abandoned_ = 0;
};

}  // namespace troupe::replication
