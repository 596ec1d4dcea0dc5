#pragma once

#include <troupe/flow/once.h>
#include <troupe/state.pb.h>
#include <troupe/state/replica.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "fields.h"

namespace troupe::replication {

// The inside of a Replica: the objects' bytes, what has been parsed from them, and the callbacks.
class Copy {
 public:
  using Message = google::protobuf::Message;
  using Callback = Replica::Callback;
  using Change = Replica::Change;

  // A snapshot takes the place of what is here.
  Result<> Apply(std::string_view changes, bool snapshot);
  void Close();

  void Listen(TypeId type, const Message& prototype, Change change, Callback callback);
  void OnUpdate(std::function<void()> callback) { update_callbacks_.push_back(std::move(callback)); }
  // Callbacks often hold the Replica, which would keep both alive.
  void DropCallbacks();

  const Message* Find(ObjectId id, const Message& prototype);
  std::vector<ObjectKey> KeysOf(TypeId type) const;
  size_t Size() const { return entries_.size(); }

  ReceiveOptions options;
  Session session;
  uint32_t stream = 0;        // The one that feeds it, or last did.
  uint32_t newest_offer = 0;  // Streams below `least_stream` are ignored.
  uint32_t least_stream = 1;
  bool synced = false;
  std::unique_ptr<Once<>> next_update;  // Made for the first waiter.
  uint64_t updates = 0;
  uint64_t bytes = 0;

 private:
  using Value = std::shared_ptr<const Message>;

  struct Entry {
    ObjectId id;
    std::string bytes;
    uint64_t update = 0;                 // The last one that named it.
    const Message* parsed_as = nullptr;  // Null if `value` is out of date.
    Value value;
  };
  struct Listener {
    TypeId type;
    const Message* prototype;
    Change change;
    Callback callback;
    uint64_t first_event;  // It was told of what came before by other means, or not at all.
  };
  struct Event {
    ObjectId id;
    Value now;
    Value before;
  };

  Result<> Decode(std::string_view changes);
  Result<> Put(const wire::StateObject& object);
  void Erase(Slot slot);
  void Clear();
  static const Value& Parse(Entry& entry, const Message& prototype);
  // Null if no callback is for its type.
  Value ParseForCallbacks(Entry& entry) const;
  void Notify();

  boost::unordered_flat_map<Slot, Entry> entries_;
  std::map<ObjectId, Slot> slots_;
  size_t held_bytes_ = 0;
  Differ differ_;

  // Deques, because a callback may add another.
  std::deque<Listener> listeners_;
  std::deque<std::function<void()>> update_callbacks_;
  std::deque<Event> events_;
  uint64_t events_done_ = 0;
  bool notifying_ = false;
};

}  // namespace troupe::replication
