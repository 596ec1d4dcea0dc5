#include <troupe/flow/callback.h>

#include <list>
#include <mutex>
#include <thread>

#include "curl_multi.h"
#include "runtime.h"
#include "transfer.h"

namespace troupe::fetch {
namespace {

// A thread that runs every transfer through one multi handle, which holds the connections.
class CurlTransport final : public Transport {
 public:
  explicit CurlTransport(HttpClientConfig config) : config_(std::move(config)) {
    curl_multi_setopt(multi_.Handle(), CURLMOPT_MAXCONNECTS, static_cast<long>(config_.running_requests));
    thread_ = std::jthread([this](std::stop_token stop) { Run(stop); });
  }

  FlowTask<Result<HttpResponse>> Send(Call call) override {
    const kernel::SceneCore* scene = kernel::SceneCore::Current();
    if (scene != nullptr && scene->runtime.platform.Simulated()) {
      throw FlowMisuse("a simulation makes no real requests: give the game an HttpClient::Fake");
    }
    return FromCallback<Result<HttpResponse>>([this, call = std::move(call)](Done done, std::stop_token stop) mutable {
      if (const auto refusal = Queue(std::move(call), done, std::move(stop))) done.Complete(*refusal);
    });
  }

 private:
  using Done = Completer<Result<HttpResponse>>;

  struct Wake {
    void operator()() const { curl_multi_wakeup(multi); }
    CURLM* multi;
  };

  struct Running {
    Running(Call call, const HttpClientConfig& config, Done done, std::stop_token stop, CURLM* multi)
        : transfer(std::move(call), config), done(std::move(done)), stop(stop), wake_on_stop(stop, Wake{multi}) {}

    Transfer transfer;
    Done done;
    std::stop_token stop;
    std::stop_callback<Wake> wake_on_stop;
  };
  using Position = std::list<Running>::iterator;

  std::optional<RpcError> Queue(Call call, Done done, std::stop_token stop) {
    const std::scoped_lock lock(mutex_);
    if (count_ >= config_.running_requests) {
      return call.Failure(Code::kResourceExhausted, "it was not sent, as running_requests are under way");
    }
    queued_.emplace_back(std::move(call), config_, std::move(done), std::move(stop), multi_.Handle());
    ++count_;
    multi_.Wake();
    return std::nullopt;
  }

  void Run(const std::stop_token& stop) {
    multi_.Run("fetch", stop, [this] {
      ReportFinished();
      StartQueued();
      DropCancelled();
    });
    while (!running_.empty()) Remove(running_.begin());  // All are cancelled: a live one holds this Transport.
  }

  void StartQueued() {
    std::list<Running> taken;
    {
      const std::scoped_lock lock(mutex_);
      taken.swap(queued_);
    }
    while (!taken.empty()) {
      const auto added = taken.begin();
      running_.splice(running_.end(), taken, added);
      if (curl_multi_add_handle(multi_.Handle(), added->transfer.Handle()) != CURLM_OK)
        Finish(added, CURLE_FAILED_INIT);
    }
  }

  void DropCancelled() {
    for (auto next = running_.begin(); next != running_.end();) {
      if (const auto running = next++; running->stop.stop_requested()) Remove(running);
    }
  }

  void ReportFinished() {
    while (const CURLMsg* message = multi_.NextFinished()) {
      const auto handle_of = [](const Running& running) { return running.transfer.Handle(); };
      Finish(std::ranges::find(running_, message->easy_handle, handle_of), message->data.result);
    }
  }

  // The room is freed first, so that a flow which asks again at once finds it.
  void Finish(Position running, CURLcode code) {
    Result<HttpResponse> outcome = running->transfer.Outcome(code);
    const Done done = running->done;
    Remove(running);
    done.Complete(std::move(outcome));
  }

  void Remove(Position running) {
    curl_multi_remove_handle(multi_.Handle(), running->transfer.Handle());
    running_.erase(running);
    const std::scoped_lock lock(mutex_);
    --count_;
  }

  const HttpClientConfig config_;
  net::CurlMulti multi_;
  std::mutex mutex_;
  std::list<Running> queued_;
  size_t count_ = 0;
  std::list<Running> running_;  // The thread's own.
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<Transport> MakeCurlTransport(HttpClientConfig config) {
  return std::make_shared<CurlTransport>(std::move(config));
}

}  // namespace troupe::fetch
