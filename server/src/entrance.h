#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/server/login.h>
#include <troupe/server/session.h>

#include "session_state.h"

namespace troupe::kernel {

struct Succession;

// What comes between a client's Hello and its first handler: the version check, authentication, Welcome, the wait for
// the same user's older session to leave, and the connect hooks.
class Entrance {
 public:
  explicit Entrance(SceneCore& scene) : scene_(scene) {}

  void Enter(SessionState& session, uint32_t client_version);

  // Gives the session its user, or throws RpcError. The task ends when the session that this one replaces has left,
  // and its bindings have been taken over.
  FlowTask<> LogIn(SessionState& session, UserId user, uint64_t rank);

  UniqueFunction<FlowTask<UserId>(const LoginAttempt&)> authenticate;

 private:
  FlowTask<> Proceed(SessionState& state, uint32_t client_version);
  FlowTask<UserId> Authenticate(LoginAttempt login);
  FlowTask<> SucceedAll(SessionState& session, FlowTask<std::vector<Bequest>> here, FlowTask<Succession> elsewhere);
  FlowTask<> Succeed(SessionState& session, FlowTask<std::vector<Bequest>> predecessor);
  void Welcome(SessionState& session);
  void Admit(SessionState& session);

  SceneCore& scene_;
};

}  // namespace troupe::kernel
