#include "syntax.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>

namespace troupe::http {
namespace {

// Removes and returns the text up to the separator.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

// A query writes a space as a plus; in a path a plus is itself.
bool Decode(std::string_view text, char plus, std::string& decoded) {
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i] == '+' ? plus : text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) return false;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return true;
}

}  // namespace

bool IsToken(std::string_view text) {
  constexpr std::string_view kDelimiters = R"("(),/:;<=>?@[\]{})";
  const auto fits = [&](unsigned char c) { return c > ' ' && c < 0x7f && kDelimiters.find(c) == kDelimiters.npos; };
  return !text.empty() && std::ranges::all_of(text, fits);
}

std::string HeaderFault(const HttpFields& headers) {
  constexpr size_t kMostBytes = size_t{32} << 10;
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; };
  for (const auto& [name, value] : headers) {
    if (!IsToken(name)) return "a header's name is empty, or has a character that names cannot";
    if (name.size() + value.size() > kMostBytes) return "a header is longer than 32 KiB";
    if (std::ranges::any_of(value, is_control)) return "the header " + name + " has a control character";
    if (boost::iequals(name, "Content-Length") || boost::iequals(name, "Transfer-Encoding")) {
      return "the header " + name + " follows from the body, and cannot be set";
    }
  }
  return {};
}

std::optional<Target> Target::Parse(std::string_view text) {
  if (!text.starts_with('/')) return std::nullopt;
  Target target;
  for (std::string_view path = TakeUntil(text, '?').substr(1); !path.empty();) {
    if (!Decode(TakeUntil(path, '/'), '+', target.segments.emplace_back())) return std::nullopt;
  }
  while (!text.empty()) {
    std::string_view field = TakeUntil(text, '&');
    auto& [name, value] = target.query.emplace_back();
    if (!Decode(TakeUntil(field, '='), ' ', name) || !Decode(field, ' ', value)) return std::nullopt;
  }
  return target;
}

}  // namespace troupe::http
