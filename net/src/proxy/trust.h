#pragma once

#include <troupe/net/transport_config.h>
#include <troupe/net/url.h>

#include <optional>
#include <string_view>
#include <vector>

namespace troupe::net {

// An IPv4 or IPv6 address, with no brackets, zone or port.
std::optional<Peer::Ip> ParseIp(std::string_view text);
// The same, or "203.0.113.7:50000", "[2001:db8::1]" or "[2001:db8::1]:50000". A port that is no number becomes 0.
std::optional<Peer> ParsePeer(std::string_view text);

// Whose word on a client's address is believed. It never changes, so any thread may use it.
class ProxyTrust {
 public:
  // Throws std::runtime_error for a bad range.
  explicit ProxyTrust(const ProxyConfig& config);

  bool Trusts(const Peer& peer) const;

  // The client behind `sender`. `hops` is every value of the configured header, joined by commas. Only its right end
  // is the work of trusted proxies, so it is read from there, up to the first address that is not trusted.
  Peer Client(Peer sender, std::string_view hops) const;

  struct Range {
    static std::optional<Range> Parse(std::string_view text);
    bool Contains(const Peer::Ip& ip) const;

    Peer::Ip first{};
    size_t bits = 0;
  };

 private:
  std::vector<Range> ranges_;
  bool standard_header_;  // Forwarded, as opposed to X-Forwarded-For.
};

}  // namespace troupe::net
