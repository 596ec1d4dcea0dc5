#include "entrance.h"

#include <troupe/flow/callback.h>
#include <troupe/flow/combinators.h>

#include "runtime.h"
#include "scene_core.h"

namespace troupe::kernel {
namespace {

// Closes the older session, on whichever Scene it is, and returns the wait for it to be destroyed. Its Scene may
// close at any point, so the news travels by a destructor.
FlowTask<std::vector<Bequest>> Replace(Target older) {
  using Bequests = std::vector<Bequest>;
  return NonCancelable(FromCallback<Bequests>([older](const Completer<Bequests>& completer) {
    PostReplace(older, std::make_shared<Legacy>([completer](Bequests left) { completer.Complete(std::move(left)); }));
  }));
}

FlowTask<Succession> Announce(Remote& remote, UserId user, Target session, uint64_t rank) {
  return NonCancelable(FromCallback<Succession>([=, &remote](const Completer<Succession>& completer) {
    remote.Announce(user, session, rank, [completer](Succession outcome) { completer.Complete(std::move(outcome)); });
  }));
}

}  // namespace

void Entrance::Enter(SessionState& session, uint32_t client_version) {
  const bool from_outside = !session.dialed && !session.guest;
  const uint32_t oldest = scene_.runtime.config.min_client_version;
  if (!scene_.lifecycle.Serves(session) || scene_.Destroyed()) {
    scene_.sessions.Close(session, net::ShuttingDown());
  } else if (from_outside && scene_.runtime.drain.Begun()) {
    const std::optional<Status> elsewhere = scene_.runtime.remote ? scene_.runtime.remote->Redirection() : std::nullopt;
    scene_.sessions.Close(session, elsewhere.value_or(Status{Code::kUnavailable, "the server is draining"}));
  } else if (from_outside && scene_.runtime.remote && scene_.runtime.remote->Adrift()) {
    scene_.sessions.Close(session, {Code::kUnavailable, "this server is cut off from the others"});
  } else if (from_outside && client_version < oldest) {
    const std::string why =
        fmt::format("please update: this is version {}, and {} or later is needed", client_version, oldest);
    scene_.sessions.Close(session, {Code::kFailedPrecondition, why});
  } else if ((authenticate && from_outside) || !session.service->connect_hooks.empty()) {
    StartFlow(scene_, session.running, Proceed(session, client_version), {"OnConnect", &session, kEveryLane});
  } else {
    Welcome(session);
    session.hooked = true;
    Admit(session);
  }
}

void Entrance::Welcome(SessionState& session) {
  if (!session.dialed && !session.guest) scene_.worker.outbox.Command(net::RecordKind::kAdmit, session.link);
}

void Entrance::Admit(SessionState& session) {
  session.entered = true;
  if (session.guest) scene_.sessions.guests.Confirm(session);
  scene_.sessions.ReportLinkChanges(session);
}

FlowTask<> Entrance::Proceed(SessionState& state, uint32_t client_version) {
  const Session session({scene_.Id(), state.id});
  try {
    FlowTask<> predecessor;
    if (authenticate && !state.dialed && !state.guest) {
      const uint64_t rank = scene_.runtime.logins.NextRank();
      UserId user = co_await Authenticate({state.token, client_version, state.peer.ToString()});
      if (!state.CanAnswer() || !scene_.lifecycle.Serves(state)) co_return;
      predecessor = LogIn(state, std::move(user), rank);
    }
    Welcome(state);
    co_await predecessor;
    if (!state.TakesWork()) co_return;
    state.hooked = true;
    for (auto& hook : state.service->connect_hooks) {
      if (state.TakesWork()) co_await hook(session);
    }
    Admit(state);
  } catch (const RpcError& refusal) {
    if (refusal.HidesFault() && state.CanAnswer()) scene_.WarnOf(refusal, "a login or connect hook");
    scene_.sessions.Close(state, refusal.ForClient());
  } catch (...) {
    scene_.sessions.Close(state, {Code::kInternal, "internal error"});
    throw;
  }
}

FlowTask<UserId> Entrance::Authenticate(LoginAttempt login) {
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
  scene_.sessions.bindings.Update(session);
  if (Remote* remote = scene_.runtime.remote.get()) {
    return SucceedAll(session, claimed.replaced ? Replace(*claimed.replaced) : FromResult(std::vector<Bequest>()),
                      Announce(*remote, session.user, {scene_.Id(), session.id}, rank));
  }
  return claimed.replaced ? Succeed(session, Replace(*claimed.replaced)) : FlowTask<>();
}

FlowTask<> Entrance::SucceedAll(SessionState& session, FlowTask<std::vector<Bequest>> here,
                                FlowTask<Succession> elsewhere) {
  auto [bequests, outcome] = co_await WhenAll(std::move(here), std::move(elsewhere));
  if (outcome.refusal) scene_.sessions.Close(session, *outcome.refusal);
  if (!session.CanAnswer()) scene_.runtime.remote->Retract({scene_.Id(), session.id});
  bequests.insert(bequests.end(), outcome.bequests.begin(), outcome.bequests.end());
  co_await scene_.sessions.bindings.TakeOver(session, std::move(bequests));
}

FlowTask<> Entrance::Succeed(SessionState& session, FlowTask<std::vector<Bequest>> predecessor) {
  co_await scene_.sessions.bindings.TakeOver(session, co_await predecessor);
}

}  // namespace troupe::kernel
