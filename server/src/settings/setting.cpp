#include <spdlog/fmt/fmt.h>
#include <troupe/server/settings.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

namespace troupe {
namespace {

using std::chrono::milliseconds;

struct Unit {
  std::string_view name;
  int64_t scale;
};

// Largest first.
constexpr std::array<Unit, 4> kSizeUnits = {{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"B", 1}}};
constexpr std::array<Unit, 4> kTimeUnits = {{{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
// Far enough from the end of a nanosecond clock that deadlines cannot overflow.
constexpr std::chrono::hours kLongestDuration{100'000};

template <class T>
bool ParseNumber(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// Reads "1.5s" or "8 MiB" as a whole number of the smallest unit.
std::optional<int64_t> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (!text.ends_with(unit.name)) continue;
    std::string_view digits = text.substr(0, text.size() - unit.name.size());
    if (digits.ends_with(' ')) digits.remove_suffix(1);
    double count = 0;
    if (!ParseNumber(digits, count)) continue;
    const double exact = count * static_cast<double>(unit.scale);
    if (exact >= 0 && exact < 0x1p53 && std::abs(exact - std::round(exact)) < 1e-6) return std::llround(exact);
  }
  return std::nullopt;
}

std::string QuantityText(int64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "0";
  const Unit& unit = *std::ranges::find_if(units, [&](const Unit& each) { return amount % each.scale == 0; });
  return fmt::format("{}{}", amount / unit.scale, unit.name);
}

// Each Parse stores the value, or returns the rule that the text breaks.
using BrokenRule = std::optional<std::string>;

BrokenRule Parse(const std::string& text, bool& value) {
  if (text != "true" && text != "false" && text != "1" && text != "0") return "be true or false";
  value = text == "true" || text == "1";
  return std::nullopt;
}

template <std::integral T>
BrokenRule Parse(const std::string& text, T& value) {
  const std::optional<int64_t> size = ParseQuantity(text, kSizeUnits);
  T parsed{};
  if (!ParseNumber(size ? std::to_string(*size) : text, parsed)) {
    return fmt::format("be a whole number from {} to {} (a size may end in KiB, MiB or GiB)",
                       std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }
  value = parsed;
  return std::nullopt;
}

BrokenRule Parse(const std::string& text, double& value) {
  double parsed = 0;
  if (!ParseNumber(text, parsed) || !std::isfinite(parsed)) return "be a number, such as 30 or 0.5";
  value = parsed;
  return std::nullopt;
}

BrokenRule Parse(const std::string& text, milliseconds& value) {
  const std::optional<int64_t> count = text == "0" ? 0 : ParseQuantity(text, kTimeUnits);
  if (!count) return "be a duration in whole milliseconds with a unit, such as 250ms, 10s, 5m or 1h";
  if (milliseconds(*count) > kLongestDuration) return fmt::format("be at most {}h", kLongestDuration.count());
  value = milliseconds(*count);
  return std::nullopt;
}

BrokenRule Parse(const std::string& text, std::string& value) {
  value = text;
  return std::nullopt;
}

}  // namespace

Setting::Setting(std::string key, Variable variable, std::string help)
    : key_(std::move(key)), variable_(variable), help_(std::move(help)) {}

Setting& Setting::Secret() {
  secret_ = true;
  return *this;
}

Setting& Setting::Require(std::function<bool()> holds, std::string rule) {
  rules_.emplace_back(std::move(holds), std::move(rule));
  return *this;
}

std::string Setting::Flag() const {
  std::string flag = "--" + key_;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string Setting::EnvironmentName() const {
  std::string name = "TROUPE_";
  for (const unsigned char letter : key_) name += letter == '.' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

std::string Setting::Text() const {
  if (secret_) return "(secret)";
  const auto text = [this]<class T>(const T* value) {
    if constexpr (std::same_as<T, milliseconds>) {
      return QuantityText(value->count(), kTimeUnits);
    } else if constexpr (std::same_as<T, std::vector<std::string>>) {
      return fmt::format("{}", fmt::join(*value, ","));
    } else {
      if constexpr (std::same_as<T, size_t>) {
        if (key_.ends_with("bytes") && std::in_range<int64_t>(*value)) {
          return QuantityText(static_cast<int64_t>(*value), kSizeUnits);
        }
      }
      return fmt::format("{}", *value);
    }
  };
  return std::visit(text, variable_);
}

void Setting::Assign(const std::vector<std::string>& values, std::string origin) {
  origin_ = std::move(origin);
  const auto assign = [&]<class T>(T* variable) {
    if constexpr (std::same_as<T, std::vector<std::string>>) {
      *variable = values;
    } else {
      for (const std::string& text : values) {
        if (const BrokenRule rule = Parse(text, *variable)) Reject(*rule, text);
      }
    }
  };
  std::visit(assign, variable_);
}

void Setting::Check() const {
  for (const auto& [holds, rule] : rules_) {
    if (!holds()) Reject(rule, Text());
  }
}

void Setting::Reject(const std::string& rule, const std::string& value) const {
  std::string message = fmt::format("{}{}{} must {}", origin_, origin_.empty() ? "" : ": ", key_, rule);
  if (!secret_) message += fmt::format(", but is '{}'", value);
  throw StartupError(message);
}

}  // namespace troupe
