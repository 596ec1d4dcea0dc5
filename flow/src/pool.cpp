#include <troupe/flow/detail/pool.h>

#include <utility>

namespace troupe::detail {

constinit thread_local Pool thread_pool;

namespace {

constexpr std::size_t kBytesKeptPerThread = std::size_t{32} << 20;

constinit thread_local bool pool_was_opened = false;

/// Empties the pool when its thread ends. Blocks freed after that find no room, and go to the heap.
struct PoolOwner {
  PoolOwner() noexcept { thread_pool.room = kBytesKeptPerThread; }
  PoolOwner(const PoolOwner&) = delete;
  PoolOwner& operator=(const PoolOwner&) = delete;
  ~PoolOwner() {
    thread_pool.room = 0;
    for (FreeBlock*& list : thread_pool.lists) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next));
    }
  }
};

}  // namespace

void FreeOverflow(void* block) noexcept {
  ::operator delete(block);
  if (kLargestPooled != 0 && !std::exchange(pool_was_opened, true)) {
    thread_local const PoolOwner owner;
  }
}

}  // namespace troupe::detail
