#include <spdlog/fmt/fmt.h>

#include "connection.h"
#include "hub.h"

namespace troupe::net {

void Connection::OnBytes(std::string_view bytes) {
  hub_.stats.received_bytes.Add(bytes.size());
  if (state_ == State::kClosing) {
    Discard(bytes);
    return hub_.EnforceUnframedBudget(*this);
  }
  if (state_ >= State::kEnded) return;
  heard_ = hub_.Now();
  rate_.Refill(heard_, hub_.limits);
  // Only the frame that an earlier read began is put together here; the rest is used where it lies.
  while (!unframed_.Empty() && hold_ == Hold::kNone && !bytes.empty()) {
    const size_t wanted = unframed_.Size() < kFrameHeadBytes ? kFrameHeadBytes : FrameHead(unframed_.Data()).Total();
    const std::string_view part = bytes.substr(0, wanted - unframed_.Size());
    bytes.remove_prefix(part.size());
    KeepUnframed(part);
    ConsumeUnframed();
  }
  if (unframed_.Empty()) bytes.remove_prefix(Consume(bytes));
  if (state_ < State::kEnded) KeepUnframed(bytes);
  hub_.EnforceUnframedBudget(*this);
  UpdateReading();
}

// Input while closing. Only a resumable peer's own Close matters: it shows that the peer is owed nothing more.
void Connection::Discard(std::string_view bytes) {
  if (resume_) KeepUnframed(bytes);
  while (resume_ && unframed_.Size() >= kFrameHeadBytes) {
    const FrameHead head(unframed_.Data());
    if (head.kind == FrameKind::kClose || head.size > hub_.limits.frame_bytes) EndResumption();
    if (unframed_.Size() < head.Total()) break;
    DropUnframed(head.Total());
  }
  if (!resume_) DropUnframed(unframed_.Size());
}

// It may be lost anyway, so past a limit it is dropped and not held.
void Connection::OnUnreliable(std::string_view frame) {
  hub_.stats.received_bytes.Add(frame.size());
  if (state_ != State::kOpen) return;
  if (frame.size() < kFrameHeadBytes + FieldBytes(FrameKind::kMessage) ||
      FrameHead(frame.data()).kind != FrameKind::kMessage || FrameHead(frame.data()).Total() != frame.size()) {
    return End(RecordKind::kFault, {Code::kInvalidArgument, "an unreliable datagram must hold one Message"});
  }
  if (const auto fault = Check(FrameHead(frame.data()))) return End(RecordKind::kFault, *fault);
  heard_ = hub_.Now();
  rate_.Refill(heard_, hub_.limits);
  if (waiting_bytes_ >= hub_.limits.inbound_bytes || (!dialed_ && !rate_.Take(hub_.limits))) {
    return hub_.stats.refused_frames.Add();
  }
  Deliver(frame);
}

void Connection::OnEnd(bool clean) {
  at_eof_ = true;
  // A resumable peer leaves by sending Close. Any other end may be the work of the network or a proxy.
  if (Detach()) return;
  if (state_ == State::kClosing) {
    clean ? AfterWrite() : Drop();
  } else if (state_ == State::kGreeting) {
    End(RecordKind::kFinished, {Code::kUnavailable, "the connection closed during the greeting"});
  } else if (!clean) {
    End(RecordKind::kFinished, {Code::kUnavailable, "the connection was reset"});
    Drop();
  } else if (dialed_ || !unframed_.Empty()) {
    End(RecordKind::kFinished, {Code::kUnavailable, "the connection was cut"});
  } else {
    End(RecordKind::kFinished, {Code::kOk, "the peer closed the connection"});
  }
}

// Deals with the whole frames at the front of `bytes`, and returns how many bytes that was.
size_t Connection::Consume(std::string_view bytes) {
  hold_ = Hold::kNone;
  size_t run = 0;  // Where the frames that are yet to be forwarded begin.
  size_t at = 0;
  while (state_ < State::kEnded && bytes.size() - at >= kFrameHeadBytes) {
    if (state_ == State::kKnocking) {
      hold_ = Hold::kAdmission;
      break;
    }
    const FrameHead head(bytes.data() + at);
    const bool plain = state_ == State::kOpen && StartsHandler(head.kind) && head.size >= FieldBytes(head.kind) &&
                       head.size <= hub_.limits.frame_bytes;
    if (const auto fault = plain ? std::nullopt : Check(head)) {
      Forward(bytes.substr(run, at - run));
      End(RecordKind::kFault, *fault);
      return 0;
    }
    if (bytes.size() - at < head.Total()) break;
    const Verdict verdict = Judge(head.kind, at - run);
    if (verdict == Verdict::kHold) break;
    if (verdict != Verdict::kForward) {
      Forward(bytes.substr(run, at - run));
      run = at + head.Total();
      const Frame frame(bytes.data() + at);
      verdict == Verdict::kHandle ? Handle(frame) : Refuse(frame);
    }
    at += head.Total();
  }
  Forward(bytes.substr(run, at - run));
  return at;
}

void Connection::ConsumeUnframed() {
  // The bytes are set aside because ending the connection frees unframed_.
  const size_t size = unframed_.Size();
  Bytes bytes = std::move(unframed_);
  hub_.unframed_bytes -= size;
  bytes.Consume(Consume(bytes.View()));
  if (state_ >= State::kEnded) return;
  hub_.unframed_bytes += bytes.Size();
  unframed_ = std::move(bytes);
}

void Connection::KeepUnframed(std::string_view bytes) {
  unframed_.Append(bytes);
  hub_.unframed_bytes += bytes.size();
}

void Connection::DropUnframed(size_t count) {
  unframed_.Consume(count);
  hub_.unframed_bytes -= count;
}

std::optional<Status> Connection::Check(FrameHead head) const {
  const auto invalid = [](std::string why) { return Status{Code::kInvalidArgument, std::move(why)}; };
  const auto kind = static_cast<unsigned>(head.kind);
  const bool greeting = state_ == State::kGreeting;
  if (!IsKnown(head.kind)) return invalid(fmt::format("unknown frame kind {}", kind));
  if (greeting && !dialed_ && head.kind != FrameKind::kHello) return invalid("the first frame must be Hello");
  if (greeting && dialed_ && head.kind != FrameKind::kWelcome && head.kind != FrameKind::kClose) {
    return invalid("the first frame must be Welcome");
  }
  if (!greeting && head.kind <= FrameKind::kWelcome) return invalid("Hello and Welcome come once, and first");
  const size_t most = greeting ? hub_.limits.hello_bytes : hub_.limits.frame_bytes;
  if (head.size > most) {
    return Status{Code::kResourceExhausted,
                  fmt::format("a frame of {} bytes is over the limit of {}", head.size, most)};
  }
  if (head.kind == FrameKind::kAck && (!resume_ || head.size != sizeof(uint64_t))) {
    return invalid("an Ack holds 8 bytes, and belongs to a resumable session");
  }
  if (head.kind == FrameKind::kTime && head.size != (dialed_ ? 2 : 1) * sizeof(int64_t)) {
    return invalid("a Time frame holds 8 bytes from a client, and 16 from a server");
  }
  if (head.size < FieldBytes(head.kind)) return invalid(fmt::format("a frame is too short for kind {}", kind));
  if ((head.kind == FrameKind::kPing || head.kind == FrameKind::kPong) && head.size > kMostPingBytes) {
    return invalid(fmt::format("a Ping or Pong holds at most {} bytes", kMostPingBytes));
  }
  return std::nullopt;
}

// Applies the limits on rate and backlog to the next frame. `waiting` counts the bytes about to be forwarded.
Connection::Verdict Connection::Judge(FrameKind kind, size_t waiting) {
  const Limits& limits = hub_.limits;
  const bool for_scene = StartsHandler(kind) || (kind >= FrameKind::kResponse && kind <= FrameKind::kCancel);
  const Verdict pass = for_scene ? Verdict::kForward : Verdict::kHandle;
  if (state_ == State::kGreeting || kind == FrameKind::kAck) return pass;
  waiting += waiting_bytes_;
  const bool over_budget = hub_.stats.inbound_backlog_bytes.Get() >= limits.inbound_total_bytes;
  const bool backed_up = for_scene && (waiting >= limits.inbound_bytes || (over_budget && waiting_bytes_ != 0));
  if (!backed_up && (dialed_ || rate_.Take(limits))) return pass;

  // The answer to a pending call may be behind this frame, so holding it could deadlock the handler that waits.
  if (awaited_ != 0 && !dialed_ && waiting < 2 * (limits.inbound_bytes + limits.frame_bytes)) {
    return StartsHandler(kind) ? Verdict::kRefuse : pass;
  }
  hold_ = backed_up ? Hold::kBacklog : Hold::kRate;
  if (hold_ == Hold::kRate) {
    phase_deadline_ = hub_.Now() + std::chrono::milliseconds(1);
    Schedule();
  }
  return Verdict::kHold;
}

void Connection::Handle(const Frame& frame) {
  if (frame.kind == FrameKind::kHello) OnHello(frame.body);
  if (frame.kind == FrameKind::kWelcome) OnWelcome(frame.body);
  if (frame.kind == FrameKind::kAck) OnAck(frame.body);
  if (frame.kind == FrameKind::kTime) OnTime(frame.body);
  if (frame.kind == FrameKind::kPing) WriteControl({FrameKind::kPong}, frame.body);
  if (frame.kind == FrameKind::kClose) End(RecordKind::kFinished, DecodeStatus(frame.body));
}

void Connection::Refuse(const Frame& frame) {
  const Status status{Code::kResourceExhausted, "too many messages while the server waits for an answer"};
  hub_.stats.refused_frames.Add();
  if (IsRequest(frame.kind)) {
    hub_.WriteGathered(*this);
    Send(OutFrame({.kind = FrameKind::kError, .call = frame.call}, EncodeStatus(status)).ToString());
    if (resume_) CountReceived(frame.whole.size());
  } else {
    End(RecordKind::kFault, status);
  }
}

void Connection::Forward(std::string_view frames) {
  if (frames.empty()) return;
  Deliver(frames);
  if (resume_) CountReceived(frames.size());
}

void Connection::Deliver(std::string_view frames) {
  waiting_bytes_ += frames.size();
  hub_.stats.inbound_backlog_bytes.Add(frames.size());
  Batch& batch = hub_.BatchOf(*route_);
  std::memcpy(batch.AddFrames(id, 0, frames.size()), frames.data(), frames.size());
  if (batch.Full()) hub_.DeliverEarly(*route_);
}

void Connection::Credit(size_t bytes) {
  waiting_bytes_ -= bytes;
  hub_.stats.inbound_backlog_bytes.Subtract(bytes);
  if (hold_ != Hold::kBacklog) return;
  rate_.Refill(hub_.Now(), hub_.limits);
  ConsumeUnframed();
  UpdateReading();
}

void Connection::SetAwaited(bool awaited) {
  awaited ? ++awaited_ : --awaited_;
  if (!awaited || hold_ == Hold::kNone) return;
  rate_.Refill(hub_.Now(), hub_.limits);
  ConsumeUnframed();
  UpdateReading();
}

void Connection::UpdateReading() {
  // A client that does not take its answers gets no more work done. A dialed link reads on, or both ends could stop.
  const bool choked = backlog_deadline_ != kNever && !dialed_;
  const bool reading = state_ == State::kClosing || (state_ < State::kEnded && hold_ == Hold::kNone && !choked);
  if (reading == reading_ || at_eof_ || state_ == State::kGone || !link_) return;
  reading_ = reading;
  link_->SetReading(reading);
  if (reading) {
    heard_ = hub_.Now();  // Time in which we did not listen is not silence.
    Schedule();
  }
}

}  // namespace troupe::net
