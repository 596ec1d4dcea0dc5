#pragma once

#include "transports.h"

namespace troupe::net {

// tcp://, tls://, ws:// and wss://: a TCP link under the layers that the scheme and the settings call for.
std::unique_ptr<Listener> ListenStream(const Url& url, std::vector<AsioThread*> threads);
std::unique_ptr<Dialing> DialStream(AsioThread& thread, const Url& url, const std::string& source,
                                    NetThread::OnDialed done);

}  // namespace troupe::net
