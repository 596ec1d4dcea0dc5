#include "call_table.h"

#include <google/protobuf/descriptor.h>
#include <troupe/flow/detail/prefetch.h>

#include "locate.h"
#include "runtime.h"
#include "scene_core.h"
#include "scene_status.h"

namespace troupe::kernel {

Call::Call(Target target, bool to_session, const google::protobuf::Message& request, TypeId request_type,
           TypeId response_type, CallOptions options)
    : target_(target),
      to_session_(to_session),
      request_type_(request_type),
      response_type_(response_type),
      descriptor_(request.GetDescriptor()),
      options_(options),
      request_size_(request.ByteSizeLong()) {
  if (request_size_ > kMostFrameBytes) return;  // It is refused by its size alone.
  if (request_size_ > short_request_.size()) long_request_ = std::make_unique_for_overwrite<char[]>(request_size_);
  request.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(long_request_ ? long_request_.get() : short_request_.data()));
}

void Call::Start() { CallTable::Start(*this); }

void Call::Withdraw() noexcept {
  if (table_ != nullptr) table_->Withdraw(*this);
}

std::string Call::Text() const { return fmt::format("Call({})", descriptor_->full_name()); }

void CallTable::Start(Call& call) {
  if (!call.to_session_) return SceneCore::Require("Call").calls.Send(call, nullptr);
  const Located found(call.target_);
  if (!found) return Refuse(call, Session::Gone());
  if (!found->CanAnswer()) return Refuse(call, RpcError::OfCall(found->CallFailure()));
  found.Home().calls.Send(call, &*found);
}

void CallTable::Refuse(Call& call, RpcError error) {
  const SceneCore* scene = SceneCore::Current();
  if (scene != nullptr && scene->calls.observer != nullptr) scene->calls.observer->OnRefused(*call.descriptor_, error);
  call.OnFailure(std::move(error));
}

void CallTable::Send(Call& call, SessionState* session) {
  if (scene_.Destroyed()) return Refuse(call, RpcError::OfCall({Code::kUnavailable, "the Scene has closed"}));
  const std::string_view chain = scene_.CurrentChain();
  call.id_ = pending_.NextId();
  const uint32_t wire_id = session != nullptr && session->guest ? session->guest->NextCallId() : call.id_;

  const auto* job = static_cast<const Job*>(CurrentFlowContext());
  if (job != nullptr && job->state != session) job = nullptr;
  const Result<> sent =
      session != nullptr
          ? SendTo(*session, call, wire_id, job)
          : scene_.worker.mail.Send(scene_.Id(), call.target_.scene, scene_.CurrentUser(),
                                    OutFrame({FrameKind::kRequest, call.request_type_, call.id_}, call.Encoded()),
                                    scene_.CurrentTrace(), chain);
  call.long_request_.reset();
  if (!sent) return Refuse(call, sent.error());

  PendingCall& pending = pending_.Add(call.id_);
  pending.call = &call;
  pending.id = call.id_;
  pending.wire_id = wire_id;
  pending.session = session;
  pending.job = job;
  if (session != nullptr) session->calls.push_back(pending);
  call.table_ = this;
  if (observer != nullptr) pending.began = observer->OnSent(scene_.runtime.platform.Now());
  if (call.options_.timeout || !scene_.Stepping()) {
    const auto timeout = call.options_.timeout.value_or(scene_.runtime.config.call_timeout);
    deadlines_.Set(pending, After(scene_.runtime.platform.Now(), timeout));
  } else {
    pending.deadline = kNever;
    by_age_.push_back(pending);
  }
  scene_.stats.pending_calls.Add();
  scene_.WakeIfAsleep();
}

Result<> CallTable::SendTo(SessionState& session, const Call& call, uint32_t wire_id, const Job* job) {
  // A client names the server's call that it is serving, so that its request can pass the handler that waits for it.
  const bool nested = session.dialed && job != nullptr && job->answers;
  const FrameKind kind = nested ? FrameKind::kNestedRequest : FrameKind::kRequest;
  const OutFrame frame({kind, call.request_type_, wire_id, nested ? job->call : 0}, call.Encoded());
  if (frame.Size() > scene_.limits.frame_bytes) return TooLarge(frame, scene_.limits.frame_bytes);
  net::Outbox& outbox = scene_.worker.outbox;
  if (IsOnlyHurried(session, call)) outbox.Command(net::RecordKind::kAwaited, session.link, 1);
  outbox.Send(session.link, frame);
  return {};
}

bool CallTable::IsOnlyHurried(const SessionState& session, const Call& call) {
  return !session.dialed && !call.options_.unhurried &&
         std::ranges::all_of(session.calls, [](const PendingCall& other) { return other.call->options_.unhurried; });
}

void CallTable::Withdraw(Call& call) noexcept { Observe(*call.descriptor_, Remove(call, true), Code::kCancelled); }

