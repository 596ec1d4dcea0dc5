#include <algorithm>
#include <cctype>
#include <numeric>

#include "settings/sources.h"

namespace troupe::detail {
namespace {

// Case and the choice of separator are the commonest slips, so they cost nothing.
int Fold(unsigned char letter) { return std::isalnum(letter) ? std::tolower(letter) : '_'; }

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replace = diagonal + (Fold(letter) == Fold(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// The name without its prefix or section, and with no separators.
std::string Letters(std::string_view name) {
  if (name.starts_with("TROUPE_")) name.remove_prefix(std::string_view("TROUPE_").size());
  if (const size_t dot = name.rfind('.'); dot != std::string_view::npos) name.remove_prefix(dot + 1);
  std::string letters;
  for (const char letter : name) {
    if (Fold(letter) != '_') letters += static_cast<char>(Fold(letter));
  }
  return letters;
}

}  // namespace

void RejectName(const std::string& what, std::string_view name, const std::list<Setting>& settings,
                const std::function<std::string(const Setting&)>& spell, std::vector<std::string> names) {
  std::string message = what + " '" + std::string(name) + "'";
  for (const Setting& setting : settings) {
    // The right key in the wrong section beats any respelling.
    if (Letters(setting.Key()) == Letters(name)) {
      names = {spell(setting)};
      break;
    }
    names.push_back(spell(setting));
  }
  const auto nearest = std::ranges::min_element(names, {}, [&](const auto& each) { return EditDistance(name, each); });
  if (nearest != names.end()) message += "; the nearest valid name is '" + *nearest + "'";
  throw StartupError(message);
}

}  // namespace troupe::detail
