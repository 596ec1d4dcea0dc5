#include "connection.h"

#include "hub.h"
#include "lobby.h"

namespace troupe::net {

Connection::~Connection() {
  hub_.deadlines.Set(*this, kNever);
  if (in_lobby_) hub_.lobby.Leave(peer_);
}

void Connection::TellBytes(RecordKind kind, uint32_t extra, std::string_view payload) {
  hub_.BatchOf(*route_).Add(kind, id, extra, payload);
}

void Connection::Send(std::string_view frames) {
  if (resume_ && !resume_->last_word) Keep(frames);
  Write(frames);
}

void Connection::WriteControl(FrameFields fields, std::string_view body) {
  hub_.WriteGathered(*this);
  Write(OutFrame(fields, body).ToString());
}

void Connection::Write(std::string_view frames) {
  if (state_ >= State::kClosing || !link_) return;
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
  if (dial_ || route_ == nullptr) {
    Connection* resumed = dial_ ? hub_.Find(dial_->resumes) : nullptr;
    if (route_ != nullptr) {
      TellBytes(RecordKind::kDialFailed, dial_->request.ticket, EncodeStatus(status));
      hub_.CloseRoute(*std::exchange(route_, nullptr));
    }
    // The server may have taken the link for a resumed session, which a Close would end.
    const bool tell_peer = how == RecordKind::kFault && link_ && !(dial_ && dial_->resumes != 0);
    tell_peer ? Close(status) : Drop();
    if (resumed != nullptr) resumed->OnRedialFailed(status);
    return;
  }
  TellBytes(how, 0, EncodeStatus(status));
  EndResumption();
  state_ = State::kEnded;
  hold_ = Hold::kNone;
  phase_deadline_ = kNever;
  DropUnframed(unframed_.Size());
  UpdateReading();
}

void Connection::Close(const Status& status, bool patient) {
  if (state_ >= State::kClosing) return;
  hub_.WriteGathered(*this);
  CountClose(status.code);
  if (resume_ && !resume_->last_word) {
    resume_->last_word = status;
    resume_->last_chance = After(hub_.Now(), resume_->grace);
  }
  if (state_ == State::kDetached) return;
  if (!link_) return Drop();
  WriteControl({FrameKind::kClose}, EncodeStatus(status));
  state_ = State::kClosing;
  hold_ = Hold::kNone;
  patient_ = patient;
  backlog_deadline_ = kNever;
  phase_deadline_ = After(hub_.Now(), hub_.limits.close_timeout);
  Discard({});
  Schedule();
  UpdateReading();
  AfterWrite();
}

void Connection::Evict(const char* why) {
  if (state_ == State::kClosing) return Drop();
  const Status status{Code::kResourceExhausted, why};
  hub_.WriteGathered(*this);
  ShedUnsent();
  End(RecordKind::kFault, status);
  Close(status);
}

void Connection::ShedUnsent() {
  hub_.stats.outbound_backlog_bytes.Subtract(unsent_.Size());
  unsent_.Shed();
  hub_.stats.outbound_backlog_bytes.Add(unsent_.Size());
}

void Connection::Release() {
  if (route_ == nullptr) return;
  Close({Code::kUnavailable, "the Scene is gone"});
  hub_.stats.inbound_backlog_bytes.Subtract(std::exchange(waiting_bytes_, 0));
  hub_.CloseRoute(*std::exchange(route_, nullptr));
  hub_.ReapLater(id);
}

void Connection::OnShutdown() {
  if (state_ == State::kGreeting && !dialed_) Close(ShuttingDown());
}

void Connection::AbandonDial() {
  if (!dial_) return;
  End(RecordKind::kFinished, {Code::kCancelled, {}});
  Drop();
}

void Connection::CountClose(uint32_t code) {
  if (!std::exchange(close_counted_, true)) hub_.stats.closes.Add(code);
}

void Connection::LetGoOfLink() {
  if (link_) hub_.Bury(std::exchange(link_, {}));
  hold_ = Hold::kNone;
  backlog_deadline_ = kNever;
  DropUnframed(unframed_.Size());
  hub_.stats.outbound_backlog_bytes.Subtract(unsent_.Size());
  unsent_ = {};
}

void Connection::Drop() {
  if (state_ == State::kGone) return;
  EndResumption();
  state_ = State::kGone;
  LetGoOfLink();
  StopBeingGuest();
  hub_.deadlines.Set(*this, kNever);
  hub_.ReapLater(id);
}

bool Connection::Reap() {
  if (state_ != State::kGone) return false;
  dial_.reset();
  return route_ == nullptr;
}

void Connection::OnDeadline() {
  const Instant now = hub_.Now();
  if (phase_deadline_ <= now) {
    phase_deadline_ = kNever;
    if (state_ == State::kClosing) {
      if (!Detach()) Drop();
    } else if (state_ == State::kDetached) {
      GiveUp({Code::kSessionGone, "the connection was lost, and not resumed in time"});
    } else if (state_ == State::kGreeting) {
      End(RecordKind::kFault, {Code::kDeadlineExceeded, dialed_ ? "no Welcome came in time" : "no Hello came in time"});
    } else if (hold_ == Hold::kRate) {
      rate_.Refill(now, hub_.limits);
      ConsumeUnframed();
      UpdateReading();
    }
  }
  if (backlog_deadline_ <= now) CheckBacklog(now);
  if (resume_) OnResumeDeadline(now);
  if (state_ == State::kOpen && time_due_ <= now) AskTime(now);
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
    if (Detach()) return;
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
  if (resume_) next = std::min({next, resume_->ack_due, resume_->redial_due});
  if (state_ == State::kOpen) next = std::min(next, time_due_);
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
