#pragma once

#include <troupe/net/batch.h>
#include <troupe/net/time.h>

namespace troupe::kernel {

// A client's estimate of the server's clock. A sample is wrong by at most half its round trip, plus what the two
// clocks have drifted since; the one with the smallest such bound is kept.
class PeerClock {
 public:
  void Add(const net::TimeSample& sample) {
    constexpr int kDriftOneIn = 10'000;
    round_trip_ = sample.answered - sample.asked;
    if (taken_ != kNever && round_trip_ / 2 > error_ + ((sample.answered - taken_) / kDriftOneIn)) return;
    error_ = round_trip_ / 2;
    taken_ = sample.answered;
    offset_ = sample.peer_time - (sample.asked + error_);
  }

  Duration RoundTrip() const { return round_trip_; }
  Instant ToPeer(Instant own) const { return own + offset_; }

 private:
  Duration round_trip_{};
  Duration offset_{};
  Duration error_{};
  Instant taken_ = kNever;
};

}  // namespace troupe::kernel
