#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "segment.h"

namespace troupe::net::kcp {

// Where a Stream's bytes go.
class Reader {
 public:
  virtual bool Reading() const = 0;
  // The bytes are valid for the call only. It may write to the Stream.
  virtual void OnBytes(std::string_view bytes) = 0;

 protected:
  ~Reader() = default;
};

// The incoming half of a Stream. It copies only the segments that come early or while nobody reads.
class Receiver {
 public:
  static constexpr uint16_t kFrugalWindow = 16;

  explicit Receiver(uint32_t first) : read_(first), next_(first) {}

  // While it is frugal its window is small, and it keeps what it has. The sender repeats what then did not fit.
  void SetFrugal(bool frugal) { window_ = frugal ? kFrugalWindow : kWindow; }
  void OnPush(const Segment& segment, Instant now, Reader& reader);
  // Hands over what is held and in order, while the reader reads.
  void Drain(Reader& reader);
  bool Drained() const { return read_ == next_; }
  size_t HeldSegments() const { return held_.size(); }

  uint32_t Una() const { return static_cast<uint32_t>(next_); }
  uint16_t Window() const { return static_cast<uint16_t>(window_ - std::min<uint64_t>(window_, next_ - read_)); }
  void TellWindow();

  // When Fill must run even with no data to ride on.
  Instant Due() const { return due_; }
  void Fill(SegmentWriter& out);

 private:
  struct Ack {
    uint32_t sn;
    uint32_t ts;
  };

  void Acknowledge(const Segment& segment, Instant latest);

  // Numbers that do not wrap; the wire has their low halves.
  uint64_t read_;
  uint64_t next_;
  std::map<uint64_t, std::string> held_;
  std::vector<Ack> acks_;
  size_t unacknowledged_bytes_ = 0;
  Instant due_ = kNever;
  uint16_t window_ = kWindow;
  uint16_t told_window_ = kWindow;
  bool tell_window_ = false;
};

}  // namespace troupe::net::kcp
