#include "test_server.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <troupe/flow/once.h>

#include <algorithm>
#include <map>
#include <thread>

#include "runtime.h"

namespace troupe::test {
namespace {

constexpr std::chrono::seconds kPatience(20);

using Latches = std::map<int, Once<>>;

class EventSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit EventSink(Events& events) : events_(events) {}

 private:
  void sink_it_(const spdlog::details::log_msg& line) override {
    events_.Add(std::string(line.payload.data(), line.payload.size()));
  }
  void flush_() override {}

  Events& events_;
};

uint64_t Total(Server& server, net::Counter kernel::WorkerStats::* counter) {
  uint64_t total = 0;
  for (const kernel::Worker* worker : server.Runtime().Workers()) total += (worker->stats.*counter).Get();
  return total;
}

}  // namespace

void Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the condition never came true");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Events::Add(std::string line) {
  const std::scoped_lock lock(mutex_);
  lines_.push_back(std::move(line));
  changed_.notify_all();
}

Events::Lines Events::Await(size_t count) const {
  std::unique_lock lock(mutex_);
  WaitLocked(lock, [&] { return lines_.size() >= count; });
  return lines_;
}

void Events::Await(std::string_view part, size_t count) const {
  std::unique_lock lock(mutex_);
  WaitLocked(lock, [&] { return CountLocked(part) >= count; });
}

size_t Events::Count(std::string_view part) const {
  const std::scoped_lock lock(mutex_);
  return CountLocked(part);
}

size_t Events::CountLocked(std::string_view part) const {
  return std::ranges::count_if(lines_, [&](const std::string& line) { return line.find(part) != std::string::npos; });
}

void Events::WaitLocked(std::unique_lock<std::mutex>& lock, const std::function<bool()>& done) const {
  if (changed_.wait_for(lock, kPatience, done)) return;
  std::string seen;
  for (const std::string& line : lines_) seen += "\n  " + line;
  seen.erase(0, seen.size() - std::min<size_t>(seen.size(), 2000));
  throw std::runtime_error("the event never came; " + std::to_string(lines_.size()) + " did, ending with:" + seen);
}

CapturedLog::CapturedLog() : before_(spdlog::default_logger()) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("captured", std::make_shared<EventSink>(*this)));
}

CapturedLog::~CapturedLog() { spdlog::set_default_logger(before_); }

FlowTask<> Latch(int n) { return CurrentScene().Get<Latches>()[n].Wait(); }

TestServer::TestServer() {
  config.listen = {"tcp://127.0.0.1:0"};
  config.tick_rate = 500;
}

Address TestServer::Add(std::string name, SceneSetup setup, SceneOptions options) {
  auto with_latches = [setup = std::move(setup)](Scene& scene) mutable {
    auto& latches = scene.Emplace<Latches>();
    scene.OnInternal([&latches](Caller, const fixture::OpenLatch& open) { latches[open.n()].Set(); });
    if (setup) setup(scene);
  };
  return server.AddScene(std::move(name), std::move(with_latches), options);
}

void TestServer::Start(SceneSetup setup) {
  auto with_echo = [setup = std::move(setup)](Scene& scene) mutable {
    scene.On([](Session, const fixture::Echo& echo) { return Make<fixture::EchoReply>(echo.n(), echo.text()); },
             Lane("echo"));
    if (setup) setup(scene);
  };
  Add("gate", std::move(with_echo), {.gate = true});
  server.Start();
}

void TestServer::Open(int latch, std::string_view scene) const {
  server.Find(scene).Send(Make<fixture::OpenLatch>(latch)).value();
}

const net::NetStats& TestServer::Net() { return server.Runtime().Network().Stats(0); }
uint64_t TestServer::DroppedMessages() { return Total(server, &kernel::WorkerStats::dropped_messages); }
uint64_t TestServer::UnhandledMessages() { return Total(server, &kernel::WorkerStats::unhandled_messages); }

void Sync(WireClient& client) { client.Call(fixture::Echo()).As<fixture::EchoReply>(); }

}  // namespace troupe::test
