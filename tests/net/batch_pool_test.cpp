#include <gtest/gtest.h>
#include <malloc.h>
#include <troupe/net/batch.h>

#include <vector>

namespace troupe::net {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

size_t HeapBytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(BatchPool, KeepsABoundedPartOfABurstAndGivesItBackUnderALightLoad) {
  std::vector<Batch> burst(200);
  const size_t before = HeapBytes();
  for (Batch& batch : burst) batch.Add(RecordKind::kFrames, 1, 0, kMiB);
  if (HeapBytes() == before) GTEST_SKIP() << "a sanitizer has replaced malloc";
  burst.clear();
  EXPECT_GT(HeapBytes(), 32 * kMiB);
  EXPECT_LT(HeapBytes(), before + (65 * kMiB));

  for (int i = 0; i < 50'000; ++i) Batch().Add(RecordKind::kAdmit, 1);
  EXPECT_LT(HeapBytes(), before + (2 * kMiB));
}

}  // namespace
}  // namespace troupe::net
