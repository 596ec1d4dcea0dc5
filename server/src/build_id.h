#pragma once

#include <string>

namespace troupe::kernel {

// The program's GNU build id in hexadecimal, as `file` and `readelf -n` print it. Empty if it was linked without one.
std::string BuildId();

}  // namespace troupe::kernel
