#pragma once

#include <troupe/proto/status.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace troupe::net {

// A figure that one thread writes, at the cost of a plain store, and any thread reads.
class Counter {
 public:
  void Add(uint64_t amount = 1) { Set(Get() + amount); }
  void Subtract(uint64_t amount = 1) { Set(Get() - amount); }
  void Set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  uint64_t Get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// Counts by status code, in a fixed number of slots so that no peer can add one.
struct CodeCounters {
  static constexpr size_t kFrameworkSlot = Code::kUnauthenticated + 1;
  static constexpr size_t kGameSlot = kFrameworkSlot + 1;

  void Add(uint32_t code) {
    const size_t shared = code < Code::kFirstGameCode ? kFrameworkSlot : kGameSlot;
    slots[code < kFrameworkSlot ? code : shared].Add();
  }

  std::array<Counter, kGameSlot + 1> slots;
};

}  // namespace troupe::net
