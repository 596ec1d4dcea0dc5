#include "transports.h"

#include "tcp.h"

namespace troupe::net {

Transport TransportFor(const Url& url) {
  if (url.scheme == "tcp") return {ListenTcp, DialTcp};
  throw std::runtime_error("there is no transport for " + url.ToString());
}

}  // namespace troupe::net
