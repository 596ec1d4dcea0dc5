#include <gtest/gtest.h>
#include <troupe/net/batch.h>

#include <vector>

#include "support/heap.h"

namespace troupe::net {
namespace {

using test::HeapBytes;

constexpr size_t kMiB = size_t{1} << 20;

TEST(BatchPool, KeepsABoundedPartOfABurstAndGivesItBackUnderALightLoad) {
  std::vector<Batch> burst(200);
  const size_t before = HeapBytes();
  for (Batch& batch : burst) batch.Add(RecordKind::kFrames, 1, 0, kMiB);
  if (HeapBytes() == before) GTEST_SKIP() << "a sanitizer has replaced malloc";
  burst.clear();
  EXPECT_GT(HeapBytes(), 32 * kMiB);
  EXPECT_LT(HeapBytes(), before + (65 * kMiB));

  for (int i = 0; i < 50'000; ++i) Batch().Add(RecordKind::kAdmit, 1);
  EXPECT_LT(HeapBytes(), before + (kMiB / 2));
}

TEST(BatchPool, KeepsABufferThatIsInSteadyUse) {
  Batch().Add(RecordKind::kFrames, 1, 0, kMiB);
  for (int i = 0; i < 2000; ++i) {
    Batch batch;
    const char* small = batch.Add(RecordKind::kFrames, 1, 0, 1);
    ASSERT_EQ(batch.Lengthen(kMiB - 1), small + 1) << "the buffer had to grow in round " << i;
  }
}

}  // namespace
}  // namespace troupe::net
