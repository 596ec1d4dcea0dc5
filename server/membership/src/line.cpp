#include "line.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace troupe::membership {

using namespace std::chrono_literals;

void Line::Notify(net::Thread* thread) {
  const std::scoped_lock lock(mutex_);
  thread_ = thread;
}

void Line::Deliver() {
  next_step_ = kNever;
  std::unique_lock lock(mutex_);
  const auto replies = std::exchange(replies_, {});
  lock.unlock();
  for (const auto& reply : replies) reply();
}

bool Line::Reached(Instant moment) {
  if (moment <= platform.Now()) return true;
  next_step_ = std::min(next_step_, moment);
  return false;
}

etcd::Client::Callback Line::Begin(Errand& errand, etcd::Client::Callback done) {
  errand.busy = true;
  return [this, &errand, known = revision_, done = std::move(done)](etcd::Reply reply) {
    const std::scoped_lock lock(mutex_);
    replies_.emplace_back([this, &errand, known, done, reply = std::move(reply)]() mutable {
      errand.busy = false;
      // The jitter keeps the nodes from all coming back at once.
      if (!reply.ok()) errand.not_before = platform.Now() + 100ms + std::chrono::milliseconds(platform.Random() % 200);
      Note(reply.status);
      if (reply.ok()) CheckHistory(errand, reply, known);
      done(std::move(reply));
    });
    if (thread_ != nullptr) thread_->Wake();
  };
}

// A restored etcd keeps its id if it keeps its members' URLs and its token, so the id alone would not tell.
void Line::CheckHistory(const Errand& errand, const etcd::Reply& reply, etcd::Revision known) {
  if (cluster_ == 0) cluster_ = reply.cluster;
  const bool behind = reply.revision < known;
  doubt_ = doubt_ || behind;
  history_lost_ = history_lost_ || reply.cluster != cluster_ || (behind && errand.transaction);
  revision_ = std::max(revision_, reply.revision);
}

void Line::Note(const Status& status) {
  if (status.code == Code::kOk || status.code == Code::kNotFound || status.code == Code::kOutOfRange) {
    if (std::exchange(complained_, false)) spdlog::info("etcd answers again");
    return;
  }
  last_failure_ = status;
  if (platform.Now() < quiet_until_) return;
  quiet_until_ = platform.Now() + 10s;
  complained_ = true;
  spdlog::warn("a request to etcd failed: {}", status.message);
}

}  // namespace troupe::membership
