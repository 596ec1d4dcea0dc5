#include "offload_pool.h"

#include <troupe/server/offload.h>

#include <algorithm>

#include "runtime.h"

namespace troupe::kernel {

OffloadPool::Ticket OffloadPool::Submit(UniqueFunction<void()> job) {
  const std::scoped_lock lock(mutex_);
  const size_t jobs = waiting_.size() + running_;
  if (jobs >= most_threads_ && jobs - most_threads_ >= most_waiting_) {
    throw RpcError::OfCall({Code::kResourceExhausted, "too much blocking work is waiting (offload_queue)"});
  }
  CallAHand();
  waiting_.emplace(++last_ticket_, std::move(job));
  return last_ticket_;
}

void OffloadPool::CallAHand() {
  if (const auto idle = std::ranges::find_if(hands_, &Hand::idle); idle != hands_.end()) {
    idle->idle = false;
    idle->thread->Wake();
  } else if (hands_.size() < most_threads_) {
    hands_.emplace_back(*this, "offload-" + std::to_string(hands_.size())).thread->Wake();
  }
}

void OffloadPool::Withdraw(Ticket ticket) {
  std::unique_lock lock(mutex_);
  const auto withdrawn = waiting_.extract(ticket);
  lock.unlock();  // Destroying the job wakes its Scene.
}

bool OffloadPool::RunOne(Hand& hand) {
  std::unique_lock lock(mutex_);
  hand.idle = waiting_.empty();
  if (hand.idle) return false;
  auto job = waiting_.extract(waiting_.begin());
  ++running_;
  lock.unlock();
  job.mapped()();
  job = {};
  lock.lock();
  --running_;
  return true;
}

std::shared_ptr<void> StartOffload(UniqueFunction<void()> job, std::stop_token stop) {
  OffloadPool& pool = SceneCore::Require("Offload").runtime.offload;
  const auto withdraw = [&pool, ticket = pool.Submit(std::move(job))] { pool.Withdraw(ticket); };
  return std::make_shared<std::stop_callback<decltype(withdraw)>>(std::move(stop), withdraw);
}

}  // namespace troupe::kernel
