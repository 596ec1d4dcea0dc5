#pragma once

#include <troupe/server/session.h>

#include <string>

namespace troupe {

struct ConnectOptions {
  std::string token;   // Sent in Hello.
  std::string source;  // The local IP address to connect from; the system chooses if it is empty.
};

// Connects the current Scene or Client to a server, whose messages then go to its On handlers. Throws RpcError, naming
// the cause, within the limits.hello_timeout setting. Cancelling abandons the attempt.
FlowTask<Session> Connect(std::string url, ConnectOptions options = {});

}  // namespace troupe
