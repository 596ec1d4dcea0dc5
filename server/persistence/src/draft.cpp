#include "draft.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/util/message_differencer.h>
#include <spdlog/spdlog.h>

namespace troupe::persistence {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::util::MessageDifferencer;

std::unique_ptr<Message> Clone(const Message& message) {
  std::unique_ptr<Message> clone(message.New());
  clone->CopyFrom(message);
  return clone;
}

// Moves a field, or the whole of its oneof, into a message of its own.
std::unique_ptr<Message> TakeField(Message& from, const FieldDescriptor* field) {
  std::unique_ptr<Message> part(from.New());
  from.GetReflection()->SwapFields(&from, part.get(), {field});
  return part;
}

// Gives `edited` each field that only `live` has changed, and empties the other two. Names a field that both have.
std::optional<std::string> Merge(Message& before, Message& live, Message& edited) {
  std::optional<std::string> clash;
  for (int index = 0; index < edited.GetDescriptor()->field_count(); ++index) {
    const FieldDescriptor* field = edited.GetDescriptor()->field(index);
    if (field->containing_oneof() != nullptr && field->index_in_oneof() != 0) continue;
    const std::unique_ptr<Message> was = TakeField(before, field);
    const std::unique_ptr<Message> theirs = TakeField(live, field);
    const std::unique_ptr<Message> ours = TakeField(edited, field);
    const bool changed = !MessageDifferencer::Equals(*was, *ours);
    if (changed && !MessageDifferencer::Equals(*was, *theirs)) clash = field->full_name();
    edited.GetReflection()->SwapFields(&edited, changed ? ours.get() : theirs.get(), {field});
  }
  return clash;
}

void CheckComponents(const EntitySnapshot& snapshot) {
  for (const EntitySnapshot::Component& component : snapshot.components()) {
    if (const auto* type =
            google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(component.type())) {
      storage::CheckLoadable(*google::protobuf::MessageFactory::generated_factory()->GetPrototype(type),
                             component.body());
    }
  }
  for (const EntitySnapshot& child : snapshot.children()) CheckComponents(child);
}

}  // namespace

FlowTask<Exclusive> Exclusive::Take(Entity entity) {
  Exclusive held{Stay::Of(entity)};
  held.turn = co_await entity.Lock();
  held.writing = co_await held.stay->writing.Lock();
  co_return held;
}

const Message* Draft::Find(const Message& prototype) const {
  const auto found = copies_.find(prototype.GetDescriptor()->full_name());
  return found != copies_.end() ? found->second.edited.get() : nullptr;
}

Message& Draft::Edit(const Message& prototype, Transaction::ReadComponent read) {
  Copy& copy = copies_[prototype.GetDescriptor()->full_name()];
  if (!copy.edited) copy = {&prototype, Clone(read(entity)), Clone(read(entity))};
  return *copy.edited;
}

void Draft::Send(const EntityId& to, const Message& message) {
  Scene& scene = stay_.keeper.scene;
  header_.set_last_sent(std::max(header_.last_sent() + 1, UnixMicroseconds(scene)));
  stay_.keeper.shared->AddMessage(changes, scene, entity.Id(), to, message, header_.last_sent());
  receivers_.insert(to);
}

std::string Draft::EncodeSnapshot() const {
  EntitySnapshot snapshot = Keeper::Snapshot(entity);
  auto& components = *snapshot.mutable_components();
  for (const auto& [type, copy] : copies_) {
    const auto found = std::ranges::find(components, type, &EntitySnapshot::Component::type);
    EntitySnapshot::Component& component = found != components.end() ? *found : *components.Add();
    component.set_type(type);
    component.set_body(storage::Encode(*copy.edited));
  }
  CheckComponents(snapshot);
  return storage::Encode(snapshot);
}

FlowTask<> Draft::Commit() { (co_await NonCancelable(WriteAndApply())).value(); }

FlowTask<Result<>> Draft::WriteAndApply() {
  const uint64_t revision = Keeper::Revision(entity);
  if (stay_.Changed(entity) || !copies_.empty() || changes.Size() != 0) {
    StoredEntity record = header_;
    record.set_snapshot(EncodeSnapshot());
    changes.Save(stay_.keeper.TableOf(entity.Id()), std::string(entity.Id().Key()), record,
                 {.epoch = Keeper::OwnershipOf(entity).epoch});
    const Result<> written = co_await Write(changes.Size() - 1);
    if (!written) co_return written;
  }
  for (const EntityId& receiver : receivers_) Wake(receiver);
  if (entity) Apply(revision);
  co_return Result<>();
}

// The row is left with no owner at once, or a crash would leave an entry that the next message fills with a new entity.
FlowTask<> Draft::Erase() {
  const Table<StoredEntity>& table = stay_.keeper.TableOf(entity.Id());
  const std::string key(entity.Id().Key());
  const Expect own{.epoch = Keeper::OwnershipOf(entity).epoch};
  changes.Delete(table, key, own).SetOwner(table, key, "", own);
  (co_await NonCancelable(Write(0))).value();
}

FlowTask<Result<>> Draft::Write(size_t own_write) {
  const Storage& storage = stay_.keeper.shared->storage;
  auto outcome = co_await storage.TryCommit(changes);
  if (outcome.code() == Code::kOutcomeUnknown) outcome = co_await storage.Settle(changes);
  if (outcome.code() == Code::kFenced && changes.Refused() == own_write && entity) Keeper::Evict(entity);
  co_return outcome ? Result<>() : outcome.error();
}

void Draft::Apply(uint64_t revision) {
  stay_.header = header_;
  const bool all_saved = Keeper::Revision(entity) == revision;
  const bool touched = Keeper::Revision(entity) != first_revision_;
  for (auto& [type, copy] : copies_) {
    Message& live = Keeper::Edit(entity, *copy.prototype);
    if (touched && !MessageDifferencer::Equals(live, *copy.before)) {
      if (const std::optional<std::string> field = Merge(*copy.before, live, *copy.edited)) {
        spdlog::error("{} of {} was changed beside a transaction, which has overwritten that change", *field,
                      entity.Id().Text());
      }
    }
    live.CopyFrom(*copy.edited);
  }
  stay_.saved_revision = all_saved ? Keeper::Revision(entity) : revision;
  for (auto& hook : hooks) {
    try {
      hook(entity);
    } catch (...) {
      spdlog::error("an OnCommit hook of {} threw: {}", entity.Id().Text(), ErrorMessage(std::current_exception()));
    }
  }
}

}  // namespace troupe::persistence
