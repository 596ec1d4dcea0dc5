#pragma once

#include <troupe/net/url.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <string>

namespace troupe::net {

// How long a silent address is given when its host has others left to try.
inline constexpr std::chrono::seconds kPatiencePerAddress(3);

// The address to bind for a URL. It blocks, and throws boost::system::system_error.
template <class Protocol>
typename Protocol::endpoint ListeningEndpoint(const Url& url) {
  using Resolver = typename Protocol::resolver;
  boost::asio::io_context resolving;
  const auto found = Resolver(resolving).resolve(url.host, std::to_string(url.port), Resolver::passive);
  // A name such as localhost may stand for both families; clients are likeliest to reach IPv4.
  const auto ipv4 = std::ranges::find_if(found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  return *(ipv4 != found.end() ? ipv4 : found.begin());
}

}  // namespace troupe::net
