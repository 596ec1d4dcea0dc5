// Thousands of flows, calls or objects do not fit in the cache. Asking early for those that come next lets the waits
// for them overlap.
#pragma once

#include <cstddef>
#include <span>

namespace troupe::detail {

inline constexpr std::size_t kCacheLine = 64;

/// Reads nothing, so `size` may be a guess and `start` may be stale or null.
inline void Prefetch(const void* start, std::size_t size) {
  if (start == nullptr || size == 0) return;
  const char* bytes = static_cast<const char*>(start);
  for (std::size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + size - 1);
}

template <class T>
void PrefetchAll(std::span<const T> items) {
  Prefetch(items.data(), items.size_bytes());
}

template <class T>
void PrefetchOne(const T& item) {
  Prefetch(&item, sizeof(T));
}

}  // namespace troupe::detail
