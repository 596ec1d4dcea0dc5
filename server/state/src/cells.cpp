#include "cells.h"

#include <utility>

namespace troupe::replication {
namespace {

constexpr double kMostCellsAcross = 512;
constexpr Slot kMovesAhead = 8;

}  // namespace

Cells::Cells(GridPoint min, GridPoint max, float side)
    : min_(min),
      per_unit_(1 / std::max<double>(side, std::max(max.x - min.x, max.y - min.y) / kMostCellsAcross)),
      columns_(static_cast<uint32_t>((max.x - min.x) * per_unit_) + 1),
      rows_(static_cast<uint32_t>((max.y - min.y) * per_unit_) + 1),
      cells_(size_t{columns_} * rows_) {}

void Cells::Put(Slot slot, GridPoint at, uint64_t now) {
  if (slot >= places_.size()) places_.resize(slot + 1);
  const uint32_t index = (Row(at.y) * columns_) + Column(at.x);
  Place& place = places_[slot];
  Cell& cell = cells_[index];
  if (place.cell != index) {
    Remove(slot, now);
    place.cell = index;
    place.index = static_cast<uint32_t>(cell.spots.size());
    cell.spots.emplace_back();
  }
  place.at = at;
  cell.spots[place.index] = {at, slot};
  cell.changed = now;
  // Games tend to move their objects in order.
  if (const Slot soon = slot + kMovesAhead; Contains(soon)) {
    __builtin_prefetch(&cells_[places_[soon].cell].spots[places_[soon].index]);
  }
}

void Cells::Remove(Slot slot, uint64_t now) {
  if (!Contains(slot)) return;
  Place& place = places_[slot];
  Cell& cell = cells_[std::exchange(place.cell, kNowhere)];
  places_[cell.spots.back().slot].index = place.index;
  cell.spots[place.index] = cell.spots.back();
  cell.spots.pop_back();
  cell.changed = now;
}

}  // namespace troupe::replication
