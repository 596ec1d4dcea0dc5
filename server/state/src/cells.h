#pragma once

#include <troupe/state/grid.h>

#include <algorithm>
#include <vector>

#include "fields.h"

namespace troupe::replication {

inline float DistanceSquared(GridPoint a, GridPoint b) {
  return ((a.x - b.x) * (a.x - b.x)) + ((a.y - b.y) * (a.y - b.y));
}

// The map, cut into squares that each list the slots inside them.
class Cells {
 public:
  struct Spot {
    GridPoint at;
    Slot slot;
  };
  struct Cell {
    std::vector<Spot> spots;
    uint64_t changed = 0;  // The latest `now` at which something in it came, moved or went.
  };

  // Squares are made larger than `side` if there would be too many.
  Cells(GridPoint min, GridPoint max, float side);

  // `at` is on the map.
  void Put(Slot slot, GridPoint at, uint64_t now);
  void Remove(Slot slot, uint64_t now);
  bool Contains(Slot slot) const { return slot < places_.size() && places_[slot].cell != kNowhere; }
  uint32_t CellOf(Slot slot) const { return places_[slot].cell; }
  // An order of the cells in which neighbours come soon after each other: down each narrow strip of the map in turn.
  uint32_t RankOf(uint32_t cell) const {
    const uint32_t column = cell % columns_;
    return (((column / kStripColumns * rows_) + (cell / columns_)) * kStripColumns) + (column % kStripColumns);
  }
  void Prefetch(Slot slot) const { __builtin_prefetch(&places_[slot]); }
  // Where it was last put.
  GridPoint PositionOf(Slot slot) const { return places_[slot].at; }

  // Calls `visit(const Cell&)` for at least every cell with a point within `radius`.
  template <class F>
  void ForEachNear(GridPoint center, float radius, F visit) const {
    const double reach = radius * 1.0001;  // More than DistanceSquared's rounding.
    const uint32_t left = Column(center.x - reach);
    const uint32_t right = Column(center.x + reach);
    const uint32_t last_row = Row(center.y + reach);
    for (uint32_t row = Row(center.y - reach); row <= last_row; ++row) {
      for (uint32_t column = left; column <= right; ++column) visit(cells_[(row * columns_) + column]);
    }
  }

 private:
  static constexpr uint32_t kNowhere = UINT32_MAX;
  static constexpr uint32_t kStripColumns = 6;

  struct Place {
    GridPoint at;
    uint32_t cell = kNowhere;
    uint32_t index = 0;
  };

  uint32_t Column(double x) const { return Step(x - min_.x, columns_); }
  uint32_t Row(double y) const { return Step(y - min_.y, rows_); }
  uint32_t Step(double offset, uint32_t count) const {
    return static_cast<uint32_t>(std::clamp(offset * per_unit_, 0.0, count - 1.0));
  }

  GridPoint min_;
  double per_unit_;
  uint32_t columns_;
  uint32_t rows_;
  std::vector<Cell> cells_;
  std::vector<Place> places_;
};

}  // namespace troupe::replication
