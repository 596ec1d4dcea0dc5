#pragma once

#include <string>
#include <vector>

namespace troupe {

// For tls://, wss:// and kcps://. Each is the path of a PEM file.
struct TlsConfig {
  std::string certificate;  // The server's chain. It and the key are read again when they change.
  std::string key;
  std::string ca;  // What a client trusts instead of the system's authorities.
};

struct ProxyConfig {
  std::vector<std::string> trusted;  // Addresses and CIDR ranges whose word on a client's address is believed.
  bool protocol = false;             // Whether they begin each connection with a PROXY header.
};

struct TransportConfig {
  TlsConfig tls;
  ProxyConfig proxy;
};

}  // namespace troupe
