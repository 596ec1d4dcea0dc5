#pragma once

#include "listener.h"
#include "route_table.h"

namespace troupe::http {

// Runs a route's handler on its Scene, counts it, and sends what it returned or the failure that it ended with.
FlowTask<> Answer(Endpoint& endpoint, const HttpRequest& request, Responder& responder);

}  // namespace troupe::http
