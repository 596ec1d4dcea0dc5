#include <gmock/gmock.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>

#include <condition_variable>
#include <csignal>

#include "runtime.h"
#include "support.h"

namespace simtest {
namespace {

using ::testing::EndsWith;

const Config kImpatient{.listen = {"tcp://127.0.0.1:0"}, .stuck_after = 50ms};

// Takes over the log, and keeps the watchdog's lines.
class Watchdog : public ::testing::Test {
 protected:
  Watchdog() { spdlog::set_default_logger(std::make_shared<spdlog::logger>("", std::make_shared<Sink>(*this))); }
  ~Watchdog() override { spdlog::set_default_logger(previous_); }

  // The first line that contains `text`. A handler that calls it is stuck until the watchdog says so.
  std::string AwaitLine(std::string_view text) {
    std::unique_lock lock(mutex_);
    const auto find = [&] {
      return std::ranges::find_if(lines_, [&](auto& line) { return line.find(text) != line.npos; });
    };
    return logged_.wait_for(lock, 30s, [&] { return find() != lines_.end(); }) ? *find() : "nothing";
  }

  // Runs one internal handler of a Scene named "shop".
  template <class Handler>
  void RunInShop(Handler handler, SceneOptions options = {}) {
    Server server(kImpatient);
    const Address shop = server.AddScene("shop", [&](Scene& scene) { scene.OnInternal(handler); }, options);
    server.Start();
    shop.Send(Buy()).value();
  }

  std::string line_;

 private:
  struct Sink final : spdlog::sinks::base_sink<spdlog::details::null_mutex> {
    explicit Sink(Watchdog& test) : test(test) {}
    void sink_it_(const spdlog::details::log_msg& message) override {
      const std::scoped_lock lock(test.mutex_);
      test.lines_.emplace_back(message.payload.begin(), message.payload.end());
      test.logged_.notify_all();
    }
    void flush_() override {}

    Watchdog& test;
  };

  std::shared_ptr<spdlog::logger> previous_ = spdlog::default_logger();
  std::mutex mutex_;
  std::condition_variable logged_;
  std::vector<std::string> lines_;
};

TEST_F(Watchdog, NamesAPlainHandlerWhileItIsStuck) {
  RunInShop([&](Caller, const Buy&) { line_ = AwaitLine("handler of"); });
  EXPECT_THAT(line_, EndsWith(" s: Scene 'shop', handler of simtest.Buy"));
}

TEST_F(Watchdog, NamesTheFlowPathOnTheHostsThreadToo) {
  const auto charge = [&]() -> FlowTask<> {
    co_await NextFrame();
    line_ = AwaitLine("Charge");
  };
  RunInShop([&](Caller, const Buy&) -> FlowTask<> { co_await Named("Charge", charge()); },
            {.placement = Placement::kHost});
  EXPECT_THAT(line_, EndsWith(" s: Scene 'shop', flow simtest.Buy/Charge"));
}

TEST_F(Watchdog, NamesTheSceneOfAThreadThatBlocksSignals) {
  RunInShop([&](Caller, const Buy&) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    line_ = AwaitLine("stuck for");
  });
  EXPECT_THAT(line_, EndsWith(" s: Scene 'shop'"));
}

TEST(Worker, SaysSinceWhenAndWhereItIsStuckButNotWhenItIsOnlyBusy) {
  Simulation sim;
  Server server;
  std::vector<std::optional<kernel::Worker::Progress>> seen;
  Instant last_began;
  const Address shop = server.AddScene("shop", [&](Scene& scene) {
    scene.OnInternal([&](Caller, const Ask& ask) {
      last_began = scene.Now();
      sim.Spend(std::chrono::milliseconds(ask.number()));
      seen.push_back(scene.Core().worker.Stuck());
    });
  });
  server.Start(sim);
  for (const int milliseconds : {1999, 1999, 2000}) shop.Send(Numbered<Ask>(milliseconds)).value();
  sim.RunFor(1min);
  ASSERT_EQ(seen.size(), 3);
  EXPECT_FALSE(seen[0] || seen[1]);
  EXPECT_EQ(seen[2].value().scene, shop.Id());
  EXPECT_EQ(seen[2].value().since, last_began);
  for (const kernel::Worker* worker : server.Runtime().Workers()) EXPECT_FALSE(worker->Stuck());
}

// A machine that claims to be real, so that the watchdog runs on it, in virtual time.
class Unannounced final : public net::Platform, net::Actor {
 public:
  explicit Unannounced(Simulation& sim) : sim_(sim) {}

  Instant Now() override { return sim_.Now(); }
  uint64_t Random() override { return sim_.Random(); }
  std::unique_ptr<net::Thread> StartThread(const std::string& name, Actor& actor) override {
    if (name != "watchdog") return sim_.StartThread(name, actor);
    watchdog_ = &actor;
    return sim_.StartThread(name, *this);
  }
  std::unique_ptr<net::HostThread> AdoptThread(Actor& actor) override { return sim_.AdoptThread(actor); }
  std::unique_ptr<net::NetThread> StartNetThread(const std::string& name, net::NetActor& actor) override {
    return sim_.StartNetThread(name, actor);
  }
  std::unique_ptr<net::Listener> Listen(const net::Url& url, std::span<net::NetThread* const> threads) override {
    return sim_.Listen(url, threads);
  }

  int watchdog_steps = 0;

 private:
  Instant Step() override {
    ++watchdog_steps;
    return watchdog_->Step();
  }

  Simulation& sim_;
  Actor* watchdog_ = nullptr;
};

TEST(WatchdogCost, ItWakesTwiceAPeriodWhileScenesRunAndNeverWhileTheyAreIdle) {
  Simulation sim;
  Unannounced machine(sim);
  const OneScene server(
      machine, [](Scene& scene) { scene.Run([] { return WaitUntil([now = 0]() mutable { return ++now > 600; }); }); });
  sim.RunFor(30s);
  EXPECT_GE(machine.watchdog_steps, 10);
  EXPECT_LE(machine.watchdog_steps, 24) << "600 ticks in 20 s, with a period of 2 s";
  machine.watchdog_steps = 0;
  sim.RunFor(1h);
  EXPECT_EQ(machine.watchdog_steps, 0);
}

}  // namespace
}  // namespace simtest
