// What the kernel counts. Each figure is written by one thread and may be read by any.
#pragma once

#include <troupe/net/counter.h>
#include <troupe/net/time.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>

namespace troupe::kernel {

using net::Counter;

// Bucket i counts the durations under 2^(10 + 2i) ns that no earlier one does: about 1 us, 4 us, ... 17 s, the rest.
struct Durations {
  static constexpr size_t kBuckets = 14;
  static constexpr Duration UpperBound(size_t bucket) { return Duration(int64_t{1} << (10 + (2 * bucket))); }

  void Add(Duration duration, uint64_t times = 1) {
    const auto nanoseconds = static_cast<uint64_t>(duration.count());
    buckets[std::min<size_t>((std::bit_width(nanoseconds >> 10U) + 1) / 2, kBuckets - 1)].Add(times);
    total_nanoseconds.Add(nanoseconds * times);
    if (nanoseconds > most_nanoseconds.Get()) most_nanoseconds.Set(nanoseconds);
  }

  std::array<Counter, kBuckets> buckets;
  Counter total_nanoseconds;
  Counter most_nanoseconds;
};

// The handlers of one message type on one thread.
struct HandlerStats {
  std::string type;
  bool internal = false;
  Durations durations;  // From start to end, awaits included.
  net::CodeCounters errors;
  bool quick = false;  // For the Stopwatch alone.
};

// All the Scenes of one thread.
struct WorkerStats {
  Counter busy_nanoseconds;
  Durations tick_time;
  Durations tick_lateness;
  Counter skipped_ticks;
  Counter overrun_ticks;       // Ended after the next was due.
  Counter unhandled_messages;  // Of an unknown type, or with a body that does not parse.
  Counter dropped_messages;    // Waiting when their session was kicked or their Scene closed.
  Counter refused_mail;        // Sent to a Scene that was full or gone.
};

struct SceneStats {
  Counter busy_nanoseconds;
  Counter ticks;
  Counter sessions;  // Connections.
  Counter guests;    // Bindings that lead here.
  Counter pending_calls;
  Counter queued_bytes;  // Clients' messages that wait for their lanes.
};

}  // namespace troupe::kernel
