#include "feed.h"

#include <troupe/flow/waits.h>

#include <algorithm>

#include "kernel.h"

namespace troupe::replication {
namespace {

constexpr size_t kMostPartBytes = size_t{16} << 10;
static_assert(kMostPartBytes <= UINT16_MAX);
constexpr size_t kUpdateOverhead = 24;  // A frame's type, and the rest of a StateUpdate.
constexpr std::chrono::seconds kAnswerTimeout(30);
constexpr std::chrono::seconds kRetryDelay(1);

}  // namespace

Feed* Feed::Shared::FindLive() const {
  Feed* feed = Find();
  return feed != nullptr && !feed->ended_ && session.IsOpen() ? feed : nullptr;
}

// Both calls are harmless to repeat. Empty if the feed has ended.
template <class Response, class Request>
FlowTask<std::optional<Response>> Feed::Ask(const Shared& shared, Request request) {
  while (shared.FindLive() != nullptr) {
    Result<Response> answer =
        co_await shared.session.TryCall<Response>(request, {.timeout = kAnswerTimeout, .unhurried = true});
    if (answer) co_return std::move(*answer);
    Feed* feed = shared.FindLive();
    if (feed == nullptr) break;
    if (answer.code() == Code::kUnimplemented) {
      feed->ended_ = true;
    } else if (answer.code() != Code::kDeadlineExceeded) {
      co_await Delay(kRetryDelay);
    }
  }
  co_return std::nullopt;
}

void Feed::Open(const std::string& name) { session_.Run(RunOpen, shared_, name); }

// The client numbers the streams. A collection sends only once it has its number, and only while the session is its
// viewer, so the collection that a player moves to has a higher number than any that sent before. No clock is involved.
FlowTask<> Feed::RunOpen(std::shared_ptr<Shared> shared, std::string name) {
  wire::StateOpen open;
  open.set_name(std::move(name));
  const auto opened = co_await Ask<wire::StateOpened>(*shared, std::move(open));
  Feed* feed = shared->Find();
  if (feed == nullptr) co_return;
  feed->part_bytes_ = std::min(kMostPartBytes, std::max(FrameLimit(), kUpdateOverhead + 1) - kUpdateOverhead);
  if (!opened || opened->stream() == 0) feed->ended_ = true;
  if (!feed->ended_) feed->stream_ = opened->stream();
  feed->WakeIfAwaited();
}

void Feed::Close() {
  shared_->owner = nullptr;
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

Feed::Readiness Feed::Poll() {
  if (ended_) return Readiness::kEnded;
  const Reach reach = parting_ ? Reach::kLinked : ReachOf(session_);
  if (reach == Reach::kEnded) return Readiness::kEnded;
  if (stream_ != 0 && !has_backlog_ && !IsFull() && reach == Reach::kLinked) return Readiness::kReady;
  // A dropped session answers when it has resumed.
  awaited_ = true;
  CheckIfWanted();
  return Readiness::kBusy;
}

void Feed::Send(wire::StateUpdate& update) {
  if (update.part().size() > part_bytes_ || !SendPart(update, false)) {
    shared_->backlog = std::move(*update.mutable_part());
    shared_->backlog_sent = 0;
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
  std::string& backlog = shared_->backlog;
  size_t& sent = shared_->backlog_sent;
  wire::StateUpdate update;
  while (has_backlog_ && !IsFull()) {
    update.mutable_part()->assign(backlog, sent, part_bytes_);
    const bool more = sent + update.part().size() < backlog.size();
    if (!SendPart(update, more)) return;
    sent += update.part().size();
    has_backlog_ = more;
  }
  if (!has_backlog_) std::string().swap(backlog);
}

// At half the window, so that the answer of a client that keeps up comes before the window is full.
bool Feed::WantsCheck() const {
  return has_backlog_ || awaited_ || 2 * updates_ >= options_.window_updates || 2 * bytes_ >= options_.window_bytes;
}

void Feed::CheckIfWanted() {
  if (checking_ || stream_ == 0 || !WantsCheck()) return;
  checking_ = true;
  session_.Run(RunChecks, shared_);
}

FlowTask<> Feed::RunChecks(std::shared_ptr<Shared> shared) {
  for (Feed* feed = shared->Find(); feed != nullptr; feed = shared->Find()) {
    feed->checking_ = feed->WantsCheck();
    if (!feed->checking_) break;
    const uint32_t updates = feed->updates_;
    const size_t bytes = feed->bytes_;
    if (!co_await Ask<wire::StateChecked>(*shared, wire::StateCheck())) break;
    feed = shared->Find();
    if (feed == nullptr) break;
    feed->updates_ -= updates;
    feed->bytes_ -= bytes;
    feed->SendBacklog();
    if (!feed->has_backlog_ && !feed->IsFull()) feed->WakeIfAwaited();
  }
}

void Feed::WakeIfAwaited() {
  if (std::exchange(awaited_, false)) shared_->owner->Wake();
}

}  // namespace troupe::replication
