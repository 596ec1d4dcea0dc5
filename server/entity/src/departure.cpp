// How an entity leaves a Scene: the source's half of a transfer, and every other end of a stay.
#include <troupe/flow/combinators.h>

#include <algorithm>

#include "host.h"
#include "runtime.h"

namespace troupe::entities {
namespace {

// A handler that waits out one whole call still lets its entity go.
Duration Patience(const Host& host) { return 2 * host.CallTimeout(); }

bool IsForced(Departure why) { return why == Departure::kSceneClosed || why == Departure::kEvicted; }

bool IsHandler(const Turn& turn) {
  return turn.source == Turn::Source::kLetter || turn.source == Turn::Source::kClient;
}

// Work that is lost as the Server stops shows in its exit status. A Scene that closes alone takes no mail.
void NoteLoss(const Host& host) {
  if (host.stopping && host.core.lifecycle.TakesMail()) host.core.runtime.NoteCutOff();
}

FlowTask<> Quiet(Resident& resident, bool unless_stopping) {
  while (!resident.turns.Quiet() && !(unless_stopping && resident.host.stopping)) co_await resident.changed.Next();
}

// A target that is never told asks the directory. One in memory must still be there to ask, so a drain waits for this.
FlowTask<> Announce(Host& host, Address target, Verdict verdict) {
  constexpr int kMostTries = 8;
  const std::shared_ptr<void> loose_end = host.loose_ends;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const Result<Done> done = co_await target.TryCall<Done>(verdict);
    if (IsFinal(done.code())) break;
    co_await host.BackOff(tries);
  }
}

FlowTask<Ownership> Landed(Resident& resident) {
  while (!IsOwned(resident.forward)) co_await resident.changed.Next();
  co_return resident.forward;
}

class Farewell {
 public:
  Farewell(ResidentPtr resident, Address target) : keep_(std::move(resident)), target_(target) {}

  static FlowTask<> Run(ResidentPtr resident, Address target) {
    Farewell farewell(std::move(resident), target);
    const kernel::Lifecycle::Reprieve reprieve =
        farewell.Why() == Departure::kTransferred ? farewell.host_.core.lifecycle.PutOffClose() : nullptr;
    co_await farewell.host_.Yield();
    const Result<> left = co_await farewell.Leave();
    if (!left) farewell.Return(left.error());
  }

 private:
  // It is read afresh at each step, since a later request may override it until the entity is frozen.
  Departure Why() const { return resident_.departure; }

  FlowTask<Result<>> Leave() {
    if (!co_await Freeze()) co_return RpcError::OfCall({Code::kDeadlineExceeded, "its handlers did not end in time"});
    DetachGuests(resident_, Why());
    resident_.Leave(Why());
    const Result<std::string> note = co_await Save();
    if (resident_.evicted) {
      resident_.departure = Departure::kEvicted;
    } else if (note && Why() == Departure::kTransferred) {
      co_return co_await Transfer(*note);
    } else if (!note && (Why() == Departure::kTransferred || Why() == Departure::kUnloaded)) {
      co_return note.error();
    } else if (!note) {
      spdlog::error("{} was not saved: {}", resident_.id.Text(), note.error().what());
      NoteLoss(host_);
    }
    co_await End();
    co_return Result<>();
  }

  // False if the entity stays after all.
  FlowTask<bool> Freeze() {
    if (!resident_.turns.Quiet()) co_await Race(Quiet(resident_, true), host_.Sleep(Patience(host_)));
    if (!resident_.turns.Quiet()) {
      if (Why() == Departure::kTransferred || Why() == Departure::kUnloaded) co_return false;
      host_.core.Warn("cancelling what still runs in {}", resident_.id.Text());
      if (std::ranges::any_of(resident_.turns.Running(), IsHandler)) NoteLoss(host_);
      resident_.turns.InterruptAll();
      co_await Race(resident_.EndFlows(), Quiet(resident_, false));
      co_await Quiet(resident_, false);
    }
    resident_.phase = Phase::kFrozen;
    // Flows that wait for the lock are cancelled before the other waiters are told.
    co_await WhenAll(resident_.EndFlows(), [this] { resident_.turns.DenyLocks({Transferring(resident_.id)}); });
    co_return true;
  }

  FlowTask<Result<std::string>> Save() {
    if (keeper_ == nullptr) co_return std::string();
    for (int failures = 0; !resident_.evicted; ++failures) {
      Result<std::string> note = co_await Try([this] { return keeper_->Save(resident_.Handle(), Why()); });
      if (note || Why() != Departure::kDestroyed || host_.stopping) co_return note;
      co_await host_.BackOff(failures);
    }
    co_return std::string();
  }

