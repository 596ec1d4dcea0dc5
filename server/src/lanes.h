#pragma once

#include <troupe/proto/frame.h>

#include "handler_table.h"
#include "session_state.h"

namespace troupe::kernel {

// Decides when each of a peer's messages starts: one at a time in each lane, within the limit on running handlers, and
// for no longer than the session's turn. What starts or is dropped is credited back to the network thread.
class Lanes {
 public:
  explicit Lanes(SceneCore& scene) : scene_(scene) {}

  // Whole frames from the network. Answers and cancels take effect at once.
  void Receive(SessionState& session, std::string_view frames);
  // Starts waiting frames until none can or `until` passes. True if more could.
  bool Resume(SessionState& session, Instant until);
  // For a session that is served no more: drops what waits, refusing each request if the client can still be told.
  void Drop(SessionState& session);
  // Takes the frames that wait, each lane's in order, without crediting them. Cancelled requests are refused.
  std::string TakeWaiting(SessionState& session);

  // How long one session may keep the Scene from the others.
  static constexpr std::chrono::microseconds kTurn{1000};

 private:
  enum class Access : uint8_t { kFree, kAfterNested, kInOrder };

  void Signal(SessionState& session, const Frame& frame);
  bool Admit(SessionState& session, const Frame& frame, bool in_turn);
  bool AdmitNested(SessionState& session, const HandlerEntry& entry, const Frame& frame);
  Access NestedAccess(const SessionState& session, LaneId lane, const Frame& frame) const;
  bool ResumeNested(SessionState& session);
  bool ResumeQueued(SessionState& session);
  void Start(SessionState& session, HandlerEntry& entry, const Frame& frame);
  void StartWaiting(SessionState& session, const Frame& frame);
  bool RefuseIfCancelled(SessionState& session, const HandlerEntry& entry, const Frame& frame);
  Waiting& Keep(SessionState& session, const HandlerEntry& entry, const Frame& frame);
  void Unkeep(SessionState& session, const Frame& frame);
  void Cancel(SessionState& session, uint32_t call);
  void Refuse(SessionState& session, const Frame& frame, const Status& status);
  const Job* WaiterOf(const SessionState& session, const Frame& frame) const;
  bool CanStart(const SessionState& session, LaneId lane) const;

  SceneCore& scene_;
};

}  // namespace troupe::kernel
