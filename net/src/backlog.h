#pragma once

#include <troupe/net/bytes.h>
#include <troupe/proto/frame.h>

namespace troupe::net {

// Frames that a link has not yet taken. It knows where they begin, so that a Close can follow a half-sent one.
class Backlog {
 public:
  size_t Size() const { return bytes_.Size(); }
  bool Empty() const { return bytes_.Empty(); }
  std::string_view View() const { return bytes_.View(); }

  // Adds whole frames. If the backlog is empty, the first `sent` bytes of them may have gone already.
  void Append(std::string_view frames, size_t sent) {
    if (sent != 0) PassOver(frames, sent);
    bytes_.Append(frames.substr(sent));
  }

  void Consume(size_t sent) {
    PassOver(View(), sent);
    bytes_.Consume(sent);
  }

  // Drops every frame that has not begun.
  void Shed() {
    Bytes rest;
    rest.Append(View().substr(0, begun_));
    bytes_ = std::move(rest);
  }

 private:
  void PassOver(std::string_view bytes, size_t sent) {
    while (begun_ < sent) begun_ += FrameHead(bytes.data() + begun_).Total();
    begun_ -= sent;
  }

  Bytes bytes_;
  size_t begun_ = 0;  // What remains of a half-sent frame.
};

}  // namespace troupe::net
