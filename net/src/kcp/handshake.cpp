#include "handshake.h"

#include "congestion.h"

namespace troupe::net::kcp {
namespace {

// `purpose` keeps a value made for one use from serving another.
std::string About(Type purpose, const Path& path) {
  return Pack(purpose, path.remote.ip, path.remote.port, path.local, path.scope);
}

}  // namespace

std::string Doorman::Answer(const Packet& knock, const Path& from, bool listening, Instant now) const {
  if (knock.Size() < kKnockBytes) return {};
  if (knock.body[0] != kVersion) return Pack(Type::kRefuse, knock.id, Refusal::kOtherVersion);
  if (knock.body[1] != (secured_ ? 1 : 0)) return Pack(Type::kRefuse, knock.id, Refusal::kOtherScheme);
  if (!listening) return Pack(Type::kRefuse, knock.id, Refusal::kNotListening);
  const uint32_t issued = Seconds(now);
  const Ticket ticket = TicketFor(from, knock.id, issued);
  return Pack(Type::kCookie, knock.id, ticket.id, issued, ticket.key);
}

std::optional<Ticket> Doorman::Admit(const Packet& connect, const Path& from, Instant now) const {
  uint64_t nonce = 0;
  uint32_t issued = 0;
  Key key;
  std::string_view body = connect.body;
  if (!Unpack(body, nonce, issued, key) || Seconds(now) - issued >= kCookieLife.count()) return std::nullopt;
  const Ticket ticket = TicketFor(from, nonce, issued);
  if (!Same(ticket.key, key) || ticket.id != connect.id) return std::nullopt;
  return ticket;
}

uint64_t Doorman::Challenge(Id id, uint32_t moves, const Path& to) const {
  uint64_t challenge = 0;
  std::memcpy(&challenge, Mac(secret_, About(Type::kChallenge, to) + Pack(id, moves)).data(), sizeof challenge);
  return challenge;
}

uint32_t Doorman::Seconds(Instant now) const {
  return static_cast<uint32_t>(std::chrono::floor<std::chrono::seconds>(now - epoch_).count());
}

Ticket Doorman::TicketFor(const Path& from, uint64_t nonce, uint32_t issued) const {
  const auto mac = Mac(secret_, About(Type::kCookie, from) + Pack(nonce, issued));
  std::string_view bytes(mac.data(), mac.size());
  Ticket ticket;
  Unpack(bytes, ticket.id, ticket.key);
  return ticket;
}

void Greeting::Receive(const Packet& packet) {
  if (Due() == kNever) return;
  std::string_view body = packet.body;
  if (ticket_ && packet.id == ticket_->id) {
    accepted_ = packet.type == Type::kAccept;
    // The cookie is stale, or our address has changed. Waiting for the timer keeps this from becoming a loop.
    if (packet.type == Type::kUnknown) ticket_.reset();
  } else if (!ticket_ && packet.id == nonce_) {
    if (Refusal refusal{}; packet.type == Type::kRefuse && Unpack(body, refusal)) OnRefusal(refusal);
    if (Ticket ticket; packet.type == Type::kCookie && Unpack(body, ticket.id, issued_, ticket.key)) {
      ticket_ = ticket;
      tries_ = 0;
      due_ = Instant::min();
    }
  }
}

void Greeting::OnRefusal(Refusal refusal) {
  if (refusal == Refusal::kOtherVersion) {
    failure_ = "the server speaks another version of the KCP connection layer";
  } else if (refusal == Refusal::kOtherScheme) {
    failure_ = secured_ ? "the server expects kcp://, not kcps://" : "the server expects kcps://, not kcp://";
  } else {
    failure_ = "the server is not taking connections";
  }
}

void Greeting::Flush(Instant now, Outlet& out) {
  if (Due() > now) return;
  due_ = now + RoundTrip().Timeout(tries_++ / 2);
  if (ticket_) return out.Send(Pack(Type::kConnect, ticket_->id, nonce_, issued_, ticket_->key));
  std::string knock = Pack(Type::kKnock, nonce_, kVersion, static_cast<uint8_t>(secured_));
  knock.resize(kKnockBytes);
  out.Send(knock);
}

}  // namespace troupe::net::kcp
