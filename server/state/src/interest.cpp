#include "interest.h"

#include <troupe/flow/errors.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "kernel.h"

namespace troupe::replication {
namespace {

// So that no squared distance overflows. NaN is not within it.
bool IsWithinBounds(float value) { return std::abs(value) <= 1e18F; }

GridOptions Checked(const GridOptions& options) {
  const auto& [min, max, radius, margin, cap] = options;
  if (!std::ranges::all_of(std::array{min.x, min.y, max.x, max.y, radius, margin}, IsWithinBounds)) {
    throw std::invalid_argument("a Grid's corners, radius and margin must be numbers of at most 1e18");
  }
  if (min.x >= max.x || min.y >= max.y) throw std::invalid_argument("a Grid's max must be above its min");
  if (radius <= 0 || margin < 0 || cap == 0) {
    throw std::invalid_argument("a Grid's radius and cap must be above 0, and its margin at least 0");
  }
  return options;
}

RpcError NotPlaced() { return RpcError(Code::kNotFound, "the object is not on the grid"); }

}  // namespace

Interest::Interest(Hub& hub, const GridOptions& options)
    : hub_(hub),
      options_(Checked(options)),
      reach_(options.radius + options.margin),
      cells_(options.min, options.max, reach_) {
  if (hub.interest != nullptr) throw FlowMisuse("a Collection has at most one Grid");
  hub.interest = this;
}

Interest::~Interest() { hub_.interest = nullptr; }

Result<> Interest::Place(ObjectId id, GridPoint at) {
  if (!std::isfinite(at.x) || !std::isfinite(at.y))
    return RpcError(Code::kInvalidArgument, "the position is not finite");
  if (at.x < options_.min.x || at.x > options_.max.x || at.y < options_.min.y || at.y > options_.max.y) {
    return RpcError(Code::kOutOfRange, "the position is off the map");
  }
  const std::optional<Slot> found = hub_.Find(id);
  if (!found) return RpcError(Code::kNotFound, "the object is not in the collection");
  const Slot slot = *found;
  if (cells_.Contains(slot) && cells_.PositionOf(slot) == at) return {};
  hub_.WillChange();
  hub_.MarkPlaced(slot);
  if (slot >= watchers_.size()) {
    watchers_.resize(slot + 1);
    in_view_.resize(slot + 1);
    found_.resize(slot + 2);
  }
  const bool moves = cells_.Contains(slot);
  const uint32_t cell = moves ? cells_.CellOf(slot) : 0;
  cells_.Put(slot, at, now_);
  if (moves && cells_.CellOf(slot) != cell && watchers_[slot].listed) ++strays_;
  stirred_ = true;
  return {};
}

std::optional<Slot> Interest::FindPlaced(ObjectId id) const {
  const std::optional<Slot> slot = hub_.Find(id);
  return slot && cells_.Contains(*slot) ? slot : std::nullopt;
}

Result<> Interest::Watch(ObjectId id, Session viewer) {
  const std::optional<Slot> slot = FindPlaced(id);
  if (!slot) return NotPlaced();
  hub_.WillChange();
  Watcher& watcher = watchers_[*slot];
  if (watcher.serial == 0) watcher.serial = hub_.NextEyeSerial();
  if (!std::exchange(watcher.listed, true)) {
    listed_.push_back(*slot);
    ++strays_;
  }
  watcher.fresh = stirred_ = true;
  if (viewer != Session()) hub_.SetEye(viewer, {*slot, watcher.serial});
  return {};
}

void Interest::Unwatch(ObjectId id) {
  const std::optional<Slot> slot = FindPlaced(id);
  if (!slot) return;
  hub_.WillChange();
  watchers_[*slot].serial = 0;
  stirred_ = true;
}

void Interest::Remove(Slot slot) {
  if (!cells_.Contains(slot)) return;
  cells_.Remove(slot, now_);
  watchers_[slot].serial = 0;
  stirred_ = true;
}

Interest::View Interest::ViewOf(Eye eye) const {
  if (!Sees(eye)) return {};
  const Watcher& watcher = watchers_[eye.slot];
  return {views_[watcher.seen], watcher.changed + 1 == now_};
}

bool Interest::Update() {
  bool arranged = false;
  if (std::exchange(stirred_, false)) {
    LookAll();
    arranged = Arrange();
  }
  ++now_;
  Fire(leave_hooks, left_);
  Fire(enter_hooks, entered_);
  return arranged;
}

void Interest::LookAll() {
  bool lost_any = false;
  for (size_t i = 0; i < listed_.size(); ++i) {
    if (i + 6 < listed_.size()) {
      PrefetchOne(watchers_[listed_[i + 6]]);
      cells_.Prefetch(listed_[i + 6]);
    }
    if (i + 2 < listed_.size()) PrefetchAll(views_[watchers_[listed_[i + 2]].seen]);
    Look(listed_[i]);
    lost_any = lost_any || !watchers_[listed_[i]].listed;
  }
  if (lost_any) std::erase_if(listed_, [this](Slot slot) { return !watchers_[slot].listed; });
}

// It sorts when half of the watchers may have strayed, so each move bears a small, steady share of the cost.
bool Interest::Arrange() {
  const bool sorts = 2 * strays_ > listed_.size();
  if (sorts) {
    ranked_.clear();
    for (const Slot slot : listed_) ranked_.push_back(RankOf(slot));
    std::ranges::sort(ranked_);
    std::ranges::transform(ranked_, listed_.begin(), [](uint64_t rank) { return static_cast<Slot>(rank); });
    strays_ = 0;
  }
  if (sorts || views_.NeedsPacking()) {
    views_.Pack(listed_, [this](Slot slot) -> SlotLists::List& { return watchers_[slot].seen; });
  }
  return sorts;
}

void Interest::Look(Slot slot) {
  Watcher& watcher = watchers_[slot];
  watcher.listed = watcher.serial != 0;
  const GridPoint from = cells_.PositionOf(slot);
  bool stale = std::exchange(watcher.fresh, false) || !watcher.listed;
  // What was in view may have been left behind, but then the watcher moved, and its own cell has changed.
  cells_.ForEachNear(from, reach_, [&](const Cells::Cell& cell) { stale = stale || cell.changed == now_; });
  if (!stale) return;

  for (const Slot seen : views_[watcher.seen]) in_view_[seen] = 1;
  const size_t count = watcher.listed ? GatherInRange(from) : 0;
  if (count > options_.cap) KeepNearest(slot, count);
  SetView(slot, std::span(found_).first(std::min(count, options_.cap)));
}

// Fills the front of found_. Whether a neighbour is in range cannot be predicted, so it takes no branch.
size_t Interest::GatherInRange(GridPoint from) {
  const std::array<float, 2> limits = {options_.radius * options_.radius, reach_ * reach_};
  const uint8_t* in_view = in_view_.data();
  Slot* found = found_.data();
  size_t count = 0;
  cells_.ForEachNear(from, reach_, [&](const Cells::Cell& cell) {
    for (const Cells::Spot& spot : cell.spots) {
      found[count] = spot.slot;
      count += static_cast<size_t>(DistanceSquared(from, spot.at) <= limits[in_view[spot.slot]]);
    }
  });
  return count;
}

// Floats that are not negative have the order of their bits, so a rank and a slot sort as one integer.
void Interest::KeepNearest(Slot self, size_t count) {
  const GridPoint from = cells_.PositionOf(self);
  const std::array<float, 2> handicaps = {options_.margin, 0};
  ranked_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const Slot slot = found_[i];
    const float rank = std::sqrt(DistanceSquared(from, cells_.PositionOf(slot))) + handicaps[in_view_[slot]];
    ranked_[i] = slot == self ? slot : ((uint64_t{std::bit_cast<uint32_t>(rank)} + 1) << 32 | slot);
  }
  std::ranges::nth_element(ranked_, ranked_.begin() + static_cast<ptrdiff_t>(options_.cap));
  for (size_t i = 0; i < options_.cap; ++i) found_[i] = static_cast<Slot>(ranked_[i]);
}

