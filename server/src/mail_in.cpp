#include "mail_in.h"

#include "invocation.h"
#include "scene_core.h"

namespace troupe::kernel {

void MailIn::Receive(const net::Record& record) {
  const Frame frame(record.payload.data() + record.extra);
  if (StartsHandler(frame.kind)) {
    return Dispatch(record.id, record.payload.substr(0, record.extra), frame,
                    record.payload.substr(record.extra + frame.whole.size()));
  }
  if (frame.kind != FrameKind::kCancel) {
    // A long run of answers is resumed in parts, while its calls are still in the cache.
    constexpr uint32_t kAnswersInAPart = 128;
    if (frame.call % kAnswersInAPart == 0) scene_.ResumeSettled();
    return scene_.Settle({record.id, 0}, frame);
  }
  if (const auto found = cancellable_.find({record.id, frame.call}); found != cancellable_.end()) {
    found->second->Cancel();
  }
}

// The trailer, if there is one, is the trace id and then the chain.
void MailIn::Dispatch(SceneId from, std::string_view user, const Frame& frame, std::string_view trailer) {
  scene_.ResumeSettled();
  if (!scene_.lifecycle.TakesMail()) {
    scene_.worker.stats.dropped_messages.Add();
    if (!IsRequest(frame.kind)) scene_.Warn("dropped a message from another Scene: this one is closing");
    return Refuse(from, frame, {Code::kUnavailable, "the Scene is closing", Status::Cause::kSceneClosing});
  }
  HandlerEntry* entry = handlers.Find(frame.type);
  Invocation* invocation = entry != nullptr ? Invocation::Prepare(*entry, frame) : nullptr;
  if (invocation == nullptr) return Refuse(from, frame, handlers.Reject(frame.type));
  invocation->caller = Caller(Address(from), UserId(user));
  const bool traced = trailer.size() >= sizeof(uint64_t);
  invocation->trace = traced ? net::Batch::Load<uint64_t>(trailer.data()) : 0;
  invocation->chain.clear();
  if (trailer.size() > sizeof(uint64_t)) invocation->chain = trailer.substr(sizeof(uint64_t));
  running_.push_back(*invocation);
  if (invocation->CancelsWithCaller()) cancellable_.emplace(CallKey(from, frame.call), invocation);
  invocation->Start();
}

void MailIn::Refuse(SceneId from, const Frame& frame, const Status& status) {
  ++done_.messages;
  done_.bytes += frame.whole.size();
  if (IsRequest(frame.kind)) scene_.worker.mail.SendError(scene_.Id(), from, frame.call, status);
}

void MailIn::OnHandlerEnded(const Invocation& invocation) {
  ++done_.messages;
  done_.bytes += invocation.FrameBytes();
  if (invocation.CancelsWithCaller()) cancellable_.erase({invocation.caller.From().Id(), invocation.call});
}

void MailIn::CancelFrom(NodeId node) {
  CancelJobs(running_, [node](const Job& job) {
    return job.CancelsWithCaller() && static_cast<const Invocation&>(job).caller.From().Node() == node;
  });
}

void MailIn::Relieve() { scene_.mailbox->Relieve(std::exchange(done_, {})); }

}  // namespace troupe::kernel
