#include "channel.h"

namespace troupe::net::kcp {

Channel::Channel(Role role, const Ticket& ticket, tls::Ssl ssl, Outlet& out)
    : ticket_(ticket),
      out_(out),
      dtls_(ssl ? std::make_unique<Dtls>(std::move(ssl), ticket.id) : nullptr),
      stream_(static_cast<uint32_t>(ticket.id)),
      role_(role) {}

void Channel::Start(LinkEvents& events) {
  events_ = &events;
  reading_ = true;
}

size_t Channel::Write(std::string_view bytes) {
  const size_t taken = gone_ || ending_ ? bytes.size() : stream_.Write(bytes);
  wants_room_ = taken < bytes.size();
  return taken;
}

bool Channel::WriteUnreliable(std::string_view frame) {
  if (!Established() || sizeof unreliable_count_ + frame.size() > MostBodyBytes()) return false;
  if (gone_ || ending_) return true;
  if (unreliable_.Size() + frame.size() > MostBodyBytes()) SendUnreliable();
  ++unreliable_count_;
  if (unreliable_.Empty()) unreliable_.Append(Pack(unreliable_count_));
  unreliable_.Append(frame);
  return true;
}

bool Channel::Flushed() const {
  wants_flushed_ = !AllAcknowledged();
  return !wants_flushed_;
}

void Channel::Charge(Budget::Share& sending, Budget::Share& receiving) {
  sending.Set(stream_.Outgoing().HeldBytes());
  receiving.Set(stream_.Incoming().HeldSegments() * kMostBytesIn);
  stream_.SetFrugal(sending.Short(), receiving.Short());
}

bool Channel::AllAcknowledged() const {
  return gone_ || (stream_.Outgoing().AllAcknowledged() && ending_ == end_acknowledged_);
}

std::string Channel::Failure() const {
  return dtls_ && !dtls_->Failure().empty() ? dtls_->Failure() : "the peer closed the connection";
}

Instant Channel::Flush(Instant now) {
  const Instant handshake_due = dtls_ && !gone_ ? dtls_->Handshake(now, out_) : kNever;
  if (dtls_ && !dtls_->Failure().empty()) gone_ = true;
  CheckDoubt(now);
  if (events_ != nullptr) RaiseEvents();
  if (gone_) return kNever;
  if (!Established()) return std::min(handshake_due, doubt_due_);
  SendData(now);
  SendEnd(now);
  return std::min({stream_.Due(), end_due_, doubt_due_});
}

void Channel::Close(Instant now) {
  if (gone_) return;
  if (Established()) SendData(now);
  // A stream that is cut short claims a segment that will never come.
  SendSigned(Type::kClose, stream_.Outgoing().NextNumber() + (stream_.Outgoing().AllSent() ? 0U : 1U));
  gone_ = true;
}

void Channel::Doubt(Instant now) {
  if (doubt_due_ != kNever) return;
  doubt_due_ = now;
  doubt_tries_ = 0;
}

void Channel::CheckDoubt(Instant now) {
  constexpr uint8_t kQuestions = 10;
  if (doubt_due_ > now) return;
  if (doubt_tries_++ == kQuestions) gone_ = true;
  stream_.AskWindow();
  doubt_due_ = now + std::max<Duration>(std::chrono::milliseconds(100), stream_.Outgoing().Rtt().Timeout() / 2);
}

void Channel::SendData(Instant now) {
  Buffer body;
  while (const size_t size = stream_.Next({body.data(), MostBodyBytes()}, now)) {
    Send(Type::kStream, {body.data(), size}, out_);
  }
  if (!unreliable_.Empty()) SendUnreliable();
}

void Channel::SendUnreliable() {
  Send(Type::kUnreliable, unreliable_.View(), out_);
  unreliable_ = {};
}

void Channel::SendEnd(Instant now) {
  const Sender& sender = stream_.Outgoing();
  if (!ending_ || end_acknowledged_ || !sender.AllSent() || (end_tries_ != 0 && end_due_ > now)) return;
  SendSigned(Type::kEnd, sender.NextNumber());
  end_due_ = now + sender.Rtt().Timeout(end_tries_++);
}

void Channel::SendSigned(Type type, uint64_t value) {
  Send(type, Pack(value, Tag(ticket_.key, Pack(type, role_, value))), out_);
}

// Of a secured connection, only the CLOSE of an unfinished handshake gets here before there are keys.
void Channel::Send(Type type, std::string_view body, Outlet& out) {
  const bool sealed = dtls_ && dtls_->Established();
  Buffer buffer;
  size_t size = (sealed ? Pack(type) : Pack(type, ticket_.id)).copy(buffer.data(), kPrefixBytes);
  size += body.copy(buffer.data() + size, body.size());
  sealed ? dtls_->Seal({buffer.data(), size}, out) : out.Send({buffer.data(), size});
}

}  // namespace troupe::net::kcp
