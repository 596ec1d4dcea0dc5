#include <troupe/proto/frame.h>

#include "channel.h"

namespace troupe::net::kcp {

void Channel::Receive(const Packet& packet, Instant now) {
  if (gone_) return;
  if (packet.type == Type::kUnknown && role_ == Role::kClient) return Doubt(now);
  Buffer buffer;
  if (const auto opened = Open(packet, buffer)) Handle(*opened, now);
}

bool Channel::ReceiveFromElsewhere(const Packet& packet, uint64_t challenge, Outlet& there, Instant now) {
  if (gone_ || !Established()) return false;
  Buffer buffer;
  const auto opened = Open(packet, buffer);
  if (!opened) return false;
  if (opened->type == Type::kProof && Verify(Type::kProof, opened->body) == challenge) {
    stream_.Resend();
    return true;
  }
  // Where it came from matters only if anyone could have written it.
  if (dtls_ || opened->type == Type::kClose) Handle(*opened, now);
  const bool short_enough = Overhead() + sizeof challenge <= packet.Size();
  if (!gone_ && short_enough && opened->type != Type::kChallenge) Send(Type::kChallenge, Pack(challenge), there);
  return false;
}

// What the peer said, or nothing if a secured connection cannot believe it.
std::optional<Packet> Channel::Open(const Packet& packet, Buffer& buffer) {
  if (!dtls_ || (!dtls_->Established() && packet.type == Type::kClose)) return packet;
  if (packet.type != Type::kSecured) return std::nullopt;
  if (!dtls_->Established()) doubt_due_ = kNever;
  Packet inner{.id = packet.id, .body = dtls_->Open(packet.body, buffer, out_)};
  if (!Unpack(inner.body, inner.type)) return std::nullopt;
  return inner;
}

void Channel::Handle(const Packet& packet, Instant now) {
  doubt_due_ = kNever;
  switch (packet.type) {
    case Type::kStream:
      return stream_.Receive(packet.body, now, *this);
    case Type::kUnreliable:
      return OnUnreliable(packet.body);
    case Type::kChallenge:
      return OnChallenge(packet.body);
    case Type::kEnd:
    case Type::kEnded:
    case Type::kClose:
      return OnSigned(packet.type, packet.body);
    default:
      return;
  }
}

void Channel::OnUnreliable(std::string_view body) {
  constexpr size_t kShortest = kFrameHeadBytes + FieldBytes(FrameKind::kMessage);
  uint64_t number = 0;
  if (!Unpack(body, number)) return;
  for (; reading_ && !end_raised_ && body.size() >= kShortest; ++number) {
    const FrameHead head(&body.front());
    if (head.kind != FrameKind::kMessage || head.Total() < kShortest || head.Total() > body.size()) return;
    const Frame frame(&body.front());
    if (newest_.Admit(frame.type, number)) events_->OnUnreliable(frame.whole);
    body.remove_prefix(head.Total());
  }
}

void Channel::OnChallenge(std::string_view body) {
  uint64_t challenge = 0;
  if (role_ != Role::kClient || !Unpack(body, challenge)) return;
  SendSigned(Type::kProof, challenge);
  // An unsecured server has dropped whatever came from the new address.
  if (std::exchange(last_challenge_, challenge) != challenge && !dtls_) stream_.Resend();
}

void Channel::OnSigned(Type type, std::string_view body) {
  const auto value = Verify(type, body);
  if (!value) return;
  if (type == Type::kEnded) {
    end_acknowledged_ = end_tries_ != 0;
    end_due_ = kNever;
    return;
  }
  if (!peer_end_) peer_end_ = static_cast<uint32_t>(*value);
  if (type == Type::kClose) {
    gone_ = true;
  } else {
    stream_.TellWindow();  // So that the last acknowledgements do not wait.
    SendSigned(Type::kEnded, *value);
  }
}

std::optional<uint64_t> Channel::Verify(Type type, std::string_view body) const {
  const Role peer = role_ == Role::kClient ? Role::kServer : Role::kClient;
  uint64_t value = 0;
  Key tag;
  if (!Unpack(body, value, tag) || !Same(tag, Tag(ticket_.key, Pack(type, peer, value)))) return std::nullopt;
  return value;
}

void Channel::RaiseEvents() {
  stream_.Drain(*this);
  const bool roomy = wants_room_ && (gone_ || stream_.Outgoing().Roomy());
  const bool flushed = wants_flushed_ && AllAcknowledged();
  if (roomy) wants_room_ = false;
  if (flushed) wants_flushed_ = false;
  if (roomy || flushed) events_->OnWritable();

  const bool whole = peer_end_ == stream_.Incoming().Una();
  if ((whole || gone_) && reading_ && stream_.Incoming().Drained() && !std::exchange(end_raised_, true)) {
    events_->OnEnd(whole);
  }
}

}  // namespace troupe::net::kcp
