#pragma once

#include <troupe/persistence/persistence.h>

namespace troupe::persistence {

inline constexpr const char* kByDue = "due";
inline constexpr const char* kByExpiry = "expiry";
inline constexpr size_t kMostErrorBytes = 500;  // Of DurableMessage::last_error.

// Clients choose the keys of transactions, and so must not be able to use up a payment's.
enum class KeySpace : char { kTransaction = 't', kPost = 'p' };

// What a Server's Scenes have in common. It does not change once the Server has started.
struct Shared {
  Shared(Storage on, PersistenceConfig given);

  // Each adds one write. `order` places the message among the receiver's.
  void AddMessage(Changes& changes, Scene& scene, const EntityId& from, const EntityId& to,
                  const google::protobuf::Message& message, uint64_t order) const;
  void AddKey(Changes& changes, Scene& scene, std::string record_key, const google::protobuf::Message* reply) const;
  // Stores `message` with a due time that doubles with `tries`. One whose handler has failed moves behind all of the
  // receiver's that have not. Fails as Storage::Commit does.
  FlowTask<> Postpone(Scene& scene, Record<DurableMessage> message, uint32_t tries) const;

  const Storage storage;
  PersistenceConfig config;
  const Table<DurableMessage> inbox;
  const Table<UsedKey> keys;
};

// Each throws RpcError with INVALID_ARGUMENT for an id that no stored entity can have, or a key that is too long.
std::string InboxPrefix(const EntityId& id);
std::string KeyOf(const EntityId& id, KeySpace space, const std::string& key);

int64_t UnixMilliseconds(Scene& scene);
uint64_t UnixMicroseconds(Scene& scene);

// If this is lost, a sweep does it again.
void Wake(const EntityId& receiver);

}  // namespace troupe::persistence
