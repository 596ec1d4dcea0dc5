#include <pthread.h>
#include <spdlog/sinks/sink.h>
#include <spdlog/spdlog.h>
#include <troupe/server/log.h>
#include <troupe/server/settings.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "log/writer.h"

namespace troupe {
namespace {

using detail::LogFormat;
using detail::LogWriter;

constexpr std::chrono::milliseconds kFinalFlush{500};

std::mutex installation_mutex;

// Formats on the calling thread, which alone knows its Scene and flow.
class QueueSink final : public spdlog::sinks::sink {
 public:
  QueueSink(std::shared_ptr<LogWriter> writer, LogFormat format, LogContext (*current)())
      : writer_(std::move(writer)), format_(format), current_(current) {}

  void log(const spdlog::details::log_msg& message) override {
    const auto level = spdlog::level::to_string_view(message.level);
    writer_->Push(detail::FormatLogLine(format_, message.time, {level.data(), level.size()},
                                        current_ != nullptr ? current_() : LogContext{},
                                        {message.payload.data(), message.payload.size()}));
  }
  void flush() override {}  // The writer never holds a line back, and a Scene must not wait for it.
  void set_pattern(const std::string&) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter>) override {}

 private:
  std::shared_ptr<LogWriter> writer_;
  LogFormat format_;
  LogContext (*current_)();
};

// The thread starts with every signal blocked. A closed pipe is then an error rather than SIGPIPE, and no handler
// runs on the thread that FlushLogsFromSignalHandler waits for.
std::thread StartWriter(const std::shared_ptr<LogWriter>& writer) {
  struct Mask {
    sigset_t previous{};
    ~Mask() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
  } mask;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask.previous);
  return std::thread([writer] {
    pthread_setname_np(pthread_self(), "troupe-log");
    writer->Run();
  });
}

}  // namespace

class Logging::Installation {
 public:
  Installation(const LogConfig& config, LogContext (*current)()) {
    const LogFormat format = config.format == "json" ? LogFormat::kJson : LogFormat::kText;
    writer_ = std::make_shared<LogWriter>(config.queue_lines, format);
    auto sink = std::make_shared<QueueSink>(writer_, format, current);
    auto logger = std::make_shared<spdlog::logger>("troupe", sink);
    logger->set_level(spdlog::level::from_str(config.level));
    // spdlog's own handler for a bad format string would block on standard error.
    logger->set_error_handler([sink](const std::string& error) { sink->log({"", spdlog::level::err, error}); });
    thread_ = StartWriter(writer_);
    spdlog::set_default_logger(std::move(logger));
  }

  ~Installation() {
    spdlog::set_default_logger(previous_);
    writer_->Flush(kFinalFlush);
    if (writer_->Stop()) {
      thread_.join();
    } else {
      thread_.detach();  // It may be in a write that never ends, and owns all that it uses.
    }
  }

  LogWriter& Writer() { return *writer_; }

 private:
  std::shared_ptr<spdlog::logger> previous_ = spdlog::default_logger();
  std::shared_ptr<LogWriter> writer_;
  std::thread thread_;
};

Logging::Logging(const LogConfig& config, LogContext (*current)()) {
  Validate(Config{.log = config});
  static std::weak_ptr<Installation> shared;
  const std::lock_guard lock(installation_mutex);
  installation_ = shared.lock();
  if (!installation_) shared = installation_ = std::make_shared<Installation>(config, current);
}

Logging::~Logging() {
  const std::lock_guard lock(installation_mutex);
  installation_.reset();
}

bool Logging::Flush(std::chrono::milliseconds limit) { return installation_->Writer().Flush(limit); }

}  // namespace troupe
