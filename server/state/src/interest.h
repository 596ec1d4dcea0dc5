#pragma once

#include <troupe/state/grid.h>

#include <deque>
#include <span>
#include <vector>

#include "cells.h"
#include "hub.h"

namespace troupe::replication {

// The inside of a Grid: what each watcher sees, in terms of its Hub's slots.
class Interest {
 public:
  struct View {
    std::span<const Slot> slots;
    bool changed = false;  // By the latest Update.
  };

  Interest(Hub& hub, const GridOptions& options);
  Interest(const Interest&) = delete;
  Interest& operator=(const Interest&) = delete;
  ~Interest();

  Result<> Place(ObjectId id, GridPoint at);
  Result<> Watch(ObjectId id, Session viewer);
  void Unwatch(ObjectId id);
  std::optional<GridPoint> PositionOf(ObjectId id) const;
  std::vector<ObjectId> Seen(ObjectId id) const;
  std::vector<ObjectId> Near(GridPoint center, float radius) const;

  // For the Hub. A removed slot stays in the views, and so must not be used again, until the next Update.
  void Remove(Slot slot);
  // True if it has put the watchers in a new order, which the viewers should follow.
  bool Update();
  uint64_t RankOf(Eye eye) const { return Sees(eye) ? RankOf(eye.slot) : 0; }
  void PrefetchWatcher(Eye eye) const {
    if (eye.slot < watchers_.size()) PrefetchOne(watchers_[eye.slot]);
  }
  View ViewOf(Eye eye) const;

  // Deques, because an event may add another.
  std::deque<Grid::Event> enter_hooks;
  std::deque<Grid::Event> leave_hooks;

 private:
  struct Watcher {
    SlotLists::List seen;
    uint64_t serial = 0;   // 0 unless it is watching.
    uint64_t changed = 0;  // The Update that last changed `seen`.
    bool listed = false;
    bool fresh = false;  // It has to look, even if nothing has moved.
  };
  struct Sighting {
    Slot watcher;
    Slot seen;
  };

  std::optional<Slot> FindPlaced(ObjectId id) const;
  bool Sees(Eye eye) const {
    return eye.serial != 0 && eye.slot < watchers_.size() && watchers_[eye.slot].serial == eye.serial;
  }
  uint64_t RankOf(Slot slot) const { return uint64_t{cells_.RankOf(cells_.CellOf(slot))} << 32 | slot; }
  bool Arrange();
  void LookAll();
  void Look(Slot slot);
  size_t GatherInRange(GridPoint from);
  void KeepNearest(Slot self, size_t count);
  void SetView(Slot slot, std::span<const Slot> seen);
  void Fire(const std::deque<Grid::Event>& hooks, std::vector<Sighting>& sightings);
  std::vector<ObjectId> NearestFirst(std::vector<Slot> slots, GridPoint from) const;

  Hub& hub_;
  const GridOptions options_;
  const float reach_;
  Cells cells_;
  uint64_t now_ = 1;  // The number of the next Update.
  bool stirred_ = false;
  std::vector<Watcher> watchers_;  // By slot.
  std::vector<Slot> listed_;       // Roughly in the order of their cells, so that each looks at what the last one did.
  size_t strays_ = 0;              // How often a watcher has come or changed its cell since they were put in order.
  SlotLists views_;

  std::vector<uint8_t> in_view_;  // By slot. Set only inside Look.
  std::vector<Slot> found_;
  std::vector<uint64_t> ranked_;
  std::vector<Sighting> entered_;
  std::vector<Sighting> left_;
};

}  // namespace troupe::replication
