#pragma once

#include <malloc.h>

#include <cstddef>

namespace troupe::test {

// What malloc has given out and not had back. It does not move under a sanitizer, which replaces malloc.
inline size_t HeapBytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace troupe::test
