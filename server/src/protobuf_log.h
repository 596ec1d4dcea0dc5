#pragma once

namespace troupe::kernel {

// Protobuf writes a line to standard error for each string that is not UTF-8, which lets a client block a Scene or
// flood the log. This sends those lines through spdlog, at a limited rate.
void RouteProtobufLogs();

}  // namespace troupe::kernel
