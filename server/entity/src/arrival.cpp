// The target's half of a transfer.
#include <troupe/flow/combinators.h>

#include "host.h"
#include "runtime.h"

namespace troupe::entities {
namespace {

bool IsStaged(const Resident& resident) { return !resident.gone && resident.phase == Phase::kStaged; }

void Decide(Resident& resident, bool committed) {
  Host& host = resident.host;
  if (!committed) return host.Remove(resident);
  if (!resident.kind.keeper) host.memory.Record(resident);
  host.Admit(resident, Arrival::kTransferred);
}

FlowTask<> Undecided(ResidentPtr resident) {
  while (IsStaged(*resident) && !resident->host.stopping) co_await resident->changed.Next();
}

// Ends the wait for the directory when something else has decided. A Scene that is stopping would only end the entity,
// so it does not wait long to learn whether it has one.
FlowTask<> GiveUp(ResidentPtr resident) {
  co_await Undecided(resident);
  if (IsStaged(*resident)) co_await resident->host.Sleep(resident->host.core.runtime.config.shutdown_timeout / 32);
}

void SourceKnows(Resident& resident) {
  resident.source = Address();
  resident.changed.Emit();
}

// The source may be out of reach of the directory, and it keeps the sessions until it knows.
FlowTask<> TellSource(ResidentPtr resident, Ownership from) {
  Landing landing;
  landing.set_id(resident->id.Text());
  landing.set_epoch(from.epoch);
  for (int failures = 0; resident->source != Address(); ++failures) {
    const Result<Done> done = co_await from.owner.TryCall<Done>(landing);
    if (IsFinal(done.code()) || resident->gone) co_return SourceKnows(*resident);
    co_await resident->host.BackOff(failures);
  }
}

// With no verdict in time, it tries to abort the transfer. The directory's answer settles it either way.
FlowTask<> AwaitVerdict(ResidentPtr resident, Ownership from) {
  Host& host = resident->host;
  co_await Race(Undecided(resident), host.Sleep(host.CallTimeout() / 2));
  if (IsStaged(*resident)) {
    const auto entry = co_await Race(Settle(resident->kind, resident->id, from, from.owner), GiveUp(resident));
    if (IsStaged(*resident)) Decide(*resident, entry.index() == 0 && std::get<0>(entry) == resident->Owned());
  }
  if (resident->phase != Phase::kStaged) co_await TellSource(resident, from);
}

Result<> MakeRoom(Host& host, Address source, const Offer& offer) {
  const bool from_afar = source.Node() != host.Self().Node();
  if (!host.core.lifecycle.Running() || host.evacuated || (from_afar && host.scene.Draining())) {
    return RpcError(Code::kUnavailable, fmt::format("'{}' takes no more entities", host.scene.Name()));
  }
  Resident* held = host.Find(offer.snapshot().id());
  if (held == nullptr) return {};
  // The directory has moved on from that copy's epoch, or the source would not have the entity at this one.
  if (held->phase == Phase::kStaged && held->epoch <= offer.epoch()) {
    host.Remove(*held);
    return {};
  }
  if (held->Serving() && held->epoch < offer.epoch()) Keeper::Evict(held->Handle());
  return RpcError(Code::kAborted, fmt::format("'{}' has yet to let go of an earlier copy", host.scene.Name()));
}

Result<Done> Stage(Host& host, Address source, const Offer& offer) {
  const EntityId id(offer.snapshot().id());
  Kind* kind = host.FindKind(id.Kind());
  if (kind == nullptr) return host.NotHosted(id);
  if (const Result<> room = MakeRoom(host, source, offer); !room) return room.error();
  const ResidentPtr resident = host.Add(*kind, id);
  resident->phase = Phase::kStaged;
  resident->first_epoch = resident->epoch = offer.epoch() + 1;
  resident->note = offer.note();
  resident->source = source;
  if (!kind->keeper) host.memory.Stage(*resident);
  try {
    Keeper::Restore(resident->Handle(), offer.snapshot());
  } catch (...) {
    host.Remove(*resident);
    throw;
  }
  host.Start(AwaitVerdict(resident, {source, offer.epoch()}));
  return Done();
}

}  // namespace

void Prove(Resident& resident, uint64_t epoch) {
  if (IsStaged(resident) && epoch == resident.epoch) Decide(resident, true);
}

void ServeOffers(Host& host) {
  host.scene.OnInternal(
      [&host](const Caller& caller, const Offer& offer) { return Stage(host, caller.From(), offer); });
  host.scene.OnInternal([&host](const Caller&, const Verdict& verdict) {
    Resident* resident = host.Find(verdict.id());
    if (resident != nullptr && resident->first_epoch == verdict.epoch() + 1) {
      SourceKnows(*resident);
      if (IsStaged(*resident)) Decide(*resident, verdict.committed());
    }
    return Done();
  });
}

}  // namespace troupe::entities
