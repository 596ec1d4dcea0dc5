#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "host.h"

namespace troupe {
namespace {

using entities::Resident;
using google::protobuf::Message;

void Write(const Message& message, EntitySnapshot::Component& into) {
  into.set_type(message.GetDescriptor()->full_name());
  google::protobuf::io::StringOutputStream bytes(into.mutable_body());
  google::protobuf::io::CodedOutputStream coded(&bytes);
  coded.SetSerializationDeterministic(true);
  if (!message.SerializeToCodedStream(&coded)) throw entities::TooLarge(message);
}

void Write(const Resident& resident, EntitySnapshot& into) {
  into.set_id(resident.id.Text());
  for (const entities::Component& component : resident.components) {
    if (component.is_message) Write(*static_cast<const Message*>(component.object.get()), *into.add_components());
  }
  for (const EntitySnapshot::Component& unknown : resident.unknown_components) *into.add_components() = unknown;
  std::sort(into.mutable_components()->pointer_begin(), into.mutable_components()->pointer_end(),
            [](const auto* a, const auto* b) { return a->type() < b->type(); });
  for (const entities::ResidentPtr& child : resident.children) {
    if (!child->doomed) Write(*child, *into.add_children());
  }
}

void Read(Resident& resident, const EntitySnapshot::Component& component) {
  const auto* type = google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(component.type());
  if (type == nullptr) return resident.unknown_components.push_back(component);
  const Message& prototype = *google::protobuf::MessageFactory::generated_factory()->GetPrototype(type);
  if (Keeper::Edit(resident.Handle(), prototype).ParseFromString(component.body())) return;
  throw RpcError::OfCall(
      {Code::kDataLoss, fmt::format("{} of {} does not parse", component.type(), resident.id.Text())});
}

void Read(Resident& resident, const EntitySnapshot& snapshot) {
  for (const EntitySnapshot::Component& component : snapshot.components()) Read(resident, component);
  for (const EntitySnapshot& child : snapshot.children()) {
    const EntityId id(child.id());
    entities::Kind* kind = resident.host.FindKind(id.Kind());
    if (kind == nullptr) throw resident.host.NotHosted(id);
    Read(resident.AddChild(*kind, id), child);
  }
}

}  // namespace

EntitySnapshot Keeper::Snapshot(const Entity& entity) {
  EntitySnapshot snapshot;
  Write(entity.Resident(), snapshot);
  return snapshot;
}

void Keeper::Restore(const Entity& entity, const EntitySnapshot& snapshot) { Read(entity.Resident(), snapshot); }

Message& Keeper::Edit(const Entity& entity, const Message& prototype) {
  return entity.EditComponent(*prototype.GetReflection()->GetMessageFactory()->GetPrototype(prototype.GetDescriptor()));
}

uint64_t Keeper::Revision(const Entity& entity) { return entity.Resident().root.revision; }
Ownership Keeper::OwnershipOf(const Entity& entity) { return entity.Resident().root.Owned(); }

Duration Keeper::IdleFor(const Entity& entity) {
  const Resident& root = entity.Resident().root;
  if (!root.guests.empty() || !root.turns.Quiet() || root.turns.AnyWaiting()) return {};
  return root.host.core.worker.Now() - root.last_used;
}

Result<> Keeper::Unload(const Entity& entity) { return Depart(entity.Resident().root, Departure::kUnloaded); }

void Keeper::Evict(const Entity& entity) {
  Resident& root = entity.Resident().root;
  root.evicted = true;
  Depart(root, Departure::kEvicted);
}

}  // namespace troupe
