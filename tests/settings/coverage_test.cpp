#include <gtest/gtest.h>
#include <troupe/server/settings.h>

#include <fstream>
#include <string>
#include <vector>

namespace troupe {
namespace {

struct AnyField {
  template <class T>
  operator T() const;
};

template <class Aggregate, class... Fields>
constexpr size_t FieldCount() {
  if constexpr (requires { Aggregate{Fields{}..., AnyField{}}; }) {
    return FieldCount<Aggregate, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

TEST(SettingsCoverage, EveryFieldOfConfigIsASetting) {
  Config config;
  Settings settings;
  settings.AddConfig(config);
  constexpr size_t kSections = 5;
  EXPECT_EQ(settings.All().size(), FieldCount<Config>() - kSections + FieldCount<Limits>() + FieldCount<LogConfig>() +
                                       FieldCount<TlsConfig>() + FieldCount<ProxyConfig>() +
                                       FieldCount<WebSocketConfig>());
}

TEST(SettingsCoverage, TheManualListsEverySettingWithItsDefault) {
  Config config;
  Settings settings;
  settings.AddConfig(config);
  std::string expected;
  for (const Setting& setting : settings.All()) expected += "| `" + setting.Key() + "` | `" + setting.Text() + "`\n";

  std::ifstream manual("docs/settings.md");
  std::string listed;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("| `")) listed += line.substr(0, line.find(" |", line.find(" | ") + 1)) + "\n";
  }
  EXPECT_EQ(listed, expected);
}

}  // namespace
}  // namespace troupe
