#pragma once

#include <troupe/flow/world.h>
#include <troupe/net/time.h>

#include <cstdint>

#include "stats.h"
#include "throttle.h"

namespace troupe::kernel {

class Worker;

// Keeps a World's clocks on a fixed grid of real time, and ticks it only on the frames where something is due.
class Metronome {
 public:
  Metronome(FlowWorld& world, double rate, Instant origin) : world_(world), rate_(rate), origin_(origin) {}

  // Brings the World up to now with one pass: a Tick if one is due, else a Flush.
  void Advance(Worker& worker, SceneStats& stats);
  // Makes the waits that begin now count from now, not from the last frame.
  void Mark(Instant now) { world_.SetLag(ToSeconds(now - frame_began_)); }
  // When the World next needs a Tick.
  Instant Plan();

  double Period() const { return 1 / rate_; }

 private:
  static constexpr int64_t kNoFrame = INT64_MAX;

  Instant TimeOf(int64_t frame) const;
  void SkipTo(int64_t frame, int64_t frames_counted);

  FlowWorld& world_;
  const double rate_;
  const Instant origin_;
  int64_t frame_ = 0;
  Instant frame_began_ = origin_;
  int64_t due_frame_ = kNoFrame;
  Throttle stall_log_;
};

}  // namespace troupe::kernel
