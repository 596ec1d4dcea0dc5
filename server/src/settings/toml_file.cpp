#include <spdlog/fmt/fmt.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "settings/sources.h"

namespace troupe::detail {
namespace {

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    const int cause = file ? EISDIR : errno;
    throw StartupError(
        fmt::format("cannot read the config file '{}': {}", path, std::generic_category().message(cause)));
  }
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

std::string LineOf(const std::string& text, size_t number) {
  std::istringstream lines(text);
  std::string line;
  for (size_t i = 0; i < number; ++i) std::getline(lines, line);
  return line;
}

// The parser's messages quote the input.
bool NamesSecret(const std::string& line, const std::list<Setting>& settings) {
  return std::ranges::any_of(settings, [&](const Setting& setting) {
    return setting.IsSecret() && line.find(setting.Key().substr(setting.Key().rfind('.') + 1)) != std::string::npos;
  });
}

std::string ScalarText(const toml::node& node, const Setting& setting, const std::string& origin) {
  if (const auto* text = node.as_string()) return text->get();
  // Turning a number back into text would not give what was typed: 1.10, 0x1f.
  if (setting.Holds<std::string>() || setting.Holds<std::vector<std::string>>()) {
    throw StartupError(fmt::format("{}: {} must be text in quotes", origin, setting.Key()));
  }
  if (const auto* integer = node.as_integer()) return fmt::format("{}", integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* boolean = node.as_boolean()) return fmt::format("{}", boolean->get());
  throw StartupError(fmt::format("{}: {} must be a single value, not a list, table or date", origin, setting.Key()));
}

void Assign(Setting& setting, const toml::node& node, const std::string& origin) {
  std::vector<std::string> values;
  if (node.is_array() && setting.Holds<std::vector<std::string>>()) {
    for (const toml::node& item : *node.as_array()) values.push_back(ScalarText(item, setting, origin));
  } else {
    values.push_back(ScalarText(node, setting, origin));
  }
  setting.Assign(values, origin);
}

void LoadTable(std::list<Setting>& settings, const toml::table& table, const std::string& prefix,
               const std::string& path) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    const std::string origin = fmt::format("{}:{}", path, name.source().begin.line);
    if (const auto setting = std::ranges::find(settings, key, &Setting::Key); setting != settings.end()) {
      Assign(*setting, node, origin);
    } else if (node.is_table()) {
      LoadTable(settings, *node.as_table(), key + ".", path);
    } else {
      RejectName(origin + ": unknown setting", key, settings, &Setting::Key);
    }
  }
}

}  // namespace

void LoadTomlFile(std::list<Setting>& settings, const std::string& path) {
  const std::string text = ReadFile(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw StartupError(fmt::format("the config file '{}' is in UTF-16: save it as UTF-8", path));
  }
  try {
    LoadTable(settings, toml::parse(text), "", path);
  } catch (const toml::parse_error& error) {
    const size_t number = error.source().begin.line;
    const std::string line = LineOf(text, number);
    const std::string_view cause = NamesSecret(line, settings) ? "check the quotes" : error.description();
    const char* hint = line.find('\\') != std::string::npos ? "; put text that has a backslash in single quotes" : "";
    throw StartupError(fmt::format("{}:{}: not valid TOML: {}{}", path, number, cause, hint));
  }
}

}  // namespace troupe::detail
