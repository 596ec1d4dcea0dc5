#pragma once

#include <troupe/net/platform.h>

#include <boost/asio/ip/tcp.hpp>
#include <memory>
#include <vector>

#include "asio_thread.h"

namespace troupe::net {

Peer ToPeer(const boost::asio::ip::tcp::endpoint& endpoint);

// Takes over a connected socket. It may be made on any thread, and is used on `thread`.
std::unique_ptr<Link> MakeTcpLink(AsioThread& thread, int descriptor, const boost::asio::ip::tcp::endpoint& remote);

// Puts layers over an accepted link, on that link's thread.
using LinkWrapper = std::function<std::unique_ptr<Link>(AsioThread& thread, std::unique_ptr<Link> link)>;

// `make_wrapper` is called once, inline, when the address is bound.
std::unique_ptr<Listener> ListenTcp(const Url& url, std::vector<AsioThread*> threads,
                                    const std::function<LinkWrapper(bool loopback_only)>& make_wrapper);

std::unique_ptr<Dialing> DialTcp(AsioThread& thread, const Url& url, const std::string& source,
                                 NetThread::OnDialed done);

}  // namespace troupe::net
