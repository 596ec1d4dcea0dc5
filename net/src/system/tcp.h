#pragma once

#include <troupe/net/platform.h>

#include <boost/asio/ip/tcp.hpp>
#include <memory>
#include <vector>

#include "asio_thread.h"

namespace troupe::net {

// Takes over a connected socket. It may be made on any thread, and is used on `thread`.
std::unique_ptr<Link> MakeTcpLink(AsioThread& thread, int descriptor, const boost::asio::ip::tcp::endpoint& remote);

std::unique_ptr<Listener> ListenTcp(const Url& url, std::vector<AsioThread*> threads);

std::unique_ptr<Dialing> DialTcp(AsioThread& thread, const Url& url, const std::string& source,
                                 NetThread::OnDialed done);

}  // namespace troupe::net
