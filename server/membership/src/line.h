#pragma once

#include <troupe/membership/etcd.h>
#include <troupe/net/platform.h>

#include <mutex>
#include <utility>

namespace troupe::membership {

// Paces one kind of request: one at a time, and none before its time.
struct Errand {
  bool transaction = false;
  bool busy = false;
  Instant not_before;
};

// The line to etcd. It brings replies to one thread, paces retries, and logs outages.
class Line {
 public:
  Line(net::Platform& platform, std::unique_ptr<etcd::Client> client)
      : platform(platform), client_(std::move(client)) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  // The thread to wake for a reply, or null.
  void Notify(net::Thread* thread);
  // Begins a step: calls the callbacks whose replies have come.
  void Deliver();

  etcd::Client& Client() { return *client_; }
  // Whether `moment` has come. If not, the thread is stepped again when it does.
  bool Reached(Instant moment);
  bool Ready(const Errand& errand) { return !errand.busy && Reached(errand.not_before); }
  Instant NextStep() const { return next_step_; }

  // Makes the callback for a request. After a failure, the errand waits a little.
  etcd::Client::Callback Begin(Errand& errand, etcd::Client::Callback done);
  const Status& LastFailure() const { return last_failure_; }
  // Whether etcd has been restored from a snapshot, emptied or replaced since it first answered.
  bool HistoryLost() const { return history_lost_; }
  // Whether a reply has hinted at that since the last call. A transaction settles it.
  bool TakeDoubt() { return std::exchange(doubt_, false); }

  net::Platform& platform;

 private:
  void Note(const Status& status);
  // `known` is the latest revision that had been heard of when the request was sent.
  void CheckHistory(const Errand& errand, const etcd::Reply& reply, etcd::Revision known);

  std::mutex mutex_;
  net::Thread* thread_ = nullptr;
  std::vector<std::function<void()>> replies_;

  Instant next_step_ = kNever;
  uint64_t cluster_ = 0;
  etcd::Revision revision_ = 0;
  bool history_lost_ = false;
  bool doubt_ = false;
  Status last_failure_;
  Instant quiet_until_;
  bool complained_ = false;
  std::unique_ptr<etcd::Client> client_;  // Last, since its thread uses the rest.
};

}  // namespace troupe::membership
