#pragma once

#include <troupe/net/bytes.h>

#include <cstdint>
#include <vector>

namespace troupe::net {

// Collects the pieces that batches hold for each connection, so that each gets one write. The pieces are borrowed.
class Gather {
 public:
  // A connection's share. It is valid until Clear.
  struct Chain {
    bool Empty() const { return size == 0; }

    size_t size = 0;
    uint32_t last = 0;
  };

  void Add(Chain& chain, std::string_view piece) {
    pieces_.push_back({piece.data(), static_cast<uint32_t>(piece.size()), chain.last});
    chain.last = static_cast<uint32_t>(pieces_.size() - 1);
    chain.size += piece.size();
  }

  // Empties the chain into one run of bytes, valid until the next call.
  std::string_view Take(Chain& chain) {
    const Chain taken = std::exchange(chain, {});
    const Piece* piece = &pieces_[taken.last];
    if (piece->size == taken.size) return {piece->data, piece->size};
    joined_.Clear();
    char* to = joined_.Grow(taken.size);
    for (size_t left = taken.size; left > 0; piece = &pieces_[piece->previous]) {
      left -= piece->size;
      std::memcpy(to + left, piece->data, piece->size);
      if (left == 0) break;
    }
    return joined_.View();
  }

  size_t Pieces() const { return pieces_.size(); }

  void Clear() {
    constexpr size_t kMostKeptBytes = size_t{4} << 20;
    pieces_.clear();
    if (joined_.Capacity() > kMostKeptBytes) joined_ = {};
  }

 private:
  struct Piece {
    const char* data;
    uint32_t size;
    uint32_t previous;
  };

  std::vector<Piece> pieces_;
  Bytes joined_;
};

}  // namespace troupe::net
