#include "channel.h"

namespace troupe::cluster {
namespace {

// A busy link keeps a modest buffer from step to step.
void Drop(net::Bytes& bytes, size_t count) {
  constexpr size_t kMostKeptBytes = size_t{512} << 10;
  count == bytes.Size() && bytes.Capacity() <= kMostKeptBytes ? bytes.Clear() : bytes.Consume(count);
}

}  // namespace

Channel::Channel(std::unique_ptr<net::Link> link, Instant now, std::atomic<bool>& stirred, OnPacket on_packet)
    : stirred_(stirred), on_packet_(std::move(on_packet)), last_heard_(now), link_(std::move(link)) {
  link_->Start(*this);
}

void Channel::Flush() {
  if (!out.Empty() && !blocked_) {
    const size_t taken = link_->Write(out.View());
    blocked_ = taken < out.Size();
    Drop(out, taken);
  }
  if (out.Empty() && std::exchange(finishing_, false)) link_->ShutdownWrite();
}

void Channel::Fail(std::string why) {
  if (failure_.empty()) failure_ = std::move(why);
}

Instant Channel::LastHeard(Instant now) {
  if (greeted && std::exchange(heard_, false)) last_heard_ = now;
  return last_heard_;
}

void Channel::OnWritable() {
  stirred_ = true;
  blocked_ = false;
}

void Channel::OnEnd(bool /*clean*/) {
  stirred_ = true;
  Fail("the other side closed it");
}

void Channel::OnBytes(std::string_view bytes) {
  stirred_ = true;
  if (!failure_.empty()) return;
  heard_ = true;
  if (in_.Empty()) return in_.Append(bytes.substr(Take(bytes)));
  in_.Append(bytes);
  Drop(in_, Take(in_.View()));
}

size_t Channel::Take(std::string_view bytes) {
  std::string_view rest = bytes;
  for (Packet packet; failure_.empty();) {
    const Parsed parsed = Parse(rest, greeted ? kMostPacketBytes : kMostHelloBytes, packet);
    if (parsed == Parsed::kIncomplete) break;
    if (parsed == Parsed::kInvalid) Fail("it sent an invalid packet");
    if (parsed == Parsed::kPacket) on_packet_(*this, packet);
  }
  return bytes.size() - rest.size();
}

}  // namespace troupe::cluster
