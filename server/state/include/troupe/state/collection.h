#pragma once

#include <troupe/server/session.h>
#include <troupe/state/object.h>

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace troupe {
namespace replication {
class Hub;
}

// Which viewers may see an object. The others are sent none of its bytes. The default is everyone.
class Audience {
 public:
  static Audience Everyone() { return {}; }
  static Audience Owner(Session session) { return Audience(session); }
  // Whichever session the user has, so it survives a new login. An empty id matches nobody.
  static Audience Owner(UserId user) { return Audience(std::move(user)); }
  // Asked inside Flush, for each viewer, when the object was edited, the viewer is new or has logged in, or after
  // Reconsider. It may read the collection but not change it. If it throws, that is logged and counts as no.
  static Audience Rule(std::function<bool(Session)> may_see) { return Audience(std::move(may_see)); }

  Audience() = default;

 private:
  friend class replication::Hub;
  using Who = std::variant<std::monostate, Session, UserId, std::function<bool(Session)>>;
  explicit Audience(Who who) : who_(std::move(who)) {}

  Who who_;
};

// How much may be on its way to one viewer, unconfirmed. At either bound the viewer is sent nothing until it has caught
// up, and then gets the newest state.
struct CollectionOptions {
  uint32_t window_updates = 40;
  uint32_t window_bytes = 256 << 10;
};

// Protobuf objects of any types, which its viewers' Replicas follow. Use it on the thread of the Scene that has those
// sessions. Destroying it removes its viewers.
class Collection {
 public:
  // A client holds one Replica for each `name`. So name the role, such as "room" or "map": viewing the next room then
  // replaces the copy of the last, however late that room's messages arrive.
  explicit Collection(std::string name, CollectionOptions options = {});
  Collection(const Collection&) = delete;
  Collection& operator=(const Collection&) = delete;
  ~Collection();

  // A reference to an object lasts until the Flush after its removal. One that can write is good for writing until the
  // next Flush, so do not keep it across an await.

  // Throws RpcError (ALREADY_EXISTS) if there is a T with this key.
  template <ProtoMessage T>
  T& Add(ObjectKey key = 0, Audience audience = {}) {
    return static_cast<T&>(Insert(ObjectId::Of<T>(key), T::default_instance(), std::move(audience)));
  }

  // Marks the object for the next Flush, which sends the fields that differ. Edit and Get throw RpcError (NOT_FOUND).
  template <ProtoMessage T>
  T& Edit(ObjectKey key = 0) {
    return static_cast<T&>(Touch(ObjectId::Of<T>(key), T::default_instance()));
  }
  template <ProtoMessage T>
  const T& Get(ObjectKey key = 0) const {
    return static_cast<const T&>(*Lookup(ObjectId::Of<T>(key), T::default_instance(), true));
  }
  // Null if there is none.
  template <ProtoMessage T>
  const T* Find(ObjectKey key = 0) const {
    return static_cast<const T*>(Lookup(ObjectId::Of<T>(key), T::default_instance(), false));
  }

  // Whether there was one.
  template <ProtoMessage T>
  bool Remove(ObjectKey key = 0) {
    return Remove(ObjectId::Of<T>(key));
  }
  bool Remove(ObjectId id);

  // A list made now, so the loop over it may add, edit and remove.
  template <ProtoMessage T>
  std::vector<Keyed<T>> All() const {
    std::vector<Keyed<T>> all;
    all.reserve(Count<T>());
    Visit(T::default_instance(), [&all](ObjectKey key, const google::protobuf::Message& value) {
      all.push_back({key, static_cast<const T&>(value)});
    });
    return all;
  }
  template <ProtoMessage T>
  size_t Count() const {
    return CountOf(TypeIdOf<T>());
  }
  size_t Size() const;

  // Throws RpcError (NOT_FOUND).
  template <ProtoMessage T>
  void SetAudience(ObjectKey key, Audience audience) {
    Restrict(ObjectId::Of<T>(key), T::default_instance(), std::move(audience));
  }
  // Has the next Flush ask every rule again, about one viewer or all: call it when what the rules read has changed.
  void Reconsider(Session viewer);
  void Reconsider();

  // Each returns whether it changed anything. A new viewer's snapshot goes in the first Flush after one round trip to
  // its client. RemoveViewer empties the client's Replica if the session can still send. A session that has ended, or
  // whose client does not call ReceiveState, stops being a viewer by itself.
  bool AddViewer(Session session);
  bool RemoveViewer(Session session);
  bool HasViewer(Session session) const;
  // For a viewer that is about to be removed and must not miss the end. Until RemoveViewer, each Flush serves it even
  // if it is behind or dropped, or is a guest that has been released.
  void SeeOut(Session viewer);

  // Sends each viewer what has changed, as one update. Call it at the end of every tick. With nothing to do it returns
  // at once. Returns how many updates it sent.
  size_t Flush();
  // Only a hint, for a thread that ticks many small collections in turn: before each one's tick, it has the processor
  // fetch that collection's memory all at once. A Room does it by itself.
  void Prefetch() const;
  // For an owner that has no tick. `wake` runs whenever NeedsFlush turns true, and must only arrange a later Flush.
  bool NeedsFlush() const;
  void OnNeedsFlush(std::function<void()> wake);

  const std::string& Name() const;

 private:
  friend class Grid;
  using Message = google::protobuf::Message;

  Message& Insert(ObjectId id, const Message& prototype, Audience audience);
  Message& Touch(ObjectId id, const Message& prototype);
  const Message* Lookup(ObjectId id, const Message& prototype, bool required) const;
  void Restrict(ObjectId id, const Message& prototype, Audience audience);
  void Visit(const Message& prototype, const std::function<void(ObjectKey, const Message&)>& visit) const;
  size_t CountOf(TypeId type) const;

  std::unique_ptr<replication::Hub> hub_;
};

}  // namespace troupe
