#pragma once

#include <string>
#include <vector>

namespace troupe {

// For tls://, wss:// and kcps://. The first three are the paths of PEM files.
struct TlsConfig {
  std::string certificate;  // The server's chain. It and the key are read again when they change.
  std::string key;
  std::string ca;      // What a client trusts instead of the system's authorities.
  std::string groups;  // The key exchanges allowed, best first, as OpenSSL lists them. Empty for Troupe's choice.
};

struct ProxyConfig {
  std::vector<std::string> trusted;        // Addresses and CIDR ranges whose word on a client's address is believed.
  bool protocol = false;                   // Whether they begin each connection with a PROXY header.
  std::string header = "x-forwarded-for";  // Or "forwarded": where they name the client in a WebSocket handshake.
};

struct WebSocketConfig {
  // The web pages that may connect. If empty: any page, except that a listener on loopback admits only local ones.
  std::vector<std::string> origins;
};

struct TransportConfig {
  TlsConfig tls;
  ProxyConfig proxy;
  WebSocketConfig websocket;
  // If there are any, tls:// uses no certificate, and both ends prove that they hold one of these: a client, the first.
  std::vector<std::string> shared_secrets;
};

// Whether the text is a valid item of ProxyConfig::trusted, and of WebSocketConfig::origins.
bool IsAddressRange(const std::string& text);
bool IsOrigin(const std::string& text);

}  // namespace troupe
