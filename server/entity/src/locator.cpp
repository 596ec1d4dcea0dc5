// Finds where an entity lives, and brings it to life if it is nowhere.
#include <algorithm>

#include "host.h"

namespace troupe::entities {
namespace {

RpcError Unavailable(const EntityId& id, std::string_view why) {
  return RpcError::OfCall({Code::kUnavailable, fmt::format("cannot reach {}: {}", id.Text(), why)});
}

// Waits while the stay is beginning or ending. Nobody owns the entry that it gives if the entity is not here then.
FlowTask<Result<Ownership>> Settled(ResidentPtr resident) {
  const auto serves = [&] {
    return resident->Serving() || (resident->phase == Phase::kFrozen && resident->departure == Departure::kTransferred);
  };
  while (!resident->gone && !serves()) co_await resident->changed.Next();
  if (resident->failure) co_return *resident->failure;
  co_return resident->gone ? Ownership() : resident->Owned();
}

FlowTask<Result<Entry>> Confirmed(Host& host, const Confirm& confirm) {
  Resident* resident = host.Find(confirm.id());
  if (resident == nullptr) co_return Entry();
  Prove(*resident, confirm.epoch());
  const Result<Ownership> entry = co_await Settled(resident->shared_from_this());
  co_return Encode(entry ? *entry : Ownership());
}

FlowTask<> Activate(ResidentPtr resident, Ownership seen, bool create) {
  Host& host = resident->host;
  Kind& kind = resident->kind;
  const EntityId& id = resident->id;
  const Result<Ownership> claim = co_await Try([&] { return kind.Owners().Claim(id, seen, host.Self()); });
  if (!claim) resident->failure = claim.error();
  if (!claim || claim->owner != host.Self() || claim->epoch <= seen.epoch) co_return host.Remove(*resident);
  resident->first_epoch = resident->epoch = claim->epoch;

  Result<bool> stored = false;
  if (kind.keeper) stored = co_await Try([&] { return kind.keeper->Load(resident->Handle()); });
  if (stored && (*stored || create)) {
    resident->fresh = !*stored;
    co_return host.Admit(*resident, *stored ? Arrival::kLoaded : Arrival::kCreated);
  }
  resident->failure = stored ? Gone(id) : stored.error();
  (void)co_await Try([&] { return kind.Owners().Release(id, *claim); });
  host.Remove(*resident);
}

// One look-up. Each step gives the answer, an error, or an entry that nobody owns if the search must go on.
class Search {
 public:
  Search(Host& host, EntityId id, bool create, Address place, bool placed)
      : host_(host), id_(std::move(id)), create_(create && !id_.Key().empty()), place_(place), placed_(placed) {}

  FlowTask<Result<Ownership>> Run() {
    constexpr int kMostRounds = 12;
    if (!id_.IsWellFormed()) co_return Gone(id_);
    if (kind_ == nullptr && !id_.Key().empty()) co_return co_await Delegate(Deputy(), false);
    for (int round = 0; round < kMostRounds; ++round) {
      Result<Ownership> found = co_await Round();
      if (!found || IsOwned(*found)) co_return found;
    }
    co_return Unavailable(id_, "its owner keeps changing");
  }

 private:
  FlowTask<Result<Ownership>> Round() {
    constexpr int kMostMisses = 3;
    if (Resident* here = host_.Find(id_.Text()); here != nullptr && here->phase != Phase::kStaged) {
      co_return co_await Await(*here);
    }
    Directory& owners = kind_ != nullptr && !id_.Key().empty() ? kind_->Owners() : host_.memory;
    const Result<Ownership> entry = co_await Try([&] { return owners.Find(id_); });
    if (!entry) co_return entry;
    // An entity that moves faster than it can be asked is left for the letters to catch.
    if (IsOwned(*entry) && *entry != vacant_) {
      if (misses_ >= kMostMisses) co_return entry;
      co_return co_await Ask(*entry);
    }
    const bool stored = &owners != &host_.memory && entry->epoch != 0;
    if (!stored && !create_) co_return Gone(id_);
    co_return co_await Revive(*entry);
  }

  FlowTask<Result<Ownership>> Await(Resident& resident) {
    Result<Ownership> entry = co_await Settled(resident.shared_from_this());
    // The load was for someone who did not want it created.
    co_return create_&& entry.code() == Code::kEntityGone ? Ownership() : entry;
  }

