#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/net/network.h>
#include <troupe/net/time.h>

#include <list>
#include <memory>
#include <set>

#include "job.h"
#include "session_state.h"

namespace troupe::kernel {

// The steps of closing a Scene. Each lasts until its work is done or its share of shutdown_timeout is spent.
enum class Phase : uint8_t {
  kRunning,
  kDraining,    // Clients' new work is refused. Each session is closed when its handlers have ended.
  kCancelling,  // Sessions are closed and Run flows cancelled. Handlers and Background flows go on.
  kStopping,    // Clients' handlers are cut off, and the stop hooks run.
  kClosed,      // What still runs is named and cut off.
};

// When `phase` must end, for a close that began at `start`.
Instant EndOf(Phase phase, Instant start, std::chrono::milliseconds timeout);

// Takes a Scene through the phases. In a shutdown the Server calls each phase for all Scenes, since a handler in one
// may need another; a Scene that closes alone keeps its own time.
class Lifecycle {
 public:
  explicit Lifecycle(SceneCore& scene) : scene_(scene) {}

  // Both take effect in the next Advance.
  void RequestClose();
  void RequestPhase(Phase phase);

  // While one exists, a request to close this Scene alone waits, for at most shutdown_timeout, and the Scene serves as
  // before. It must not outlive the Scene's flows and sessions.
  using Reprieve = std::shared_ptr<void>;
  Reprieve PutOffClose();

  // Outside any flow. Returns when it must be called again.
  Instant Advance();
  // Skips the remaining phases.
  void CloseNow() { Enter(Phase::kClosed); }
  // Cancels every handler, hook and top-level flow that a Client can have.
  void CancelEverything();
  // Tells the Server's Activity what has changed, once the Scene's mail is on its way.
  void Report(int64_t mail_taken);

  Result<> Start(FlowTask<> task, bool awaited_at_close);

  bool Serves(const SessionState& session) const { return phase_ == Phase::kRunning || session.dialed; }
  bool Running() const { return close_by_ == kNever && phase_ == Phase::kRunning; }
  bool TakesMail() const { return !close_requested_ && phase_ != Phase::kClosed; }
  bool Closed() const { return phase_ == Phase::kClosed; }

  std::list<UniqueFunction<FlowTask<>()>> stop_hooks;
  std::set<SceneId> children;
  SceneId parent = 0;

 private:
  void BeginClosingAlone();
  void Enter(Phase phase);
  void CutOffHandlers();
  bool Busy() const;

  SceneCore& scene_;
  Phase phase_ = Phase::kRunning;
  Phase requested_ = Phase::kRunning;
  Instant close_by_ = kNever;  // Set by the request to close, which counts from then at the latest.
  size_t reprieves_ = 0;
  bool close_requested_ = false;
  bool closing_alone_ = false;
  Instant closing_since_;
  int64_t unanswered_requests_ = 0;
  bool reported_busy_ = false;
  List<Job> cancelled_at_close_;
  List<Job> awaited_at_close_;
};

}  // namespace troupe::kernel
