#include "stream.h"

namespace troupe::net::kcp {

// una is applied last, or it would hide the ACKs that time the round trip.
void Stream::Receive(std::string_view datagram, Instant now, Reader& reader) {
  std::optional<Header> last;
  while (const auto segment = TakeSegment(datagram)) {
    if (segment->conv != conv_) break;
    last = *segment;
    if (segment->cmd == Command::kPush) receiver_.OnPush(*segment, now, reader);
    if (segment->cmd == Command::kAck) sender_.OnAck(segment->sn, segment->ts, now);
    if (segment->cmd == Command::kAskWindow) receiver_.TellWindow();
  }
  if (last) sender_.OnWindow(last->una, last->wnd, now);
}

size_t Stream::Next(std::span<char> into, Instant now) {
  if (!sender_.Ready(now) && receiver_.Due() > now && !ask_window_) return 0;
  SegmentWriter out(into, {.conv = conv_, .wnd = receiver_.Window(), .una = receiver_.Una()});
  if (std::exchange(ask_window_, false)) out.Add(Command::kAskWindow);
  receiver_.Fill(out);
  sender_.Fill(out, now);
  return out.Size();
}

}  // namespace troupe::net::kcp
