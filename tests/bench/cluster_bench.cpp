// Pipelined calls between two nodes over an encrypted link, beside pipelined calls from bare TCP clients to the same
// echo Scene. The callee is a process on one core, and the callers are on another. Fails on a missed target.
#include <google/protobuf/wrappers.pb.h>
#include <troupe/cluster.h>
#include <troupe/proto/frame.h>
#include <troupe/server.h>

#include <algorithm>
#include <sstream>

#include "measure.h"
#include "support/etcd_server.h"
#include "support/loopback.h"

using namespace troupe;
using namespace std::chrono_literals;

namespace {

using Payload = google::protobuf::BytesValue;
using Stopwatch = std::chrono::steady_clock;

constexpr int kClients = 64;
constexpr int kDepth = 64;
constexpr int kRounds = 3;
constexpr auto kRoundTime = 2s;
constexpr double kLeastRatio = 0.5;

Payload Request() {
  Payload payload;
  payload.set_value(std::string(32, 'x'));
  return payload;
}

// Reads etcd's own count of the requests that it has had.
class EtcdMeter {
 public:
  explicit EtcdMeter(std::string url) : url_(std::move(url)) {}

  double Requests() const {
    std::string text;
    const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
    curl_easy_setopt(curl.get(), CURLOPT_URL, (url_ + "/metrics").c_str());
    curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 10L);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &text);
    curl_easy_setopt(
        curl.get(), CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t size, void* to) {
          static_cast<std::string*>(to)->append(bytes, size);
          return size;
        });
    Require(curl_easy_perform(curl.get()) == CURLE_OK, "etcd gave no metrics");
    double total = 0;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("grpc_server_msg_received_total")) total += std::stod(line.substr(line.rfind(' ')));
    }
    return total;
  }

 private:
  std::string url_;
};

void AddNode(Server& server, const EtcdServer& etcd) {
  EnableCluster(server, {.etcd = {.endpoints = {etcd.Url()}}, .secrets = {"a secret for two nodes on loopback"}});
}

int RunCallee(const EtcdServer& etcd, const std::string& port) {
  Config config{.listen = {"tcp://127.0.0.1:" + port}};
  config.limits.frames_per_second = 0;
  Server server(config);
  AddNode(server, etcd);
  server.AddScene("echo", [](Scene& scene) {
    scene.On([](Session, const Payload& payload) -> FlowTask<Payload> { co_return payload; });
    scene.OnInternal([](Caller, const Payload& payload) -> FlowTask<Payload> { co_return payload; });
  });
  server.Start();
  return server.Run();
}

// Clients that cost almost nothing, so that the callee is kept as busy as it can be.
class BareClients {
 public:
  explicit BareClients(const std::string& port) {
    const Payload payload = Request();
    for (uint32_t call = 1; call <= kDepth; ++call) {
      requests_ += OutFrame({FrameKind::kRequest, TypeIdOf<Payload>(), call}, payload).ToString();
      responses_ += OutFrame({FrameKind::kResponse, TypeIdOf<Payload>(), call}, payload).ToString();
    }
    for (int& client : sockets_) {
      client = loopback::Connect("tcp://127.0.0.1:" + port);
      loopback::Tune(client, 10s);
      Write(client, OutFrame({FrameKind::kHello}, "\x08\x01").ToString());
      const size_t welcome = FrameHead(Read(client, kFrameHeadBytes).data()).size;
      if (welcome != 0) Read(client, welcome);
    }
  }
  ~BareClients() { std::ranges::for_each(sockets_, close); }

  uint64_t Run() {
    uint64_t calls = 0;
    for (const int client : sockets_) Write(client, requests_);
    const auto end = Stopwatch::now() + kRoundTime;
    for (bool more = true; more; calls += kClients * kDepth) {
      more = Stopwatch::now() < end;
      for (const int client : sockets_) {
        Require(Read(client, responses_.size()) == responses_, "an answer is wrong");
        if (more) Write(client, requests_);
      }
    }
    return calls;
  }

 private:
  static void Write(int client, std::string_view bytes) {
    Require(send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "cannot write");
  }