// Clears in_view_.
void Interest::SetView(Slot slot, std::span<const Slot> seen) {
  Watcher& watcher = watchers_[slot];
  const auto note = [&](bool wanted, std::vector<Sighting>& sightings, Slot other) {
    watcher.changed = now_;
    if (wanted && other != slot) sightings.push_back({slot, other});
  };
  for (const Slot other : seen) {
    if (std::exchange(in_view_[other], 0) == 0) note(!enter_hooks.empty(), entered_, other);
  }
  for (const Slot other : views_[watcher.seen]) {
    if (std::exchange(in_view_[other], 0) != 0) note(!leave_hooks.empty(), left_, other);
  }
  if (watcher.changed == now_) views_.Assign(watcher.seen, seen);
}

void Interest::Fire(const std::deque<Grid::Event>& hooks, std::vector<Sighting>& sightings) {
  const size_t count = hooks.size();
  for (const auto& [watcher, seen] : sightings) {
    for (size_t i = 0; i < count; ++i) {
      try {
        hooks[i](hub_.At(watcher).id, hub_.At(seen).id);
      } catch (...) {
        LogCaught("a Grid's event");
      }
    }
  }
  sightings.clear();
}

std::optional<GridPoint> Interest::PositionOf(ObjectId id) const {
  const std::optional<Slot> slot = FindPlaced(id);
  return slot ? std::optional(cells_.PositionOf(*slot)) : std::nullopt;
}

std::vector<ObjectId> Interest::Seen(ObjectId id) const {
  const std::optional<Slot> slot = FindPlaced(id);
  if (!slot) return {};
  const std::span<const Slot> seen = views_[watchers_[*slot].seen];
  return NearestFirst({seen.begin(), seen.end()}, cells_.PositionOf(*slot));
}

std::vector<ObjectId> Interest::Near(GridPoint center, float radius) const {
  if (!std::isfinite(center.x) || !std::isfinite(center.y) || !(radius >= 0)) return {};
  std::vector<Slot> slots;
  cells_.ForEachNear(center, radius, [&](const Cells::Cell& cell) {
    for (const Cells::Spot& spot : cell.spots) {
      if (DistanceSquared(center, spot.at) <= radius * radius) slots.push_back(spot.slot);
    }
  });
  return NearestFirst(std::move(slots), center);
}

std::vector<ObjectId> Interest::NearestFirst(std::vector<Slot> slots, GridPoint from) const {
  std::ranges::sort(slots, {},
                    [&](Slot slot) { return std::pair(DistanceSquared(from, cells_.PositionOf(slot)), slot); });
  std::vector<ObjectId> ids;
  ids.reserve(slots.size());
  for (const Slot slot : slots) ids.push_back(hub_.At(slot).id);
  return ids;
}

}  // namespace troupe::replication
