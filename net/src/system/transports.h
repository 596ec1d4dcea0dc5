#pragma once

#include <troupe/net/platform.h>

#include <vector>

namespace troupe::net {

class AsioThread;

// The real form of Platform::Listen and NetThread::Dial for one URL scheme.
struct Transport {
  std::unique_ptr<Listener> (*listen)(const Url& url, std::vector<AsioThread*> threads);
  std::unique_ptr<Dialing> (*dial)(AsioThread& thread, const Url& url, const std::string& source,
                                   NetThread::OnDialed done);
};

Transport TransportFor(const Url& url);

}  // namespace troupe::net
