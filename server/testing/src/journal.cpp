#include "journal.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <troupe/server/server.h>

#include <algorithm>

#include "timeline.h"

namespace troupe::sim {

// Log lines stay out of the hash, since they may hold file names and addresses.
class Journal::Sink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit Sink(Journal& journal) : journal_(journal) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const LogContext context = CurrentLogContext();
    const std::string where = context.scene.empty() ? "" : fmt::format("[{}] ", context.scene);
    const std::string line =
        fmt::format("{}: {}{}", spdlog::level::to_string_view(message.level), where, message.payload);
    journal_.Keep(true, line);
    if (message.level >= spdlog::level::err) journal_.CheckError(line);
  }
  void flush_() override {}

  Journal& journal_;
};

Journal::Journal(const Timeline& timeline, bool print, Simulator::OnFailure on_failure)
    : timeline_(timeline),
      print_(print),
      on_failure_(std::move(on_failure)),
      previous_logger_(spdlog::default_logger()) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", std::make_shared<Sink>(*this)));
}

Journal::~Journal() {
  spdlog::set_default_logger(previous_logger_);
  for (const Allowed& allowed : allowed_) {
    if (allowed.missing) on_failure_(fmt::format("no error with \"{}\" was logged", allowed.text));
  }
}

void Journal::CheckError(const std::string& line) {
  bool allowed = false;
  for (Allowed& each : allowed_) {
    if (line.find(each.text) == std::string::npos) continue;
    each.missing = false;
    allowed = true;
  }
  if (!allowed) on_failure_(fmt::format("unexpected at {:.6f} s: {}", ToSeconds(timeline_.Elapsed()), line));
}

void Journal::Mix(uint64_t value) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  hash_ = (hash_ + value + 1) * kGoldenRatio;
  hash_ ^= hash_ >> 29U;
}

void Journal::Note(std::string_view line) {
  Mix(timeline_.Elapsed().count());
  for (const unsigned char byte : line) Mix(byte);
  Keep(false, std::string(line));
}

void Journal::Keep(bool logged, std::string text) {
  constexpr size_t kMostLines = 100'000;
  if (lines_.size() == kMostLines) lines_.pop_front();
  lines_.push_back({timeline_.Elapsed(), logged, std::move(text)});
  if (print_) fmt::print("{}", Format(lines_.back()));
}

std::string Journal::Format(const Line& line) { return fmt::format("{:11.6f} {}\n", ToSeconds(line.time), line.text); }

std::string Journal::Text() const {
  std::string text;
  for (const Line& line : lines_) text += Format(line);
  return text;
}

size_t Journal::CountLogged(std::string_view text) const {
  return std::ranges::count_if(
      lines_, [&](const Line& line) { return line.logged && line.text.find(text) != std::string::npos; });
}

}  // namespace troupe::sim
