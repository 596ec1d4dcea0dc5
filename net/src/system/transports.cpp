#include "transports.h"

#include <stdexcept>

#include "kcp/kcp.h"
#include "streams.h"

namespace troupe::net {

Transport TransportFor(const Url& url) {
  if (url.scheme == "tcp" || url.scheme == "tls" || url.scheme.starts_with("ws")) return {ListenStream, DialStream};
  if (url.scheme.starts_with("kcp")) return {ListenKcp, DialKcp};
  throw std::runtime_error("there is no transport for " + url.ToString());
}

}  // namespace troupe::net
