#pragma once

#include <troupe/net/time.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace troupe::net::kcp {

static_assert(std::endian::native == std::endian::little, "Headers are read and written in the host's byte order.");

// Segments, in each direction. It bounds what a connection holds.
inline constexpr uint32_t kWindow = 128;

enum class Command : uint8_t { kPush = 81, kAck, kAskWindow, kTellWindow };

// KCP's header, as it lies on the wire.
struct Header {
  uint32_t conv = 0;
  Command cmd = Command::kPush;
  uint8_t frg = 0;
  uint16_t wnd = 0;
  uint32_t ts = 0;
  uint32_t sn = 0;
  uint32_t una = 0;
  uint32_t len = 0;
};
static_assert(sizeof(Header) == 24);

struct Segment : Header {
  std::string_view payload;
};

// How far `a` is past `b`, for numbers and times that wrap.
constexpr int32_t Distance(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b); }

constexpr uint32_t Timestamp(Instant time) {
  return static_cast<uint32_t>(std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count());
}

// Takes a segment off the front of `bytes`. Empty at their end, or if what is there is malformed.
inline std::optional<Segment> TakeSegment(std::string_view& bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.len > bytes.size() - sizeof header) return std::nullopt;
  if (header.cmd < Command::kPush || header.cmd > Command::kTellWindow) return std::nullopt;
  const Segment segment{header, bytes.substr(sizeof header, header.len)};
  bytes.remove_prefix(sizeof header + header.len);
  return segment;
}

// Fills one datagram with segments that share conv, wnd and una.
class SegmentWriter {
 public:
  SegmentWriter(std::span<char> into, const Header& common) : into_(into), header_(common) {}

  bool Fits(size_t payload = 0) const { return size_ + sizeof(Header) + payload <= into_.size(); }
  // The largest payload that fits.
  size_t Room() const { return Fits() ? into_.size() - size_ - sizeof(Header) : 0; }
  size_t Size() const { return size_; }

  // The segment must fit.
  void Add(Command cmd, uint32_t ts = 0, uint32_t sn = 0, std::string_view payload = {}) {
    header_.cmd = cmd;
    header_.ts = ts;
    header_.sn = sn;
    header_.len = static_cast<uint32_t>(payload.size());
    std::memcpy(into_.data() + size_, &header_, sizeof header_);
    size_ += sizeof header_;
    size_ += payload.copy(into_.data() + size_, payload.size());
  }

 private:
  std::span<char> into_;
  Header header_;
  size_t size_ = 0;
};

}  // namespace troupe::net::kcp
