#pragma once

#include <troupe/net/url.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

// The datagrams of the connection layer. docs/kcp.md specifies them.
namespace troupe::net::kcp {

inline constexpr uint8_t kVersion = 1;
inline constexpr size_t kMostBytesOut = 1200;
inline constexpr size_t kMostBytesIn = 1500;
inline constexpr size_t kPrefixBytes = 9;
inline constexpr size_t kKnockBytes = 64;  // With padding, so that no answer is longer.

using Id = uint64_t;
using Key = std::array<char, 16>;

enum class Type : uint8_t {
  kKnock = 1,
  kCookie,
  kConnect,
  kAccept,
  kRefuse,
  kUnknown,
  // The rest belong to a connection.
  kSecured = 16,
  kStream,
  kUnreliable,
  kChallenge,
  kProof,
  kEnd,
  kEnded,
  kClose,
};

enum class Refusal : uint8_t { kOtherVersion = 1, kOtherScheme, kNotListening };

// What a handshake gives both ends.
struct Ticket {
  Id id = 0;
  Key key{};
};

// The two addresses of a datagram, as the server sees them.
struct Path {
  bool operator==(const Path& other) const {
    return remote.ip == other.remote.ip && remote.port == other.remote.port && local == other.local &&
           scope == other.scope;
  }

  Peer remote;
  Peer::Ip local{};    // Zero unless the socket is bound to a wildcard.
  uint32_t scope = 0;  // The interface of a link-local address.
};

// Where datagrams go. It copies them.
class Outlet {
 public:
  virtual void Send(std::string_view datagram) = 0;

 protected:
  ~Outlet() = default;
};

// The bytes of some values, end to end.
template <class... T>
std::string Pack(const T&... values) {
  static_assert((std::has_unique_object_representations_v<T> && ...));
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

// Takes values off the front of `bytes`, unless those are too few.
template <class... T>
bool Unpack(std::string_view& bytes, T&... values) {
  if (bytes.size() < (sizeof values + ...)) return false;
  ((bytes.copy(reinterpret_cast<char*>(&values), sizeof values), bytes.remove_prefix(sizeof values)), ...);
  return true;
}

// A view of a datagram.
struct Packet {
  static std::optional<Packet> Parse(std::string_view datagram) {
    Packet packet{.body = datagram};
    if (datagram.size() > kMostBytesIn || !Unpack(packet.body, packet.type, packet.id)) return std::nullopt;
    return packet;
  }

  size_t Size() const { return kPrefixBytes + body.size(); }

  Type type{};
  Id id = 0;
  std::string_view body;
};

// HMAC-SHA-256.
std::array<char, 32> Mac(const Key& key, std::string_view message);
// Its first half.
Key Tag(const Key& key, std::string_view message);
// In constant time.
bool Same(const Key& a, const Key& b);
// From OpenSSL's generator. Throws std::runtime_error if that fails.
Key RandomKey();

}  // namespace troupe::net::kcp
