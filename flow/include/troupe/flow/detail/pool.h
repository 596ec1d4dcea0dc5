// Per-thread free lists for coroutine frames and scheduler nodes. Each block is an allocation of its own, so any
// thread may free it.
#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#define TROUPE_FLOW_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TROUPE_FLOW_ASAN
#endif
#endif

namespace troupe::detail {

// Under ASan a freed block goes back to the sanitizer, which keeps it poisoned and out of reuse.
#ifdef TROUPE_FLOW_ASAN
inline constexpr std::size_t kLargestPooled = 0;
#else
inline constexpr std::size_t kLargestPooled = 4096;
#endif
inline constexpr std::size_t kPoolStep = 32;

/// Each list ends in a marker that is no block and has no `next`.
struct FreeBlock {
  FreeBlock* next;
  std::size_t room;  // Bytes that may still go on top of this one.
};

/// One for each size class. They have no room until the thread's first free, nor after the thread has ended.
using FreeLists = std::array<FreeBlock*, (4096 / kPoolStep) + 1>;
extern constinit thread_local FreeLists free_lists;

constexpr std::size_t SizeClass(std::size_t size) { return (size + kPoolStep - 1) / kPoolStep; }

/// Frees a block that the pool has no room for, and opens the thread's pool if it never was.
void FreeOverflow(void* block) noexcept;

inline void* PoolAllocate(std::size_t size) {
  const std::size_t index = SizeClass(size);
  if (size <= kLargestPooled && free_lists[index]->next != nullptr) [[likely]] {
    return std::exchange(free_lists[index], free_lists[index]->next);
  }
  return ::operator new(index * kPoolStep);
}

inline void PoolFree(void* block, std::size_t size) noexcept {
  const std::size_t index = SizeClass(size);
  if (size > kLargestPooled || free_lists[index]->room < index * kPoolStep) [[unlikely]] {
    FreeOverflow(block);
    return;
  }
  FreeBlock* top = free_lists[index];
  free_lists[index] = ::new (block) FreeBlock{top, top->room - (index * kPoolStep)};
}

/// A base that puts its class in the pool.
struct Pooled {
  static void* operator new(std::size_t size) { return PoolAllocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { PoolFree(block, size); }
  static void* operator new(std::size_t size, std::align_val_t align) { return ::operator new(size, align); }
  static void operator delete(void* block, std::align_val_t align) noexcept { ::operator delete(block, align); }
};

/// For std::allocate_shared.
template <class T>
struct PoolAllocator {
  using value_type = T;
  static constexpr bool kOverAligned = alignof(T) > alignof(std::max_align_t);

  PoolAllocator() = default;
  template <class U>
  explicit PoolAllocator(const PoolAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    const std::size_t size = count * sizeof(T);
    return static_cast<T*>(kOverAligned ? ::operator new(size, std::align_val_t{alignof(T)}) : PoolAllocate(size));
  }
  void deallocate(T* block, std::size_t count) {
    kOverAligned ? ::operator delete(block, std::align_val_t{alignof(T)}) : PoolFree(block, count * sizeof(T));
  }
  bool operator==(const PoolAllocator&) const = default;
};

}  // namespace troupe::detail
