#pragma once

#include <troupe/net/bytes.h>

#include <algorithm>
#include <vector>

#include "congestion.h"
#include "segment.h"

namespace troupe::net::kcp {

// The outgoing half of a Stream. Bytes are cut into segments only as they leave, so small writes share one.
//
// A segment is lost once a later transmission is acknowledged, by enough transmissions or time. When nothing is
// acknowledged, one timer resends just the oldest segment, and the answer to that shows what else is missing.
class Sender {
 public:
  static constexpr size_t kMostBytes = size_t{256} << 10;  // Queued and in flight.
  static constexpr size_t kFrugalBytes = size_t{16} << 10;

  explicit Sender(uint32_t first) : next_(first), edge_(first + 32), peer_una_(first) {}

  // While it is frugal it takes nothing beyond kFrugalBytes, and keeps what it has.
  void SetFrugal(bool frugal) { most_bytes_ = frugal ? kFrugalBytes : kMostBytes; }
  size_t HeldBytes() const { return bytes_.Size(); }
  size_t Room() const { return most_bytes_ - std::min(most_bytes_, bytes_.Size()); }
  // Whether there is enough room to be worth waking a writer for.
  bool Roomy() const { return Room() >= most_bytes_ / 4; }
  // Returns how much it took.
  size_t Write(std::string_view bytes);
  bool AllAcknowledged() const { return bytes_.Empty(); }
  bool AllSent() const { return cut_ == bytes_.Size(); }
  uint32_t NextNumber() const { return next_; }
  // Whether the peer has said nothing through so many timeouts that they took at least 20 seconds.
  bool Unanswered() const { return unanswered_ >= 20; }
  const RoundTrip& Rtt() const { return rtt_; }

  // For each ACK of a datagram, and then once with the datagram's last header. Each ignores what was never sent.
  void OnAck(uint32_t sn, uint32_t ts, Instant now);
  void OnWindow(uint32_t una, uint16_t wnd, Instant now);
  // The path has changed, so what is in flight is presumed lost.
  void Resend();

  // Runs the timers. True if Fill then has something to add.
  bool Ready(Instant now);
  void Fill(SegmentWriter& out, Instant now);
  // When a timer next needs Ready.
  Instant Due() const { return std::min(timeout_at_, reordering_ends_); }

 private:
  enum class Fate : uint8_t { kInFlight, kLost, kDelivered };

  struct Sent {
    size_t Cost() const { return sizeof(Header) + size; }

    uint64_t offset = 0;  // In the whole stream.
    uint64_t order = 0;   // Of its latest transmission, among all transmissions.
    Instant at;
    uint32_t first_ts = 0;
    uint16_t size = 0;
    Fate fate = Fate::kLost;
  };

  uint32_t Oldest() const { return next_ - static_cast<uint32_t>(sent_.size()); }
  bool WindowOpen() const { return Distance(edge_, next_) > 0 && sent_.size() < kWindow; }
  bool MaySend() const { return forced_ || (timeouts_ < 2 && in_flight_ < congestion_.Size()); }
  void SetFate(Sent& segment, Fate fate);
  void Deliver(Sent& segment);
  void Slide();
  void FindLosses(Instant now);
  void OnTimeout();
  void Transmit(Sent& segment, SegmentWriter& out, Instant now);

  Bytes bytes_;             // From the oldest segment that is not acknowledged.
  uint64_t offset_ = 0;     // Of bytes_.
  size_t cut_ = 0;          // How much of bytes_ is in segments.
  std::vector<Sent> sent_;  // Those segments.
  size_t most_bytes_ = kMostBytes;
  uint32_t next_;
  uint32_t edge_;  // The first number that the peer has no room for.
  uint32_t peer_una_;
  uint32_t lost_ = 0;
  uint32_t timeouts_ = 0;  // In a row.
  uint32_t unanswered_ = 0;
  size_t in_flight_ = 0;
  uint64_t transmissions_ = 0;
  uint64_t newest_delivered_ = 0;
  uint64_t slowed_after_ = 0;  // Losses among transmissions up to this one have been paid for.
  uint64_t filled_at_ = 0;     // The last transmission that used most of the congestion window.
  Instant last_sent_;
  Instant timeout_at_ = kNever;
  Instant reordering_ends_ = kNever;
  RoundTrip rtt_;
  CongestionWindow congestion_;
  bool peer_spoke_ = false;
  bool progress_ = false;  // In the datagram that is being read.
  bool forced_ = false;    // One segment may leave whatever the congestion.
  bool ask_window_ = false;
};

}  // namespace troupe::net::kcp
