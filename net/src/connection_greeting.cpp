// How a connection begins: Hello and Welcome, on both sides, and the exchange of clocks that follows.
#include <spdlog/fmt/fmt.h>
#include <troupe/wire.pb.h>

#include "connection.h"
#include "hub.h"
#include "lobby.h"

namespace troupe::net {
namespace {

using Microseconds = std::chrono::microseconds;

int64_t ToWire(Instant time) { return std::chrono::floor<Microseconds>(time).time_since_epoch().count(); }

// A peer's figure is clamped, so that no sum of times overflows.
Instant FromWire(int64_t time) {
  constexpr int64_t kCentury = int64_t{100} * 365 * 86400 * 1'000'000;
  return Instant(Microseconds(std::clamp<int64_t>(time, 0, kCentury)));
}

}  // namespace

void Connection::Attach(std::unique_ptr<Link> link) {
  link_ = HeldLink(std::move(link), *this);
  peer_ = link_->RemotePeer();
  heard_ = hub_.Now();
  hub_.lobby.LinkOpened();
  hub_.stats.connections.Add();
  link_.Start();
}

void Connection::Accept(std::unique_ptr<Link> link) {
  constexpr size_t kMostGuests = 32;
  Attach(std::move(link));
  hub_.stats.accepted.Add();
  if (link_->IsProxied()) peer_ = Peer::Loopback();  // Until Hello: all of a proxy's clients have its address.
  const std::optional<Status> refusal = hub_.lobby.Enter(peer_);
  in_lobby_ = !refusal;
  if (refusal) {
    // A few stay without a place. Closing with the Hello unread resets the link and may lose the Close; and the Hello
    // may resume a session, which has a place already.
    guest_ = hub_.guests.insert(hub_.guests.end(), this);
    if (refusal->code != Code::kResourceExhausted || hub_.lobby.resumable_sessions == 0) Close(*refusal);
    if (hub_.guests.size() > kMostGuests + hub_.lobby.detached_sessions) {
      Connection& oldest = *hub_.guests.front();
      oldest.Close(*refusal);
      oldest.Drop();
    }
    if (state_ != State::kGreeting) return;
  }
  phase_deadline_ = After(heard_, hub_.limits.hello_timeout);
  Schedule();
}

void Connection::StopBeingGuest() {
  if (guest_) hub_.guests.erase(*std::exchange(guest_, std::nullopt));
}

void Connection::OnHello(std::string_view body) {
  wire::Hello hello;
  if (!ParseBody(body, hello)) return Close({Code::kInvalidArgument, "Hello does not parse"});
  if (hello.version() != kWireVersion) {
    return Close({Code::kFailedPrecondition,
                  fmt::format("this server speaks version {}, not version {}", kWireVersion, hello.version())});
  }
  wants_time_ = hello.wants_time();
  if (hello.has_resume()) return BeginTakeover(body);

  if (link_->IsProxied() && std::exchange(in_lobby_, false)) hub_.lobby.Leave(peer_);
  if (!in_lobby_) {
    peer_ = link_->RemotePeer();
    if (const std::optional<Status> refusal = hub_.lobby.Enter(peer_)) return Close(*refusal);
    in_lobby_ = true;
    StopBeingGuest();
  }
  std::shared_ptr<Sink> gate = hub_.lobby.NextGate();
  if (!gate) return Close({Code::kUnavailable, "no Scene of this server takes clients"});
  route_ = &hub_.OpenRoute(std::move(gate));
  state_ = State::kKnocking;
  phase_deadline_ = kNever;
  wants_resume_ = hello.resumable();
  const std::string& token = hello.token();
  char* to = hub_.BatchOf(*route_).Add(RecordKind::kAccepted, id, hello.client_version(), sizeof peer_ + token.size());
  std::memcpy(to, &peer_, sizeof peer_);
  token.copy(to + sizeof peer_, token.size());
}

void Connection::Admit() {
  if (std::exchange(welcomed_, true)) return;
  if (state_ == State::kKnocking && wants_resume_ && hub_.limits.resume_grace.count() != 0) {
    BecomeResumable(hub_.limits.resume_grace);
    RotateToken();
  }
  WriteWelcome();
  if (state_ != State::kKnocking) return;
  state_ = State::kOpen;
  heard_ = hub_.Now();
  Schedule();
  ConsumeUnframed();
  UpdateReading();
}

void Connection::WriteWelcome() {
  wire::Welcome welcome;
  if (wants_time_) welcome.set_time_us(ToWire(hub_.Now()));
  if (resume_) {
    welcome.set_resume_token(resume_->token.ToBytes());
    welcome.set_resume_grace_ms(resume_->grace.count());
    welcome.set_received(resume_->received);
  }
  WriteControl({FrameKind::kWelcome}, welcome.SerializeAsString());
}

void Connection::Dial(DialRequest request) {
  route_ = &hub_.OpenRoute(std::move(request.sink));
  wire::Hello hello;
  hello.set_token(std::move(request.token));
  hello.set_client_version(request.client_version);
  hello.set_resumable(request.resumable);
  StartDial(request.urls.front(), request.source, hello);
  dial_->request = std::move(request);
}

void Connection::StartDial(const Url& url, const std::string& source, wire::Hello& hello) {
  dialed_ = welcomed_ = true;
  phase_deadline_ = After(hub_.Now(), hub_.limits.hello_timeout);
  Schedule();
  hello.set_version(kWireVersion);
  hello.set_wants_time(true);
  auto on_dialed = [this, body = hello.SerializeAsString()](std::unique_ptr<Link> link, const std::string& error) {
    if (state_ != State::kGreeting) return;
    if (!link) return End(RecordKind::kFinished, {Code::kUnavailable, error});
    Attach(std::move(link));
    dial_->greeted = heard_;
    WriteControl({FrameKind::kHello}, body);
  };
  dial_ = std::make_unique<PendingDial>();
  dial_->attempt = hub_.OwnThread().Dial(url, source, on_dialed);
}

void Connection::OnWelcome(std::string_view body) {
  wire::Welcome welcome;
  if (!ParseBody(body, welcome)) return End(RecordKind::kFault, {Code::kInvalidArgument, "Welcome does not parse"});
  if (dial_->resumes != 0) return BeginTakeover(body);
  state_ = State::kOpen;
  phase_deadline_ = kNever;
  DialRequest& request = dial_->request;
  if (request.resumable && !welcome.resume_token().empty()) {
    BecomeResumable(std::chrono::milliseconds(std::min<uint64_t>(welcome.resume_grace_ms(), INT64_MAX)));
    resume_->token_bytes = welcome.resume_token();
    resume_->urls = std::move(request.urls);
    resume_->source = std::move(request.source);
  }
  const TimeSample time{dial_->greeted, heard_, FromWire(welcome.time_us())};
  Tell(RecordKind::kConnected, request.ticket, Connected{time, peer_, resume_ != nullptr});
  if (welcome.has_time_us()) time_due_ = heard_;  // Authentication may have made that sample a poor one.
  dial_.reset();
  Schedule();
}

void Connection::AskTime(Instant now) {
  time_due_ = After(now, hub_.limits.ping_after);
  const int64_t asked = ToWire(now);
  WriteControl({FrameKind::kTime}, {reinterpret_cast<const char*>(&asked), sizeof asked});
}

void Connection::OnTime(std::string_view body) {
  const auto asked = Batch::Load<int64_t>(body.data());
  if (dialed_) {
    const Instant answer = FromWire(Batch::Load<int64_t>(body.data() + sizeof asked));
    if (FromWire(asked) <= heard_) Tell(RecordKind::kTime, 0, TimeSample{FromWire(asked), heard_, answer});
    return;
  }
  const std::array<int64_t, 2> answer = {asked, ToWire(hub_.Now())};
  WriteControl({FrameKind::kTime}, {reinterpret_cast<const char*>(answer.data()), sizeof answer});
}

}  // namespace troupe::net
