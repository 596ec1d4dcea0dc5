#pragma once

#include <troupe/net/time.h>

namespace troupe {

// What goes wrong in a Simulation. Each `double` is a chance, from 0 to 1. With none of them, the seed still picks the
// order in which threads run and small latencies.
struct Faults {
  Duration delay{};         // The most that is added to the latency of a write or a dial.
  double split = 0;         // That a read stops part-way through what has arrived.
  double link_stall = 0;    // That a write, and so whatever follows it, is held up.
  double thread_stall = 0;  // That a thread is held up when it is woken.
  double disconnect = 0;    // That a write resets its link.
  double loss = 0;          // That an unreliable message is lost, whatever the URL's scheme.
  Duration longest_stall = std::chrono::milliseconds(300);
};

// A bad network and a busy machine, on which nothing is lost.
inline constexpr Faults kSlowness{
    .delay = std::chrono::milliseconds(30), .split = 0.2, .link_stall = 0.01, .thread_stall = 0.002};

// The same, and links break and lose unreliable messages.
inline constexpr Faults kAllFaults = [] {
  Faults faults = kSlowness;
  faults.disconnect = 0.01;
  faults.loss = 0.05;
  return faults;
}();

}  // namespace troupe
