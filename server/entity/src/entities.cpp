#include <spdlog/fmt/fmt.h>

#include "host.h"

namespace troupe {

using kernel::SceneCore;

Entities& Entities::Of(Scene& scene) {
  const SceneCore::Entry entry(scene.Core());
  return entities::Host::Of(scene.Core()).facade;
}

Entities& Entities::Host(const EntityKind& kind, HostOptions options) {
  const SceneCore::Entry entry(host_.core);
  entities::Kind& hosted = host_.AddKind(kind.Name(), options);
  hosted.definition = kind.setup_;
  if (hosted.definition) hosted.definition(hosted.setup);
  return *this;
}

Entity Entities::Create(const EntityKind& kind, const std::function<void(Entity)>& fill) {
  const SceneCore::Entry entry(host_.core);
  entities::Kind& hosted = host_.RequireKind(kind);
  if (hosted.keeper) throw FlowMisuse(fmt::format("a stored '{}' needs a key: use EntityId::Ensure", kind.Name()));
  if (host_.stopping) throw RpcError::OfCall({Code::kUnavailable, "the Scene is stopping"});
  const entities::ResidentPtr resident = host_.Add(hosted, host_.NewId(hosted));
  resident->fresh = true;
  resident->first_epoch = resident->epoch = 1;
  try {
    if (fill) fill(resident->Handle());
  } catch (...) {
    host_.Remove(*resident);
    throw;
  }
  host_.memory.Record(*resident);
  host_.Admit(*resident, Arrival::kCreated);
  return resident->Handle();
}

Entity Entities::Find(const EntityId& id) const {
  const SceneCore::Entry entry(host_.core);
  entities::Resident* resident = host_.Find(id.Text());
  return resident != nullptr && resident->Serving() ? resident->Handle() : Entity();
}

std::vector<Entity> Entities::All(const EntityKind& kind) const {
  const SceneCore::Entry entry(host_.core);
  std::vector<Entity> all;
  for (entities::Resident* resident : host_.RequireKind(kind).present) all.push_back(resident->Handle());
  return all;
}

size_t Entities::Count(const EntityKind& kind) const {
  const SceneCore::Entry entry(host_.core);
  return host_.RequireKind(kind).present.size();
}

}  // namespace troupe
