#include "lanes.h"

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>

#include "invocation.h"
#include "scene_core.h"

namespace troupe::kernel {
namespace {

// A client's handlers share no lane: one that waited for its own call's answer would hold up the pushes behind it.
LaneId LaneOf(const SessionState& session, const HandlerEntry& entry) { return session.dialed ? kNoLane : entry.lane; }

bool Holds(const Job& job, LaneId lane) { return job.lane == kEveryLane || (job.lane == lane && lane != kNoLane); }

// Whether `job` cannot end before `waiter` does.
bool WaitsFor(const Job& job, const Job* waiter) {
  return waiter != nullptr && (&job == waiter || std::ranges::binary_search(waiter->ancestors, job.serial));
}

Waiting::Queue* QueueOf(const SessionState& session, LaneId lane) {
  if (!session.waiting) return nullptr;
  const auto found = std::ranges::find(session.waiting->queues, lane, &Waiting::Queue::lane);
  return found != session.waiting->queues.end() ? &*found : nullptr;
}

Status WhyRefused(const SessionState& session) {
  if (!session.guest || session.TakesWork()) return net::ShuttingDown();
  return session.reason.code != Code::kOk ? session.reason : NotBound();
}

}  // namespace

void Lanes::Receive(SessionState& session, std::string_view frames) {
  const Instant until = scene_.worker.Now() + kTurn;
  size_t credit = frames.size();
  ForEachFrame(frames, [&](const Frame& frame) {
    if (StartsHandler(frame.kind)) {
      scene_.ResumeSettled();
      // A server's pushes are not put off to another turn, where the reply that follows them would overtake them.
      if (!Admit(session, frame, session.dialed || scene_.worker.Now() < until)) credit -= frame.whole.size();
    } else {
      // The gate's Bindings credit a cancel, and an answer that they do not forward.
      if (session.routes || (session.guest && frame.kind == FrameKind::kCancel)) credit -= frame.whole.size();
      Signal(session, frame);
    }
  });
  if (credit != 0) scene_.worker.outbox.Credit(session.link, credit);
  if (session.waiting) scene_.sessions.GiveTurn(session);
}

void Lanes::Signal(SessionState& session, const Frame& frame) {
  if (session.routes) scene_.sessions.bindings.Signal(session, frame);
  if (frame.kind == FrameKind::kCancel) return Cancel(session, frame.call);
  Frame answer = frame;
  if (session.guest) {
    const PendingCall* pending = scene_.calls.Find(session, frame.call);
    if (pending == nullptr) return;
    answer.call = pending->id;
  }
  scene_.Settle({scene_.Id(), session.id}, answer);
}

// False if the frame has to wait, or has been forwarded.
bool Lanes::Admit(SessionState& session, const Frame& frame, bool in_turn) {
  const bool nested = frame.kind == FrameKind::kNestedRequest && scene_.calls.Find(session, frame.parent) != nullptr;
  if (!session.TakesWork() || (!nested && !scene_.lifecycle.Serves(session))) {
    scene_.worker.stats.dropped_messages.Add();
    Refuse(session, frame, WhyRefused(session));
    return true;
  }
  HandlerEntry* entry = session.service->handlers.Find(frame.type);
  if (entry == nullptr) {
    if (!session.dialed && !session.guest) return !scene_.sessions.bindings.Forward(session, frame);
    Refuse(session, frame, session.service->handlers.Reject(frame.type));
    return true;
  }
  const LaneId lane = LaneOf(session, *entry);
  if (nested && NestedAccess(session, lane, frame) != Access::kInOrder) return AdmitNested(session, *entry, frame);

  Waiting::Queue* queue = QueueOf(session, lane);
  if (in_turn && queue == nullptr && CanStart(session, lane)) {
    Start(session, *entry, frame);
    return true;
  }
  Waiting& waiting = Keep(session, *entry, frame);
  if (queue == nullptr) queue = &waiting.queues.emplace_back(Waiting::Queue{lane, {}});
  queue->frames.Append(frame.whole);
  return false;
}

// These do not wait for the limit on running handlers, since the handlers may all be waiting for them.
bool Lanes::AdmitNested(SessionState& session, const HandlerEntry& entry, const Frame& frame) {
  if (session.InHooks() && !session.dialed) {
    Refuse(session, frame, {Code::kFailedPrecondition, "no request is served until the connect hooks have ended"});
    return true;
  }
  const size_t earlier = session.waiting ? session.waiting->nested.size() : 0;
  if (session.running_handlers + earlier >= 2 * scene_.limits.running_handlers) {
    Refuse(session, frame, {Code::kResourceExhausted, "too many nested requests"});
    return true;
  }
  Keep(session, entry, frame).nested.emplace_back(frame.whole);
  while (session.TakesWork() && ResumeNested(session)) {
  }
  return false;
}

// A nested request passes only the handlers that are waiting for it. Passing any other would let a client run two
// purchases at once by naming an unrelated call.
Lanes::Access Lanes::NestedAccess(const SessionState& session, LaneId lane, const Frame& frame) const {
  const Job* waiter = WaiterOf(session, frame);
  bool behind_another = false;
  for (const Job& job : boost::adaptors::reverse(session.running)) {
    if (!Holds(job, lane)) continue;
    if (WaitsFor(job, waiter)) return behind_another ? Access::kAfterNested : Access::kFree;
    behind_another = true;
  }
  const bool overtakes = QueueOf(session, lane) != nullptr && lane != kNoLane;
  const bool held = waiter == nullptr && session.hold != HoldMode::kNone;
  return behind_another || overtakes || held ? Access::kInOrder : Access::kFree;
}

// The job that made the call which a nested request names, if that call is still pending.
const Job* Lanes::WaiterOf(const SessionState& session, const Frame& frame) const {
  const PendingCall* parent = scene_.calls.Find(session, frame.parent);
  return parent != nullptr ? parent->job : nullptr;
}

bool Lanes::CanStart(const SessionState& session, LaneId lane) const {
  if (session.hold != HoldMode::kNone && (session.hold == HoldMode::kAll || lane != kNoLane)) return false;
  if (session.running.empty()) return true;
  if (session.running_handlers >= scene_.limits.running_handlers) return false;
  if (lane == kNoLane) return !session.InHooks();
  return std::ranges::none_of(session.running, [&](const Job& job) { return Holds(job, lane); });
}

Waiting& Lanes::Keep(SessionState& session, const HandlerEntry& entry, const Frame& frame) {
  if (!session.waiting) session.waiting = std::make_unique<Waiting>();
  if (entry.cancel_with_caller && IsRequest(frame.kind)) session.waiting->cancellable.insert(frame.call);
  scene_.stats.queued_bytes.Add(frame.whole.size());
  return *session.waiting;
}

bool Lanes::Resume(SessionState& session, Instant until) {
  while (session.waiting && session.TakesWork()) {
    const bool started = ResumeNested(session) || (scene_.lifecycle.Serves(session) && ResumeQueued(session));
    if (session.waiting->queues.empty() && session.waiting->nested.empty()) session.waiting.reset();
    if (!started) return false;
    if (scene_.worker.Now() >= until) return session.waiting != nullptr;
  }
  return false;
}

bool Lanes::ResumeNested(SessionState& session) {
  std::list<std::string>& nested = session.waiting->nested;
  const auto ready = std::ranges::find_if(nested, [&](const std::string& bytes) {
    const Frame frame(bytes.data());
    const LaneId lane = LaneOf(session, *session.service->handlers.Find(frame.type));
    const Access access = NestedAccess(session, lane, frame);
    return access == Access::kFree || (access == Access::kInOrder && CanStart(session, lane));
  });
  if (ready == nested.end()) return false;
  const std::string bytes = std::move(*ready);
  nested.erase(ready);
  StartWaiting(session, Frame(bytes.data()));
  return true;
}

// The lanes take turns.
bool Lanes::ResumeQueued(SessionState& session) {
  std::vector<Waiting::Queue>& queues = session.waiting->queues;
  const auto ready = std::ranges::find_if(queues, [&](const auto& queue) { return CanStart(session, queue.lane); });
  if (ready == queues.end()) return false;
  std::rotate(ready, ready + 1, queues.end());
  net::Bytes& frames = queues.back().frames;
  const Frame frame(frames.Data());
  StartWaiting(session, frame);
  frames.Consume(frame.whole.size());
  if (frames.Empty()) queues.pop_back();
  return true;
}

void Lanes::StartWaiting(SessionState& session, const Frame& frame) {
  Unkeep(session, frame);
  HandlerEntry& entry = *session.service->handlers.Find(frame.type);
  if (!RefuseIfCancelled(session, entry, frame)) Start(session, entry, frame);
}

// For a frame that has stopped waiting.
bool Lanes::RefuseIfCancelled(SessionState& session, const HandlerEntry& entry, const Frame& frame) {
  if (!entry.cancel_with_caller || !IsRequest(frame.kind) || session.waiting->cancellable.erase(frame.call) != 0)
    return false;
  Refuse(session, frame, {Code::kCancelled, "the request was cancelled"});
  return true;
}

void Lanes::Unkeep(SessionState& session, const Frame& frame) {
  scene_.stats.queued_bytes.Subtract(frame.whole.size());
  scene_.worker.outbox.Credit(session.link, frame.whole.size());
}

void Lanes::Start(SessionState& session, HandlerEntry& entry, const Frame& frame) {
  Invocation* invocation = Invocation::Prepare(entry, frame);
  if (invocation == nullptr) return Refuse(session, frame, session.service->handlers.Reject(frame.type));
  invocation->state = &session;
  invocation->session = Session({scene_.Id(), session.id});
  invocation->lane = LaneOf(session, entry);
  if (frame.kind == FrameKind::kNestedRequest) {
    const Job* waiter = WaiterOf(session, frame);
    for (const Job& job : session.running) {
      if (WaitsFor(job, waiter)) invocation->ancestors.push_back(job.serial);
    }
  }
  session.running.push_back(*invocation);
  ++session.running_handlers;
  invocation->Start();
}

void Lanes::Cancel(SessionState& session, uint32_t call) {
  if (session.waiting) session.waiting->cancellable.erase(call);
  CancelJobs(session.running, [&](const Job& job) { return job.call == call && job.CancelsWithCaller(); });
}

std::string Lanes::TakeWaiting(SessionState& session) {
  if (!session.waiting) return {};
  std::string frames;
  const auto take = [&](const Frame& frame) {
    if (RefuseIfCancelled(session, *session.service->handlers.Find(frame.type), frame)) return Unkeep(session, frame);
    frames += frame.whole;
  };
  for (const Waiting::Queue& queue : session.waiting->queues) ForEachFrame(queue.frames.View(), take);
  for (const std::string& bytes : session.waiting->nested) ForEachFrame(bytes, take);
  session.waiting.reset();
  scene_.stats.queued_bytes.Subtract(frames.size());
  return frames;
}

void Lanes::Drop(SessionState& session) {
  if (!session.waiting) return;
  const Status status = WhyRefused(session);
  const auto drop = [&](const Frame& frame) {
    Unkeep(session, frame);
    Refuse(session, frame, status);
    scene_.worker.stats.dropped_messages.Add();
  };
  for (const Waiting::Queue& queue : std::exchange(session.waiting->queues, {}))
    ForEachFrame(queue.frames.View(), drop);
  // While the session is open, a running handler may be waiting for a nested request.
  if (session.TakesWork() && !session.waiting->nested.empty()) return;
  for (const std::string& bytes : session.waiting->nested) ForEachFrame(bytes, drop);
  session.waiting.reset();
}

void Lanes::Refuse(SessionState& session, const Frame& frame, const Status& status) {
  if (IsRequest(frame.kind)) scene_.sessions.SendError(session, frame.call, status);
}

}  // namespace troupe::kernel
