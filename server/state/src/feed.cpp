#include "feed.h"

#include <troupe/flow/waits.h>

#include <algorithm>

#include "kernel.h"

namespace troupe::replication {
namespace {

constexpr size_t kMostPartBytes = size_t{16} << 10;
constexpr size_t kUpdateOverhead = 24;  // A frame's type, and the rest of a StateUpdate.
constexpr std::chrono::seconds kAnswerTimeout(30);
constexpr std::chrono::seconds kRetryDelay(1);

}  // namespace

// Both calls are harmless to repeat. Empty if the feed has ended.
template <class Response, class Request>
FlowTask<std::optional<Response>> Feed::Ask(Request request) {
  while (!HasEnded() && session_.IsOpen()) {
    Result<Response> answer =
        co_await session_.TryCall<Response>(request, {.timeout = kAnswerTimeout, .unhurried = true});
    if (answer) co_return std::move(*answer);
    if (answer.code() == Code::kUnimplemented) ended_ = true;
    if (answer.code() != Code::kDeadlineExceeded && !HasEnded()) co_await Delay(kRetryDelay);
  }
  co_return std::nullopt;
}

void Feed::Open(const std::string& name) { session_.Run(RunOpen, shared_from_this(), name); }

// The client numbers the streams. A collection sends only once it has its number, and only while the session is its
// viewer, so the collection that a player moves to has a higher number than any that sent before. No clock is involved.
FlowTask<> Feed::RunOpen(std::shared_ptr<Feed> self, std::string name) {
  self->part_bytes_ = std::min(kMostPartBytes, std::max(FrameLimit(), kUpdateOverhead + 1) - kUpdateOverhead);
  wire::StateOpen open;
  open.set_name(std::move(name));
  const auto opened = co_await self->Ask<wire::StateOpened>(std::move(open));
  if (!opened || opened->stream() == 0) self->ended_ = true;
  if (!self->ended_) self->stream_ = opened->stream();
  self->WakeIfAwaited();
}

void Feed::Close() {
  wake_ = nullptr;
  if (std::exchange(ended_, true) || stream_ == 0) return;
  wire::StateUpdate update;
  update.set_stream(stream_);
  update.set_closed(true);
  session_.Send(update);
}

void Feed::SeeOut() {
  parting_ = true;
  SendBacklog();
}

bool Feed::IsReady() {
  if (stream_ != 0 && !has_backlog_ && !IsFull() && (!session_.IsDropped() || parting_)) return true;
  // A dropped session answers when it has resumed.
  awaited_ = true;
  CheckIfWanted();
  return false;
}

void Feed::Send(wire::StateUpdate& update) {
  if (update.part().size() > part_bytes_ || !SendPart(update, false)) {
    backlog_ = std::move(*update.mutable_part());
    backlog_sent_ = 0;
    has_backlog_ = true;
    SendBacklog();
  }
  CheckIfWanted();
}

bool Feed::SendPart(wire::StateUpdate& update, bool more) {
  update.set_stream(stream_);
  update.set_more(more);
  if (!session_.Send(update)) return false;
  updates_ += more ? 0 : 1;
  bytes_ += update.part().size();
  return true;
}

// A part that is refused is tried again after the next check.
void Feed::SendBacklog() {
  wire::StateUpdate update;
  while (has_backlog_ && !IsFull()) {
    update.mutable_part()->assign(backlog_, backlog_sent_, part_bytes_);
    const bool more = backlog_sent_ + update.part().size() < backlog_.size();
    if (!SendPart(update, more)) return;
    backlog_sent_ += update.part().size();
    has_backlog_ = more;
  }
  if (!has_backlog_) std::string().swap(backlog_);
}

// At half the window, so that the answer of a client that keeps up comes before the window is full.
bool Feed::WantsCheck() const {
  return has_backlog_ || awaited_ || 2 * updates_ >= options_.window_updates || 2 * bytes_ >= options_.window_bytes;
}

void Feed::CheckIfWanted() {
  if (checking_ || stream_ == 0 || !WantsCheck()) return;
  checking_ = true;
  session_.Run(RunChecks, shared_from_this());
}

FlowTask<> Feed::RunChecks(std::shared_ptr<Feed> self) {
  do {
    const uint32_t updates = self->updates_;
    const size_t bytes = self->bytes_;
    if (!co_await self->Ask<wire::StateChecked>(wire::StateCheck()) || self->ended_) co_return;
    self->updates_ -= updates;
    self->bytes_ -= bytes;
    self->SendBacklog();
    if (!self->has_backlog_ && !self->IsFull()) self->WakeIfAwaited();
  } while (self->WantsCheck());
  self->checking_ = false;
}

void Feed::WakeIfAwaited() {
  if (std::exchange(awaited_, false) && wake_) wake_();
}

}  // namespace troupe::replication
