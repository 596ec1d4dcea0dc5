#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe {

// Makes any bytes fit for a protobuf string or for JSON: each byte that is not part of a character becomes U+FFFD, and
// the result is cut between characters. Any thread.
std::string ToUtf8(std::string_view bytes, size_t most_bytes = SIZE_MAX);

}  // namespace troupe
