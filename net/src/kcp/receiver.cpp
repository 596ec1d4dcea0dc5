#include "receiver.h"

#include "congestion.h"

namespace troupe::net::kcp {

void Receiver::OnPush(const Segment& segment, Instant now, Reader& reader) {
  const int32_t ahead = Distance(segment.sn, Una());
  if (ahead >= Window()) return TellWindow();
  // A gap or a duplicate is news of a loss, which cannot wait.
  const bool in_order = ahead == 0 && held_.size() == next_ - read_;
  Acknowledge(segment, in_order ? now + kAckDelay : now);
  if (ahead < 0) return;
  if (ahead == 0 && held_.empty() && reader.Reading()) {
    read_ = ++next_;
    if (!segment.payload.empty()) reader.OnBytes(segment.payload);
    return;
  }
  held_.try_emplace(next_ + ahead, segment.payload);
  while (held_.contains(next_)) ++next_;
  Drain(reader);
}

void Receiver::Drain(Reader& reader) {
  while (!Drained() && reader.Reading()) {
    const auto node = held_.extract(held_.begin());
    ++read_;
    if (!node.mapped().empty()) reader.OnBytes(node.mapped());
  }
  if (told_window_ < window_ / 2 && Window() >= window_ / 2) TellWindow();
}

void Receiver::TellWindow() {
  tell_window_ = true;
  due_ = Instant::min();
}

// The sender must hear before half of its smallest congestion window is waiting here.
void Receiver::Acknowledge(const Segment& segment, Instant latest) {
  if (acks_.size() < 2 * kWindow) acks_.push_back({segment.sn, segment.ts});
  unacknowledged_bytes_ += sizeof(Header) + segment.len;
  const bool many = unacknowledged_bytes_ >= CongestionWindow::kFloor / 2 || acks_.size() >= 16;
  due_ = many ? Instant::min() : std::min(due_, latest);
}

void Receiver::Fill(SegmentWriter& out) {
  auto ack = acks_.begin();
  for (; ack != acks_.end() && out.Fits(); ++ack) out.Add(Command::kAck, ack->ts, ack->sn);
  acks_.erase(acks_.begin(), ack);
  if (tell_window_ && out.Fits()) {
    tell_window_ = false;
    out.Add(Command::kTellWindow);
  }
  told_window_ = Window();
  unacknowledged_bytes_ = 0;
  due_ = acks_.empty() && !tell_window_ ? kNever : Instant::min();
  if (acks_.empty() && acks_.capacity() > 16) acks_ = std::vector<Ack>();
}

}  // namespace troupe::net::kcp
