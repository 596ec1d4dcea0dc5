#pragma once

#include <troupe/net/batch.h>
#include <troupe/net/time.h>
#include <troupe/net/url.h>
#include <troupe/proto/status.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "replay.h"

namespace troupe::net {

// What a client shows to get its session back: where the session is, and 128 random bits.
struct ResumeToken {
  static std::optional<ResumeToken> Parse(std::string_view bytes) {
    if (bytes.size() != sizeof(ResumeToken)) return std::nullopt;
    return Batch::Load<ResumeToken>(bytes.data());
  }

  std::string ToBytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  // In constant time.
  bool Matches(const ResumeToken& other) const {
    return ((secret[0] ^ other.secret[0]) | (secret[1] ^ other.secret[1])) == 0;
  }

  ConnectionId id = 0;
  std::array<uint64_t, 2> secret{};
};

// What lets one end of a session outlive its link.
struct Resumption {
  // An Ack is sent when this much has arrived, or this long after anything has.
  static constexpr uint64_t kAckBytes = uint64_t{32} << 10;
  static constexpr std::chrono::seconds kAckDelay{1};

  std::chrono::milliseconds grace{};
  Replay sent;
  uint64_t sent_when_lost = 0;
  uint64_t peer_acknowledged = 0;
  uint64_t received = 0;
  uint64_t acknowledged = 0;
  Instant ack_due = kNever;
  uint32_t attempt = 0;
  bool confirmed = true;            // False from a resume until the client's first Ack.
  std::optional<Status> last_word;  // This end has closed, and owes the peer what it missed and this.
  Instant last_chance = kNever;     // Until when it does.
  Instant paid_until;               // Each resume costs a second, and a client may be a few in debt.

  // The server's. The former token works until the client shows that it got the Welcome with the present one.
  ResumeToken token;
  ResumeToken former_token;

  // The client's.
  std::string token_bytes;
  std::vector<Url> urls;
  std::string source;
  uint32_t failures = 0;
  Instant redial_due = kNever;
  ConnectionId redialer = 0;
};

}  // namespace troupe::net
