#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <filesystem>

#include "settings/sources.h"

namespace troupe::detail {
namespace {

// In reverse, as CLI11 takes them. It would give `--name=` the next argument, so that becomes `--name ""`.
std::vector<std::string> Arguments(int argc, const char* const* argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string_view argument = argv[i];
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
      arguments.emplace_back();
      argument.remove_suffix(1);
    }
    arguments.emplace_back(argument);
  }
  return arguments;
}

CLI::Option* AddOption(CLI::App& app, const Setting& setting) {
  const std::string value = setting.Text();
  const std::string help = setting.Help() + (value.empty() ? "" : " [" + value + "]");
  CLI::Option* option =
      setting.Holds<bool>() ? app.add_flag(setting.Flag()) : app.add_option(setting.Flag())->type_name("VALUE");
  return option->description(help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void RejectExtras(const CLI::App& app, const std::list<Setting>& settings) {
  for (const std::string& extra : app.remaining()) {
    // Only the name is repeated: the value may be a secret.
    if (extra.starts_with('-')) {
      RejectName("unknown flag", extra.substr(0, extra.find('=')), settings, &Setting::Flag,
                 {"--config", "--help", "--version"});
    }
  }
  if (app.remaining_size() > 0) {
    throw StartupError("an argument belongs to no flag; write each as --name VALUE or --name=VALUE (see --help)");
  }
}

}  // namespace

CommandLine ParseCommandLine(std::list<Setting>& settings, int argc, const char* const* argv) {
  CLI::App app("", argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "");
  app.allow_extras();
  app.get_formatter()->column_width(40);
  app.footer(
      "--limits.frame-bytes is also the TOML key limits.frame_bytes and the variable TROUPE_LIMITS_FRAME_BYTES, and\n"
      "so on. Flags override the environment, which overrides the file.");
  app.set_version_flag("--version", "Troupe " TROUPE_VERSION);
  CLI::Option* config = app.add_option("--config")->description("A TOML file of settings")->type_name("FILE");
  config->take_last();
  for (const Setting& setting : settings) AddOption(app, setting);

  CommandLine line;
  try {
    app.parse(Arguments(argc, argv));
  } catch (const CLI::Success& request) {
    app.exit(request);
    line.answered = true;
    return line;
  } catch (const CLI::ParseError& error) {
    throw StartupError(error.what());
  }
  RejectExtras(app, settings);

  if (!config->empty()) line.config_file = config->results().back();
  for (Setting& setting : settings) {
    const CLI::Option* option = app.get_option(setting.Flag());
    if (!option->empty()) line.values.emplace_back(&setting, option->results());
  }
  return line;
}

}  // namespace troupe::detail
