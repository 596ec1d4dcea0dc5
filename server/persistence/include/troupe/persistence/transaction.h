#pragma once

#include <troupe/entity/entity.h>
#include <troupe/persistence/stored.h>
#include <troupe/storage/changes.h>

#include <string>
#include <type_traits>

namespace troupe {
namespace persistence {
class Draft;
}

inline constexpr size_t kMostIdempotencyKeyBytes = 128;

// Changes to one persistent entity, and the messages and records that go with them. They happen together or not at all.
// It lasts for the call of the body that is given it.
class Transaction {
 public:
  explicit Transaction(persistence::Draft& draft) : draft_(draft) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const EntityId& Id() const;

  // The component as this transaction would leave it; empty if there is none.
  template <ProtoMessage T>
  const T& Get() const {
    const google::protobuf::Message* edited = FindCopy(T::default_instance());
    return edited != nullptr ? static_cast<const T&>(*edited) : Self().Get<T>();
  }
  // A copy, which replaces the component once it is durable. What a flow or an OnUpdate hook changes meanwhile in its
  // other fields is kept. One that changes the same field must take the lock, or an error is logged and the copy wins.
  template <ProtoMessage T>
  T& Edit() {
    return static_cast<T&>(
        EditCopy(T::default_instance(),
                 [](const Entity& entity) -> const google::protobuf::Message& { return entity.Get<T>(); }));
  }

  // A durable message, for an OnDurable handler. It takes effect exactly once, wherever the receiver is, and loads one
  // that is offline. If there is no such entity yet, it waits for one. Throws RpcError with INVALID_ARGUMENT if `to`
  // has no key of 1 to 256 bytes.
  void Send(const EntityId& to, const google::protobuf::Message& message);

  // For other records, such as a leaderboard's.
  Changes& Records();

  // Runs after the commit, with the new components in place and under the lock. Tell the client from here.
  void OnCommit(UniqueFunction<void(Entity)> hook);

  using ReadComponent = const google::protobuf::Message& (*)(const Entity&);

 private:
  const Entity& Self() const;
  const google::protobuf::Message* FindCopy(const google::protobuf::Message& prototype) const;
  google::protobuf::Message& EditCopy(const google::protobuf::Message& prototype, ReadComponent read);

  persistence::Draft& draft_;
};

struct TransactOptions {
  // If this entity has committed a transaction with this key, within the persistence.key_lifetime setting, the body is
  // not called again. A transaction that failed leaves its key unused. Empty is no key.
  std::string key;
};

namespace persistence {

// False for a repeated key. `reply` is null, or filled by the body or from the first time.
FlowTask<bool> RunTransaction(Entity entity, UniqueFunction<void(Transaction&)> body, std::string key,
                              google::protobuf::Message* reply);

template <class Reply, class Body>
FlowTask<Reply> RunForReply(Entity entity, Body body, std::string key) {
  Reply reply;
  co_await RunTransaction(std::move(entity), [&](Transaction& tx) { reply = body(tx); }, std::move(key), &reply);
  co_return reply;
}

}  // namespace persistence

// Takes the entity's lock, calls `body(Transaction&)`, which does not await, and ends when the entity's whole state is
// durable with those changes. If the body returns a message the await gives it, or for a repeated key the one from the
// first time. If it returns nothing, the await gives false for a repeated key.
//
// If it throws, nothing has happened, in memory or in the database. It throws what the body does, or RpcError as
// Storage::Commit and Entity::Lock do. After FENCED this copy of the entity is evicted. The outcome is never unknown:
// the lock is held until the database has told. Once the commit has begun, a cancel waits for it.
template <class Body>
auto Transact(Entity entity, Body body, TransactOptions options = {}) {
  using Reply = std::invoke_result_t<Body&, Transaction&>;
  if constexpr (std::is_void_v<Reply>) {
    return persistence::RunTransaction(std::move(entity), std::move(body), std::move(options.key), nullptr);
  } else {
    static_assert(ProtoMessage<Reply>, "a transaction's body returns nothing or a message, and is not a coroutine");
    return persistence::RunForReply<Reply>(std::move(entity), std::move(body), std::move(options.key));
  }
}

// Makes what Entity::Edit has changed durable now. Fails as Transact does, and then the changes wait for the next save.
FlowTask<> SaveNow(Entity entity);

}  // namespace troupe
