#pragma once

#include <troupe/proto/frame.h>
#include <troupe/server/session.h>

#include <boost/unordered/unordered_flat_set.hpp>

#include "session_state.h"

namespace troupe::kernel {

// The gate's end of routing: where each session is bound, and the forwarding of its frames.
class Bindings {
 public:
  using Progress = std::shared_ptr<RouteState::Progress>;
  static constexpr size_t kMostPerSession = 32;

  explicit Bindings(SceneCore& scene) : scene_(scene) {}

  // Throws RpcError.
  Progress Begin(SessionState& session, std::string route, Destination to, std::string note, Binding::Cause cause);
  // The route's binding that has not been asked to end, if any.
  static RouteState* Find(const SessionState& session, std::string_view route);
  void End(SessionState& session, RouteState& route, const Status& why = {});
  // For a job of the session. A destination that refuses, or is slow, is left out.
  FlowTask<> TakeOver(SessionState& session, std::vector<Bequest> bequests);

  // A message or request that the gate has no handler for. False if it was refused, and so is to be credited.
  bool Forward(SessionState& session, const Frame& frame);
  // An answer or a cancel.
  void Signal(SessionState& session, const Frame& frame);
  // The session's user, address or link has changed.
  void Update(SessionState& session);
  void Receive(const RouteMail& mail);

  // Ends the bindings to a node whose link is lost.
  void EndAll(NodeId node, const Status& why);

  // Part of the session's turn. True if it has no binding.
  bool Turn(SessionState& session, bool served);
  // The session is about to be destroyed.
  void Forget(SessionState& session);

  std::list<UniqueFunction<void(const Session&, const std::string&, const Status&)>> unbind_hooks;

 private:
  void Attach(SessionState& session, RouteState& route);
  void Advance(SessionState& session, RouteState& route);
  void OnAccepted(SessionState& session, RouteState& route, std::string_view body);
  void OnMove(SessionState& session, RouteState& route, std::string_view body);
  void OnEnded(SessionState& session, RouteState& route, const Status& why);
  void RunUnbindHooks(const SessionState& session, const std::string& route, const Status& why);
  void Remove(SessionState& session, RouteState& route, const Status& why);
  void ForwardCancel(const SessionState& session, uint32_t call);
  void KeepCancel(Routes& routes, uint32_t call) const;
  void ForwardEarly(SessionState& session);
  void RefuseReturned(SessionState& session, std::string_view frames);
  void Refuse(SessionState& session, const Frame& frame);
  void Tell(const SessionState& session, const RouteState& route, RouteOp op, std::string_view body);

  SceneCore& scene_;
  boost::unordered_flat_set<TypeId> routed_types_;  // Those that any binding here has taken.
};

}  // namespace troupe::kernel
