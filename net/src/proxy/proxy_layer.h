#pragma once

#include "layers/layer.h"

namespace troupe::net {

// Reads the PROXY header, version 1 or 2, that a trusted proxy sends first, and then passes bytes through.
std::unique_ptr<Layer> MakeProxyLayer(AsioThread& thread, std::unique_ptr<Link> below);

}  // namespace troupe::net
