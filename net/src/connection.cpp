#include "connection.h"

#include <troupe/wire.pb.h>

#include "hub.h"
#include "lobby.h"

namespace troupe::net {

Connection::~Connection() {
  hub_.deadlines.Set(*this, kNever);
  if (in_lobby_) hub_.lobby.Leave(peer_);
}

void Connection::Attach(std::unique_ptr<Link> link) {
  link_ = std::move(link);
  peer_ = link_->RemotePeer();
  heard_ = hub_.Now();
  hub_.lobby.LinkOpened();
  hub_.stats.connections.Add();
  link_->Start(*this);
}

void Connection::Accept(std::unique_ptr<Link> link) {
  Attach(std::move(link));
  hub_.stats.accepted.Add();
  if (link_->IsProxied()) peer_ = Peer::Loopback();  // Until Hello: all of a proxy's clients have its address.
  if (const auto refusal = hub_.lobby.Enter(peer_)) {
    // Closing with the Hello unread resets the link and may lose the Close, so a few stay until the peer has read it.
    constexpr size_t kMostTurnedAway = 32;
    turned_away_ = true;
    Close(*refusal);
    if (++hub_.turned_away > kMostTurnedAway) Drop();
    return;
  }
  in_lobby_ = true;
  phase_deadline_ = After(heard_, hub_.limits.hello_timeout);
  Schedule();
}

void Connection::Dial(DialRequest request) {
  dialed_ = true;
  route_ = &hub_.OpenRoute(std::move(request.sink));
  phase_deadline_ = After(hub_.Now(), hub_.limits.hello_timeout);
  Schedule();
  auto on_dialed = [this, token = std::move(request.token)](std::unique_ptr<Link> link, const std::string& error) {
    if (state_ != State::kGreeting) return;
    if (!link) return End(RecordKind::kFinished, {Code::kUnavailable, error});
    Attach(std::move(link));
    wire::Hello hello;
    hello.set_version(kWireVersion);
    hello.set_token(token);
    WriteControl({FrameKind::kHello}, hello.SerializeAsString());
  };
  dial_ = std::make_unique<PendingDial>(hub_.OwnThread().Dial(request.url, request.source, on_dialed), request.ticket);
}

void Connection::WriteControl(FrameFields fields, std::string_view body) {
  hub_.WriteGathered(*this);
  Write(OutFrame(fields, body).ToString());
}

void Connection::Write(std::string_view frames) {
  if (state_ >= State::kClosing) return;
  const size_t sent = unsent_.Empty() ? link_->Write(frames) : 0;
  hub_.stats.sent_bytes.Add(sent);
  if (sent == frames.size()) return;
  unsent_.Append(frames, sent);
  hub_.stats.outbound_backlog_bytes.Add(frames.size() - sent);
  unsent_peak_ = std::max(unsent_peak_, unsent_.Size());
  if (unsent_.Size() > hub_.limits.outbound_bytes && backlog_deadline_ == kNever) {
    unsent_peak_ = unsent_.Size();
    backlog_deadline_ = After(hub_.Now(), hub_.limits.outbound_grace);
    Schedule();
    UpdateReading();
  }
}

void Connection::OnWritable() {
  if (state_ == State::kGone) return;
  const size_t sent = unsent_.Empty() ? 0 : link_->Write(unsent_.View());
  unsent_.Consume(sent);
  hub_.stats.sent_bytes.Add(sent);
  hub_.stats.outbound_backlog_bytes.Subtract(sent);
  if (backlog_deadline_ != kNever && unsent_.Size() <= hub_.limits.outbound_bytes) {
    backlog_deadline_ = kNever;
    UpdateReading();
  }
  if (state_ != State::kClosing) return;
  if (patient_ && sent != 0) phase_deadline_ = After(hub_.Now(), hub_.limits.close_timeout);
  AfterWrite();
}

// While closing: the link lingers until the peer closes too, since closing on unread input would reset it.
void Connection::AfterWrite() {
  if (!unsent_.Empty()) return;
  link_->ShutdownWrite();
  if (at_eof_ && link_->Flushed()) Drop();
}

// Ends the input. A Scene that knows the connection is told, and closes it after the answers that it has ready.
void Connection::End(RecordKind how, const Status& status) {
  if (state_ >= State::kEnded) return;
  CountClose(status.code);
  if (state_ == State::kGreeting) {
    if (dial_) hub_.BatchOf(*route_).Add(RecordKind::kDialFailed, id, dial_->ticket, EncodeStatus(status));
    if (route_ != nullptr) hub_.CloseRoute(*std::exchange(route_, nullptr));
    return how == RecordKind::kFault && link_ ? Close(status) : Drop();
  }
  hub_.BatchOf(*route_).Add(how, id, 0, EncodeStatus(status));
  state_ = State::kEnded;
  hold_ = Hold::kNone;
  phase_deadline_ = kNever;
  DropUnframed(unframed_.Size());
  UpdateReading();
}

void Connection::Close(const Status& status, bool patient) {
  if (state_ >= State::kClosing) return;
  if (!link_) return Drop();
  CountClose(status.code);
  WriteControl({FrameKind::kClose}, EncodeStatus(status));
  state_ = State::kClosing;
  hold_ = Hold::kNone;
  patient_ = patient;
  backlog_deadline_ = kNever;
  phase_deadline_ = After(hub_.Now(), hub_.limits.close_timeout);
  DropUnframed(unframed_.Size());
  Schedule();
  UpdateReading();
  AfterWrite();
}

void Connection::Evict(const char* why) {
  if (state_ == State::kClosing) return Drop();
  const Status status{Code::kResourceExhausted, why};
  hub_.WriteGathered(*this);
  hub_.stats.outbound_backlog_bytes.Subtract(unsent_.Size());
  unsent_.Shed();
  hub_.stats.outbound_backlog_bytes.Add(unsent_.Size());
  End(RecordKind::kFault, status);
  Close(status);
}

void Connection::Release() {
  if (route_ == nullptr) return;
  Close({Code::kUnavailable, "the Scene is gone"});
  hub_.stats.inbound_backlog_bytes.Subtract(std::exchange(waiting_bytes_, 0));
  hub_.CloseRoute(*std::exchange(route_, nullptr));
  hub_.ReapLater(id);
}

void Connection::OnShutdown() {
  if (state_ == State::kGreeting && !dialed_) Close(Lobby::ShuttingDown());
}

void Connection::AbandonDial() {
  if (!dial_) return;
  End(RecordKind::kFinished, {Code::kCancelled, {}});
  Drop();
}

void Connection::CountClose(uint32_t code) {
  if (!std::exchange(close_counted_, true)) hub_.stats.closes.Add(code);
}

void Connection::Drop() {
  if (state_ == State::kGone) return;
  state_ = State::kGone;
  hold_ = Hold::kNone;
  DropUnframed(unframed_.Size());
  hub_.stats.outbound_backlog_bytes.Subtract(unsent_.Size());
  unsent_ = {};
  hub_.deadlines.Set(*this, kNever);
  hub_.ReapLater(id);
}

bool Connection::Reap() {
  if (state_ != State::kGone) return false;
  dial_.reset();
  if (link_) {
    link_.reset();
    if (turned_away_) --hub_.turned_away;
    hub_.stats.connections.Subtract();
    hub_.lobby.LinkClosed();
  }
  return route_ == nullptr;
}

void Connection::OnDeadline() {
  const Instant now = hub_.Now();
  if (phase_deadline_ <= now) {
    phase_deadline_ = kNever;
    if (state_ == State::kClosing) return Drop();
    if (state_ == State::kGreeting) {
      End(RecordKind::kFault, {Code::kDeadlineExceeded, dialed_ ? "no Welcome came in time" : "no Hello came in time"});
    } else if (hold_ == Hold::kRate) {
      rate_.Refill(now, hub_.limits);
      ConsumeUnframed();
      UpdateReading();
    }
  }
  if (backlog_deadline_ <= now) CheckBacklog(now);
  if (state_ == State::kOpen || state_ == State::kEnded) CheckSilence(now);
  Schedule();
}

// A burst may stay over the limit for as long as the peer is working it off.
void Connection::CheckBacklog(Instant now) {
  if (unsent_peak_ - unsent_.Size() <= hub_.limits.outbound_bytes / 32) {
    return Evict("too much is waiting for this connection to read it");
  }
  unsent_peak_ = unsent_.Size();
  backlog_deadline_ = After(now, hub_.limits.outbound_grace);
}

// Pings go on while we are not listening, so that the peer does not find us silent, and we find out if it has gone.
void Connection::CheckSilence(Instant now) {
  // A Ping that is far overdue means that this thread was stalled, and the peer's frames may be waiting unread.
  const Instant ping_due = After(std::max(heard_, pinged_), hub_.limits.ping_after);
  if (now - ping_due > std::chrono::seconds(1)) heard_ += now - ping_due;
  if (state_ == State::kOpen && (reading_ || link_->Broken()) && After(heard_, hub_.limits.silence_timeout) <= now) {
    const Status status{Code::kDeadlineExceeded, "the connection has been silent for too long"};
    End(RecordKind::kFinished, status);
    Close(status);
  } else if (ping_due <= now) {
    pinged_ = now;
    WriteControl({FrameKind::kPing});
  }
}

Instant Connection::NextDeadline() const {
  if (state_ == State::kGone) return kNever;
  Instant next = std::min(phase_deadline_, backlog_deadline_);
  if (state_ == State::kOpen || state_ == State::kEnded) {
    next = std::min(next, After(std::max(heard_, pinged_), hub_.limits.ping_after));
  }
  if (state_ == State::kOpen && reading_) next = std::min(next, After(heard_, hub_.limits.silence_timeout));
  return next;
}

// Deadlines that move later are left to fire early, so that traffic never touches the heap. They are rounded up so
// that many connections share a wake-up.
void Connection::Schedule() {
  using Quantum = std::chrono::duration<int64_t, std::ratio<1, 100>>;
  const Instant next = NextDeadline();
  if (next >= kNever - Quantum(1)) return;
  const Instant due = std::chrono::ceil<Quantum>(next);
  if (due < hub_.deadlines.DueOf(*this)) hub_.deadlines.Set(*this, due);
}

}  // namespace troupe::net
