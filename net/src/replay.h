#pragma once

#include <troupe/net/bytes.h>
#include <troupe/proto/frame.h>

#include <cstdint>

namespace troupe::net {

// The frames that a peer has not acknowledged. A position counts the bytes of the reliable frames before it.
class Replay {
 public:
  size_t Size() const { return frames_.Size(); }
  std::string_view View() const { return frames_.View(); }
  uint64_t Begin() const { return begin_; }
  uint64_t End() const { return begin_ + Size(); }

  void Append(std::string_view frames) { frames_.Append(frames); }

  // Forgets what lies before `position`. False, with nothing changed, if no frame ends there.
  bool Acknowledge(uint64_t position) {
    if (position <= begin_) return true;
    if (position > End() || BoundaryFrom(position - begin_) != position - begin_) return false;
    Forget(position - begin_);
    return true;
  }

  // Gives up the oldest frames until at most `most` bytes are left.
  void Trim(size_t most) {
    if (Size() > most) Forget(BoundaryFrom(Size() - most));
  }

 private:
  size_t BoundaryFrom(size_t offset) const {
    size_t boundary = 0;
    while (boundary < offset) boundary += FrameHead(View().data() + boundary).Total();
    return boundary;
  }

  void Forget(size_t count) {
    frames_.Consume(count);
    begin_ += count;
  }

  Bytes frames_;
  uint64_t begin_ = 0;
};

}  // namespace troupe::net
