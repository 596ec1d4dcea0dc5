#pragma once

#include <troupe/server/log.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace troupe::detail {

enum class LogFormat { kText, kJson };

// A field is cut once it takes this much room, so that a bound on lines is a bound on memory.
inline constexpr size_t kLogFieldBytes = size_t{16} << 10;

// `text` as it would appear in a line of the text format.
std::string Printable(std::string_view text);

// One line of valid UTF-8, whatever bytes the fields hold. Its only control character is the final newline.
std::string FormatLogLine(LogFormat format, std::chrono::system_clock::time_point time, std::string_view level,
                          const LogContext& context, std::string_view message);

}  // namespace troupe::detail
