#pragma once

#include <troupe/net/url.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/post.hpp>
#include <chrono>
#include <deque>
#include <string>

namespace troupe::net {

// How long a silent address is given when its host has others left to try.
inline constexpr std::chrono::seconds kPatiencePerAddress(3);

// Calls `then(error, endpoints)` later, with the addresses to dial for a URL. A numeric host starts no resolver thread.
template <class Resolver, class Then>
void ResolveToDial(Resolver& resolver, const Url& url, Then then) {
  using Endpoints = std::deque<typename Resolver::endpoint_type>;
  boost::system::error_code is_a_name;
  const auto address = boost::asio::ip::make_address(url.host, is_a_name);
  if (!is_a_name) {
    return boost::asio::post(resolver.get_executor(), [then, only = Endpoints{{address, url.port}}] {
      then(boost::system::error_code(), only);
    });
  }
  resolver.async_resolve(url.host, std::to_string(url.port), Resolver::numeric_service,
                         [then](boost::system::error_code error, const typename Resolver::results_type& found) {
                           then(error, Endpoints(found.begin(), found.end()));
                         });
}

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