  FlowTask<Result<>> Transfer(const std::string& note) {
    const Ownership from = resident_.Owned();
    Offer offer;
    try {
      *offer.mutable_snapshot() = Keeper::Snapshot(resident_.Handle());
    } catch (const RpcError& error) {
      co_return error;
    }
    offer.set_epoch(from.epoch);
    offer.set_note(note);
    const Result<Done> staged = co_await target_.TryCall<Done>(offer);
    const auto outcome =
        co_await Race(Settle(resident_.kind, resident_.id, from, staged ? target_ : from.owner), Landed(resident_));
    const Ownership entry = outcome.index() == 0 ? std::get<0>(outcome) : std::get<1>(outcome);

    const bool aborted = entry.owner == from.owner;
    const bool committed = entry == Ownership{target_, from.epoch + 1};
    if (aborted || committed) {
      Verdict verdict;
      verdict.set_id(resident_.id.Text());
      verdict.set_epoch(from.epoch);
      verdict.set_committed(committed);
      host_.Start(Announce(host_, target_, std::move(verdict)));
    }
    if (!aborted) {
      Drop(entry);
      co_return Result<>();
    }
    resident_.epoch = entry.epoch;
    co_return staged ? RpcError::OfCall({Code::kAborted, "the target gave up waiting"}) : staged.error();
  }

  // The Scene must not close before the entry is released, so the entity stays until then.
  FlowTask<> End() {
    if (keeper_ != nullptr && !resident_.evicted) {
      (void)co_await Try([this] { return keeper_->Release(resident_.id, resident_.Owned()); });
    }
    Drop({});
  }

  void Drop(Ownership forward) {
    DismissGuests(resident_, forward);
    host_.Remove(resident_, forward);
  }

  void Return(const RpcError& error) {
    const bool transfer = Why() == Departure::kTransferred;
    if (!transfer || resident_.kind.on_transfer_failed.Empty()) {
      host_.core.Warn("{} stays here after {}: {}", resident_.id.Text(), CodeName(error.code()), error.message());
    }
    const bool left = std::exchange(resident_.phase, Phase::kLive) == Phase::kFrozen;
    left ? host_.Admit(resident_, Arrival::kReturned) : host_.Resume(resident_);
    if (transfer) resident_.kind.on_transfer_failed(resident_.Handle(), error);
  }

  const ResidentPtr keep_;
  Resident& resident_ = *keep_;
  Host& host_ = resident_.host;
  Keeper* const keeper_ = resident_.kind.keeper.get();
  const Address target_;
};

}  // namespace

void ServeLandings(Host& host) {
  host.scene.OnInternal([&host](const Caller& caller, const Landing& landing) {
    Resident* resident = host.Find(landing.id());
    if (resident != nullptr && resident->phase == Phase::kFrozen && resident->epoch == landing.epoch()) {
      resident->forward = {caller.From(), landing.epoch() + 1};
      resident->changed.Emit();
    }
    return Done();
  });
}

Result<> Depart(Resident& resident, Departure why, Address target) {
  Host& host = resident.host;
  const kernel::SceneCore::Entry entry(host.core);
  if (resident.phase == Phase::kLive) {
    resident.phase = Phase::kLeaving;
    resident.departure = why;
    ApplyHolds(resident);
    // A shutdown waits for a transfer before it stops any Scene.
    if (why == Departure::kTransferred)
      return host.scene.Background(Farewell::Run, resident.shared_from_this(), target);
    host.Start(Farewell::Run(resident.shared_from_this(), target));
    return {};
  }
  const bool under_way = resident.phase == Phase::kLeaving || resident.phase == Phase::kFrozen;
  const bool destroying = under_way && resident.departure == Departure::kDestroyed;
  if (destroying && why != Departure::kEvicted) return why == Departure::kDestroyed ? Result<>() : Gone(resident.id);
  const bool overrides = (why == Departure::kDestroyed || IsForced(why)) && resident.departure != Departure::kEvicted;
  if (resident.phase != Phase::kLeaving || !overrides) return Transferring(resident.id);
  resident.departure = why;
  return {};
}

// A slow answer is not waited out: the target may already be running the entity, and waiting for its sessions.
FlowTask<Ownership> Settle(Kind& kind, EntityId id, Ownership from, Address to) {
  Host& host = kind.host;
  for (int failures = 0;; ++failures) {
    const auto outcome = co_await Race(Try([&] { return kind.Owners().HandOver(id, from, to); }),
                                       host.Sleep(host.CallTimeout() / 2 * (failures + 1)));
    const Result<Ownership>* entry = std::get_if<0>(&outcome);
    if (entry != nullptr && entry->ok()) co_return entry->value();
    host.core.Warn("the transfer of {} waits for the directory: {}", id.Text(),
                   entry != nullptr ? entry->error().what() : "it is slow");
    co_await host.BackOff(failures);
  }
}

}  // namespace troupe::entities