  std::string_view Read(int client, size_t size) {
    buffer_.resize(size);
    Require(recv(client, buffer_.data(), size, MSG_WAITALL) == std::ssize(buffer_), "cannot read");
    return buffer_;
  }

  std::array<int, kClients> sockets_{};
  std::string requests_;
  std::string responses_;
  std::string buffer_;
};

struct Tally {
  bool stop = false;
  int running = 0;
  uint64_t calls = 0;
};

FlowTask<> CallRepeatedly(Address echo, Tally* tally) {
  const Payload request = Request();
  ++tally->running;
  AddCleanup([tally] { --tally->running; });
  for (; !tally->stop; ++tally->calls) {
    if ((co_await echo.Call<Payload>(request)).value() != request.value()) std::abort();
  }
}

FlowTask<google::protobuf::UInt64Value> CallForARound(Scene& scene) {
  Tally tally;
  for (int flow = 0; flow < kClients * kDepth; ++flow) scene.Run(CallRepeatedly, scene.Find("echo"), &tally);
  co_await Delay(kRoundTime);
  tally.stop = true;
  while (tally.running != 0) co_await NextFrame();
  google::protobuf::UInt64Value calls;
  calls.set_value(tally.calls);
  co_return calls;
}

bool Measure(const EtcdServer& etcd, pid_t callee, const std::string& port) {
  Server server({.listen = {}});
  AddNode(server, etcd);
  const Address caller = server.AddScene("caller", [](Scene& scene) {
    scene.OnInternal([&scene](Caller, const Payload&) { return CallForARound(scene); });
  });
  server.Start();
  Client client;
  for (int wait = 0; wait < 1000 && !server.Find("echo"); ++wait) client.Wait(Delay(10ms));
  const auto call_for_a_round = [&] {
    return client.Wait(caller.Call<google::protobuf::UInt64Value>(Payload())).value();
  };

  std::vector<double> from_clients;
  std::vector<double> at_callee;
  std::vector<double> at_caller;
  for (int round = 0; round < kRounds; ++round) {
    double before = CpuSeconds(callee);
    const uint64_t client_calls = BareClients(port).Run();
    from_clients.push_back(client_calls / (CpuSeconds(callee) - before));
    before = CpuSeconds(callee);
    const double own_before = CpuSeconds();
    const uint64_t node_calls = call_for_a_round();
    at_callee.push_back(node_calls / (CpuSeconds(callee) - before));
    at_caller.push_back(node_calls / (CpuSeconds() - own_before));
  }
  const double ratio = std::min(Median(at_callee), Median(at_caller)) / Median(from_clients);
  fmt::print("calls for each second of CPU: from clients {:.2f} M; between nodes {:.2f} M served, {:.2f} M made\n",
             Median(from_clients) / 1e6, Median(at_callee) / 1e6, Median(at_caller) / 1e6);
  fmt::print("the slower node against clients: {:.2f} (target {}) {}\n", ratio, kLeastRatio,
             ratio >= kLeastRatio ? "ok" : "MISSED");

  const EtcdMeter meter(etcd.Url());
  client.Wait(Delay(3s));  // The clients' leaving is written to etcd.
  const double start = meter.Requests();
  client.Wait(Delay(kRounds * kRoundTime));
  const double idle = meter.Requests() - start;
  uint64_t calls = 0;
  for (int round = 0; round < kRounds; ++round) calls += call_for_a_round();
  const double busy = meter.Requests() - start - idle;
  const bool flat = idle > 0 && busy <= idle + 4;  // Each node's periodic requests may fall either side of an edge.
  fmt::print("requests to etcd in {} s: {} idle, {} beside {} calls {}\n", kRounds * kRoundTime.count(), idle, busy,
             calls, flat ? "ok" : "MISSED");
  return ratio >= kLeastRatio && flat;
}

}  // namespace

int main() {
  spdlog::set_level(spdlog::level::err);
  const std::vector<int> cpus = AllowedCpus();
  Require(cpus.size() >= 2, "this needs two cores");
  const EtcdServer etcd;
  const std::string port = FreePort();
  const ChildProcess callee(cpus[0], [&] { return RunCallee(etcd, port); });
  PinTo(cpus[1]);
  return Measure(etcd, callee.Id(), port) ? 0 : 1;
}
