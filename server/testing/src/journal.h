#pragma once

#include <spdlog/fwd.h>
#include <troupe/testing/simulator.h>

#include <deque>
#include <vector>

namespace troupe::sim {

class Timeline;

// The trace of one run, its hash, and the log. While it exists, spdlog's default logger writes here.
class Journal {
 public:
  Journal(const Timeline& timeline, bool print, Simulator::OnFailure on_failure);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  void Mix(uint64_t value);
  void Note(std::string_view line);
  uint64_t Hash() const { return hash_; }
  std::string Text() const;

  void AllowError(std::string text, bool required) { allowed_.push_back({std::move(text), required}); }
  size_t CountLogged(std::string_view text) const;

 private:
  class Sink;

  struct Line {
    Duration time;
    bool logged = false;
    std::string text;
  };

  struct Allowed {
    std::string text;
    bool missing = false;
  };

  static std::string Format(const Line& line);
  void Keep(bool logged, std::string text);
  void CheckError(const std::string& line);

  const Timeline& timeline_;
  const bool print_;
  const Simulator::OnFailure on_failure_;
  const std::shared_ptr<spdlog::logger> previous_logger_;
  uint64_t hash_ = 0;
  std::deque<Line> lines_;
  std::vector<Allowed> allowed_;
};

}  // namespace troupe::sim
