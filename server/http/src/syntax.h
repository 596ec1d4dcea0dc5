#pragma once

#include <troupe/http/message.h>

#include <optional>

namespace troupe::http {

// What a method or a header's name must be.
bool IsToken(std::string_view text);

// Why the headers cannot be sent as they are, or empty. It never quotes a value.
std::string HeaderFault(const HttpFields& headers);

// A request's target, decoded: /a/b?c=d has the segments a and b.
struct Target {
  // Nullopt if it is no path, or has a broken escape.
  static std::optional<Target> Parse(std::string_view text);

  std::vector<std::string> segments;
  HttpFields query;
};

}  // namespace troupe::http
