#pragma once

#include <troupe/net/time.h>
#include <troupe/net/transport_config.h>

#include <atomic>
#include <string_view>

namespace troupe::net {

// Which web pages may connect to one listener. Any thread.
class OriginPolicy {
 public:
  OriginPolicy(const WebSocketConfig& config, bool loopback_only)
      : listed_(config.origins), loopback_only_(loopback_only) {}

  // `forwarded` says that a trusted proxy passed the request on, so that the listener is public after all. A refusal
  // is logged, at most once a minute, since a browser hides the reason from the page.
  bool Admits(std::string_view origin, bool forwarded) const;

 private:
  std::vector<std::string> listed_;
  bool loopback_only_;
  mutable std::atomic<Instant> quiet_until_{};
};

}  // namespace troupe::net
