// A tick finds little in the cache: a large map outgrows it, and a small room has been pushed out by all the others.
// Asking early for what will be needed lets those waits overlap.
#pragma once

#include <cstddef>
#include <span>

namespace troupe::replication {

inline constexpr size_t kCacheLine = 64;

template <class T>
void PrefetchAll(std::span<const T> items) {
  if (items.empty()) return;
  const auto bytes = std::as_bytes(items);
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
  __builtin_prefetch(&bytes.back());
}

template <class T>
void PrefetchOne(const T& item) {
  PrefetchAll(std::span(&item, 1));
}

}  // namespace troupe::replication
