#include "keeper.h"

#include <spdlog/spdlog.h>
#include <troupe/flow/waits.h>

#include <charconv>

#include "draft.h"

namespace troupe::persistence {
namespace {

constexpr std::chrono::milliseconds kRetryAtClose(100);

// A row that is left only for its epoch's sake is no entry.
Ownership EntryOf(const Record<StoredEntity>& record) {
  if (!record && record.owner.empty()) return {};
  uint64_t owner = 0;
  std::from_chars(record.owner.data(), record.owner.data() + record.owner.size(), owner, 16);
  return {Address(owner), record.epoch};
}

}  // namespace

std::shared_ptr<Stay> Stay::Of(const Entity& entity) {
  (void)entity.Resident();  // Throws if it is stale.
  if (const auto* stay = entity.Find<std::shared_ptr<Stay>>()) return *stay;
  throw FlowMisuse("this entity is not persistent: call Persistence::Keep in its kind's setup, and use no child");
}

StoreKeeper::StoreKeeper(std::shared_ptr<Shared> on, Scene& in, const KeepOptions& options)
    : shared(std::move(on)),
      scene(in),
      save_interval_(options.save_interval.value_or(shared->config.save_interval)),
      unload_after_(options.unload_after.value_or(shared->config.unload_after)),
      place_(options.place) {
  if (save_interval_.count() <= 0) throw FlowMisuse("save_interval must be more than zero");
}

const Table<StoredEntity>& StoreKeeper::TableOf(const EntityId& id) {
  if (!table_) table_ = Persistence(shared).Records(std::string(id.Kind()));
  return *table_;
}

FlowTask<Ownership> StoreKeeper::Find(EntityId id) {
  co_return EntryOf(co_await TableOf(id).Load(std::string(id.Key())));
}

FlowTask<std::optional<Ownership>> StoreKeeper::SetOwner(EntityId id, uint64_t epoch, Address owner) {
  Changes changes;
  changes.SetOwner(TableOf(id), std::string(id.Key()), owner.Id() != 0 ? fmt::format("{:x}", owner.Id()) : "",
                   {.epoch = epoch});
  const auto stamps = co_await shared->storage.TryCommit(changes);
  if (stamps.code() == Code::kFenced) co_return std::nullopt;
  // Whoever asked for the entity would take that code for the outcome of its own request, which has not begun.
  if (stamps.code() == Code::kOutcomeUnknown) throw RpcError::OfCall({Code::kUnavailable, stamps.error().message()});
  co_return Ownership{owner, stamps->front().epoch};
}

FlowTask<Ownership> StoreKeeper::Claim(EntityId id, Ownership seen, Address claimant) {
  for (uint64_t epoch = seen.epoch;;) {
    if (const auto claimed = co_await SetOwner(id, epoch, claimant)) co_return *claimed;
    const Record<StoredEntity> record = co_await TableOf(id).Load(std::string(id.Key()));
    if (EntryOf(record) != seen) co_return EntryOf(record);
    epoch = record.epoch;  // That of an entity that was destroyed.
  }
}

FlowTask<Ownership> StoreKeeper::HandOver(EntityId id, Ownership from, Address to) {
  if (const auto handed = co_await SetOwner(id, from.epoch, to)) co_return *handed;
  co_return co_await Find(id);
}

FlowTask<> StoreKeeper::Release(EntityId id, Ownership from) { co_await SetOwner(id, from.epoch, Address()); }

Stay& StoreKeeper::Begin(const Entity& entity, StoredEntity header) {
  return *entity.Add<std::shared_ptr<Stay>>(std::make_shared<Stay>(*this, std::move(header)));
}

FlowTask<Address> StoreKeeper::Place(EntityId id) {
  if (!place_) co_return Address();
  const Record<StoredEntity> record = co_await TableOf(id).Load(std::string(id.Key()));
  co_return record ? place_(record.value) : Address();
}

FlowTask<bool> StoreKeeper::Load(Entity entity) {
  Record<StoredEntity> record = co_await TableOf(entity.Id()).Load(std::string(entity.Id().Key()));
  EntitySnapshot snapshot;
  Parse(record.value.snapshot(), snapshot);
  if (record) Restore(entity, snapshot);
  record.value.clear_snapshot();
  Stay& stay = Begin(entity, record.value);
  if (record) stay.saved_revision = Revision(entity);
  co_return static_cast<bool>(record);
}

void StoreKeeper::Arrived(Entity entity, Arrival how, const std::string& note) {
  if (how == Arrival::kTransferred) {
    StoredEntity header;
    Parse(note, header);
    Begin(entity, std::move(header)).saved_revision = Revision(entity);
  }
  (void)entity.Run([this, entity] { return Autosave(entity); });
  if (unload_after_.count() > 0) (void)entity.Run([this, entity] { return UnloadWhenIdle(entity); });
  Deliver(entity);
}

FlowTask<std::string> StoreKeeper::Save(Entity entity, Departure why) {
  const std::shared_ptr<Stay> stay = Stay::Of(entity);
  const FlowLock writing = co_await stay->writing.Lock();
  for (;;) {
    try {
      Draft draft(entity, *stay);
      co_await (why == Departure::kDestroyed ? draft.Erase() : draft.Commit());
      co_return stay->header.SerializeAsString();
    } catch (const RpcError& error) {
      // A closing Scene has no later chance, and its deadline ends this loop.
      const bool may_pass = error.code() == Code::kUnavailable || error.code() == Code::kResourceExhausted;
      if (why != Departure::kSceneClosed || !may_pass) throw;
    }
    co_await Delay(kRetryAtClose, scene.World().UnscaledClock());
  }
}

// The first wait is random, so that entities that were loaded together are not saved together.
FlowTask<> StoreKeeper::Autosave(Entity entity) {
  const Clock clock = scene.World().UnscaledClock();
  co_await Delay(std::chrono::milliseconds(scene.Random() % save_interval_.count()), clock);
  for (Ticker ticker(save_interval_, clock);; co_await ticker.Next()) {
    if (!Stay::Of(entity)->Changed(entity)) continue;
    try {
      co_await SaveNow(entity);
    } catch (const RpcError& error) {
      // Storage logs its own failures, and the changes wait for the next turn.
      if (error.code() == Code::kInvalidArgument) spdlog::error("cannot save {}: {}", entity.Id().Text(), error.what());
    }
  }
}

FlowTask<> StoreKeeper::UnloadWhenIdle(Entity entity) const {
  for (Duration wait = unload_after_;;) {
    co_await Delay(wait, scene.World().UnscaledClock());
    wait = unload_after_ - IdleFor(entity);
    if (wait > Duration::zero()) continue;
    (void)Unload(entity);
    wait = unload_after_;
  }
}

}  // namespace troupe::persistence
