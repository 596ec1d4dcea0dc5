#pragma once

#include "layers/layer.h"
#include "origins.h"
#include "proxy/trust.h"

namespace troupe::net {

// What the links of one listener share.
struct WebSocketRules {
  WebSocketRules(const TransportConfig& config, bool loopback_only)
      : origins(config.websocket, loopback_only), proxies(config.proxy), address_header(config.proxy.header) {}

  OriginPolicy origins;
  ProxyTrust proxies;
  std::string address_header;
};

std::unique_ptr<Layer> MakeWebSocketServer(AsioThread& thread, std::unique_ptr<Link> below,
                                           std::shared_ptr<const WebSocketRules> rules);

std::unique_ptr<Layer> MakeWebSocketClient(AsioThread& thread, std::unique_ptr<Link> below, const Url& url);

}  // namespace troupe::net
