#include <fcntl.h>
#include <gmock/gmock.h>
#include <spdlog/spdlog.h>
#include <troupe/server/log.h>
#include <troupe/server/startup_error.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>
#include <map>
#include <sstream>
#include <thread>

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr auto kPatience = 60s;

// Makes standard output a pipe, which nobody reads before StartReading.
class PipedStdout {
 public:
  PipedStdout() {
    std::fflush(stdout);
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    read_end_ = ends[0];
    dup2(ends[1], STDOUT_FILENO);
    close(ends[1]);
  }
  ~PipedStdout() { close(saved_); }

  void CloseReadEnd() { close(std::exchange(read_end_, -1)); }

  void StartReading() {
    text_ = std::async(std::launch::async, [this] {
      std::string text;
      std::array<char, 4096> buffer{};
      for (ssize_t count = 0; (count = read(read_end_, buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), count);
      }
      return text;
    });
  }

  // Restores standard output, and returns all that was written.
  std::string Finish() {
    if (!text_.valid()) StartReading();
    dup2(saved_, STDOUT_FILENO);
    std::string text = text_.get();
    CloseReadEnd();
    return text;
  }

 private:
  int saved_ = dup(STDOUT_FILENO);
  int read_end_ = -1;
  std::future<std::string> text_;
};

// Far more than a pipe holds.
constexpr int kFlood = 5000;
void Flood() {
  for (int i = 0; i < kFlood; ++i) spdlog::info("flood {:100}", i);
}

// How many lines of floods arrived, and how many the log says were dropped.
std::pair<uint64_t, uint64_t> Tally(const std::string& text) {
  std::pair<uint64_t, uint64_t> tally;
  std::istringstream lines(text);
  for (std::string time, level, word, rest; lines >> time >> level >> word && std::getline(lines, rest);) {
    if (word == "flood") ++tally.first;
    if (word == "dropped") tally.second += std::stoull(rest);
  }
  return tally;
}

thread_local std::string_view current_scene;
LogContext CurrentContext() { return {current_scene, current_scene.empty() ? "" : "Buy/pay"}; }

TEST(Logging, PlainSpdlogLinesCarryTheCallersContext) {
  PipedStdout output;
  {
    const Logging logging({}, CurrentContext);
    std::thread([] {
      current_scene = "shop";
      spdlog::warn("sold {}", 3);
    }).join();
    spdlog::debug("below the level");
    spdlog::info("outside");
  }
  EXPECT_THAT(output.Finish(),
              testing::MatchesRegex("[^ ]+ warning \\[shop\\] \\(Buy/pay\\) sold 3\n[^ ]+ info outside\n"));
}

TEST(Logging, FollowsTheLevelAndFormatAndRefusesBadOnes) {
  PipedStdout output;
  {
    const Logging logging({.level = "debug", .format = "json"}, nullptr);
    spdlog::debug("hi");
  }
  EXPECT_THAT(output.Finish(), testing::EndsWith("\"level\":\"debug\",\"message\":\"hi\"}\n"));
  EXPECT_THROW(Logging({.level = "loud"}, nullptr), StartupError);
  EXPECT_THROW(Logging({.queue_lines = 0}, nullptr), StartupError);
}

TEST(Logging, EachThreadsLinesArriveWholeAndInOrder) {
  PipedStdout output;
  output.StartReading();
  {
    Logging logging({}, nullptr);
    std::array<std::jthread, 4> threads;
    for (size_t id = 0; id < threads.size(); ++id) {
      threads[id] = std::jthread([id] {
        for (int i = 0; i < 1000; ++i) spdlog::info("{} {} {}", id, i, std::string(i % 100 == 0 ? 9000 : 1, 'x'));
      });
    }
    threads = {};
    logging.Flush(kPatience);
  }
  std::istringstream lines(output.Finish());
  std::map<std::string, int> counts;
  for (std::string time, level, id, index, padding; lines >> time >> level >> id >> index >> padding;) {
    ASSERT_EQ(std::stoi(index), counts[id]++);
  }
  EXPECT_EQ(counts, (std::map<std::string, int>{{"0", 1000}, {"1", 1000}, {"2", 1000}, {"3", 1000}}));
}

class UnreadPipe : public testing::TestWithParam<int> {};

TEST_P(UnreadPipe, NeverBlocksTheCallerAndEveryDroppedLineIsCountedAndReported) {
  const uint64_t before = DroppedLogLines();
  PipedStdout output;
  fcntl(STDOUT_FILENO, F_SETFL, GetParam());
  Logging logging({.queue_lines = 2000}, nullptr);
  Flood();
  const bool flushed_while_unread = logging.Flush(10ms);
  output.StartReading();
  const bool flushed = logging.Flush(kPatience);
  const auto [arrived, reported] = Tally(output.Finish());

  EXPECT_FALSE(flushed_while_unread);
  EXPECT_TRUE(flushed);
  EXPECT_GT(reported, 0);
  EXPECT_EQ(reported, DroppedLogLines() - before);
  EXPECT_EQ(arrived + reported, kFlood);
}

INSTANTIATE_TEST_SUITE_P(BlockingOrNot, UnreadPipe, testing::Values(0, O_NONBLOCK));

TEST(LoggingDeathTest, TheProcessCanExitThoughNobodyReads) {
  const auto run = [] {
    const PipedStdout output;
    {
      const Logging logging({}, nullptr);
      Flood();
      FlushLogsFromSignalHandler();
    }
    std::exit(DroppedLogLines() > 0 ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(Logging, AClosedPipeCostsOnlyTheLines) {
  const uint64_t before = DroppedLogLines();
  const auto handler = std::signal(SIGPIPE, SIG_DFL);
  PipedStdout output;
  output.CloseReadEnd();
  {
    Logging logging({}, nullptr);
    spdlog::info("lost");
    logging.Flush(kPatience);
    logging.Flush(kPatience);  // For the report of the loss.
  }
  output.Finish();
  std::signal(SIGPIPE, handler);
  EXPECT_EQ(DroppedLogLines() - before, 1);
}

TEST(LoggingDeathTest, ASignalHandlerGetsQueuedLinesOut) {
  const auto run = [] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::signal(SIGUSR1, [](int) {
      FlushLogsFromSignalHandler();
      _exit(3);
    });
    const Logging logging({}, nullptr);
    Flood();
    spdlog::info("last words");
    std::raise(SIGUSR1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(3), HasSubstr("last words\n"));
}

TEST(Logging, OverlappingObjectsMayEndInAnyOrder) {
  const spdlog::logger* original = spdlog::default_logger_raw();
  PipedStdout output;
  auto first = std::make_unique<Logging>(LogConfig{}, nullptr);
  auto second = std::make_unique<Logging>(LogConfig{}, nullptr);
  first.reset();
  spdlog::info("still here");
  second.reset();
  EXPECT_THAT(output.Finish(), HasSubstr("Z info still here\n"));
  EXPECT_EQ(spdlog::default_logger_raw(), original);
}

}  // namespace
}  // namespace troupe
