#include <troupe/net/batch.h>

#include <array>
#include <mutex>

namespace troupe::net {
namespace {

// Batches are made on one thread and freed on another, which malloc answers by mapping and unmapping pages.
struct Pool {
  static constexpr size_t kMostBufferBytes = 8 * Batch::kFullBytes;

  std::mutex mutex;
  std::array<Bytes, 32> buffers;
  size_t count = 0;
};

Pool& SharedPool() {
  static Pool& pool = *new Pool;  // Never destroyed: a static Server may outlive it.
  return pool;
}

}  // namespace

void Batch::Reuse() {
  Pool& pool = SharedPool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.count > 0) bytes_ = std::move(pool.buffers[--pool.count]);
}

void Batch::Recycle() noexcept {
  if (bytes_.Capacity() > Pool::kMostBufferBytes) return;
  bytes_.Clear();
  Pool& pool = SharedPool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.count < pool.buffers.size()) pool.buffers[pool.count++] = std::move(bytes_);
}

}  // namespace troupe::net
