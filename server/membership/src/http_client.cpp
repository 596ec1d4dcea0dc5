#include <algorithm>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "curl_multi.h"
#include "exchange.h"

namespace troupe::etcd {
namespace {

// A thread that runs every request through one multi handle. It logs in when it has no token, or its token is refused.
class HttpClient final : public Client {
 public:
  explicit HttpClient(Config config) : config_(std::move(config)) {
    thread_ = std::jthread([this](std::stop_token stop) { Run(stop); });
  }

  void Grant(std::chrono::seconds ttl, Callback done) override { Queue(Request::Grant(ttl), std::move(done)); }
  void KeepAlive(LeaseId lease, Callback done) override { Queue(Request::KeepAlive(lease), std::move(done)); }
  void Revoke(LeaseId lease, Callback done) override { Queue(Request::Revoke(lease), std::move(done)); }
  void Commit(Transaction transaction, Callback done) override { Queue(Request::Commit(transaction), std::move(done)); }
  void Watch(std::string prefix, Revision first, Callback changed) override {
    Queue(Request::Watch(prefix, first), std::move(changed));
  }

 private:
  struct Job {
    Request request;
    Callback done;
    std::unique_ptr<Exchange> exchange;  // Null while it waits to be sent.
    size_t endpoint = 0;
    std::string token;
    bool token_refused = false;
  };
  using Position = std::list<Job>::iterator;

  void Queue(Request request, Callback done) {
    const std::scoped_lock lock(mutex_);
    queued_.push_back({std::move(request), std::move(done)});
    multi_.Wake();
  }

  void Run(const std::stop_token& stop) {
    multi_.Run("etcd", stop, [this] {
      ReportChanges();
      ReportFinished();
      TakeQueued();
      SendWaiting();
    });
    while (!jobs_.empty()) Remove(jobs_.begin());
  }

  Position Find(Request::Kind kind) {
    return std::ranges::find(jobs_, kind, [](const Job& job) { return job.request.kind; });
  }

  void TakeQueued() {
    const std::scoped_lock lock(mutex_);
    while (!queued_.empty()) {
      const auto watch = Find(Request::Kind::kWatch);
      if (watch != jobs_.end() && queued_.front().request.kind == Request::Kind::kWatch) Remove(watch);
      jobs_.splice(jobs_.end(), queued_, queued_.begin());
    }
  }

  void SendWaiting() {
    if (std::ranges::all_of(jobs_, [](const Job& job) { return job.exchange != nullptr; })) return;
    if (config_.user.empty() || !token_.empty()) {
      for (Job& job : jobs_) {
        if (!job.exchange) Send(job);
      }
    } else if (Find(Request::Kind::kAuthenticate) == jobs_.end()) {
      Send(jobs_.emplace_back(Job{Request::Authenticate(config_.user, config_.password)}));
    }
  }

  void Send(Job& job) {
    job.endpoint = endpoint_;
    job.token = token_;
    job.exchange = std::make_unique<Exchange>(config_, config_.endpoints[endpoint_], job.request, token_);
    if (curl_multi_add_handle(multi_.Handle(), job.exchange->Handle()) != CURLM_OK) throw std::bad_alloc();
  }

  void ReportChanges() {
    const auto watch = Find(Request::Kind::kWatch);
    if (watch == jobs_.end() || !watch->exchange) return;
    while (std::optional<Answer> answer = watch->exchange->NextMessage()) {
      if (!answer->reply.ok()) return Finish(watch, std::move(*answer));
      if (!answer->reply.entries.empty()) watch->done(std::move(answer->reply));
    }
  }

  void ReportFinished() {
    while (const CURLMsg* message = multi_.NextFinished()) {
      const auto handle_of = [](const Job& job) { return job.exchange ? job.exchange->Handle() : nullptr; };
      const auto job = std::ranges::find(jobs_, message->easy_handle, handle_of);
      Finish(job, job->exchange->Outcome(message->data.result));
    }
  }

  void Finish(Position job, Answer answer) {
    const uint32_t code = answer.reply.status.code;
    if (code == Code::kUnavailable && job->endpoint == endpoint_)
      endpoint_ = (endpoint_ + 1) % config_.endpoints.size();
    if (job->request.kind == Request::Kind::kAuthenticate) {
      Remove(job);
      return LoggedIn(std::move(answer));
    }
    if (code == Code::kUnauthenticated && !job->token.empty() && !std::exchange(job->token_refused, true)) {
      if (job->token == token_) token_.clear();
      return Recall(*job);
    }
    const Callback done = std::move(job->done);
    Remove(job);
    done(std::move(answer.reply));
  }

  // A failure goes to every request that waited for the token.
  void LoggedIn(Answer answer) {
    const auto printable = [](char c) { return c > ' ' && c <= '~'; };
    if (answer.reply.ok() && (answer.token.empty() || !std::ranges::all_of(answer.token, printable))) {
      answer.reply.status = {Code::kUnavailable, "etcd gave no usable token"};
    }
    if (answer.reply.ok()) {
      token_ = std::move(answer.token);
      return;
    }
    std::erase_if(jobs_, [&](const Job& job) {
      if (!job.exchange) job.done({.status = answer.reply.status});
      return !job.exchange;
    });
  }

  void Recall(Job& job) {
    if (job.exchange) curl_multi_remove_handle(multi_.Handle(), job.exchange->Handle());
    job.exchange.reset();
  }

  void Remove(Position job) {
    Recall(*job);
    jobs_.erase(job);
  }

  const Config config_;
  net::CurlMulti multi_;
  std::mutex mutex_;
  std::list<Job> queued_;

  // The thread's own.
  std::list<Job> jobs_;
  size_t endpoint_ = 0;
  std::string token_;

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Client> Connect(Config config) {
  Validate(config);
  return std::make_unique<HttpClient>(std::move(config));
}

}  // namespace troupe::etcd
