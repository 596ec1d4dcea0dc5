#pragma once

#include <troupe/net/platform.h>

#include <vector>

namespace troupe::net {

class AsioThread;

// Both serve kcp:// and kcps://.
std::unique_ptr<Listener> ListenKcp(const Url& url, std::vector<AsioThread*> threads);
std::unique_ptr<Dialing> DialKcp(AsioThread& thread, const Url& url, const std::string& source,
                                 NetThread::OnDialed done);

}  // namespace troupe::net
