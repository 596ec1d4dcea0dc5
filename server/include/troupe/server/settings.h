#pragma once

#include <troupe/server/config.h>
#include <troupe/server/startup_error.h>

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace troupe {

// One variable that an operator can set. Made and owned by Settings.
class Setting {
 public:
  using Variable = std::variant<bool*, signed char*, unsigned char*, short*, unsigned short*, int*, unsigned*, long*,
                                unsigned long*, long long*, unsigned long long*, double*, std::string*,
                                std::vector<std::string>*, std::chrono::milliseconds*>;

  Setting(std::string key, Variable variable, std::string help);

  // Keeps the value out of --help, Text() and error messages.
  Setting& Secret();
  // Adds a rule for the final value. `rule` completes the sentence "KEY must ...", as in "be at least 1".
  Setting& Require(std::function<bool()> holds, std::string rule);

  const std::string& Key() const { return key_; }  // limits.frame_bytes
  std::string Flag() const;                        // --limits.frame-bytes
  std::string EnvironmentName() const;             // TROUPE_LIMITS_FRAME_BYTES
  const std::string& Help() const { return help_; }
  bool IsSecret() const { return secret_; }
  template <class T>
  bool Holds() const {
    return std::holds_alternative<T*>(variable_);
  }

  // The current value, as an operator would write it.
  std::string Text() const;
  // Parses `values` into the variable: all of them for a list, else the last. Errors begin with `origin`.
  void Assign(const std::vector<std::string>& values, std::string origin);
  // Throws StartupError if the value breaks a rule.
  void Check() const;

 private:
  [[noreturn]] void Reject(const std::string& rule, const std::string& value) const;

  std::string key_;
  Variable variable_;
  std::string help_;
  bool secret_ = false;
  std::string origin_;
  std::vector<std::pair<std::function<bool()>, std::string>> rules_;
};

// Fills variables from a TOML file, then TROUPE_* environment variables, then flags; the later source wins.
// Use it on one thread, at start-up. The variables must outlive it. Every failure is a StartupError.
class Settings {
 public:
  // `key` is lower_snake_case, with dots between sections. The variable's present value is the default.
  template <class T>
  Setting& Add(std::string key, T& variable, std::string help) {
    return Add(Setting(std::move(key), &variable, std::move(help)));
  }
  void AddConfig(Config& config);

  // Returns an exit status if it has answered --help or --version, and nullopt if the program should go on.
  std::optional<int> Load(int argc, const char* const* argv);

  // In the order added.
  const std::list<Setting>& All() const { return settings_; }

 private:
  Setting& Add(Setting setting);

  std::list<Setting> settings_;
};

// Throws StartupError if a value is out of range. Settings::Load applies the same rules.
void Validate(const Config& config);

}  // namespace troupe
