// The sessions that are bound to entities. A binding's note is the entity's id, and its key the epoch that led there.
#include <algorithm>

#include "host.h"

namespace troupe::entities {
namespace {

Destination DestinationOf(std::string_view kind, const Ownership& entry) {
  return {entry.owner, GroupOf(kind), entry.epoch};
}

Guest* GuestOf(Resident& resident, Session session) {
  const auto found = std::ranges::find(resident.guests, session, &Guest::session);
  return found != resident.guests.end() ? &*found : nullptr;
}

// Null unless the session was let in to an entity that is still here.
Resident* ResidentOf(Session session) {
  const Seat* seat = session.FindData<Seat>();
  return seat != nullptr && seat->entity ? seat->resident : nullptr;
}

FlowTask<> Vigil(Resident& resident, uint64_t vigil) {
  while (resident.source != Address()) co_await resident.changed.Next();
  co_await resident.host.Sleep(resident.host.CallTimeout());
  if (resident.vigil != vigil) co_return;
  const std::optional<EntityLock> lock = co_await resident.turns.Take();
  if (lock && resident.vigil == vigil && resident.guests.empty()) resident.kind.on_abandoned(resident.Handle());
}

void AwaitSession(Resident& resident) {
  if (resident.guests.empty() && !resident.kind.on_abandoned.Empty()) resident.Run(Vigil(resident, ++resident.vigil));
}

Result<> Move(Host& host, Session session, const EntityId& id, const Ownership& entry) {
  Result<> moved = session.Rebind(DestinationOf(id.Kind(), entry), id.Text());
  if (!moved) return moved;
  Seat& seat = session.Data<Seat>();
  seat.moving = host.core.lifecycle.PutOffClose();
  seat.loose_end = host.loose_ends;
  return moved;
}

// A player whose entity has moved on keeps the binding through a short outage of the directory.
FlowTask<Result<Ownership>> Pursue(Host& host, Session session, EntityId id) {
  const Instant until = host.scene.Now() + (host.CallTimeout() / 2);
  for (int failures = 0;; ++failures) {
    Result<Ownership> entry = co_await Resolve(host, id);
    if (entry || IsLasting(entry.error()) || !session.IsOpen() || host.scene.Now() >= until) co_return entry;
    co_await host.BackOff(failures);
  }
}

// A guest's OnDisconnect waits for its handlers, and so can come after the OnConnect of the guest that replaces it.
FlowTask<> DetachPredecessors(Resident& resident, Session successor) {
  for (const Session session : resident.Handle().Sessions()) {
    if (session.IsOpen() || session.User() != successor.User()) continue;
    const Status why = co_await session.Closed();
    Guest* guest = GuestOf(resident, session);
    if (guest == nullptr || !std::exchange(guest->attached, false)) continue;
    guest->ended = true;
    resident.kind.on_detach(resident.Handle(), session, why);
  }
}

FlowTask<> Connect(Kind& kind, Session session) {
  Host& host = kind.host;
  const EntityId id(session.Binding()->note);
  if (id.Kind() != kind.name) throw Gone(id);
  uint64_t epoch = session.Binding()->key;
  while (true) {
    Ownership entry;
    if (Resident* found = host.Find(id.Text())) {
      const ResidentPtr resident = found->shared_from_this();
      Prove(*resident, epoch);
      if (const std::optional<EntityLock> lock = co_await resident->turns.Take()) {
        co_await DetachPredecessors(*resident, session);
        session.Data<Seat>() = {resident->Handle(), resident.get()};
        resident->guests.push_back({.session = session, .attached = true});
        resident->held.reset();
        ++resident->vigil;
        kind.on_attach(resident->Handle(), session);
        co_return;
      }
      entry = resident->forward;
    }
    if (!IsOwned(entry)) entry = (co_await Pursue(host, session, id)).value();
    if (entry.owner != host.Self()) co_return Move(host, session, id, entry).value();
    epoch = entry.epoch;
  }
}

FlowTask<> Disconnect(Session session, Status why) {
  Resident* found = ResidentOf(session);
  if (found == nullptr) co_return;
  const ResidentPtr resident = found->shared_from_this();
  GuestOf(*resident, session)->ended = true;
  const std::optional<EntityLock> lock = co_await resident->turns.Take();
  if (!lock) co_return;
  const bool attached = GuestOf(*resident, session)->attached;
  std::erase_if(resident->guests, [&](const Guest& guest) { return guest.session == session; });
  resident->last_used = resident->host.core.worker.Now();
  if (attached) resident->kind.on_detach(resident->Handle(), session, why);
  // A lost link, or a gate that has gone, may be mended by another binding.
  if (why.code == Code::kReplaced || why.code == Code::kUnavailable || why.code == Code::kRedirected) {
    AwaitSession(*resident);
  } else if (resident->guests.empty()) {
    resident->kind.on_abandoned(resident->Handle());
  }
}

void TellOfLink(const Hooks<Entity, Session>& hooks, Session session) {
  Resident* resident = ResidentOf(session);
  const Guest* guest = resident != nullptr ? GuestOf(*resident, session) : nullptr;
  if (guest != nullptr && guest->attached) hooks(resident->Handle(), session);
}

Status ReasonFor(Departure why) {
  if (why == Departure::kTransferred || why == Departure::kEvicted) return {Code::kMoved, "the entity is moving"};
  if (why == Departure::kSceneClosed) return {Code::kUnavailable, "the Scene is stopping"};
  return {Code::kEntityGone, "the entity has gone"};
}

void Redirect(Host& host, Session session, const EntityId& id, const Result<Ownership>& entry) {
  if (entry && Move(host, session, id, *entry)) return;
  session.Release({entry ? Code::kEntityGone : entry.code(), "the entity has gone"});
  session.Hold(HoldMode::kNone);
}

FlowTask<> Follow(Host& host, Session session, EntityId id) {
  co_await host.Yield();
  Redirect(host, session, id, co_await Pursue(host, session, id));
}

}  // namespace

void ServeGuests(Kind& kind) {
  kind.service.OnConnect([&kind](Session session) { return Connect(kind, session); });
  kind.service.OnDisconnect([](Session session, const Status& why) { return Disconnect(session, why); });
  kind.service.OnDrop([&kind](Session session) { TellOfLink(kind.on_drop, session); });
  kind.service.OnResume([&kind](Session session) { TellOfLink(kind.on_resume, session); });
}

void ApplyHolds(Resident& resident) {
  HoldMode hold = resident.turns.HoldsGuests() ? HoldMode::kExclusive : HoldMode::kNone;
  if (resident.phase != Phase::kLive) hold = HoldMode::kAll;
  if (std::exchange(resident.held, hold) == hold) return;
  for (Guest& guest : resident.guests) {
    if (std::exchange(guest.held, hold) != hold) guest.session.Hold(hold);
  }
}

// Guests come and go only in flows, so the hooks cannot change the list.
void AttachGuests(Resident& resident) {
  for (Guest& guest : resident.guests) {
    if (!guest.ended && !std::exchange(guest.attached, true)) resident.kind.on_attach(resident.Handle(), guest.session);
  }
  AwaitSession(resident);
}

void DetachGuests(Resident& resident, Departure why) {
  for (Guest& guest : resident.guests) {
    if (std::exchange(guest.attached, false)) resident.kind.on_detach(resident.Handle(), guest.session, ReasonFor(why));
  }
}

void DismissGuests(Resident& resident, Ownership forward) {
  const bool lives_on = ReasonFor(resident.departure).code == Code::kMoved;
  for (const Guest& guest : resident.guests) {
    if (IsOwned(forward)) {
      Redirect(resident.host, guest.session, resident.id, forward);
    } else if (lives_on) {
      resident.host.Start(Follow(resident.host, guest.session, resident.id));
    } else {
      Redirect(resident.host, guest.session, resident.id, RpcError(ReasonFor(resident.departure).code));
    }
  }
}

FlowTask<> Attach(EntityId id, Session session, Address place) {
  constexpr int kMostTries = 4;
  Host& host = Host::Of(kernel::SceneCore::Require("EntityId::Attach"));
  for (int tries = 1;; ++tries) {
    const Ownership entry = (co_await Resolve(host, id, true, place)).value();
    try {
      co_return co_await session.Bind(std::string(id.Kind()), DestinationOf(id.Kind(), entry), id.Text());
    } catch (const RpcError& error) {
      // The entity or its Scene has gone since the look-up.
      if (tries == kMostTries || (error.code() != Code::kEntityGone && error.code() != Code::kNotFound)) throw;
    }
  }
}

}  // namespace troupe::entities
