// Where the gate sends each frame that is not for its own handlers.
#include <algorithm>

#include "bindings.h"
#include "scene_core.h"

namespace troupe::kernel {
namespace {

using Stage = RouteState::Stage;

// Whether the binding may yet take frames that nothing takes now.
bool IsComing(const RouteState& route) { return route.stage < Stage::kOpen || route.moving; }

std::string CancelFrame(uint32_t call) { return OutFrame({.kind = FrameKind::kCancel, .call = call}).ToString(); }

}  // namespace

bool Bindings::Forward(SessionState& session, const Frame& frame) {
  // A connect hook or a login may be about to bind the session. One that waits for a guest must not hold up that guest.
  const bool for_guests_call = frame.kind == FrameKind::kNestedRequest && TagOfCall(frame.parent) != 0;
  if (session.reachable && session.InHooks()) session.NeedRoutes().behind_hooks = true;
  if (session.reachable && session.routes) {
    Routes& routes = *session.routes;
    if (!routes.behind_hooks || for_guests_call) {
      for (const RouteState& route : routes.list) {
        if (route.stage != Stage::kOpen || !std::ranges::binary_search(route.types, frame.type)) continue;
        Tell(session, route, RouteOp::kFrames, frame.whole);
        return true;
      }
    }
    if (routes.behind_hooks || std::ranges::any_of(routes.list, IsComing)) {
      routes.early += frame.whole;
      return true;
    }
  }
  Refuse(session, frame);
  return false;
}

// Neither kind lets a client get far ahead of a slow guest: an answer counts against it until the guest has taken it,
// and a cancel loses any padding.
void Bindings::Signal(SessionState& session, const Frame& frame) {
  if (frame.kind == FrameKind::kCancel) {
    ForwardCancel(session, frame.call);
    KeepCancel(*session.routes, frame.call);
  } else {
    for (const RouteState& route : session.routes->list) {
      if (route.stage == Stage::kQueued || route.tag != TagOfCall(frame.call)) continue;
      return Tell(session, route, RouteOp::kFrames, frame.whole);
    }
  }
  scene_.worker.outbox.Credit(session.link, frame.whole.size());
}

void Bindings::ForwardCancel(const SessionState& session, uint32_t call) {
  for (const RouteState& route : session.routes->list) {
    if (route.stage != Stage::kQueued) Tell(session, route, RouteOp::kFrames, CancelFrame(call));
  }
}

// Its request may be waiting here, or coming back from a guest that moves, so a copy follows it. Cancels are already
// credited, and so have their own bound: twice what a client's waiting requests can fill.
void Bindings::KeepCancel(Routes& routes, uint32_t call) const {
  if (routes.early.empty() && std::ranges::none_of(routes.list, &RouteState::moving)) return;
  if (routes.early.size() / 2 < scene_.limits.inbound_bytes + scene_.limits.frame_bytes)
    routes.early += CancelFrame(call);
}

void Bindings::ForwardEarly(SessionState& session) {
  Routes& routes = *session.routes;
  if (routes.behind_hooks) return;
  const std::string early = std::exchange(routes.early, {});
  bool any_forwarded = false;
  ForEachFrame(early, [&](const Frame& frame) {
    const size_t kept = routes.early.size();
    if (frame.kind == FrameKind::kCancel) {
      if (any_forwarded) ForwardCancel(session, frame.call);
      KeepCancel(routes, frame.call);
    } else if (StartsHandler(frame.kind) && Forward(session, frame)) {
      any_forwarded = any_forwarded || routes.early.size() == kept;
    } else {  // Refused, or an answer that a guest has returned.
      scene_.worker.outbox.Credit(session.link, frame.whole.size());
    }
  });
}

void Bindings::RefuseReturned(SessionState& session, std::string_view frames) {
  ForEachFrame(frames, [&](const Frame& frame) {
    if (frame.kind == FrameKind::kCancel) return;
    if (StartsHandler(frame.kind)) Refuse(session, frame);
    scene_.worker.outbox.Credit(session.link, frame.whole.size());
  });
}

// A message that comes just after its room has closed is ordinary, and is counted without a line in the log.
void Bindings::Refuse(SessionState& session, const Frame& frame) {
  const bool ordinary = !session.reachable || routed_types_.contains(frame.type);
  if (ordinary) scene_.worker.stats.dropped_messages.Add();
  const Status status = ordinary ? NotBound() : session.service->handlers.Reject(frame.type);
  if (IsRequest(frame.kind)) scene_.sessions.SendError(session, frame.call, status);
}

}  // namespace troupe::kernel
