#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace troupe::net::kcp {

// Lets a numbered message through only if it is newer than every one of its type so far.
class Newest {
 public:
  static constexpr size_t kMostTypes = 64;

  // Numbers begin at 1, and are shared by all types.
  bool Admit(uint32_t type, uint64_t number) {
    auto entry = std::ranges::find(entries_, type, &Entry::type);
    if (number <= (entry == entries_.end() ? forgotten_ : entry->number)) return false;
    if (entry == entries_.end() && entries_.size() < kMostTypes) {
      entry = entries_.emplace(entry);
    } else if (entry == entries_.end()) {
      entry = std::ranges::min_element(entries_, {}, &Entry::number);
      forgotten_ = std::max(forgotten_, entry->number);
    }
    *entry = {type, number};
    return true;
  }

 private:
  struct Entry {
    uint32_t type = 0;
    uint64_t number = 0;
  };

  std::vector<Entry> entries_;
  uint64_t forgotten_ = 0;  // No type that is not listed has had a higher number.
};

}  // namespace troupe::net::kcp
