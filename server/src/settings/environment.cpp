#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <sstream>

#include "settings/sources.h"

namespace troupe::detail {
namespace {

bool Matches(const std::string& text, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, text.c_str(), 0) == 0; });
}

// Kubernetes gives every pod variables like these for each service named troupe or troupe-something.
bool IsServiceLink(const std::string& name) {
  return Matches(name,
                 {"*_SERVICE_HOST", "*_SERVICE_PORT", "*_SERVICE_PORT_*", "*_PORT_[0-9]*_*P", "*_PORT_[0-9]*P_*"});
}

// This one could also be the name of a setting, so its value decides.
bool IsServiceLinkUrl(const std::string& name, const std::string& value) {
  return name.ends_with("_PORT") && Matches(value, {"tcp://*", "udp://*", "sctp://*"});
}

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream >> std::ws, item, ',');) {
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
  }
  return items;
}

}  // namespace

void LoadEnvironment(std::list<Setting>& settings) {
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view entry = *next;
    if (!entry.starts_with("TROUPE_")) continue;
    const std::string name(entry.substr(0, entry.find('=')));
    const std::string value(entry.substr(entry.find('=') + 1));
    if (name == kConfigVariable || name == "TROUPE_SEED" || IsServiceLinkUrl(name, value)) continue;

    const auto setting = std::ranges::find(settings, name, &Setting::EnvironmentName);
    if (setting != settings.end()) {
      setting->Assign(setting->Holds<std::vector<std::string>>() ? SplitAtCommas(value) : std::vector{value}, name);
    } else if (!IsServiceLink(name)) {
      RejectName("unknown environment variable", name, settings, &Setting::EnvironmentName, {kConfigVariable});
    }
  }
}

}  // namespace troupe::detail
