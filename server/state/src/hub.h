#pragma once

#include <troupe/state/collection.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "feed.h"
#include "fields.h"

namespace troupe::replication {

class Interest;

// The watcher that a viewer sees through. The serial tells it from a later watcher in the same slot.
struct Eye {
  Slot slot = 0;
  uint64_t serial = 0;
};

// The inside of a Collection. hub.cpp keeps the objects, and hub_viewers.cpp works out what each viewer is sent.
//
// Flushes are numbered. A viewer's copy is always the collection as of one flush, so the set of slots that it holds and
// that number say all there is to know about it, however long ago that was.
class Hub {
 public:
  using Message = google::protobuf::Message;

  struct Object {
    ObjectId id;
    const Message* prototype = nullptr;
    std::unique_ptr<Message> value;
    std::string encoded;  // As of the last flush.
    Audience audience;
    bool dirty = false;
    bool recast = false;  // Who holds it may have changed, so every viewer has to look.
  };

  Hub(std::string name, CollectionOptions options);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  Message& Insert(ObjectId id, const Message& prototype, Audience audience);
  // Null if there is none.
  const Slot* Find(ObjectId id) const;
  const Object& At(Slot slot) const { return objects_[slot]; }
  Message& Touch(Slot slot);
  void Restrict(Slot slot, Audience audience);
  bool Remove(ObjectId id);
  void Visit(const Message& prototype, const std::function<void(ObjectKey, const Message&)>& visit) const;
  size_t Count(TypeId type) const;
  size_t Size() const { return slots_.size(); }

  bool AddViewer(Session session);
  bool RemoveViewer(Session session);
  bool HasViewer(Session session) const;
  void SeeOut(Session session);
  void Reconsider(Session session);
  void Reconsider();

  size_t Flush();
  bool NeedsFlush() const { return needs_flush_; }
  // Every change begins with it. Throws FlowMisuse inside a rule.
  void WillChange();

  // For the Grid. From now on the object goes only to those who watch it.
  void MarkPlaced(Slot slot);
  void SetEye(Session session, Eye eye);
  uint64_t NextEyeSerial() { return ++eye_serials_; }

  const std::string name;
  std::function<void()> wake;
  Interest* interest = nullptr;

 private:
  // What a flush reads for each viewer of an object, packed apart from the rest.
  struct Stamp {
    uint64_t born = 0;  // The flush that first sends it.
    uint64_t changed = 0;
    uint32_t patch_at = 0;  // In patches_, if this flush changed it.
    uint32_t patch_size = 0;
    bool alive = false;
    bool placed = false;
    bool restricted = false;
    bool listed = false;  // Whether the slot is in unplaced_.
  };

  // All that the usual pair of a viewer and a placed object needs. A large map's stamps would not stay in the cache.
  struct Brief {
    uint32_t patch_at = 0;
    uint16_t patch_size = 0;
    bool usual = false;  // A viewer that held it after the last flush keeps it, and needs only this patch.
    bool held = false;   // Set only inside CompareNear.
  };

  struct Viewer {
    Session session;
    std::shared_ptr<Feed> feed;
    uint64_t synced = 0;
    bool looks_again = true;  // At every object, and not only those that this flush changed.
    Eye eye;
    boost::unordered_flat_set<Slot> held;  // The unplaced objects in its copy.
    std::vector<Slot> near;                // The placed ones.
    UserId user;
  };

  struct IdHash {
    size_t operator()(ObjectId id) const noexcept { return id.key + (uint64_t{id.type} << 32); }
  };
  struct Kind {
    TypeId type;
    const Message* prototype;
    size_t count;
  };
  struct Owned {
    auto operator<=>(const Owned&) const = default;

    size_t owner;  // A hash of the session or the user.
    Slot slot;
  };

  void Wake();
  void MarkDirty(Slot slot);
  void EncodeChanges();
  void Announce(Slot slot);
  void UpdateBrief(Slot slot);
  void Release(size_t count);

  void ServeViewers();
  void Prefetch(const Viewer& viewer) const;
  void Serve(Viewer& viewer);
  void CompareUnplaced(Viewer& viewer);
  void Compare(Viewer& viewer, Slot slot);
  void CompareNear(Viewer& viewer);
  bool Allows(Slot slot, const Viewer& viewer) const;
  void AddWhole(Slot slot);
  void AddIfChanged(Slot slot, const Viewer& viewer);
  void EraseViewer(size_t index);

  const CollectionOptions options_;
  uint64_t flush_ = 0;
  size_t sent_ = 0;  // In this flush.
  uint64_t eye_serials_ = 0;
  bool needs_flush_ = false;
  bool flushing_ = false;
  bool serving_ = false;

  std::vector<Object> objects_;
  std::vector<Stamp> stamps_;
  std::vector<Brief> briefs_;
  std::vector<Slot> unplaced_;  // Every slot that a flush has ever found an unplaced object in.
  boost::unordered_flat_map<ObjectId, Slot, IdHash> slots_;
  std::vector<Kind> kinds_;
  std::vector<Slot> dirty_;
  std::vector<Slot> last_dirty_;
  std::vector<Slot> removed_;
  std::vector<Slot> free_;

  std::vector<Viewer> viewers_;
  boost::unordered_flat_map<Session, size_t, std::hash<Session>> viewer_indexes_;

  // Of the current flush. An unplaced object that it touched is in one of the two lists.
  std::vector<Slot> for_all_;
  std::vector<Owned> for_owners_;
  bool touched_placed_ = false;
  std::string patches_;
  Differ differ_;
  wire::StateUpdate update_;
  std::string& changes_ = *update_.mutable_part();
  std::vector<Slot> near_;
};

}  // namespace troupe::replication
