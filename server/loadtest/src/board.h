#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "plan.h"
#include "report.h"

namespace troupe::loadtest {

// When a run starts and ends. Until the start is known, both are far off.
struct Span {
  bool operator==(const Span&) const = default;

  Instant start;
  Instant end;
};

// What the threads of one run share. Any thread may call it.
class Board {
 public:
  Board(const Plan& plan, size_t crews);

  Span Times();
  // With no ramp-up, the run starts when every crew has called this.
  void NoteReady();
  // Brings the end forward to now.
  void End();

  // Gives up the run. The first reason is kept.
  void Abort(const std::string& why);
  std::optional<std::string> Aborted();

  void NoteConnected() { ever_connected_ = true; }
  // Aborts if the first few attempts have all failed.
  void NoteConnectFailed(const std::string& why);

  // Adds what a crew measured from `time` on. `batch` has no timeline.
  void Add(Instant time, const Report& batch);
  // Notes the gauges of the point that holds `time`.
  void Sample(Instant time, double busy);
  // What has been added since the last call.
  Point TakeRecent();
  // Once the crews have ended. Throws StartupError if the run was aborted, or no attempt to connect succeeded.
  Report Finish();

  std::atomic<uint64_t> connections = 0;

 private:
  Point& PointAt(Instant time);

  const Plan& plan_;
  std::atomic<bool> ever_connected_ = false;
  std::mutex mutex_;
  size_t unready_;
  Span span_;
  uint64_t failed_connects_ = 0;
  std::string connect_failure_;
  std::optional<std::string> aborted_;
  Report report_;
  Point recent_;
};

inline Instant Now() { return std::chrono::steady_clock::now(); }

// The longest that a crew goes without looking at the Board. It divides every interval of a timeline.
inline constexpr std::chrono::milliseconds kGlance(25);

}  // namespace troupe::loadtest
