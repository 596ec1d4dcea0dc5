#include <gmock/gmock.h>
#include <troupe/server/settings.h>

#include <cstdint>

#include "support/temp_directory.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using Strings = std::vector<std::string>;

class SettingsTest : public testing::Test {
 protected:
  SettingsTest() {
    settings_.AddConfig(config_);
    settings_.Add("game.pvp", pvp_, "Players may fight");
    settings_.Add("game.port", port_, "A port");
    settings_.Add("game.motd", motd_, "A greeting");
    settings_.Add("game.token", token_, "A password")
        .Secret()
        .Require([this] { return token_.size() < 9; }, "be short");
    settings_.Add("game.pin", pin_, "Another").Secret();
  }
  ~SettingsTest() override {
    for (const char* name : variables_) unsetenv(name);
  }

  void SetEnv(const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    variables_.push_back(name);
  }
  void SetFile(std::string_view toml) { SetEnv("TROUPE_CONFIG", directory_.Write("game.toml", toml)); }

  std::optional<int> Load(std::vector<const char*> flags = {}) {
    flags.insert(flags.begin(), "/opt/game");
    return settings_.Load(static_cast<int>(flags.size()), flags.data());
  }

  // The message, with the temporary directory left out.
  std::string Error(std::vector<const char*> flags = {}) {
    try {
      Load(std::move(flags));
    } catch (const StartupError& error) {
      const std::string message = error.what();
      return message.starts_with(directory_.Path()) ? message.substr(directory_.Path().size() + 1) : message;
    }
    ADD_FAILURE() << "Load succeeded";
    return "";
  }

  Config config_;
  bool pvp_ = false;
  uint16_t port_ = 1;
  std::string motd_ = "hello";
  std::string token_ = "hunter2";
  int pin_ = 0;
  Settings settings_;
  TempDirectory directory_;
  std::vector<const char*> variables_;
};

TEST_F(SettingsTest, FlagsBeatTheEnvironmentWhichBeatsTheFileWhichBeatsCode) {
  config_.offload_queue = 7;
  SetFile("network_threads = 1\npool_threads = 1\noffload_threads = 1\n");
  SetEnv("TROUPE_POOL_THREADS", "2");
  SetEnv("TROUPE_OFFLOAD_THREADS", "2");
  EXPECT_EQ(Load({"--offload-threads", "9", "--offload-threads=3"}), std::nullopt);
  EXPECT_EQ(config_.offload_queue, 7);
  EXPECT_EQ(config_.network_threads, 1);
  EXPECT_EQ(config_.pool_threads, 2);
  EXPECT_EQ(config_.offload_threads, 3);
}

TEST_F(SettingsTest, TheConfigFlagReplacesTheConfigVariable) {
  SetFile("not toml");
  Load({"--config", directory_.Write("other.toml", "tick_rate = 60").c_str()});
  EXPECT_EQ(config_.tick_rate, 60);
}

TEST_F(SettingsTest, ReadsEveryTypeFromAFileSavedOnWindows) {
  SetFile(
      "\xEF\xBB\xBFlisten = ['a', 'b']\r\ntick_rate = 0.5\r\ncall_timeout = '1.5s'\r\nstuck_after = 0\r\n"
      "[limits]\r\nframe_bytes = '8 MiB'\r\nhello_bytes = 1_000\r\nclose_timeout = '250ms'\r\nsilence_timeout = "
      "'2m'\r\n"
      "[game]\r\npvp = true\r\nmotd = 'ça va'\r\n");
  Load();
  EXPECT_EQ(config_.listen, (Strings{"a", "b"}));
  EXPECT_EQ(config_.tick_rate, 0.5);
  EXPECT_EQ(config_.call_timeout, 1500ms);
  EXPECT_EQ(config_.stuck_after, 0ms);
  EXPECT_EQ(config_.limits.frame_bytes, 8 << 20);
  EXPECT_EQ(config_.limits.hello_bytes, 1000);
  EXPECT_EQ(config_.limits.close_timeout, 250ms);
  EXPECT_EQ(config_.limits.silence_timeout, 2min);
  EXPECT_TRUE(pvp_);
  EXPECT_EQ(motd_, "ça va");
}

TEST_F(SettingsTest, ALaterSourceReplacesAWholeList) {
  SetEnv("TROUPE_LISTEN", "a, b");
  Load();
  EXPECT_EQ(config_.listen, (Strings{"a", "b"}));
  Load({"--listen", "tcp://[::1]:1", "--listen", "[c,d]"});
  EXPECT_EQ(config_.listen, (Strings{"tcp://[::1]:1", "[c,d]"}));
}

TEST_F(SettingsTest, ABareFlagIsTrueAndAnEmptyValueIsEmpty) {
  Load({"--game.motd=", "--game.pvp"});
  EXPECT_TRUE(pvp_);
  EXPECT_EQ(motd_, "");
  Load({"--game.pvp=false", "--game.pin", "-5"});
  EXPECT_FALSE(pvp_);
  EXPECT_EQ(pin_, -5);
}

TEST_F(SettingsTest, AnUnknownNameGetsItsPlaceAndTheNearestValidOne) {
  EXPECT_EQ(Error({"--tickrat=5"}), "unknown flag '--tickrat'; the nearest valid name is '--tick-rate'");
  SetEnv("TROUPE_LOG_LEVL", "info");
  EXPECT_EQ(Error(), "unknown environment variable 'TROUPE_LOG_LEVL'; the nearest valid name is 'TROUPE_LOG_LEVEL'");
  SetFile("[limits]\n\nfram_bytes = 100\n");
  EXPECT_EQ(Error(),
            "game.toml:3: unknown setting 'limits.fram_bytes'; the nearest valid name is 'limits.frame_bytes'");
  SetFile("[limits]\ntick_rate = 10\n");
  EXPECT_THAT(Error(), HasSubstr("the nearest valid name is 'tick_rate'"));
}

