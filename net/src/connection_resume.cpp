// How a connection outlives its link. A new link begins as a Connection of its own, and when its greeting has shown
// whose it is, the two exchange links. The Scene keeps one id throughout.
#include <troupe/wire.pb.h>

#include "bridge.h"
#include "connection.h"
#include "hub.h"
#include "lobby.h"

namespace troupe::net {
namespace {

constexpr std::chrono::seconds kMostResumeDebt(10);

Status SessionGone(std::string why) { return {Code::kSessionGone, std::move(why)}; }
Status TooMuchMissed() { return SessionGone("more was missed than can be replayed"); }

}  // namespace

void Connection::BecomeResumable(std::chrono::milliseconds grace) {
  resume_ = std::make_unique<Resumption>();
  resume_->grace = grace;
  if (!dialed_) ++hub_.lobby.resumable_sessions;
}

void Connection::EndResumption() {
  if (!resume_) return;
  hub_.replay_bytes -= resume_->sent.Size();
  if (!dialed_) --hub_.lobby.resumable_sessions;
  if (state_ == State::kDetached) --hub_.lobby.detached_sessions;
  const ConnectionId redialer = resume_->redialer;
  resume_.reset();
  if (Connection* attempt = hub_.Find(redialer)) attempt->Drop();
}

void Connection::RotateToken() {
  resume_->former_token = std::exchange(resume_->token, {id, {hub_.Random(), hub_.Random()}});
}

void Connection::Keep(std::string_view frames) {
  resume_->sent.Append(frames);
  hub_.replay_bytes += frames.size();
  TrimReplay(hub_.replay_share);
}

void Connection::TrimReplay(size_t most) {
  if (!resume_) return;
  Replay& sent = resume_->sent;
  const size_t before = sent.Size();
  sent.Trim(most);
  hub_.replay_bytes -= before - sent.Size();
  if (state_ == State::kDetached && sent.Begin() > resume_->sent_when_lost) GiveUp(TooMuchMissed());
}

bool Connection::Forget(uint64_t position) {
  const size_t before = resume_->sent.Size();
  const bool valid = resume_->sent.Acknowledge(position);
  hub_.replay_bytes -= before - resume_->sent.Size();
  if (valid) resume_->peer_acknowledged = position;
  return valid;
}

void Connection::CountReceived(size_t bytes) {
  resume_->received += bytes;
  if (resume_->received - resume_->acknowledged >= Resumption::kAckBytes) return WriteAck();
  if (resume_->ack_due != kNever) return;
  resume_->ack_due = hub_.Now() + Resumption::kAckDelay;
  Schedule();
}

void Connection::WriteAck() {
  const uint64_t position = resume_->acknowledged = resume_->received;
  resume_->ack_due = kNever;
  WriteControl({FrameKind::kAck}, {reinterpret_cast<const char*>(&position), sizeof position});
}

// Each Ack must move forward, which bounds their number and lets them pass the limit on rate.
void Connection::OnAck(std::string_view body) {
  const auto position = Batch::Load<uint64_t>(body.data());
  const bool confirms = !std::exchange(resume_->confirmed, true);
  if (position + (confirms ? 1 : 0) <= resume_->peer_acknowledged || !Forget(position)) {
    End(RecordKind::kFault, {Code::kInvalidArgument, "an Ack must name the end of a frame that no earlier one did"});
  }
}

// The link is lost. False if the connection cannot go on without it.
bool Connection::Detach() {
  if (!resume_ || (state_ != State::kOpen && state_ != State::kClosing)) return false;
  if (resume_->last_chance <= hub_.Now()) return false;
  if (!resume_->last_word) hub_.BatchOf(*route_).Add(RecordKind::kDropped, id);
  state_ = State::kDetached;
  ++hub_.lobby.detached_sessions;
  LetGoOfLink();
  resume_->sent_when_lost = resume_->sent.End();
  resume_->ack_due = kNever;
  resume_->failures = 0;
  phase_deadline_ = std::min(After(hub_.Now(), resume_->grace), resume_->last_chance);
  if (dialed_) PlanRedial();
  Schedule();
  return true;
}

void Connection::GiveUp(const Status& status) {
  if (resume_->last_word) return Drop();
  End(RecordKind::kFinished, status);
  Drop();
}

void Connection::OnResumeDeadline(Instant now) {
  if (resume_->ack_due <= now) WriteAck();
  if (resume_->redial_due <= now) Redial();
}

// The wait is random from zero up, so that clients which were cut off together do not come back together.
void Connection::PlanRedial() {
  constexpr uint64_t kFirstMs = 200;
  constexpr uint64_t kLongestMs = 4000;
  const uint64_t most = std::min(kFirstMs << std::min(resume_->failures, 8U), kLongestMs);
  resume_->redial_due = hub_.Now() + std::chrono::milliseconds(hub_.Random() % most);
  Schedule();
}

void Connection::Redial() {
  Resumption& resume = *resume_;
  resume.redial_due = kNever;
  wire::Hello hello;
  hello.mutable_resume()->set_token(resume.token_bytes);
  hello.mutable_resume()->set_received(resume.received);
  hello.mutable_resume()->set_attempt(++resume.attempt);
  Connection& attempt = hub_.Create();
  resume.redialer = attempt.id;
  attempt.StartDial(resume.urls[resume.failures % resume.urls.size()], resume.source, hello);
  attempt.dial_->resumes = id;
}

void Connection::OnRedialFailed(const Status& status) {
  if (state_ != State::kDetached) return;
  resume_->redialer = 0;
  const uint32_t code = status.code;
  const bool passing = code == Code::kUnavailable || code == Code::kResourceExhausted ||
                       code == Code::kDeadlineExceeded || code == Code::kAborted;
  if (!passing) return GiveUp(status);
  ++resume_->failures;
  PlanRedial();
}

void Connection::Reconnect(std::string_view url) {
  if (!resume_ || !dialed_) return;
  if (!url.empty()) {
    std::erase_if(resume_->urls, [&](const Url& known) { return known.ToString() == url; });
    resume_->urls.insert(resume_->urls.begin(), Url::Parse(url));
  }
  hub_.WriteGathered(*this);
  Detach();
  if (state_ != State::kDetached) return;
  if (Connection* attempt = hub_.Find(resume_->redialer)) attempt->Drop();
  resume_->failures = 0;
  Redial();
}

// Links change hands outside their events. Meanwhile, what followed the greeting is held.
void Connection::BeginTakeover(std::string_view greeting) {
  state_ = State::kKnocking;
  hub_.PostTask([id = id, greeting = std::string(greeting)](Hub& hub) {
    Connection* fresh = hub.Find(id);
    if (fresh == nullptr || fresh->state_ != State::kKnocking) return;
    fresh->dialed_ ? fresh->HandToClient(greeting) : fresh->HandToServer(greeting);
  });
}

void Connection::HandToServer(std::string_view greeting) {
  wire::Hello hello;
  ParseBody(greeting, hello);
  const std::optional<ResumeToken> token = ResumeToken::Parse(hello.resume().token());
  Hub* home = token ? hub_.lobby.HubOf(token->id) : nullptr;
  if (home != nullptr && home != &hub_) {
    const std::string first = OutFrame({FrameKind::kHello}, greeting).ToString().append(unframed_.View());
    Bridge::Lend(hub_, *home, std::exchange(link_, {}), first);
    return Drop();
  }
  Connection* old = home != nullptr ? hub_.Find(token->id) : nullptr;
  Resumption* resume = old != nullptr && !old->dialed_ ? old->resume_.get() : nullptr;
  const bool present = resume != nullptr && resume->token.Matches(*token);
  if (!present && (resume == nullptr || resume->confirmed || !resume->former_token.Matches(*token))) {
    return Close(SessionGone("the session has ended, or the token is not its own"));
  }
  if (hello.resume().attempt() < resume->attempt) return Close({Code::kAborted, "a later attempt came first"});
  if (resume->paid_until > hub_.Now() + kMostResumeDebt) return Close({Code::kResourceExhausted, "resuming too often"});
  resume->paid_until = std::max(resume->paid_until, hub_.Now()) + std::chrono::seconds(1);
  if (!old->CanReplayFrom(hello.resume().received())) return Close(TooMuchMissed());
  resume->attempt = hello.resume().attempt();
  resume->confirmed = false;
  if (present) old->RotateToken();
  old->wants_time_ = wants_time_;
  old->TakeLinkOf(*this);
}

void Connection::HandToClient(std::string_view greeting) {
  wire::Welcome welcome;
  ParseBody(greeting, welcome);
  Connection* old = hub_.Find(dial_->resumes);
  if (old == nullptr || old->state_ != State::kDetached) return Drop();
  old->resume_->redialer = 0;
  if (!old->CanReplayFrom(welcome.received())) return Close(TooMuchMissed());
  old->resume_->token_bytes = welcome.resume_token();
  if (welcome.has_time_us()) old->time_due_ = hub_.Now();
  old->TakeLinkOf(*this);
}

// If it cannot, the session is over.
bool Connection::CanReplayFrom(uint64_t position) {
  if (position >= resume_->sent.Begin() && Forget(position)) return true;
  GiveUp(TooMuchMissed());
  return false;
}

void Connection::TakeLinkOf(Connection& fresh) {
  const State before = std::exchange(state_, State::kOpen);
  if (before == State::kDetached) --hub_.lobby.detached_sessions;
  std::swap(link_, fresh.link_);
  std::swap(unsent_, fresh.unsent_);
  std::swap(unframed_, fresh.unframed_);
  std::swap(reading_, fresh.reading_);
  std::swap(at_eof_, fresh.at_eof_);
  link_.ReportTo(this);
  fresh.link_.ReportTo(&fresh);
  fresh.close_counted_ = true;
  if (before == State::kOpen) {
    fresh.ShedUnsent();
    fresh.Close({Code::kReplaced, "the session has resumed on another connection"});
  } else {
    fresh.Drop();
  }

  hold_ = Hold::kNone;
  phase_deadline_ = backlog_deadline_ = resume_->redial_due = resume_->ack_due = kNever;
  heard_ = hub_.Now();
  resume_->acknowledged = resume_->received;
  dialed_ ? WriteAck() : WriteWelcome();
  if (resume_->sent.Size() != 0) Write(resume_->sent.View());
  if (resume_->last_word) return Close(Status(*resume_->last_word), true);

  if (before == State::kOpen) hub_.BatchOf(*route_).Add(RecordKind::kDropped, id);
  Tell(RecordKind::kResumed, 0, link_->RemotePeer());
  Schedule();
  ConsumeUnframed();
  UpdateReading();
}

}  // namespace troupe::net
