#include "sessions.h"

#include <algorithm>

#include "group_state.h"
#include "remote.h"
#include "runtime.h"
#include "scene_core.h"

namespace troupe::kernel {

using net::RecordKind;
using Stage = SessionState::Stage;

namespace {

// Hooks act on the reasons that say that a session will be followed by another, or that its end is the server's doing,
// so a client may not give them.
Status ClientsReason(Status said) {
  const bool reserved = said.code == Code::kReplaced || said.code == Code::kMoved || said.code == Code::kRedirected;
  if (reserved || said.message == net::ShuttingDown().message) said.code = Code::kAborted;
  return said;
}

}  // namespace

Status SessionState::CallFailure() const {
  const std::string why = reason.message.empty() ? "" : ": " + reason.message;
  return {Code::kUnavailable, fmt::format("the connection has ended ({}{})", CodeName(reason.code), why)};
}

void Sessions::Receive(const net::Record& record) {
  if (record.kind == RecordKind::kAccepted) {
    Add(record, false);
    return;
  }
  SessionState* session = Find(record.id);
  if (session == nullptr) return;
  if (record.kind == RecordKind::kFrames) return lanes.Receive(*session, record.payload);
  if (record.kind == RecordKind::kTime) {
    return session->clock->Add(net::Batch::Load<net::TimeSample>(record.payload.data()));
  }

  scene_.ResumeSettled();
  if (record.kind == RecordKind::kDropped || record.kind == RecordKind::kResumed) {
    if (record.kind == RecordKind::kResumed) session->peer = net::Batch::Load<net::Peer>(record.payload.data());
    return SetDropped(*session, record.kind == RecordKind::kDropped);
  }
  const Status status = DecodeStatus(record.payload);
  if (record.kind == RecordKind::kFinished) {
    return EndInput(*session, Stage::kFinished, session->dialed ? status : ClientsReason(status));
  }
  // Whether earlier frames were answered must not depend on where the session's turn happened to end.
  lanes.Resume(*session, kNever);
  if (session->TakesWork()) scene_.Warn("closing {}: {}", session->peer.ToString(), status.message);
  Close(*session, status);
}

SessionState& Sessions::Add(uint64_t id, ServiceState& service, bool dialed) {
  SessionState& session = *states_.emplace(id, std::make_unique<SessionState>()).first->second;
  session.id = session.link = id;
  session.service = &service;
  session.dialed = dialed;
  accepted_ += dialed ? 0 : 1;
  return session;
}

SessionState& Sessions::Add(const net::Record& record, bool dialed) {
  SessionState& session = Add(record.id, own, dialed);
  if (dialed) {
    const auto connected = net::Batch::Load<net::Connected>(record.payload.data());
    session.peer = connected.peer;
    session.resumable = connected.resumable;
    session.clock = std::make_unique<PeerClock>();
    session.clock->Add(connected.time);
  } else {
    session.peer = net::Batch::Load<net::Peer>(record.payload.data());
    session.token = record.payload.substr(sizeof(net::Peer));
  }
  scene_.stats.sessions.Add();

  // A server's hooks are about its clients, not about the connections that it makes itself.
  if (!dialed || scene_.runtime.IsClient()) entrance.Enter(session, dialed ? 0 : record.extra);
  return session;
}

void Sessions::SetDropped(SessionState& session, bool dropped) {
  session.dropped = dropped;
  bindings.Update(session);
  // Changes alternate, so while the hooks are behind, two that cancel out can be left unsaid.
  if (++session.unreported_changes > 3) session.unreported_changes -= 2;
  ReportLinkChanges(session);
}

void Sessions::ReportLinkChanges(SessionState& session) {
  if (!session.entered || session.reporting || session.unreported_changes == 0 || !session.CanAnswer()) return;
  StartFlow(scene_, session.running, RunLinkHooks(Session({scene_.Id(), session.id}), session),
            {"OnDrop or OnResume", &session});
}

FlowTask<> Sessions::RunLinkHooks(Session session, SessionState& state) {
  state.reporting = true;
  while (state.unreported_changes != 0 && state.CanAnswer()) {
    const bool dropped = state.dropped == (state.unreported_changes-- % 2 == 1);
    for (auto& hook : dropped ? state.service->drop_hooks : state.service->resume_hooks) {
      try {
        co_await hook(session);
      } catch (...) {
        LogException(std::current_exception(), dropped ? "OnDrop" : "OnResume");
      }
    }
  }
  state.reporting = false;
}

FlowTask<> Sessions::Farewell(Session session, SessionState& state) {
  for (auto& hook : state.service->disconnect_hooks) {
    try {
      co_await hook(session, state.reason);
    } catch (...) {
      LogException(std::current_exception(), "OnDisconnect");
    }
  }
}

void Sessions::EndInput(SessionState& session, Stage stage, const Status& reason) {
  if (session.stage >= stage) return;
  const bool was_open = std::exchange(session.stage, stage) == Stage::kOpen;
  if (was_open) {
    session.reason = reason;
    if (!session.user.empty() && !session.guest) {
      scene_.runtime.logins.MarkClosed(session.user, {scene_.Id(), session.id});
      if (scene_.runtime.remote) scene_.runtime.remote->Retract({scene_.Id(), session.id});
    }
    scene_.calls.FailAll(session, session.CallFailure());
    if (session.ended) session.ended->Set(reason);
  }
  GiveTurn(session);
}

void Sessions::Close(SessionState& session, const Status& status, bool patient) {
  if (!session.TakesWork()) return;
  if (!session.guest) {
    scene_.worker.outbox.Command(RecordKind::kClose, session.link, patient ? 1 : 0, EncodeStatus(status));
    session.reachable = false;
  }
  EndInput(session, Stage::kClosed, status);
}

void Sessions::SendError(SessionState& session, uint32_t call, const Status& status) {
  if (!session.reachable) return;
  scene_.worker.outbox.Send(session.link, OutFrame({.kind = FrameKind::kError, .call = call}, EncodeStatus(status)));
}

void Sessions::GiveTurn(SessionState& session) {
  if (!std::exchange(session.has_turn, true)) scene_.QueueTurn(session.id);
}

void Sessions::OnJobEnded(SessionState& session) {
  const bool waits = session.waiting || (session.routes && session.routes->behind_hooks);
  if (waits || session.stage != Stage::kOpen || !scene_.lifecycle.Serves(session)) GiveTurn(session);
}

void Sessions::Turn(net::ConnectionId id) {
  SessionState* found = Find(id);
  if (found == nullptr) return;
  SessionState& session = *found;
  session.has_turn = false;
  const bool served = scene_.lifecycle.Serves(session);
  if (lanes.Resume(session, scene_.worker.Now() + Lanes::kTurn)) GiveTurn(session);
  if (session.stage == Stage::kFinished && session.guest && session.guest->moving) guests.EndMove(session);
  if (!served || !session.TakesWork()) lanes.Drop(session);
  const bool unbound = bindings.Turn(session, served);
  if (session.running.empty() && !session.waiting && unbound) {
    if (!served) Close(session, net::ShuttingDown());
    if (session.stage == Stage::kFinished) Close(session, {}, true);
  }
  if (session.stage == Stage::kOpen) return;

  if (!std::exchange(session.flows_cancelled, true)) CancelJobs(session.flows);
  CancelJobs(session.running, [](const Job& job) { return job.CancelsWithCaller(); });
  if (!session.TakesWork() && session.running.empty() && session.flows.empty() && unbound) Leave(session);
}

void Sessions::Leave(SessionState& session) {
  if (std::exchange(session.stage, Stage::kLeaving) != Stage::kLeaving) {
    LeaveGroups(session);
    if (session.hooked && !session.service->disconnect_hooks.empty()) {
      StartFlow(scene_, session.running, Farewell(Session({scene_.Id(), session.id}), session),
                {"OnDisconnect", &session, kEveryLane});
    }
  }
  if (session.running.empty()) Erase(session);
}

void Sessions::Erase(SessionState& session) {
  LeaveGroups(session);
  if (session.guest) {
    guests.Forget(session);
  } else {
    bindings.Forget(session);
    scene_.worker.outbox.Command(RecordKind::kRelease, session.link);
    scene_.stats.sessions.Subtract();
  }
  const Target target{scene_.Id(), session.id};
  const UserId user = session.guest ? UserId() : session.user;
  accepted_ -= session.dialed ? 0 : 1;
  // The session is unreachable before its data goes, whatever the data's destructors do.
  const auto found = states_.find(session.id);
  std::unique_ptr<SessionState> leaving = std::move(found->second);
  states_.erase(found);
  leaving.reset();
  if (!user.empty()) scene_.runtime.logins.Release(user, target);
}

void Sessions::GiveAllATurn() {
  ForEach([this](SessionState& session) { GiveTurn(session); });
}

void Sessions::CloseAll(const Status& status, bool dialed_too) {
  ForEach([&](SessionState& session) {
    if (!session.dialed || dialed_too) Close(session, session.dialed ? Status{} : status, session.dialed);
  });
}

void Sessions::Clear() {
  std::vector<SessionState*> all;
  ForEach([&](SessionState& session) { all.push_back(&session); });
  for (SessionState* session : all) {
    lanes.Drop(*session);
    Erase(*session);
  }
  entrance.authenticate = {};
  bindings.unbind_hooks.clear();
  own.Clear();
  guests.Clear();
}

bool Sessions::AnyJob() const {
  return std::ranges::any_of(states_, [](const auto& entry) { return !entry.second->running.empty(); });
}

}  // namespace troupe::kernel
