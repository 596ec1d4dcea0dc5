#include "entrance.h"

#include <troupe/flow/callback.h>
#include <troupe/flow/combinators.h>

#include "runtime.h"
#include "scene_core.h"

namespace troupe::kernel {
namespace {

Status Replaced() { return {Code::kReplaced, "this user has logged in on another connection"}; }

// Closes the older session, on whichever Scene it is, and returns the wait for it to be destroyed. Its Scene may
// close at any point, so the news travels by a destructor.
FlowTask<> Replace(Target older) {
  return NonCancelable(FromCallback<void>([older](const Completer<>& completer) {
    const std::shared_ptr<void> notice(nullptr, [completer](void* /*unused*/) { completer.Complete(); });
    const std::shared_ptr<Mailbox> home = Mailbox::Find(older.scene);
    if (!home) return;
    home->Post([notice, older](SceneCore& scene) {
      SessionState* session = scene.sessions.Find(older.connection);
      if (session == nullptr) return;
      session->on_destroyed = notice;
      if (session->CanAnswer()) scene.sessions.Close(*session, Replaced());
    });
  }));
}

}  // namespace

void Entrance::Enter(SessionState& session, uint32_t client_version) {
  const uint32_t oldest = scene_.runtime.config.min_client_version;
  if (!scene_.lifecycle.Serves(session) || scene_.Destroyed()) {
    scene_.sessions.Close(session, Lifecycle::Closing());
  } else if (!session.dialed && client_version < oldest) {
    const std::string why =
        fmt::format("please update: this is version {}, and {} or later is needed", client_version, oldest);
    scene_.sessions.Close(session, {Code::kFailedPrecondition, why});
  } else if ((authenticate && !session.dialed) || !connect_hooks.empty()) {
    StartFlow(scene_, session.running, Proceed(session, client_version), {"OnConnect", &session, kEveryLane});
  } else {
    Welcome(session);
    session.hooked = session.entered = true;
  }
}

void Entrance::Welcome(SessionState& session) {
  if (!session.dialed) scene_.worker.outbox.Command(net::RecordKind::kAdmit, session.id);
}

FlowTask<> Entrance::Proceed(SessionState& state, uint32_t client_version) {
  const Session session({scene_.Id(), state.id});
  try {
    FlowTask<> predecessor;
    if (authenticate && !state.dialed) {
      const uint64_t rank = scene_.runtime.logins.NextRank();
      UserId user = co_await Authenticate({state.token, client_version, state.peer.ToString()});
      if (!state.CanAnswer() || !scene_.lifecycle.Serves(state)) co_return;
      predecessor = LogIn(state, std::move(user), rank);
    }
    Welcome(state);
    co_await predecessor;
    if (!state.CanSend()) co_return;
    state.hooked = true;
    for (auto& hook : connect_hooks) {
      if (state.CanSend()) co_await hook(session);
    }
    state.entered = true;
    scene_.sessions.ReportLinkChanges(state);
  } catch (const RpcError& refusal) {
    scene_.sessions.Close(state, {refusal.code(), refusal.IsOfCall() ? "" : refusal.message()});
  } catch (...) {
    scene_.sessions.Close(state, {Code::kInternal, "internal error"});
    throw;
  }
}

FlowTask<UserId> Entrance::Authenticate(Login login) {
  std::optional<UserId> user =
      co_await Timeout(scene_.limits.hello_timeout, authenticate(login), scene_.world.UnscaledClock());
  if (user) co_return std::move(*user);
  scene_.Warn("authentication took longer than limits.hello_timeout, and was cancelled");
  throw RpcError(Code::kDeadlineExceeded, "authentication took too long");
}

FlowTask<> Entrance::LogIn(SessionState& session, UserId user, uint64_t rank) {
  if (user == session.user) return {};
  if (!session.user.empty()) throw RpcError(Code::kFailedPrecondition, "this session is logged in as another user");
  const Logins::Claimed claimed = scene_.runtime.logins.Claim(user, {scene_.Id(), session.id}, rank);
  if (claimed.verdict == Logins::Verdict::kOutranked) throw RpcError(Replaced().code, Replaced().message);
  if (claimed.verdict == Logins::Verdict::kLineTooLong) {
    scene_.Warn("{} cannot log in: a handler or hook of an older session has not ended", user);
    throw RpcError(Code::kUnavailable, "this user's older session is still closing");
  }
  session.user = std::move(user);
  return claimed.replaced ? Replace(*claimed.replaced) : FlowTask<>();
}

}  // namespace troupe::kernel
