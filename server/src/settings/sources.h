#pragma once

#include <troupe/server/settings.h>

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The three places that settings come from. Each function throws StartupError.
namespace troupe::detail {

struct CommandLine {
  bool answered = false;  // --help or --version has been printed.
  std::optional<std::string> config_file;
  std::vector<std::pair<Setting*, std::vector<std::string>>> values;
};

// Assigns nothing yet, since the flags name the file that they override.
CommandLine ParseCommandLine(std::list<Setting>& settings, int argc, const char* const* argv);
void LoadTomlFile(std::list<Setting>& settings, const std::string& path);
void LoadEnvironment(std::list<Setting>& settings);

inline constexpr const char* kConfigVariable = "TROUPE_CONFIG";

// Throws "WHAT 'NAME'; the nearest valid name is ...", choosing among `names` and each setting as `spell` writes it.
[[noreturn]] void RejectName(const std::string& what, std::string_view name, const std::list<Setting>& settings,
                             const std::function<std::string(const Setting&)>& spell,
                             std::vector<std::string> names = {});

}  // namespace troupe::detail
