// The packets of a node link. docs/cluster.md specifies them.
#pragma once

#include <troupe/net/bytes.h>
#include <troupe/proto/frame.h>

#include <cstdint>
#include <string_view>

namespace troupe::cluster {

// Two nodes link if their ranges overlap. A build that raises the newest keeps speaking the one before.
inline constexpr uint32_t kOldestVersion = 1;
inline constexpr uint32_t kNewestVersion = 1;

inline constexpr size_t kPacketHeadBytes = 25;
inline constexpr size_t kMostHelloBytes = size_t{4} << 10;
inline constexpr size_t kMostPacketBytes = size_t{64} << 20;

enum class PacketKind : uint8_t {
  kHello = 1,
  kControl = 2,
  // To a Scene, from a Scene.
  kMail = 3,   // A user id of `extra` bytes, one frame, and perhaps a trace id.
  kRoute = 4,  // `extra` is a binding's tag and operation. A connection id, then the operation's body.
  // To a client's connection.
  kFrames = 5,      // `extra` is credit for what the client sent.
  kAwaited = 6,     // `extra` is 1 or 0.
  kBroadcast = 7,   // `extra` connection ids, then one frame.
  kUnreliable = 8,  // The same.
};

struct Packet {
  PacketKind kind{};
  uint64_t to = 0;
  uint64_t from = 0;
  uint32_t extra = 0;
  std::string_view payload;
};

// Writes the head for a payload of `size` bytes, and returns where they go.
char* AddHead(net::Bytes& out, const Packet& packet, size_t size);
void Add(net::Bytes& out, const Packet& packet);
void Add(net::Bytes& out, PacketKind kind, const google::protobuf::Message& body);

enum class Parsed : uint8_t {
  kPacket,
  kUnknown,  // Of a later build, and skipped.
  kIncomplete,
  kInvalid,
};

// Takes one packet off the front of any bytes. Every length and frame inside a kPacket has been checked, so that the
// kernel may trust it. A payload over `most_bytes` is refused from its head alone.
Parsed Parse(std::string_view& bytes, size_t most_bytes, Packet& packet);

}  // namespace troupe::cluster
