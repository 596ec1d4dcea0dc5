// Scene-to-scene calls beside a bare hand-off between two threads, and the cost of idle Scenes. Fails on a missed
// target.
#include <google/protobuf/wrappers.pb.h>
#include <troupe/server.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <latch>
#include <mutex>
#include <thread>

#include "measure.h"

using namespace troupe;
using namespace std::chrono_literals;

namespace {

using Number = google::protobuf::UInt64Value;
using Stopwatch = std::chrono::steady_clock;

constexpr uint64_t kInFlight = 64;
constexpr uint64_t kRoundTrips = kInFlight * 16'000;
constexpr int kRounds = 5;
constexpr int kIdleScenes = 10'000;
constexpr double kLeastRatio = 0.5;
constexpr double kMostIdlePercent = 1;

double RateSince(Stopwatch::time_point began) { return kRoundTrips / ToSeconds(Stopwatch::now() - began); }

class BlockingQueue {
 public:
  void Push(uint64_t value) {
    {
      const std::scoped_lock lock(mutex_);
      values_.push_back(value);
    }
    filled_.notify_one();
  }

  uint64_t Pop() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !values_.empty(); });
    const uint64_t value = values_.front();
    values_.pop_front();
    return value;
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<uint64_t> values_;
};

double BareRate() {
  BlockingQueue requests;
  BlockingQueue replies;
  const std::jthread callee([&] {
    for (uint64_t i = 0; i < kRoundTrips; ++i) replies.Push(requests.Pop());
  });
  const auto began = Stopwatch::now();
  for (uint64_t i = 0; i < kRoundTrips + kInFlight; ++i) {
    if (i >= kInFlight) replies.Pop();
    if (i < kRoundTrips) requests.Push(i);
  }
  return RateSince(began);
}

FlowTask<> CallRepeatedly(Address callee, std::latch* done) {
  Number number;
  for (uint64_t i = 0; i < kRoundTrips / kInFlight; ++i) {
    number.set_value(i);
    if ((co_await callee.Call<Number>(number)).value() != i) std::abort();
  }
  done->count_down();
}

double SceneRate() {
  std::latch done(kInFlight);
  Server server({.listen = {}});
  const Address callee = server.AddScene("callee", [](Scene& scene) {
    scene.OnInternal([](Caller, const Number& number) -> FlowTask<Number> { co_return number; });
  });
  server.AddScene("caller", [&](Scene& scene) {
    for (uint64_t i = 0; i < kInFlight; ++i) scene.Run(CallRepeatedly, callee, &done);
  });
  const auto began = Stopwatch::now();
  server.Start();
  done.wait();
  return RateSince(began);
}

bool CallsKeepUp(std::span<const int> allowed, size_t cores) {
  if (allowed.size() < cores) {
    fmt::print("calls on {} cores: MISSED, since this process may not use that many\n", cores);
    return false;
  }
  PinTo(allowed.first(cores));
  std::vector<double> bare;
  std::vector<double> scenes;
  for (int round = 0; round < kRounds; ++round) {
    bare.push_back(BareRate());
    scenes.push_back(SceneRate());
  }
  const double ratio = Median(scenes) / Median(bare);
  fmt::print("calls on {} core(s): {:.2f} M/s, bare hand-off {:.2f} M/s, ratio {:.2f} (target {}) {}\n", cores,
             Median(scenes) / 1e6, Median(bare) / 1e6, ratio, kLeastRatio, ratio >= kLeastRatio ? "ok" : "MISSED");
  return ratio >= kLeastRatio;
}

// Each has a handler and a timer that is not yet due.
bool IdleScenesAreFree() {
  Server server({.listen = {}});
  for (int i = 0; i < kIdleScenes; ++i) {
    const auto setup = [](Scene& scene) {
      scene.OnInternal([](Caller, const Number& number) { return number; });
      scene.Run([] { return Delay(1h); });
    };
    server.AddScene(std::to_string(i), setup, {.placement = Placement::kPool});
  }
  server.Start();
  constexpr auto kWatched = 2s;
  const double before = CpuSeconds();
  std::this_thread::sleep_for(kWatched);
  const double percent = 100.0 * (CpuSeconds() - before) / ToSeconds(kWatched);
  fmt::print("{} idle pooled Scenes: {:.3f}% of a core (target under {}%) {}\n", kIdleScenes, percent, kMostIdlePercent,
             percent < kMostIdlePercent ? "ok" : "MISSED");
  return percent < kMostIdlePercent;
}

}  // namespace

int main() {
  spdlog::set_level(spdlog::level::warn);
  const std::vector<int> allowed = AllowedCpus();
  const std::array met = {IdleScenesAreFree(), CallsKeepUp(allowed, 1), CallsKeepUp(allowed, 2)};
  return std::ranges::count(met, false) == 0 ? 0 : 1;
}
