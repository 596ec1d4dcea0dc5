#include <troupe/flow/detail/pool.h>

#include <utility>

namespace troupe::detail {
namespace {

constexpr std::size_t kBytesKeptPerSizeClass = std::size_t{8} << 20;

constinit FreeBlock closed_end{nullptr, 0};
constinit FreeBlock open_end{nullptr, kBytesKeptPerSizeClass};
constinit thread_local bool pool_was_opened = false;

constexpr FreeLists ListsEndingIn(FreeBlock* end) {
  FreeLists lists{};
  lists.fill(end);
  return lists;
}

/// Empties the pool when its thread ends. Blocks freed after that find no room, and go to the heap.
struct PoolOwner {
  PoolOwner() noexcept { free_lists = ListsEndingIn(&open_end); }
  PoolOwner(const PoolOwner&) = delete;
  PoolOwner& operator=(const PoolOwner&) = delete;
  ~PoolOwner() {
    for (FreeBlock* block : std::exchange(free_lists, ListsEndingIn(&closed_end))) {
      while (block->next != nullptr) ::operator delete(std::exchange(block, block->next));
    }
  }
};

}  // namespace

constinit thread_local FreeLists free_lists = ListsEndingIn(&closed_end);

void FreeOverflow(void* block) noexcept {
  ::operator delete(block);
  if (kLargestPooled != 0 && !std::exchange(pool_was_opened, true)) {
    thread_local const PoolOwner owner;
  }
}

}  // namespace troupe::detail
