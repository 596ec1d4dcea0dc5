#pragma once

#include <troupe/flow/detail/prefetch.h>
#include <troupe/state/collection.h>

#include <array>
#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "feed.h"
#include "fields.h"
#include "slot_lists.h"

namespace troupe::replication {

using troupe::detail::PrefetchAll;
using troupe::detail::PrefetchOne;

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
class Hub final : Feed::Owner {
 public:
  using Message = google::protobuf::Message;

  // Two cache lines, of which finding and editing touch the first.
  struct alignas(troupe::detail::kCacheLine) Object {
    std::string_view Encoded() const { return {encoded.data(), encoded.size()}; }

    ObjectId id;
    const Message* prototype = nullptr;
    std::unique_ptr<Message> value;
    uint64_t born = 0;  // The flush that first sends it.
    uint64_t changed = 0;
    uint32_t patch_at = 0;  // In the Workspace's patches, if this flush changed it.
    uint32_t patch_size = 0;
    bool alive = false;
    bool placed = false;
    bool listed = false;  // Whether the slot is in unplaced_.
    bool dirty = false;
    bool recast = false;  // Who holds it may have changed, so every viewer has to look.

    std::unique_ptr<const Audience> audience;          // Null for everyone.
    boost::container::small_vector<char, 32> encoded;  // As of the last flush.
  };

  Hub(std::string name, CollectionOptions options);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  Message& Insert(ObjectId id, const Message& prototype, Audience audience);
  std::optional<Slot> Find(ObjectId id) const;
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

  void Prefetch() const;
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
  // All that the usual pair of a viewer and a placed object needs. A large map's objects would not stay in the cache.
  struct alignas(32) Brief {
    using ShortPatch = std::array<char, 24>;

    ShortPatch short_patch{};  // A copy of the patch, if it fits, as a move's does.
    uint32_t patch_at = 0;
    uint16_t patch_size = 0;
    bool usual : 1 = false;  // A viewer that held it after the last flush keeps it, and needs only this patch.
    bool open : 1 = false;   // It is alive and for everyone, so usual in a flush that does not touch it.
    bool held = false;       // Set only inside CompareNear.
  };

  struct Viewer {
    Feed feed;
    const void* session_memory = nullptr;
    uint64_t synced = 0;
    Eye eye;
    SlotLists::List near;                  // The placed objects in its copy.
    bool looks_again = true;               // At every object, and not only those that this flush changed.
    boost::unordered_flat_set<Slot> held;  // The unplaced ones.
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

  struct Announced {
    Slot slot;
    bool usual;  // Every viewer held it after the last flush and keeps it.
  };

  // What lasts for one flush. A thread's collections take turns with one, so it stays in the cache.
  struct Workspace {
    // An unplaced object that the flush touched is in one of the two lists.
    std::vector<Announced> for_all;
    std::vector<Owned> for_owners;
    bool touched_placed = false;
    std::string patches;
    Differ differ;
    wire::StateUpdate update;
    std::string& changes = *update.mutable_part();
    std::vector<char> short_patches;  // It only grows.
    std::vector<Slot> near;
    std::vector<Slot> unusual;
  };
  class Flushing;

  Feed& FeedOf(Session session) override { return viewers_[viewer_indexes_.at(session)].feed; }
  void Wake() override;
  void MarkDirty(Slot slot);
  void SetAudience(Object& object, Audience audience);
  void EncodeChanges();
  void Encode(Slot slot);
  void Announce(Slot slot);
  void UpdateBrief(Slot slot);
  void Release(size_t count);

  void NoticeLogins();
  void ArrangeViewers();
  void PackNearLists();
  void PrefetchFirstViewers() const;
  void PrefetchAhead(size_t index);
  void ServeViewers();
  void Serve(Viewer& viewer);
  void CompareUnplaced(Viewer& viewer);
  void Compare(Viewer& viewer, Slot slot);
  void CompareNear(Viewer& viewer);
  void CompareUnusual(const Viewer& viewer, Slot slot);
  static bool Allows(const Object& object, const Viewer& viewer);
  void AddWhole(Slot slot);
  void AddIfChanged(Slot slot, const Viewer& viewer);
  void EraseViewer(size_t index);

  // What every tick of a room reads comes first.
  boost::unordered_flat_map<ObjectId, Slot, IdHash> slots_;
  std::vector<Object> objects_;
  std::vector<Slot> dirty_;
  std::vector<Viewer> viewers_;
  std::vector<Kind> kinds_;
  std::vector<Slot> removed_;
  Workspace* work_ = nullptr;  // While it serves.
  uint64_t flush_ = 0;
  size_t sent_ = 0;  // In this flush.
  mutable Slot last_found_ = 0;
  bool needs_flush_ = false;
  bool flushing_ = false;
  bool asks_for_users_ = false;  // Whether an audience has ever depended on who a viewer is.
  bool has_strangers_ = false;   // Whether a viewer may not have logged in yet.
  std::vector<Slot> patched_;    // The slots whose briefs are for the last flush only.
  SlotLists near_lists_;

  const CollectionOptions options_;
  uint64_t eye_serials_ = 0;
  std::vector<Brief> briefs_;
  std::vector<Slot> unplaced_;  // Every slot that a flush has ever found an unplaced object in.
  std::vector<Slot> free_;
  boost::unordered_flat_map<Session, size_t, std::hash<Session>> viewer_indexes_;
};

}  // namespace troupe::replication
