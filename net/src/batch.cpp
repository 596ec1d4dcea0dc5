#include <troupe/net/batch.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace troupe::net {
namespace {

// Batches are made on one thread and freed on another, which malloc answers by mapping and unmapping pages.
struct Pool {
  static constexpr size_t kMostBufferBytes = 8 * Batch::kFullBytes;
  static constexpr size_t kMostBytes = size_t{64} << 20;  // A large zone fills a hundred batches in one tick.
  static constexpr size_t kMostWhenSmall = 32;            // Malloc serves small ones well enough.
  static constexpr size_t kReturnsPerShed = 256;

  // So that the pool follows the load down after a burst, it now and then gives up the buffer that has waited longest,
  // if nothing since the last time has needed so many or one so large.
  Bytes Shed() {
    if (++returns % kReturnsPerShed != 0) return {};
    const bool unused = std::exchange(fewest, count) != 0;
    const bool oversized = buffers[0].Capacity() > 4 * std::exchange(largest, 0);
    if (!unused && !oversized) return {};
    std::rotate(buffers.begin(), buffers.begin() + 1, buffers.begin() + count);
    fewest = --count;
    bytes -= buffers[count].Capacity();
    return std::move(buffers[count]);
  }

  std::mutex mutex;
  std::array<Bytes, 128> buffers;
  size_t count = 0;
  size_t bytes = 0;
  size_t returns = 0;
  size_t fewest = 0;   // The least `count` since the last chance to shed.
  size_t largest = 0;  // The largest batch in that time.
};

Pool& SharedPool() {
  static Pool& pool = *new Pool;  // Never destroyed: a static Server may outlive it.
  return pool;
}

}  // namespace

void Batch::Reuse() {
  Pool& pool = SharedPool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.count == 0) return;
  bytes_ = std::move(pool.buffers[--pool.count]);
  pool.bytes -= bytes_.Capacity();
  pool.fewest = std::min(pool.fewest, pool.count);
}

void Batch::Recycle() noexcept {
  if (bytes_.Capacity() > Pool::kMostBufferBytes) return;
  Pool& pool = SharedPool();
  Bytes shed;  // Freed outside the lock.
  const std::scoped_lock lock(pool.mutex);
  pool.largest = std::max(pool.largest, Size());
  const size_t most = bytes_.Capacity() < kFullBytes ? Pool::kMostWhenSmall : pool.buffers.size();
  if (pool.count < most && pool.bytes + bytes_.Capacity() <= Pool::kMostBytes) {
    bytes_.Clear();
    pool.bytes += bytes_.Capacity();
    pool.buffers[pool.count++] = std::move(bytes_);
  }
  shed = pool.Shed();
}

}  // namespace troupe::net
