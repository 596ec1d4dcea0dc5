#include "invocation.h"

#include <google/protobuf/empty.pb.h>

#include "middleware_chain.h"
#include "scene_core.h"

namespace troupe::kernel {

Invocation::Invocation(HandlerEntry& entry)
    : entry_(entry), scene_(entry.table.scene), runner_(entry.handler->MakeRunner(*this)) {}

Invocation::~Invocation() = default;

Invocation* Invocation::Prepare(HandlerEntry& entry, const Frame& frame) {
  if (entry.spare.empty()) entry.spare.push_back(std::make_unique<Invocation>(entry));
  Invocation* invocation = entry.spare.back().release();
  entry.spare.pop_back();
  invocation->frame_bytes_ = frame.whole.size();
  if (!ParseBody(frame.body, invocation->runner_->Request())) {
    invocation->Recycle();
    return nullptr;
  }
  invocation->answers = IsRequest(frame.kind);
  invocation->call = frame.call;
  return invocation;
}

void Invocation::Start() {
  serial = scene_.NextSerial();
  SceneCore& scene = scene_;
  const Stopwatch& stopwatch = scene.worker.stopwatch;
  const Instant started = started_ = stopwatch.OwesOtherThan(entry_.stats) ? scene.ReadClock() : stopwatch.Now();
  const size_t untimed = stopwatch.Untimed();
  if (entry_.table.middleware.empty()) {
    LaunchHandler();
  } else {
    chain_ = std::make_unique<MiddlewareChain>(*this);
    chain_->Launch();
  }
  const bool suspended = stopwatch.Now() == started && stopwatch.Untimed() == untimed;
  if (suspended) scene.ReadClock();
}

void Invocation::LaunchHandler() {
  SceneCore& scene = scene_;
  Job* const outer = std::exchange(scene.inline_job, this);
  try {
    runner_->Launch(scene.world, Name(), this);
  } catch (...) {
    OnException(std::current_exception(), Name());
  }
  scene.inline_job = outer;
}

void Invocation::Cancel() { chain_ ? chain_->Cancel() : runner_->Interrupt(); }

std::string_view Invocation::User() const { return state != nullptr ? state->user : caller.User(); }

void Invocation::OnReply(TypeId type, const google::protobuf::Message& response) {
  if (chain_) return chain_->OnHandlerReplied(type, response);
  if (!answers) return End();
  Answer(OutFrame({FrameKind::kResponse, type, call}, response));
}

void Invocation::OnNoReply() {
  using google::protobuf::Empty;
  OnReply(TypeIdOf<Empty>(), Empty::default_instance());
}

void Invocation::OnRefusal(const RpcError& error) { chain_ ? chain_->OnHandlerEnded(error) : Refuse(error); }

void Invocation::OnException(std::exception_ptr error, std::string_view path) { OnRefusal(Explain(error, path)); }

void Invocation::OnCanceled() { OnRefusal(Cancellation()); }

RpcError Invocation::Cancellation() const {
  return scene_.Destroyed() ? RpcError(Code::kUnavailable, "the Scene closed while the handler ran")
                            : RpcError(Code::kCancelled, "the handler was cancelled");
}

void Invocation::Answer(const OutFrame& response) {
  if (response.Size() > scene_.limits.frame_bytes) {
    const RpcError error = TooLarge(response, scene_.limits.frame_bytes);
    scene_.Warn("the response to {} was not sent: {}", Name(), error.message());
    return Refuse(RpcError(error.code(), error.message()));
  }
  if (state == nullptr) {
    scene_.worker.mail.Send(scene_.Id(), caller.From().Id(), {}, response);
  } else if (state->reachable) {
    scene_.worker.outbox.Send(state->link, response);
  }
  End();
}

void Invocation::Refuse(const RpcError& error) {
  entry_.stats.errors.Add(error.code());
  if (!answers || (state != nullptr && error.HidesFault())) scene_.WarnOf(error, Name());
  if (answers && state != nullptr) {
    scene_.sessions.SendError(*state, call, error.ForClient());
  } else if (answers) {
    scene_.worker.mail.SendError(scene_.Id(), caller.From().Id(), call, {error.code(), error.message()});
  }
  End();
}

void Invocation::End() {
  Stopwatch& stopwatch = scene_.worker.stopwatch;
  if (started_ != stopwatch.Now() || stopwatch.OwesOtherThan(entry_.stats)) {
    entry_.stats.durations.Add(scene_.ReadClock() - started_);
  } else if (!stopwatch.Defer(entry_.stats)) {
    scene_.ReadClock();
  }
  unlink();
  if (scene_.inline_job == this) scene_.inline_job = nullptr;
  if (state != nullptr) {
    --state->running_handlers;
    scene_.sessions.OnJobEnded(*state);
  } else {
    scene_.mail.OnHandlerEnded(*this);
  }
  chain_.reset();
  ancestors.clear();
  Recycle();
}

// A request object keeps the memory of the largest message that it has held, so one that held a large one goes.
void Invocation::Recycle() {
  constexpr size_t kMostSpares = 64;
  constexpr size_t kMostKeptBytes = size_t{16} << 10;
  std::unique_ptr<Invocation> self(this);
  if (frame_bytes_ <= kMostKeptBytes && entry_.spare.size() < kMostSpares) entry_.spare.push_back(std::move(self));
}

}  // namespace troupe::kernel
