#include "sender.h"

#include <algorithm>

namespace troupe::net::kcp {

size_t Sender::Write(std::string_view bytes) {
  bytes = bytes.substr(0, Room());
  bytes_.Append(bytes);
  return bytes.size();
}

void Sender::OnAck(uint32_t sn, uint32_t ts, Instant now) {
  const uint32_t index = sn - Oldest();
  if (index >= sent_.size() || sent_[index].fate == Fate::kDelivered) return;
  Sent& segment = sent_[index];
  const int32_t age = Distance(Timestamp(segment.at), ts);  // Of the transmission that arrived, against the latest.
  if (age < 0 || Distance(ts, segment.first_ts) < 0) return;
  rtt_.Sample(now - segment.at + std::chrono::milliseconds(age));
  if (age == 0) newest_delivered_ = std::max(newest_delivered_, segment.order);
  Deliver(segment);
}

void Sender::OnWindow(uint32_t una, uint16_t wnd, Instant now) {
  unanswered_ = 0;
  if (Distance(una, next_) <= 0 && Distance(una, peer_una_) >= 0) {
    // With the same una, the smaller window is the older one.
    const uint32_t edge = una + std::min<uint32_t>(wnd, kWindow);
    if (!std::exchange(peer_spoke_, true) || una != peer_una_ || Distance(edge, edge_) > 0) {
      progress_ |= sent_.empty() && Distance(edge, next_) > 0;
      edge_ = edge;
    }
    peer_una_ = una;
    for (int32_t i = 0; i < Distance(una, Oldest()); ++i) Deliver(sent_[i]);
  }
  if (!std::exchange(progress_, false)) return;
  Slide();
  FindLosses(now);
  timeouts_ = 0;
  timeout_at_ = sent_.empty() ? kNever : now + rtt_.Timeout();
}

void Sender::Resend() {
  for (Sent& segment : sent_) {
    if (segment.fate == Fate::kInFlight) SetFate(segment, Fate::kLost);
  }
  congestion_.Restart();
  timeouts_ = 0;
  timeout_at_ = kNever;
}

bool Sender::Ready(Instant now) {
  if (reordering_ends_ <= now) FindLosses(now);
  if (timeout_at_ <= now) OnTimeout();
  if (ask_window_ || (MaySend() && (lost_ != 0 || (!AllSent() && WindowOpen())))) return true;
  if (timeout_at_ == kNever && !AllAcknowledged()) timeout_at_ = now + rtt_.Timeout(timeouts_);
  return false;
}

void Sender::Fill(SegmentWriter& out, Instant now) {
  if (ask_window_ && out.Fits()) {
    ask_window_ = false;
    out.Add(Command::kAskWindow);
  }
  for (auto segment = sent_.begin(); lost_ != 0; ++segment) {
    if (segment->fate != Fate::kLost) continue;
    if (!MaySend() || !out.Fits(segment->size)) return;
    Transmit(*segment, out, now);
  }
  // A sliver would take a whole place in the window.
  constexpr size_t kSliver = 256;
  const size_t unsent = bytes_.Size() - cut_;
  if (unsent == 0 || !WindowOpen() || !MaySend() || !out.Fits(std::min(unsent, kSliver))) return;
  if (sent_.empty() && now - last_sent_ > std::chrono::seconds(1)) congestion_.Restart();
  const auto size = static_cast<uint16_t>(std::min(unsent, out.Room()));
  sent_.push_back({.offset = offset_ + cut_, .first_ts = Timestamp(now), .size = size});
  ++lost_;
  ++next_;
  cut_ += size;
  Transmit(sent_.back(), out, now);
}

void Sender::Transmit(Sent& segment, SegmentWriter& out, Instant now) {
  const uint32_t sn = Oldest() + static_cast<uint32_t>(&segment - sent_.data());
  out.Add(Command::kPush, Timestamp(now), sn, bytes_.View().substr(segment.offset - offset_, segment.size));
  SetFate(segment, Fate::kInFlight);
  segment.order = ++transmissions_;
  segment.at = last_sent_ = now;
  if (2 * in_flight_ >= congestion_.Size()) filled_at_ = transmissions_;
  if (timeout_at_ == kNever) timeout_at_ = now + rtt_.Timeout(timeouts_);
  forced_ = false;
}

void Sender::SetFate(Sent& segment, Fate fate) {
  if (segment.fate == Fate::kInFlight) in_flight_ -= segment.Cost();
  if (segment.fate == Fate::kLost) --lost_;
  segment.fate = fate;
  if (fate == Fate::kInFlight) in_flight_ += segment.Cost();
  if (fate == Fate::kLost) ++lost_;
}

void Sender::Deliver(Sent& segment) {
  if (segment.fate == Fate::kDelivered) return;
  // Only a window that is being used has shown that it could be larger.
  if (segment.order > slowed_after_ && segment.order <= filled_at_) congestion_.Grow(segment.Cost());
  SetFate(segment, Fate::kDelivered);
  progress_ = true;
}

void Sender::Slide() {
  const auto kept = std::ranges::find_if(sent_, [](const Sent& segment) { return segment.fate != Fate::kDelivered; });
  const size_t done = kept == sent_.end() ? cut_ : kept->offset - offset_;
  bytes_.Consume(done);
  offset_ += done;
  cut_ -= done;
  sent_.erase(sent_.begin(), kept);
  if (bytes_.Empty() && sent_.capacity() > 4) sent_ = std::vector<Sent>();
}

void Sender::FindLosses(Instant now) {
  constexpr uint64_t kOvertakers = 3;
  const Duration reordering = rtt_.Reordering();
  reordering_ends_ = kNever;
  for (Sent& segment : sent_) {
    if (segment.fate != Fate::kInFlight || segment.order > newest_delivered_) continue;
    if (segment.order + kOvertakers > newest_delivered_ && now < segment.at + reordering) {
      reordering_ends_ = std::min(reordering_ends_, segment.at + reordering);
      continue;
    }
    SetFate(segment, Fate::kLost);
    if (segment.order <= slowed_after_) continue;
    congestion_.OnLoss();
    slowed_after_ = transmissions_;
    forced_ = true;
  }
}

// One timeout is often just a lost acknowledgement. After two, only what the timer forces leaves.
void Sender::OnTimeout() {
  timeout_at_ = kNever;
  ++unanswered_;
  if (++timeouts_ == 2 && !sent_.empty()) {
    congestion_.OnSilence();
    slowed_after_ = transmissions_;
  }
  if (sent_.empty()) {
    ask_window_ = true;
  } else {
    SetFate(sent_.front(), Fate::kLost);
    forced_ = true;
  }
}

}  // namespace troupe::net::kcp
