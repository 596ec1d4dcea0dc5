#include "guests.h"

#include <troupe/server/kernel/route.pb.h>

#include "runtime.h"
#include "scene_core.h"
#include "scene_status.h"

namespace troupe::kernel {

using Stage = SessionState::Stage;

Service& Guests::AddService(const std::string& name) {
  if (name.empty() || services_.contains(name)) {
    throw FlowMisuse(fmt::format("this Scene already has the service '{}': pick another name", name));
  }
  return services_.try_emplace(name, scene_).first->second.facade;
}

void Guests::Receive(const RouteMail& mail) {
  const RouteHead& head = mail.head;
  if (head.op == RouteOp::kAttach) return Attach(mail);
  const auto found = guests_.find({head.from, head.connection, head.tag});
  if (found == guests_.end()) {
    if (head.op == RouteOp::kFrames) Reply(head, RouteOp::kReturned, mail.body);
    return;
  }
  SessionState& session = *found->second;
  if (head.op == RouteOp::kFrames) return scene_.sessions.lanes.Receive(session, mail.body);

  scene_.ResumeSettled();
  if (head.op == RouteOp::kUpdate) return Update(session, mail.body);
  const bool closed = head.op == RouteOp::kClose;
  if (closed) session.reachable = false;
  if (session.guest->moving) return EndMove(session);
  scene_.sessions.EndInput(session, closed ? Stage::kClosed : Stage::kFinished, DecodeSceneStatus(mail.body));
}

void Guests::Attach(const RouteMail& mail) {
  const RouteHead& head = mail.head;
  wire::Attach attach;
  const bool parsed = ParseBody(mail.body, attach);
  const auto named = services_.find(attach.service());
  if (!parsed || (named == services_.end() && !attach.service().empty())) {
    scene_.Warn("a gate tried to bind a session to the service '{}', which is not here", attach.service());
    return Reply(head, RouteOp::kEnded, EncodeSceneStatus({Code::kNotFound, "there is no such service"}));
  }
  scene_.ResumeSettled();
  ServiceState& service = named != services_.end() ? named->second : scene_.sessions.own;
  SessionState& session = scene_.sessions.Add(++scene_.runtime.last_guest, service, false);
  const Binding binding{Address(head.from), attach.route(), attach.key(), attach.note(),
                        static_cast<Binding::Cause>(attach.cause())};
  session.guest = std::make_unique<Guest>(Guest{binding, head.connection, head.tag});
  Remote* remote = scene_.runtime.remote.get();
  const bool elsewhere = remote != nullptr && NodeOf(head.from) != remote->self;
  session.link = elsewhere ? remote->StandIn({head.from, head.connection}) : head.connection;
  session.token = attach.token();
  guests_[{head.from, head.connection, head.tag}] = &session;
  scene_.stats.guests.Add();
  Update(session, attach.visitor().SerializeAsString());

  wire::Accepted accepted;
  for (const TypeId type : service.handlers.Types()) accepted.add_types(type);
  Tell(session, RouteOp::kAccepted, accepted.SerializeAsString());
  scene_.sessions.entrance.Enter(session, 0);
}

void Guests::Update(SessionState& session, std::string_view body) {
  wire::Visitor visitor;
  if (!ParseBody(body, visitor)) return;
  session.user = visitor.user();
  session.guest->address = visitor.address();
  if (session.dropped != visitor.dropped()) scene_.sessions.SetDropped(session, visitor.dropped());
}

void Guests::Confirm(SessionState& session) {
  if (session.TakesWork() && !session.guest->moving) Tell(session, RouteOp::kAttached);
}

void Guests::Kick(SessionState& session, const Status& status) {
  if (std::exchange(session.reachable, false)) Tell(session, RouteOp::kKick, EncodeSceneStatus(status));
}

Result<> Guests::Move(SessionState& session, const Destination& to, std::string note) {
  if (!session.TakesWork() || std::exchange(session.guest->moving, true)) return Session::Gone();
  session.hold = HoldMode::kAll;
  wire::Move move;
  move.set_scene(to.scene.Id());
  move.set_service(to.service);
  move.set_key(to.key);
  move.set_note(std::move(note));
  Tell(session, RouteOp::kMove, move.SerializeAsString());
  if (session.stage == Stage::kFinished) scene_.sessions.GiveTurn(session);
  return {};
}

void Guests::EndMove(SessionState& session) {
  if (!session.TakesWork()) return;
  const std::string frames = scene_.sessions.lanes.TakeWaiting(session);
  if (!frames.empty()) Tell(session, RouteOp::kReturned, frames);
  const Status moved{Code::kMoved, "the binding has moved"};
  scene_.sessions.Close(session, moved);
  session.reason = moved;
}

void Guests::EndAll(NodeId node, const Status& why) {
  std::vector<RouteHead> lost;
  for (const auto& [key, session] : guests_) {
    const auto& [gate, connection, tag] = key;
    if (NodeOf(gate) == node) lost.push_back({gate, connection, tag, RouteOp::kClose});
  }
  net::Batch closes;
  const std::string status = EncodeSceneStatus(why);
  for (const RouteHead& head : lost) status.copy(head.AddTo(closes, status.size()), status.size());
  while (closes.HasNext()) Receive(RouteMail(closes.Next()));
}

void Guests::Forget(SessionState& session) {
  if (session.guest->binding.gate.Node() != NodeOf(scene_.Id()) && scene_.runtime.remote) {
    scene_.worker.outbox.Command(net::RecordKind::kRelease, session.link);
  }
  Tell(session, RouteOp::kEnded, EncodeSceneStatus(session.reason));
  scene_.stats.guests.Subtract();
  guests_.erase({session.guest->binding.gate.Id(), session.guest->connection, session.guest->tag});
}

void Guests::Clear() {
  for (auto& [name, service] : services_) service.Clear();
}

void Guests::Tell(const SessionState& session, RouteOp op, std::string_view body) {
  Reply({session.guest->binding.gate.Id(), session.guest->connection, session.guest->tag}, op, body);
}

void Guests::Reply(const RouteHead& to, RouteOp op, std::string_view body) {
  scene_.worker.mail.SendRoute(to.from, {scene_.Id(), to.connection, to.tag, op}, body);
}

}  // namespace troupe::kernel