TEST_F(SettingsTest, ABadValueInAFileGetsItsLine) {
  for (const char* line : {"tick_rate = 0", "tick_rate = nan", "tick_rate = [1]", "tick_rate = ", "call_timeout = 10",
                           "listen = [1]", "game.motd = 1.10", "log.level = 'loud'", "limits.frame_bytes = '16MiB'",
                           "limits.silence_timeout = '1s'", "[listen]"}) {
    config_ = {};
    SetFile(std::string("# settings\n") + line);
    EXPECT_THAT(Error(), testing::StartsWith("game.toml:2: ")) << line;
  }
}

TEST_F(SettingsTest, NoValueIsWrappedTruncatedOrGuessed) {
  for (const std::string flag :
       {"--game.port=65536", "--game.port=64KiB", "--game.port=-1", "--game.port=1.5", "--game.port=8x",
        "--game.port=", "--limits.connections=-1", "--limits.connections=1MB",
        "--limits.connections=18446744073709551616", "--tick-rate=1,5", "--tick-rate=inf", "--stuck-after=-1s",
        "--stuck-after=0.5ms", "--stuck-after=9999999h", "--stuck-after=nans", "--stuck-after=s", "--game.pvp=maybe"}) {
    EXPECT_THAT(Error({flag.c_str()}), testing::StartsWith(flag.substr(0, flag.find('=')) + ": "));
  }
  EXPECT_THAT(Error({"stray"}), HasSubstr("belongs to no flag"));
  EXPECT_THAT(Error({"--listen"}), HasSubstr("--listen"));
}

TEST_F(SettingsTest, AFileThatCannotBeReadGetsTheCause) {
  EXPECT_EQ(Error({"--config", "/no/such.toml"}),
            "cannot read the config file '/no/such.toml': No such file or directory");
  EXPECT_THAT(Error({"--config", directory_.Path().c_str()}), HasSubstr("Is a directory"));
}

TEST_F(SettingsTest, AWindowsEncodingOrPathIsNamedAsTheCause) {
  SetFile(std::string_view("\xff\xfe#\0", 4));
  EXPECT_THAT(Error(), HasSubstr("is in UTF-16"));
  for (const std::string key : {"motd", "token"}) {
    SetFile("[game]\n" + key + R"( = "C:\games")");
    EXPECT_THAT(Error(), HasSubstr("backslash"));
  }
}

TEST_F(SettingsTest, IgnoresTheTestSeedAndKubernetesServiceLinks) {
  for (const char* name : {"TROUPE_SEED", "TROUPE_SERVICE_HOST", "TROUPE_SERVICE_PORT", "TROUPE_SERVICE_PORT_ADMIN",
                           "TROUPE_PORT", "TROUPE_PORT_7777_TCP", "TROUPE_PORT_7777_UDP_ADDR", "TROUPE_GAME_PORT",
                           "TROUPE_GAME_SERVICE_HOST", "TROUPE_GAME_PORT_80_TCP_PORT"}) {
    SetEnv(name, "tcp://127.0.0.1:7777");
  }
  EXPECT_EQ(Load(), std::nullopt);
  EXPECT_EQ(port_, 1);
  SetEnv("TROUPE_PORT", "7777");  // Typed by someone who expects it to have an effect.
  EXPECT_THAT(Error(), HasSubstr("unknown environment variable 'TROUPE_PORT'"));
}

TEST_F(SettingsTest, NoErrorShowsASecret) {
  EXPECT_EQ(Error({"--game.token=swordfish"}), "--game.token: game.token must be short");
  EXPECT_THAT(Error({"--game.pin=swordfish"}), Not(HasSubstr("sword")));
  EXPECT_THAT(Error({"--game.tokn=swordfish"}), Not(HasSubstr("sword")));
  EXPECT_THAT(Error({"--game.tokn", "swordfish"}), Not(HasSubstr("sword")));
  SetFile("[game]\ntoken = trusty");
  EXPECT_EQ(Error(), "game.toml:2: not valid TOML: check the quotes");
}

TEST_F(SettingsTest, HelpAndVersionAnswerEvenIfTheConfigIsBroken) {
  SetFile("not toml");
  testing::internal::CaptureStdout();
  EXPECT_EQ(Load({"--help"}), 0);
  EXPECT_EQ(Load({"--version"}), 0);
  const std::string output = testing::internal::GetCapturedStdout();
  EXPECT_THAT(output, testing::ContainsRegex(R"(--limits.frame-bytes VALUE +The largest frame \[1MiB\])"));
  EXPECT_THAT(output, testing::ContainsRegex(R"(Troupe [0-9]+\.[0-9]+)"));
  EXPECT_THAT(output, Not(HasSubstr("hunter2")));
}

TEST_F(SettingsTest, RefusesAKeyThatCouldNotBeSet) {
  for (const char* key : {"game.pvp", "game_pvp", "help", "", "Max-Players", "1st"}) {
    EXPECT_THROW(settings_.Add(key, pvp_, ""), StartupError) << key;
  }
}

TEST(Validate, AppliesTheSameRulesToValuesSetInCode) {
  Config config;
  EXPECT_NO_THROW(Validate(config));
  config.call_timeout = -1s;
  EXPECT_THAT([&] { Validate(config); },
              testing::ThrowsMessage<StartupError>("call_timeout must be more than 0, but is '-1s'"));
}

}  // namespace
}  // namespace troupe
