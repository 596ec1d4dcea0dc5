#include "lifecycle.h"

#include "runtime.h"
#include "scene_core.h"

namespace troupe::kernel {
namespace {

Phase Following(Phase phase) { return static_cast<Phase>(static_cast<int>(phase) + 1); }

}  // namespace

// Draining gets six eighths, so that a handler that never ends still leaves time for the saves.
Instant EndOf(Phase phase, Instant start, std::chrono::milliseconds timeout) {
  const int eighths_left = static_cast<int>(Phase::kStopping) - static_cast<int>(phase);
  return After(start, timeout - (timeout / 8 * eighths_left));
}

void Lifecycle::RequestClose() {
  if (close_by_ != kNever) return;
  close_by_ = std::min(After(scene_.worker.Now(), scene_.runtime.config.shutdown_timeout), kNever - Duration(1));
  close_requested_ = reprieves_ == 0;
  scene_.runtime.FreeName(*scene_.mailbox);
  scene_.runtime.Network().RemoveGate(*scene_.mailbox);
  scene_.WakeIfAsleep();
}

Lifecycle::Reprieve Lifecycle::PutOffClose() {
  ++reprieves_;
  return {nullptr, [this](void* /*none*/) {
            if (--reprieves_ == 0 && close_by_ != kNever && !Closed()) scene_.WakeIfAsleep();
          }};
}

void Lifecycle::RequestPhase(Phase phase) {
  requested_ = std::max(requested_, phase);
  ++unanswered_requests_;
}

Result<> Lifecycle::Start(FlowTask<> task, bool awaited_at_close) {
  if (Closed() || (!awaited_at_close && (closing_alone_ || phase_ >= Phase::kCancelling))) {
    if (awaited_at_close) spdlog::error("a Background flow was not started: the Scene has closed");
    return RpcError::OfCall({Code::kUnavailable, "the Scene is closing"});
  }
  StartFlow(scene_, awaited_at_close ? awaited_at_close_ : cancelled_at_close_, std::move(task),
            {awaited_at_close ? "Background" : "Run"});
  return {};
}

Instant Lifecycle::Advance() {
  if (close_by_ != kNever && (reprieves_ == 0 || scene_.worker.Now() >= close_by_)) close_requested_ = true;
  if (close_requested_ && !closing_alone_) BeginClosingAlone();
  if (requested_ == Phase::kClosed) {
    Enter(Phase::kClosed);
    return kNever;
  }
  while (phase_ < requested_) Enter(Following(phase_));
  if (!closing_alone_) return close_by_;
  while (!Closed()) {
    const Instant deadline = EndOf(phase_, closing_since_, scene_.runtime.config.shutdown_timeout);
    const bool busy = Busy() || (phase_ != Phase::kDraining && !children.empty());
    if (phase_ != Phase::kRunning && busy && scene_.worker.Now() < deadline) return deadline;
    Enter(Following(phase_));
  }
  return kNever;
}

void Lifecycle::BeginClosingAlone() {
  closing_alone_ = true;
  closing_since_ = scene_.worker.Now();
  CancelJobs(cancelled_at_close_);
  for (const SceneId child : children) scene_.worker.Find(child)->lifecycle.RequestClose();
}

void Lifecycle::Enter(Phase phase) {
  // A Server's Scene skips phases only if its thread was held up for all of their time. A Client's always does.
  const bool skips_hooks = phase_ < Phase::kStopping;
  if (phase == Phase::kClosed && (skips_hooks ? !scene_.runtime.IsClient() : Busy())) {
    spdlog::error("out of time to close; {}cutting off these flows:\n{}",
                  skips_hooks ? "skipping the stop hooks and " : "", scene_.world.Dump());
    if (requested_ != Phase::kRunning) scene_.runtime.NoteCutOff();
  }
  if (phase == Phase::kClosed) {
    while (!children.empty()) scene_.worker.Find(*children.rbegin())->CloseNow();
  }
  phase_ = phase;
  if (phase == Phase::kDraining) {
    scene_.sessions.GiveAllATurn();
  } else if (phase == Phase::kCancelling) {
    scene_.sessions.CloseAll(net::ShuttingDown(), false);
    CancelJobs(cancelled_at_close_);
  } else if (phase == Phase::kStopping) {
    CutOffHandlers();
    for (auto& hook : stop_hooks) StartFlow(scene_, awaited_at_close_, Bind([&hook] { return hook(); }), {"OnStop"});
  } else {
    scene_.Destroy();
  }
}

// One handler that hangs must not cost its player the disconnect hooks. A session that has not finished connecting is
// left alone, since its hooks would save what was never loaded.
void Lifecycle::CutOffHandlers() {
  std::vector<SessionState*> held_up;
  scene_.sessions.ForEach([&](SessionState& session) {
    const bool leaving = session.stage == SessionState::Stage::kLeaving;
    if (!session.dialed && session.entered && !leaving && !session.running.empty()) held_up.push_back(&session);
  });
  if (held_up.empty()) return;
  spdlog::error("out of time to close; cutting off the handlers of {} sessions, among these flows:\n{}", held_up.size(),
                scene_.world.Dump());
  if (requested_ != Phase::kRunning) scene_.runtime.NoteCutOff();
  for (SessionState* session : held_up) CancelJobs(session->running);
}

void Lifecycle::CancelEverything() {
  CancelJobs(cancelled_at_close_);
  CancelJobs(awaited_at_close_);
  scene_.sessions.ForEach([](SessionState& session) {
    CancelJobs(session.flows);
    CancelJobs(session.running);
  });
}

bool Lifecycle::Busy() const {
  if (phase_ == Phase::kRunning || phase_ == Phase::kClosed) return false;
  if (scene_.sessions.AnyAccepted() || !awaited_at_close_.empty()) return true;
  if (phase_ == Phase::kDraining) return false;
  return !cancelled_at_close_.empty() || scene_.mail.Busy() || scene_.sessions.AnyJob() ||
         (!closing_alone_ && scene_.HasMailWaiting());
}

void Lifecycle::Report(int64_t mail_taken) {
  int64_t change = 0;
  if (requested_ != Phase::kRunning) {
    if (phase_ < requested_) return scene_.runtime.activity.Add(0, -mail_taken);  // The request is still counted.
    scene_.worker.Flush();
    const bool busy = Busy() || (closing_alone_ && !Closed() && requested_ != Phase::kDraining);
    change = int64_t{busy} - int64_t{std::exchange(reported_busy_, busy)} - std::exchange(unanswered_requests_, 0);
  }
  scene_.runtime.activity.Add(change, -mail_taken);
}

}  // namespace troupe::kernel