  // A Scene has the entity from before the directory names it. So if it has not, and the entry is the same afterwards,
  // nobody has.
  FlowTask<Result<Ownership>> Ask(Ownership entry) {
    constexpr int kMostWaits = 4;
    Confirm confirm;
    confirm.set_id(id_.Text());
    confirm.set_epoch(entry.epoch);
    const Result<Entry> answer = co_await entry.owner.TryCall<Entry>(confirm);
    if (answer && answer->owner() != 0) co_return Decode(*answer);
    if (IsFinal(answer.code())) {
      vacant_ = entry;
      misses_ += create_ ? 0 : 1;
    } else if (IsClosing(answer.error()) || (answer.code() == Code::kUnavailable && waits_ < kMostWaits)) {
      // A node that this one has never heard of is unavailable until the membership says that it has gone.
      co_await host_.BackOff(waits_++);
    } else {
      co_return Unavailable(id_, answer.error().message());
    }
    co_return Ownership();
  }

  FlowTask<Result<Ownership>> Revive(Ownership seen) {
    if (!placed_) {
      const Result<Address> place = co_await Place();
      if (!place) co_return place.error();
      if (*place != host_.Self()) co_return co_await Delegate(*place, true);
    }
    if (host_.stopping) co_return Unavailable(id_, "the Scene is stopping");
    Resident* here = host_.Find(id_.Text());
    const ResidentPtr resident = here != nullptr ? here->shared_from_this() : host_.Add(*kind_, id_);
    if (here == nullptr) host_.Start(Activate(resident, seen, create_));
    Result<Ownership> entry = co_await Await(*resident);
    if (entry && !IsOwned(*entry)) co_await host_.BackOff(waits_++);
    co_return entry;
  }

  FlowTask<Result<Address>> Place() {
    if (place_ != Address()) co_return place_;
    if (kind_->keeper) {
      Result<Address> place = co_await Try([this] { return kind_->keeper->Place(id_); });
      if (!place || *place) co_return place;
    }
    const Address listed = host_.scene.Scenes(GroupOf(id_.Kind())).ByKey(id_.Text());
    co_return listed != Address() ? listed : host_.Self();
  }

  // A host of the kind, which knows its directory. One on this node cannot be cut off.
  Address Deputy() const {
    std::vector<Address> hosts = host_.scene.Scenes(GroupOf(id_.Kind())).All();
    const auto is_far = [this](Address host) { return host.Node() != host_.Self().Node(); };
    if (!std::ranges::all_of(hosts, is_far)) std::erase_if(hosts, is_far);
    return hosts.empty() ? place_ : PickByKey(hosts, id_.Text());
  }

  FlowTask<Result<Ownership>> Delegate(Address to, bool placed) {
    if (to == Address()) co_return Unavailable(id_, "no listed Scene hosts its kind");
    Locate locate;
    locate.set_id(id_.Text());
    locate.set_create(create_);
    locate.set_place(place_.Id());
    locate.set_placed(placed);
    const Result<Entry> entry = co_await to.TryCall<Entry>(locate);
    if (entry) co_return Decode(*entry);
    co_return entry.code() == Code::kNotFound ? Unavailable(id_, entry.error().message()) : entry.error();
  }

  Host& host_;
  const EntityId id_;
  Kind* const kind_ = host_.FindKind(id_.Kind());
  const bool create_;
  const Address place_;
  const bool placed_;
  Ownership vacant_;
  int misses_ = 0;
  int waits_ = 0;
};

FlowTask<Result<Entry>> Located(Host& host, const Locate& locate) {
  const EntityId id(locate.id());
  if (host.FindKind(id.Kind()) == nullptr) co_return host.NotHosted(id);
  const Result<Ownership> entry = co_await Resolve(host, id, locate.create(), Address(locate.place()), locate.placed());
  if (!entry) co_return entry.error();
  co_return Encode(*entry);
}

}  // namespace

FlowTask<Result<Ownership>> Resolve(Host& host, EntityId id, bool create, Address place, bool placed) {
  Search search(host, std::move(id), create, place, placed);
  co_return co_await search.Run();
}

void ServeLookUps(Host& host) {
  host.scene.OnInternal([&host](const Caller&, const Locate& locate) { return Located(host, locate); });
  host.scene.OnInternal([&host](const Caller&, const Confirm& confirm) { return Confirmed(host, confirm); });
}

}  // namespace troupe::entities
