#include <troupe/server/settings.h>

#include <algorithm>
#include <cstdlib>

#include "settings/sources.h"

namespace troupe {

Setting& Settings::Add(Setting setting) {
  const std::string& key = setting.Key();
  if (key.empty() || key[0] < 'a' || key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != key.npos) {
    throw StartupError("the setting '" + key + "' must be named in lower_snake_case, with dots between sections");
  }
  if (key == "config" || key == "help" || key == "version") {
    throw StartupError("the setting '" + key + "' has a reserved name");
  }
  const auto other = std::ranges::find(settings_, setting.EnvironmentName(), &Setting::EnvironmentName);
  if (other != settings_.end()) {
    throw StartupError("the settings '" + other->Key() + "' and '" + key + "' have the same name");
  }
  return settings_.emplace_back(std::move(setting));
}

std::optional<int> Settings::Load(int argc, const char* const* argv) {
  const detail::CommandLine line = detail::ParseCommandLine(settings_, argc, argv);
  if (line.answered) return EXIT_SUCCESS;

  const char* from_environment = std::getenv(detail::kConfigVariable);
  const std::string file = line.config_file.value_or(from_environment != nullptr ? from_environment : "");
  if (!file.empty()) detail::LoadTomlFile(settings_, file);
  detail::LoadEnvironment(settings_);
  for (const auto& [setting, values] : line.values) setting->Assign(values, setting->Flag());

  for (const Setting& setting : settings_) setting.Check();
  return std::nullopt;
}

}  // namespace troupe
