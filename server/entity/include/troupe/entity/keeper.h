// What a store needs of entities. Games use troupe::persistence instead.
#pragma once

#include <troupe/entity/directory.h>
#include <troupe/entity/kind.h>
#include <troupe/entity/snapshot.pb.h>

namespace troupe {

// The store and directory of one kind in one Scene. Entities of that kind have keys. One with an entry is loaded on
// first use of its id; one without is made only by EntityId::Ensure and Attach.
//
//   load       Find, Place, Claim, Load, Arrived, the game's hooks
//   transfer   the game's hooks, Save, the offer to the target, HandOver; Arrived at the target
//   the rest   the game's hooks, Save, Release
class Keeper : public Directory {
 public:
  // Where to load it. For an empty Address a listed host is picked.
  virtual FlowTask<Address> Place(EntityId /*id*/) { return FromResult(Address()); }
  // Fills the claimed entity with Restore, before any hook or handler. False if it is new, and is owed OnCreate. What
  // it throws goes to those who asked for the entity.
  virtual FlowTask<bool> Load(Entity entity) = 0;
  // Before OnCreate and OnArrive. `note` is what Save gave at the source of a transfer. Start flows here.
  virtual void Arrived(Entity entity, Arrival how, const std::string& note) = 0;
  // After OnLeave, and OnDestroy if it is owed, with no handler or flow left. For kDestroyed it deletes. If it throws,
  // the entity returns, unless the Scene is closing; for kDestroyed it is called again. Never called for kEvicted.
  virtual FlowTask<std::string> Save(Entity entity, Departure why) = 0;

  // These are for an entity that is no child. Each throws RpcError if it is stale.

  // Equal contents give equal bytes. Components of types that this program lacks are kept as they came. Throws
  // RpcError with INVALID_ARGUMENT if one is too large for protobuf.
  static EntitySnapshot Snapshot(const Entity& entity);
  // Adds the snapshot's components and children, in Load. Throws RpcError: DATA_LOSS if a component does not parse, or
  // FAILED_PRECONDITION if a child's kind is not hosted here.
  static void Restore(const Entity& entity, const EntitySnapshot& snapshot);
  // Entity::Edit, for the type of `prototype`.
  static google::protobuf::Message& Edit(const Entity& entity, const google::protobuf::Message& prototype);
  // Rises whenever the snapshot may have changed.
  static uint64_t Revision(const Entity& entity);
  // What to fence writes with. It rises when a transfer is aborted.
  static Ownership OwnershipOf(const Entity& entity);
  // Zero while it has a session or a handler, or its lock is held. Taking the lock does not restart the count.
  static Duration IdleFor(const Entity& entity);

  // Requests, like Entity::Destroy. Messages that wait are routed afresh, and so load it again.

  // Releases its sessions. Fails with TRANSFERRING if it is already leaving.
  static Result<> Unload(const Entity& entity);
  // For a copy whose write was fenced. Its sessions follow the entity.
  static void Evict(const Entity& entity);
};

}  // namespace troupe
