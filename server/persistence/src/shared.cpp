#include "shared.h"

#include <spdlog/spdlog.h>
#include <troupe/entity/snapshot.pb.h>

namespace troupe::persistence {
namespace {

constexpr int64_t kFirstRetryMs = 1000;
constexpr int64_t kLongestRetryMs = 600'000;

// It leaves room to note why the message was put off.
constexpr size_t kMostMessageBytes = kMostRecordBytes - (2 * kMostErrorBytes);

// A message's key ends with its order and a random number, in hex. The first digit is 0 until the year 38,000.
constexpr size_t kKeyDigits = 32;
constexpr char kAfterEveryDigit = 'x';

RpcError Invalid(std::string why) { return RpcError::OfCall({Code::kInvalidArgument, std::move(why)}); }

}  // namespace

Shared::Shared(Storage on, PersistenceConfig given)
    : storage(std::move(on)),
      config(given),
      inbox(storage.AddTable<DurableMessage>(kInboxTable,
                                             {{kByDue, [](const DurableMessage& m) { return m.due_ms(); }}})),
      keys(storage.AddTable<UsedKey>(kUsedKeysTable,
                                     {{kByExpiry, [](const UsedKey& key) { return key.expires_ms(); }}})) {}

void Shared::AddMessage(Changes& changes, Scene& scene, const EntityId& from, const EntityId& to,
                        const google::protobuf::Message& message, uint64_t order) const {
  DurableMessage stored;
  stored.set_to(to.Text());
  stored.set_from(from.Text());
  stored.set_type(message.GetDescriptor()->full_name());
  stored.set_body(storage::Encode(message));
  stored.set_due_ms(UnixMilliseconds(scene) + config.sweep_interval.count());
  if (stored.ByteSizeLong() > kMostMessageBytes) {
    throw Invalid(fmt::format("a durable message has at most {} bytes", kMostMessageBytes));
  }
  changes.Save(inbox, InboxPrefix(to) + fmt::format("{:016x}{:016x}", order, scene.Random()), stored,
               {.version = kAbsent});
}

void Shared::AddKey(Changes& changes, Scene& scene, std::string record_key,
                    const google::protobuf::Message* reply) const {
  UsedKey used;
  const int64_t now = UnixMilliseconds(scene);
  used.set_expires_ms(now + std::min<int64_t>(config.key_lifetime.count(), INT64_MAX - now));
  if (reply != nullptr) {
    used.set_reply_type(reply->GetDescriptor()->full_name());
    used.set_reply(storage::Encode(*reply));
  }
  changes.Save(keys, std::move(record_key), used, {.version = kAbsent});
}

FlowTask<> Shared::Postpone(Scene& scene, Record<DurableMessage> message, uint32_t tries) const {
  const int64_t wait = std::min(kFirstRetryMs << std::min(tries - 1, 20U), kLongestRetryMs);
  message.value.set_due_ms(UnixMilliseconds(scene) + wait);
  Changes changes;
  std::string key = message.key;
  if (message.value.failures() != 0) key.at(key.size() - kKeyDigits) = kAfterEveryDigit;
  changes.Delete(inbox, message.key, {.version = message.version})
      .Save(inbox, key, message.value, {.version = kAbsent});
  co_await storage.Commit(changes);
}

// The length keeps one id from being the beginning of another.
std::string InboxPrefix(const EntityId& id) {
  if (id.Key().empty() || !id.IsWellFormed())
    throw Invalid("a durable message goes to an entity that has a key of 1 to 256 bytes");
  return fmt::format("{}:{}:", id.Text().size(), id.Text());
}

std::string KeyOf(const EntityId& id, KeySpace space, const std::string& key) {
  if (key.size() > kMostIdempotencyKeyBytes) {
    throw Invalid(fmt::format("an idempotency key has at most {} bytes", kMostIdempotencyKeyBytes));
  }
  return InboxPrefix(id) + static_cast<char>(space) + key;
}

uint64_t UnixMicroseconds(Scene& scene) {
  return std::chrono::floor<std::chrono::microseconds>(scene.WallNow().time_since_epoch()).count();
}
int64_t UnixMilliseconds(Scene& scene) { return static_cast<int64_t>(UnixMicroseconds(scene) / 1000); }

void Wake(const EntityId& receiver) { (void)receiver.Send(CheckInbox()); }

void Parse(const std::string& bytes, google::protobuf::Message& into) {
  if (into.ParseFromString(bytes)) return;
  throw RpcError::OfCall({Code::kDataLoss, "a stored " + into.GetTypeName() + " does not parse"});
}

void ReadComponent(const StoredEntity& entity, google::protobuf::Message& into) {
  EntitySnapshot snapshot;
  Parse(entity.snapshot(), snapshot);
  for (const EntitySnapshot::Component& component : snapshot.components()) {
    if (component.type() == into.GetDescriptor()->full_name()) Parse(component.body(), into);
  }
}

}  // namespace troupe::persistence
