#pragma once

#include <troupe/net/time.h>

#include "ready_set.h"

namespace troupe::net {

// Ends a ReadySet's sleep at a given time. A timeout would set and cancel a kernel timer for each sleep.
class Alarm final : private ReadySet::Member {
 public:
  explicit Alarm(ReadySet& ready);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

  // An alarm that is too early is left alone: ringing costs less than setting it again and again.
  void RingBy(Instant due);

 private:
  void OnReady(uint32_t /*events*/) override { due_ = kNever; }

  int descriptor_;
  Instant due_ = kNever;
};

}  // namespace troupe::net