Instant CallTable::Remove(Call& call, bool tell_callee) {
  PendingCall& pending = *pending_.Find(call.id_);
  SessionState* session = pending.session;
  const Instant began = pending.began;
  const OutFrame cancel({.kind = FrameKind::kCancel, .call = pending.wire_id});
  deadlines_.Set(pending, kNever);
  pending.ListHook::unlink();
  pending.AgeHook::unlink();
  pending_.Remove(call.id_);
  call.table_ = nullptr;
  scene_.stats.pending_calls.Subtract();

  if (session == nullptr) {
    if (tell_callee) scene_.worker.mail.Send(scene_.Id(), call.target_.scene, {}, cancel);
  } else if (session->reachable) {
    net::Outbox& outbox = scene_.worker.outbox;
    if (tell_callee) outbox.Send(session->link, cancel);
    if (IsOnlyHurried(*session, call)) outbox.Command(net::RecordKind::kAwaited, session->link);
  }
  return began;
}

void CallTable::Fail(Call& call, Status status, bool tell_callee) {
  Observe(*call.descriptor_, Remove(call, tell_callee), status.code);
  call.OnFailure(RpcError::OfCall(std::move(status)));
}

void CallTable::Settle(Target from, const Frame& answer) {
  const PendingCall* pending = pending_.Find(answer.call);
  if (pending == nullptr || pending->call->target_ != from) return;
  Call& call = *pending->call;
  // Answers mostly come in the order of their calls, so later ones can be loading meanwhile.
  detail::Prefetch(pending_.Find(answer.call + 8), sizeof(PendingCall));
  if (const PendingCall* near = pending_.Find(answer.call + 4)) {
    // The call follows the wait that it resolves, which is a Node and a response.
    constexpr size_t kUsualWaitBytes = sizeof(detail::Node) + detail::kCacheLine;
    detail::Prefetch(reinterpret_cast<const char*>(near->call) - kUsualWaitBytes, kUsualWaitBytes + sizeof(Call));
  }
  if (answer.kind == FrameKind::kError) {
    return Fail(call, call.to_session_ ? DecodeStatus(answer.body) : DecodeSceneStatus(answer.body), false);
  }
  if (answer.type != call.response_type_) {
    const std::string why = fmt::format("{} was answered with type {:#010x}, which is not the type that it awaits",
                                        call.Text(), answer.type);
    return Fail(call, {Code::kInternal, why}, false);
  }
  const google::protobuf::Descriptor& request = *call.descriptor_;
  const Instant began = Remove(call, false);
  Observe(request, began, call.OnResponse(answer.body));
}

const PendingCall* CallTable::Find(const SessionState& session, uint32_t id) const {
  if (session.guest) {
    const auto found = std::ranges::find(session.calls, id, &PendingCall::wire_id);
    return found != session.calls.end() ? &*found : nullptr;
  }
  const PendingCall* pending = pending_.Find(id);
  return pending != nullptr && pending->session == &session ? pending : nullptr;
}

void CallTable::Expire(Instant now) {
  const auto expire = [this](Call& call) {
    Fail(call, {Code::kDeadlineExceeded, call.Text() + " was not answered in time"}, true);
  };
  while (auto* due = deadlines_.PopDue<PendingCall>(now)) expire(*due->call);
  while (!by_age_.empty() && by_age_.front().deadline <= now) expire(*by_age_.front().call);
}

Instant CallTable::Plan(Instant now) {
  if (by_age_.empty()) return deadlines_.Next();
  const Instant deadline = std::min(After(now, scene_.runtime.config.call_timeout), kNever - Duration(1));
  for (auto call = by_age_.rbegin(); call != by_age_.rend() && call->deadline == kNever; ++call) {
    // Their ids are mostly consecutive, so a later one can be loading meanwhile.
    if (const PendingCall* ahead = pending_.Find(call->id - 8)) __builtin_prefetch(&ahead->deadline);
    call->deadline = deadline;
  }
  return std::min(deadlines_.Next(), by_age_.front().deadline);
}

void CallTable::FailAll(SessionState& session, const Status& status) {
  while (!session.calls.empty()) Fail(*session.calls.front().call, status, false);
}

// The callee is told in case the call was sent on the next link.
void CallTable::FailAll(NodeId node, const Status& status) {
  std::vector<Call*> calls;
  pending_.ForEach([&](const PendingCall& pending) {
    if (pending.session == nullptr && NodeOf(pending.call->target_.scene) == node) calls.push_back(pending.call);
  });
  for (Call* call : calls) Fail(*call, status, true);
}

void CallTable::FailAll(const Status& status) {
  std::vector<Call*> calls;
  pending_.ForEach([&](const PendingCall& pending) { calls.push_back(pending.call); });
  for (Call* call : calls) Fail(*call, status, true);
}

}  // namespace troupe::kernel
