#include <fmt/format.h>
#include <troupe/state/collection.h>

#include "hub.h"

namespace troupe {
namespace {

using replication::Hub;
using replication::Slot;

// The prototype guards the caller's cast against another type with the same id.
std::optional<Slot> Locate(const Hub& hub, ObjectId id, const Hub::Message& prototype, bool required = true) {
  const std::optional<Slot> slot = hub.Find(id);
  if (slot && hub.At(*slot).prototype == &prototype) return slot;
  if (required) throw RpcError(Code::kNotFound, fmt::format("there is no {} {}", prototype.GetTypeName(), id.key));
  return std::nullopt;
}

}  // namespace

Collection::Collection(std::string name, CollectionOptions options)
    : hub_(std::make_unique<Hub>(std::move(name), options)) {}

Collection::~Collection() = default;

Collection::Message& Collection::Insert(ObjectId id, const Message& prototype, Audience audience) {
  return hub_->Insert(id, prototype, std::move(audience));
}

Collection::Message& Collection::Touch(ObjectId id, const Message& prototype) {
  return hub_->Touch(*Locate(*hub_, id, prototype));
}

const Collection::Message* Collection::Lookup(ObjectId id, const Message& prototype, bool required) const {
  const std::optional<Slot> slot = Locate(*hub_, id, prototype, required);
  return slot ? hub_->At(*slot).value.get() : nullptr;
}

void Collection::Restrict(ObjectId id, const Message& prototype, Audience audience) {
  hub_->Restrict(*Locate(*hub_, id, prototype), std::move(audience));
}

void Collection::Visit(const Message& prototype, const std::function<void(ObjectKey, const Message&)>& visit) const {
  hub_->Visit(prototype, visit);
}

bool Collection::Remove(ObjectId id) { return hub_->Remove(id); }
size_t Collection::CountOf(TypeId type) const { return hub_->Count(type); }
size_t Collection::Size() const { return hub_->Size(); }

void Collection::Reconsider(Session viewer) { hub_->Reconsider(viewer); }
void Collection::Reconsider() { hub_->Reconsider(); }
bool Collection::AddViewer(Session session) { return hub_->AddViewer(session); }
bool Collection::RemoveViewer(Session session) { return hub_->RemoveViewer(session); }
bool Collection::HasViewer(Session session) const { return hub_->HasViewer(session); }
void Collection::SeeOut(Session viewer) { hub_->SeeOut(viewer); }

void Collection::Prefetch() const { hub_->Prefetch(); }
size_t Collection::Flush() { return hub_->Flush(); }
bool Collection::NeedsFlush() const { return hub_->NeedsFlush(); }
void Collection::OnNeedsFlush(std::function<void()> wake) { hub_->wake = std::move(wake); }
const std::string& Collection::Name() const { return hub_->name; }

}  // namespace troupe
