#include "board.h"

#include <algorithm>

#include "log/line.h"

namespace troupe::loadtest {

Board::Board(const Plan& plan, size_t crews) : plan_(plan), unready_(crews) {
  constexpr std::chrono::years kFarOff(20);
  span_.start = plan.ramp_up.count() > 0 ? Now() : Now() + kFarOff;
  span_.end = span_.start + plan.Length();
  report_.interval = plan.Interval();
}

Span Board::Times() {
  const std::scoped_lock lock(mutex_);
  return span_;
}

void Board::NoteReady() {
  const std::scoped_lock lock(mutex_);
  const Instant start = Now() + (2 * kGlance);  // Every crew has seen it by then.
  if (--unready_ == 0 && start < span_.start) span_ = {start, start + plan_.Length()};
}

void Board::End() {
  const std::scoped_lock lock(mutex_);
  span_.end = std::min(span_.end, Now());
  span_.start = std::min(span_.start, span_.end);
}

void Board::Abort(const std::string& why) {
  const std::scoped_lock lock(mutex_);
  if (!aborted_) aborted_ = why;
}

std::optional<std::string> Board::Aborted() {
  const std::scoped_lock lock(mutex_);
  return aborted_;
}

void Board::NoteConnectFailed(const std::string& why) {
  const std::scoped_lock lock(mutex_);
  if (failed_connects_++ == 0) connect_failure_ = why;
  // One bad URL or source among several fails fast, and must not be taken for all of them.
  const bool one_route = plan_.urls.size() == 1 && plan_.sources.size() <= 1;
  const uint64_t enough = one_route ? std::min<uint64_t>(plan_.bots, 8) : plan_.bots;
  if (!ever_connected_ && failed_connects_ >= enough && !aborted_) aborted_ = connect_failure_;
}

// What comes before the start or after the end goes to the nearest point.
Point& Board::PointAt(Instant time) {
  const Duration since = std::max(std::min(time, span_.end - Duration(1)) - span_.start, Duration::zero());
  const auto index = static_cast<size_t>(since / report_.interval);
  if (index >= report_.timeline.size()) report_.timeline.resize(index + 1);
  return report_.timeline[index];
}

void Board::Add(Instant time, const Report& batch) {
  const Point point{.errors = batch.Errors(), .calls = batch.AllCalls(), .measures = batch.measures};
  const std::scoped_lock lock(mutex_);
  report_ += batch;
  PointAt(time) += point;
  recent_ += point;
}

void Board::Sample(Instant time, double busy) {
  const std::scoped_lock lock(mutex_);
  Point& point = PointAt(time);
  point.connections = std::max(point.connections, connections.load());
  point.busy = std::max(point.busy, busy);
}

Point Board::TakeRecent() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(recent_, {});
}

Report Board::Finish() {
  const std::scoped_lock lock(mutex_);
  if (aborted_) throw StartupError(*aborted_);
  if (!ever_connected_ && failed_connects_ != 0) throw StartupError(connect_failure_);
  if (!ever_connected_ && report_.calls.empty() && report_.measures.empty()) {
    throw StartupError(report_.incidents.empty() ? "the run ended before any bot had connected"
                                                 : report_.incidents.begin()->first);
  }
  for (const std::string& url : plan_.urls) report_.urls.insert(detail::Printable(url));
  report_.bots = plan_.bots;
  report_.rate = plan_.rate;
  report_.seconds = ToSeconds(span_.end - span_.start);
  return std::move(report_);
}

}  // namespace troupe::loadtest
