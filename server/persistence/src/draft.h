#pragma once

#include <set>

#include "keeper.h"

namespace troupe::persistence {

// The inside of a Transaction. Its maker holds Stay::writing for as long as it lives.
class Draft {
 public:
  Draft(Entity of, Stay& stay) : entity(std::move(of)), stay_(stay), header_(stay.header) {}

  const google::protobuf::Message* Find(const google::protobuf::Message& prototype) const;
  google::protobuf::Message& Edit(const google::protobuf::Message& prototype, Transaction::ReadComponent read);
  void Send(const EntityId& to, const google::protobuf::Message& message);

  // Each settles an unknown outcome, and throws RpcError if nothing was written. A cancel waits for it.
  FlowTask<> Commit();
  FlowTask<> Erase();

  const Entity entity;
  Changes changes;
  std::vector<UniqueFunction<void(Entity)>> hooks;

 private:
  struct Copy {
    const google::protobuf::Message* prototype;
    std::unique_ptr<google::protobuf::Message> before;
    std::unique_ptr<google::protobuf::Message> edited;
  };

  std::string EncodeSnapshot() const;
  FlowTask<Result<>> WriteAndApply();
  FlowTask<Result<>> Write(size_t own_write);
  void Apply(uint64_t revision);

  Stay& stay_;
  const uint64_t first_revision_ = Keeper::Revision(entity);
  StoredEntity header_;
  std::map<std::string, Copy> copies_;  // By the full name of the type.
  std::set<EntityId> receivers_;
};

// Keeps out the entity's handlers, its autosave and its other transactions.
struct Exclusive {
  static FlowTask<Exclusive> Take(Entity entity);

  std::shared_ptr<Stay> stay;
  EntityLock turn;
  FlowLock writing;
};

}  // namespace troupe::persistence
