#include "trust.h"

#include <arpa/inet.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace troupe {

bool IsAddressRange(const std::string& text) { return net::ProxyTrust::Range::Parse(text).has_value(); }

namespace net {
namespace {

constexpr size_t kNone = std::string_view::npos;

template <class T>
std::optional<T> ParseNumber(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string_view Trim(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

// Removes and returns a list's last item. Going backwards, a stray quote in what the client wrote cannot change how
// the proxy's part is read.
std::string_view TakeLast(std::string_view& list, char separator) {
  bool quoted = false;
  size_t begin = list.size();
  for (; begin > 0 && (quoted || list[begin - 1] != separator); --begin) {
    const bool escaped = quoted && begin > 1 && list[begin - 2] == '\\';
    if (list[begin - 1] == '"' && !escaped) quoted = !quoted;
  }
  const std::string_view item = list.substr(begin);
  list = list.substr(0, begin > 0 ? begin - 1 : 0);
  return Trim(item, " \t");
}

// The address in one element of a Forwarded header: for="[2001:db8::1]:50000";proto=https.
std::string_view ForParameter(std::string_view element) {
  while (!element.empty()) {
    const std::string_view pair = TakeLast(element, ';');
    if (pair.size() > 4 && strncasecmp(&pair.front(), "for=", 4) == 0) return Trim(pair.substr(4), "\"");
  }
  return {};
}

Peer::Ip KeepBits(Peer::Ip ip, size_t bits) {
  for (uint8_t& byte : ip) {
    const size_t kept = std::min<size_t>(bits, 8);
    byte &= static_cast<uint8_t>(0xFF00U >> kept);
    bits -= kept;
  }
  return ip;
}

}  // namespace

std::optional<Peer::Ip> ParseIp(std::string_view text) {
  const std::string mapped = (text.find(':') == kNone ? "::ffff:" : "") + std::string(text);
  Peer::Ip ip{};
  if (text.find_first_of(".:") == kNone || text.find('\0') != kNone) return std::nullopt;
  return inet_pton(AF_INET6, mapped.c_str(), ip.data()) == 1 ? std::optional(ip) : std::nullopt;
}

std::optional<Peer> ParsePeer(std::string_view text) {
  if (const auto ip = ParseIp(text)) return Peer{*ip, 0};
  const size_t colon = text.ends_with(']') ? kNone : text.rfind(':');
  const auto ip = ParseIp(Trim(text.substr(0, colon), "[]"));
  if (!ip) return std::nullopt;
  return Peer{*ip, colon == kNone ? uint16_t{0} : ParseNumber<uint16_t>(text.substr(colon + 1)).value_or(0)};
}

// Bits past the prefix are refused, since 10.1.2.3/8 may be a slip that trusts far more than was meant.
std::optional<ProxyTrust::Range> ProxyTrust::Range::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto ip = ParseIp(text.substr(0, slash));
  const size_t width = text.find(':') == kNone ? 32 : 128;
  const auto bits = slash == kNone ? width : ParseNumber<size_t>(text.substr(slash + 1));
  if (!ip || !bits || *bits > width) return std::nullopt;
  const Range range{*ip, 128 - width + *bits};
  return range.Contains(*ip) ? std::optional(range) : std::nullopt;
}

bool ProxyTrust::Range::Contains(const Peer::Ip& ip) const { return KeepBits(ip, bits) == first; }

ProxyTrust::ProxyTrust(const ProxyConfig& config) : standard_header_(config.header == "forwarded") {
  for (const std::string& text : config.trusted) {
    const auto range = Range::Parse(text);
    if (!range) throw std::runtime_error("proxy.trusted: '" + text + "' is neither an address nor a CIDR range");
    ranges_.push_back(*range);
  }
}

bool ProxyTrust::Trusts(const Peer& peer) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) { return range.Contains(peer.ip); });
}

Peer ProxyTrust::Client(Peer sender, std::string_view hops) const {
  while (!hops.empty() && Trusts(sender)) {
    const std::string_view hop = TakeLast(hops, ',');
    const auto before = ParsePeer(standard_header_ ? ForParameter(hop) : hop);
    if (!before) break;
    sender = *before;
  }
  return sender;
}

}  // namespace net
}  // namespace troupe
