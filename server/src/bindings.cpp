// How a binding begins, moves and ends at the gate.
#include "bindings.h"

#include <troupe/flow/combinators.h>
#include <troupe/server/kernel/route.pb.h>

#include <algorithm>

#include "runtime.h"
#include "scene_core.h"
#include "scene_status.h"

namespace troupe::kernel {
namespace {

using Stage = RouteState::Stage;

wire::Visitor VisitorOf(const SessionState& session) {
  wire::Visitor visitor;
  visitor.set_user(session.user);
  visitor.set_address(session.Address());
  visitor.set_dropped(session.dropped);
  return visitor;
}

RouteState* WithTag(Routes& routes, RouteTag tag) {
  const auto found = std::ranges::find(routes.list, tag, &RouteState::tag);
  return found != routes.list.end() ? &*found : nullptr;
}

}  // namespace

Bindings::Progress Bindings::Begin(SessionState& session, std::string route, Destination to, std::string note,
                                   Binding::Cause cause) {
  if (RouteState* present = Find(session, route)) {
    if (!present->progress->attached.IsSet()) {
      throw RpcError(Code::kFailedPrecondition, fmt::format("the route '{}' is already being bound", route));
    }
    End(session, *present);
  }
  std::list<RouteState>& list = session.NeedRoutes().list;
  if (list.size() >= kMostPerSession) throw RpcError(Code::kResourceExhausted, "the session has too many bindings");
  const bool queued = std::ranges::find(list, route, &RouteState::name) != list.end();
  list.push_front({.cause = cause, .name = std::move(route), .to = std::move(to), .note = std::move(note)});
  if (!queued) Attach(session, list.front());
  return list.front().progress;
}

RouteState* Bindings::Find(const SessionState& session, std::string_view route) {
  if (!session.routes) return nullptr;
  const auto found = std::ranges::find(session.routes->list, route, &RouteState::name);
  return found != session.routes->list.end() && !found->ending ? &*found : nullptr;
}

FlowTask<> Bindings::TakeOver(SessionState& session, std::vector<Bequest> bequests) {
  std::vector<Progress> begun;
  for (Bequest& bequest : bequests) {
    if (!session.CanAnswer()) {
      if (session.reason.code == Code::kReplaced) session.NeedRoutes().bequests.push_back(std::move(bequest));
    } else if (Find(session, bequest.route) == nullptr && session.NeedRoutes().list.size() < kMostPerSession) {
      begun.push_back(Begin(session, bequest.route, bequest.to, bequest.note, Binding::Cause::kTakenOver));
    }
  }
  for (const Progress& progress : begun) {
    co_await Timeout(scene_.runtime.config.call_timeout, progress->attached.Wait(), scene_.world.UnscaledClock());
  }
}

void Bindings::Attach(SessionState& session, RouteState& route) {
  Routes& routes = *session.routes;
  do {
    routes.last_tag = (routes.last_tag % kMostTag) + 1;
  } while (WithTag(routes, routes.last_tag) != nullptr);
  route.tag = routes.last_tag;
  route.stage = Stage::kAttaching;
  route.guest_scene = route.to.scene.Id();

  wire::Attach attach;
  attach.set_route(route.name);
  attach.set_service(route.to.service);
  attach.set_key(route.to.key);
  attach.set_note(route.note);
  attach.set_cause(static_cast<uint32_t>(route.cause));
  attach.set_token(session.token);
  *attach.mutable_visitor() = VisitorOf(session);
  Tell(session, route, RouteOp::kAttach, attach.SerializeAsString());
}

void Bindings::End(SessionState& session, RouteState& route, const Status& why) {
  if (!route.ending) route.ending = why;
  if (route.stage != Stage::kQueued) return Advance(session, route);
  Remove(session, route, why);
  scene_.sessions.GiveTurn(session);
}

// Sends the end that is owed. A clean one waits until the frames that the binding may take have been forwarded.
void Bindings::Advance(SessionState& session, RouteState& route) {
  if (!session.reachable) {
    if (std::exchange(route.stage, Stage::kClosed) == Stage::kClosed) return;
    Tell(session, route, RouteOp::kClose, EncodeSceneStatus(route.ending.value_or(session.reason)));
  } else if (route.stage == Stage::kOpen && (route.moving || route.ending)) {
    route.stage = Stage::kFinished;
    Tell(session, route, RouteOp::kFinish, EncodeSceneStatus(route.ending.value_or(Status{})));
  }
}

void Bindings::Update(SessionState& session) {
  if (!session.routes) return;
  for (const RouteState& route : session.routes->list) {
    if (route.stage != Stage::kQueued) Tell(session, route, RouteOp::kUpdate, VisitorOf(session).SerializeAsString());
  }
}

void Bindings::Receive(const RouteMail& mail) {
  SessionState* session = scene_.sessions.Find(mail.head.connection);
  if (session == nullptr || !session->routes) return;
  RouteState* route = WithTag(*session->routes, mail.head.tag);
  if (mail.head.op == RouteOp::kReturned) {
    if (route == nullptr || !route->moving) return RefuseReturned(*session, mail.body);
    route->returned += mail.body;
  }
  if (route == nullptr || route->guest_scene != mail.head.from) return;
  if (mail.head.op == RouteOp::kAccepted) {
    OnAccepted(*session, *route, mail.body);
  } else if (mail.head.op == RouteOp::kAttached) {
    if (!route->ending && !route->progress->attached.IsSet()) route->progress->attached.Set({});
    scene_.NoteSettled();
  } else if (mail.head.op == RouteOp::kMove) {
    OnMove(*session, *route, mail.body);
  } else if (mail.head.op == RouteOp::kKick) {
    const Status why = DecodeSceneStatus(mail.body);
    scene_.sessions.Close(*session, why, why.code == Code::kOk);
  } else if (mail.head.op == RouteOp::kEnded) {
    OnEnded(*session, *route, DecodeSceneStatus(mail.body));
  }
}

void Bindings::OnAccepted(SessionState& session, RouteState& route, std::string_view body) {
  wire::Accepted accepted;
  if (route.stage != Stage::kAttaching || !ParseBody(body, accepted)) return;
  route.types.assign(accepted.types().begin(), accepted.types().end());
  std::ranges::sort(route.types);
  routed_types_.insert(route.types.begin(), route.types.end());
  route.stage = Stage::kOpen;
  ForwardEarly(session);
  Advance(session, route);
  if (!session.CanAnswer() || !scene_.lifecycle.Serves(session)) scene_.sessions.GiveTurn(session);
}

// A move is honoured even if the binding is ending, since the new place has been told to expect the guest.
void Bindings::OnMove(SessionState& session, RouteState& route, std::string_view body) {
  wire::Move move;
  if (!ParseBody(body, move)) return;
  route.moving = true;
  route.to = {Address(move.scene()), move.service(), move.key()};
  route.note = move.note();
  if (route.progress->attached.IsSet()) route.cause = Binding::Cause::kMoved;
  Advance(session, route);
}

void Bindings::OnEnded(SessionState& session, RouteState& route, const Status& why) {
  Routes& routes = *session.routes;
  if (std::exchange(route.moving, false)) {
    routes.early.insert(0, std::exchange(route.returned, {}));
    Attach(session, route);
    return Advance(session, route);
  }
  const std::string name = route.name;
  if (why.code == Code::kReplaced) routes.bequests.push_back({name, route.to, route.note});
  const bool made = route.progress->attached.IsSet();
  Remove(session, route, why);
  if (made && !scene_.Destroyed()) RunUnbindHooks(session, name, why);
  RouteState* next = Find(session, name);
  if (next != nullptr && next->stage == Stage::kQueued) Attach(session, *next);
  scene_.sessions.GiveTurn(session);
}

// Each guest is told too, in case its binding was begun on the next link.
void Bindings::EndAll(NodeId node, const Status& why) {
  std::vector<std::pair<SessionState*, RouteTag>> lost;
  scene_.sessions.ForEach([&](SessionState& session) {
    if (!session.routes) return;
    for (const RouteState& route : session.routes->list) {
      if (route.stage != Stage::kQueued && NodeOf(route.guest_scene) == node) lost.emplace_back(&session, route.tag);
    }
  });
  for (const auto& [session, tag] : lost) {
    RouteState* route = WithTag(*session->routes, tag);
    if (route == nullptr) continue;
    Tell(*session, *route, RouteOp::kClose, EncodeSceneStatus(why));
    OnEnded(*session, *route, why);
  }
}

void Bindings::RunUnbindHooks(const SessionState& session, const std::string& route, const Status& why) {
  for (auto& hook : unbind_hooks) {
    try {
      hook(Session({scene_.Id(), session.id}), route, why);
    } catch (...) {
      LogException(std::current_exception(), "OnUnbind");
    }
  }
}

void Bindings::Remove(SessionState& session, RouteState& route, const Status& why) {
  RouteState::Progress& progress = *route.progress;
  if (!progress.attached.IsSet()) {
    progress.attached.Set(why.code != Code::kOk ? why : Status{Code::kAborted, "the binding ended before it was made"});
  }
  progress.ended.Set();
  scene_.NoteSettled();
  session.routes->list.remove_if([&](const RouteState& other) { return &other == &route; });
}

bool Bindings::Turn(SessionState& session, bool served) {
  if (!session.routes) return true;
  Routes& routes = *session.routes;
  if (!session.InHooks() || !session.reachable) routes.behind_hooks = false;
  ForwardEarly(session);
  const bool over = !session.CanAnswer() || (!served && session.running.empty());
  if (over && !routes.behind_hooks) {
    const Status why = session.CanAnswer() ? net::ShuttingDown() : session.reason;
    for (auto next = routes.list.begin(); next != routes.list.end();) End(session, *next++, why);
  }
  return routes.list.empty();
}

// Bindings are left only if the gate was cut off.
void Bindings::Forget(SessionState& session) {
  if (!session.routes) return;
  session.reachable = false;
  while (!session.routes->list.empty()) {
    RouteState& route = session.routes->list.front();
    if (route.stage != Stage::kQueued) Advance(session, route);
    Remove(session, route, net::ShuttingDown());
  }
  if (session.heir) session.heir->bequests = std::move(session.routes->bequests);
}

void Bindings::Tell(const SessionState& session, const RouteState& route, RouteOp op, std::string_view body) {
  scene_.worker.mail.SendRoute(route.guest_scene, {scene_.Id(), session.id, route.tag, op}, body);
}

}  // namespace troupe::kernel
