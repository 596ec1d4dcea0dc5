#pragma once

#include <troupe/server/session.h>
#include <troupe/state/object.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace troupe {
class Scene;
namespace replication {
class Copy;
}

struct ReceiveOptions {
  // For load bots: updates are counted and confirmed, but not decoded, so Replicas stay empty.
  bool count_only = false;
  // The most that one Replica holds. A server that sends more, or sends nonsense, is disconnected.
  size_t most_bytes = size_t{256} << 20;
};

// Lets the sessions of a client's Scene view collections. Call it before they connect. Later calls do nothing.
void ReceiveState(Scene& scene, ReceiveOptions options = {});

// A client's copy of the Collection that it views under one name. It is a handle: copies share the contents, which
// outlast the session. Use it on the session's thread.
//
// An object is parsed only when it is read or has a callback, and one that does not parse counts as absent. References
// to objects last until the next update, so do not keep one across an await.
class Replica {
 public:
  // It works before, while and after the server sends. Throws RpcError if the session has gone.
  static Replica Of(Session session, std::string_view name);
  // One that belongs to no session, for Apply.
  explicit Replica(ReceiveOptions options = {});

  // Callbacks run once a whole update is in place, and last as long as the session. What they throw is logged. When
  // another collection takes over the name, every old object is removed and every new one added.

  // `(ObjectKey, const T&)`. It also runs now, for each T that is here already.
  template <ProtoMessage T, class F>
  void OnAdd(F callback) const {
    Listen(TypeIdOf<T>(), T::default_instance(), Change::kAdd,
           [callback = std::move(callback)](ObjectKey key, const Message* now, const Message*) mutable {
             callback(key, static_cast<const T&>(*now));
           });
  }
  // `(ObjectKey, const T& now, const T& before)`.
  template <ProtoMessage T, class F>
  void OnChange(F callback) const {
    Listen(TypeIdOf<T>(), T::default_instance(), Change::kChange,
           [callback = std::move(callback)](ObjectKey key, const Message* now, const Message* before) mutable {
             callback(key, static_cast<const T&>(*now), static_cast<const T&>(*before));
           });
  }
  // `(ObjectKey, const T& last)`.
  template <ProtoMessage T, class F>
  void OnRemove(F callback) const {
    Listen(TypeIdOf<T>(), T::default_instance(), Change::kRemove,
           [callback = std::move(callback)](ObjectKey key, const Message*, const Message* before) mutable {
             callback(key, static_cast<const T&>(*before));
           });
  }
  // After the other callbacks of each update, and when the view closes. It runs under count_only too.
  void OnUpdate(std::function<void()> callback) const;

  // Null if there is none.
  template <ProtoMessage T>
  const T* Find(ObjectKey key = 0) const {
    return static_cast<const T*>(Lookup(ObjectId::Of<T>(key), T::default_instance()));
  }
  // In order of key.
  template <ProtoMessage T>
  std::vector<Keyed<T>> All() const {
    std::vector<Keyed<T>> all;
    for (const ObjectKey key : KeysOf(TypeIdOf<T>())) {
      if (const T* value = Find<T>(key)) all.push_back({key, *value});
    }
    return all;
  }
  size_t Size() const;

  // Whether a snapshot has arrived and the view has not closed since.
  bool IsSynced() const;
  // Waits for that. Throws RpcError if the session ends first.
  FlowTask<> Synced() const;
  // Waits until an update has been applied or the view has closed, which may be more than once by the time it resumes.
  // Throws RpcError if the session ends first.
  FlowTask<> NextUpdate() const;
  // Totals since the session began. Bytes leaves out the frames around the changes.
  uint64_t Updates() const;
  uint64_t Bytes() const;

  // Removes every object and ignores the collections that have been offered so far. It is for leaving one whose server
  // cannot say goodbye; do it before asking to join the next.
  void Forget() const;

  // Applies an encoded wire::StateChanges. Any bytes are safe: nonsense fails with INVALID_ARGUMENT and too much with
  // RESOURCE_EXHAUSTED, after applying what came before the fault.
  Result<> Apply(std::string_view changes) const;

 private:
  friend class replication::Copy;
  using Message = google::protobuf::Message;
  using Callback = std::function<void(ObjectKey, const Message* now, const Message* before)>;
  enum class Change : uint8_t { kAdd, kChange, kRemove };

  explicit Replica(std::shared_ptr<replication::Copy> copy) : copy_(std::move(copy)) {}
  void Listen(TypeId type, const Message& prototype, Change change, Callback callback) const;
  const Message* Lookup(ObjectId id, const Message& prototype) const;
  std::vector<ObjectKey> KeysOf(TypeId type) const;

  std::shared_ptr<replication::Copy> copy_;
};

}  // namespace troupe
