#include "origins.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proxy/trust.h"

namespace troupe {
namespace {

// What follows the scheme, or nothing if there is none.
std::string_view Authority(std::string_view origin) {
  const size_t scheme_end = origin.find("://");
  return scheme_end == std::string_view::npos ? std::string_view() : origin.substr(scheme_end + 3);
}

// "null" is not local: any site can get it from a sandboxed frame.
bool IsLocal(std::string_view origin) {
  const std::string_view authority = Authority(origin);
  if (const auto peer = net::ParsePeer(authority)) return peer->IsLoopback();
  const std::string_view host = authority.substr(0, authority.find(':'));
  return host == "localhost" || host.ends_with(".localhost");
}

bool SameIgnoringCase(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::equal(a, b, {}, lower, lower);
}

}  // namespace

bool IsOrigin(const std::string& text) {
  const std::string_view authority = Authority(text);
  if (text == "*" || text == "null" || text == "file://") return true;
  return !authority.empty() && authority.find_first_of("/*?# ") == std::string_view::npos;
}

bool net::OriginPolicy::Admits(std::string_view origin, bool forwarded) const {
  const auto matches = [&](std::string_view allowed) { return allowed == "*" || SameIgnoringCase(allowed, origin); };
  if (listed_.empty() ? !loopback_only_ || forwarded || IsLocal(origin) : std::ranges::any_of(listed_, matches)) {
    return true;
  }
  if (const Instant now = std::chrono::steady_clock::now(); now >= quiet_until_.load()) {
    quiet_until_ = now + std::chrono::minutes(1);
    spdlog::warn("refused a WebSocket from a page of {:.200}; websocket.origins lists those to admit", origin);
  }
  return false;
}

}  // namespace troupe
