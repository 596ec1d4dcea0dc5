// Bots against a real Server on loopback.
#include "run.h"

#include <gmock/gmock.h>
#include <troupe/loadtest.h>
#include <troupe/server.h>

#include <filesystem>

#include "load.pb.h"
#include "support/temp_directory.h"

namespace troupe::loadtest {
namespace {

using namespace std::chrono_literals;
using namespace loadtest_test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr const char* kWork = "loadtest_test.Work";

Work WorkOf(uint32_t delay_ms, uint32_t code = 0) {
  Work work;
  work.set_delay_ms(delay_ms);
  work.set_code(code);
  return work;
}

FlowTask<> CallEachTurn(Bot& bot) {
  const Session session = co_await bot.Connect();
  while (co_await bot.Next()) (void)co_await session.TryCall<Done>(Work{});
}

class LoadRun : public testing::Test {
 protected:
  LoadRun() {
    server.AddScene("gate", [this](Scene& scene) {
      scene.On(
          [this](Session session, const Work& work) -> FlowTask<Result<Done>> {
            ++served;
            const std::string address = session.RemoteAddress();
            callers.insert(session.Token() + "@" + address.substr(0, address.find(':')));
            if (work.delay_ms() != 0) co_await Delay(std::chrono::milliseconds(work.delay_ms()));
            if (work.code() != 0) co_return RpcError(work.code());
            co_return Done{};
          },
          kCancelWithCaller);
      scene.On([](Session session, const KickMe&) { session.Kick(Code::kKicked, "bye\xE2\x80\xAE"); });
      scene.On([](Session session, const Shout& shout) { session.Send(shout); });
    });
    server.Start();
    plan.urls = server.Urls();
  }

  Report Play(Scenario scenario) {
    plan.scenarios = {{"only", std::move(scenario)}};
    return loadtest::Run(plan, control);
  }

  std::string FailureOf(Scenario scenario) {
    try {
      Play(std::move(scenario));
    } catch (const StartupError& error) {
      return error.what();
    }
    return "it ran";
  }

  int Main(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"bots", "--connect", plan.urls[0], "--progress=false"});
    std::vector<const char*> argv(arguments.size());
    std::ranges::transform(arguments, argv.begin(), &std::string::c_str);
    LoadTest test;
    test.AddScenario("work", CallEachTurn);
    return test.Main(static_cast<int>(argv.size()), argv.data());
  }

  std::atomic<uint64_t> served = 0;
  std::set<std::string> callers;  // Read it once the server has stopped.
  Server server{{.listen = {"tcp://127.0.0.1:0"}}};
  // Most tests end when their bots return. However slow the machine is, no turn is dropped.
  Plan plan{.bots = 1, .duration = 10min, .catch_up = 1min, .restart_after = 1ms};
  RunControl control;
};

TEST_F(LoadRun, AClosedLoopCountsWhatTheServerServed) {
  plan.bots = 9;
  plan.threads = 2;
  const Report report = Play([this](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    while (co_await bot.Next()) {
      co_await session.Call<Done>(Work{});
      if (served > 500) control.stop = true;
    }
  });
  EXPECT_TRUE(report.interrupted);
  EXPECT_GT(served, 500);
  EXPECT_EQ(report.calls.at(kWork).latencies.Count(), served);
  EXPECT_EQ(report.Errors(), 0);
  EXPECT_EQ(report.connects.Count(), 9);
  uint64_t in_timeline = 0;
  for (const Point& point : report.timeline) in_timeline += point.calls.Count();
  EXPECT_EQ(in_timeline, served);
}

TEST_F(LoadRun, AFixedRateMakesExactlyItsCalls) {
  plan.bots = 7;
  plan.threads = 3;
  plan.rate = 500;
  plan.duration = 300ms;
  const Report report = Play([](Bot& bot) -> FlowTask<> {
    // Each lane asks for a turn before the run starts, so that none is skipped.
    const auto lane = [&]() -> FlowTask<> {
      while (co_await bot.Next()) co_await (co_await bot.Connect()).Call<Done>(Work{});
    };
    co_await WhenAll(lane, lane, lane);
  });
  EXPECT_EQ(served, 150);
  EXPECT_EQ(report.AllCalls().Count(), served);
  EXPECT_EQ(report.Errors(), 0);
}

TEST_F(LoadRun, TurnsThatWereDueDuringAStallAreChargedWithIt) {
  plan.rate = 100;
  std::vector<Instant> dues;
  const Report report = Play([&](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    while (dues.size() < 20 && co_await bot.Next()) {
      dues.push_back(bot.Due());
      co_await session.Call<Done>(WorkOf(dues.size() == 1 ? 400 : 0));
    }
  });
  EXPECT_EQ(dues.back() - dues.front(), 190ms);
  EXPECT_GE(report.AllCalls().Quantile(0.01), 200ms);
  EXPECT_EQ(report.Errors(), 0);
}

TEST_F(LoadRun, TurnsThatWereNeverTakenAreErrors) {
  plan.rate = 100;
  plan.duration = 100ms;
  plan.catch_up = 0ms;
  uint64_t taken = 0;
  const Report report = Play([&](Bot& bot) -> FlowTask<> {
    for (; co_await bot.Next(); ++taken) {
      const Session session = co_await bot.Connect();
      co_await session.Call<Done>(WorkOf(150));
    }
    co_await bot.Connect();
  });
  EXPECT_LE(taken, 1);
  EXPECT_THAT(report.incidents, ElementsAre(Pair(HasSubstr("never taken"), 10 - taken)));
}

TEST_F(LoadRun, CallsInFlightAtTheEndAreWaitedFor) {
  const Report report = Play([this](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    control.stop = true;
    session.Run([session]() -> FlowTask<> { co_await session.Call<Done>(WorkOf(400)); });
    co_await session.Call<Done>(WorkOf(200));
  });
  EXPECT_EQ(report.AllCalls().Count(), 2);
  EXPECT_EQ(report.Errors(), 0);
}

TEST_F(LoadRun, FailedCallsAreCountedByCode) {
  const Report report = Play([](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    for (const uint32_t code : {0, 1001, 1001, 5}) (void)co_await session.TryCall<Done>(WorkOf(0, code));
    (void)co_await session.TryCall<Done>(WorkOf(60'000), {.timeout = 50ms});
    co_await Race(session.Call<Done>(WorkOf(60'000)), bot.Think(1ms));
    session.Close();
    (void)co_await session.TryCall<Done>(Work{});
  });
  const Series& work = report.calls.at(kWork);
  EXPECT_EQ(work.latencies.Count(), 6);
  EXPECT_GE(work.latencies.Max(), 50ms);
  EXPECT_THAT(work.errors,
              ElementsAre(Pair("1001", 2), Pair("CANCELLED", 1), Pair("DEADLINE_EXCEEDED", 1), Pair("NOT_FOUND", 1)));
  EXPECT_THAT(report.incidents, ElementsAre(Pair(HasSubstr("Work was not sent"), 1)));
}

TEST_F(LoadRun, ABotThatThrowsOrIsKickedIsCountedOnceAndStartedAgain) {
  int lives = 0;
  const Report report = Play([&](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    if (++lives == 1) throw std::runtime_error("oops");
    if (lives == 2) co_await session.Call<Done>(WorkOf(0, 1001));
    if (lives == 3) {
      session.Send(KickMe{});
      while (co_await bot.Next()) session.Send(Shout{});
    }
    if (lives == 4) {
      session.Send(KickMe{});
      co_await session.Closed();
    }
  });
  EXPECT_EQ(lives, 5);
  EXPECT_THAT(report.incidents,
              ElementsAre(Pair("a bot threw: oops", 1), Pair(R"(disconnected with KICKED: bye\u202e)", 2)));
  EXPECT_EQ(report.Errors(), 4);
}

TEST_F(LoadRun, ABotThatOutstaysTheRunIsCutOffAndItsCallCounted) {
  plan.catch_up = 0ms;
  plan.config.call_timeout = 50ms;
  const Report report = Play([this](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    control.stop = true;
    co_await session.Call<Done>(WorkOf(600'000), {.timeout = 10min});
  });
  EXPECT_THAT(report.calls.at(kWork).errors, ElementsAre(Pair("CANCELLED", 1)));
  EXPECT_THAT(report.incidents, ElementsAre(Pair(HasSubstr("cut off"), 1)));
}

TEST_F(LoadRun, HandlersRecordMeasuresForTheirBots) {
  plan.bots = 3;
  plan.threads = 2;
  plan.setups = {[](Scene& scene) {
    scene.On([](Session session, const Shout&) {
      Bot& bot = Bot::Of(session);
      bot.Record("heard", std::chrono::seconds(bot.Id()));
    });
  }};
  const Report report = Play([](Bot& bot) -> FlowTask<> {
    const Session session = co_await bot.Connect();
    session.Send(Shout{});
    co_await session.Call<Done>(Work{});
  });
  EXPECT_EQ(report.measures.at("heard").Count(), 3);
  EXPECT_EQ(report.measures.at("heard").Max(), 2s);
}

TEST_F(LoadRun, NamesCannotGrowWithoutBound) {
  const Report report = Play([](Bot& bot) -> FlowTask<> {
    co_await bot.Connect();
    for (int i = 0; i < 100; ++i) bot.Fail(std::to_string(i));
    for (int i = 0; i < 32; ++i) bot.Record(std::to_string(i), 1ms);
    EXPECT_THROW(bot.Record("one more", 1ms), FlowMisuse);
  });
  EXPECT_EQ(report.incidents.size(), 65);
  EXPECT_EQ(report.Errors(), 100);
}

TEST_F(LoadRun, ThinkingAndRampingHoldTheBotsBack) {
  plan.bots = 2;
  plan.ramp_up = 200ms;
  plan.think = 40ms;
  const Instant began = std::chrono::steady_clock::now();
  const Report report = Play([&](Bot& bot) -> FlowTask<> {
    EXPECT_GE(std::chrono::steady_clock::now() - began, bot.Id() * 100ms);
    co_await bot.Connect();
    co_await bot.Next();
    const Instant first = bot.Due();
    co_await bot.Next();
    EXPECT_GE(bot.Due() - first, 20ms);
  });
  EXPECT_EQ(report.connects.Count(), 2);
}

TEST_F(LoadRun, EachBotHasItsOwnTokenAndTheSourcesTakeTurns) {
  plan.bots = 3;
  plan.first_bot = 10;
  plan.token = "bot-{id}!";
  plan.sources = {"127.0.0.2", "127.0.0.3"};
  Play([](Bot& bot) -> FlowTask<> { co_await (co_await bot.Connect()).Call<Done>(Work{}); });
  server.Stop();
  EXPECT_THAT(callers, ElementsAre("bot-10!@127.0.0.2", "bot-11!@127.0.0.3", "bot-12!@127.0.0.2"));
}

TEST_F(LoadRun, AScenariosOwnConnectOptionsWinOverTheFlags) {
  plan.token = "flag";
  plan.client_version = 7;
  plan.resume = true;
  EXPECT_EQ(plan.OptionsOf(0, {}).client_version, 7);
  EXPECT_TRUE(plan.OptionsOf(0, {}).resume);
  EXPECT_EQ(plan.OptionsOf(0, {.client_version = 8}).client_version, 8);
  EXPECT_EQ(plan.OptionsOf(0, {.token = "own"}).token, "own");
}

TEST_F(LoadRun, RandomNumbersDependOnTheSeedAndNotOnTheThreads) {
  plan.bots = 4;
  const auto draws = [this](uint64_t seed, size_t threads) {
    plan.seed = seed;
    plan.threads = threads;
    std::vector<uint64_t> drawn(plan.bots);
    Play([&](Bot& bot) -> FlowTask<> {
      drawn[bot.Id()] = bot.Random()();
      co_await bot.Connect();
    });
    return drawn;
  };
  const std::vector<uint64_t> first = draws(1, 1);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(draws(1, 3), first);
  EXPECT_NE(draws(2, 1), first);
}

TEST_F(LoadRun, ARunThatCannotStartNamesTheCauseAndGivesNoReport) {
  plan.bots = 50;
  plan.sources = {"nonsense"};
  EXPECT_THAT(FailureOf(CallEachTurn), HasSubstr("from nonsense"));
  plan.sources = {};
  EXPECT_THAT(FailureOf([](Bot&) -> FlowTask<> { co_return; }), HasSubstr("before any bot had connected"));
  plan.urls = {"tcp://127.0.0.1:0"};  // Nothing can listen there.
  EXPECT_THAT(FailureOf(CallEachTurn), HasSubstr("refused"));
  plan.urls = {"127.0.0.1"};
  EXPECT_THAT(FailureOf(CallEachTurn), HasSubstr("not a URL"));
  plan.bots = MostBots(plan) + 1;
  EXPECT_THAT(FailureOf(CallEachTurn), HasSubstr("ulimit -n"));
}

TEST_F(LoadRun, TheExitStatusTellsAPassFromABrokenThresholdFromAMistake) {
  const TempDirectory folder;
  const std::string saved = folder.Path() + "/saved.json";
  ASSERT_EQ(Main({"--bots", "2", "--duration", "300ms", "--json", saved}), 0);
  const auto merged_at_least = [&](uint64_t count) {
    return Main({"--merge", saved, "--merge", saved, "--min", "count=" + std::to_string(count)});
  };
  EXPECT_EQ(merged_at_least(2 * served), 0);
  EXPECT_EQ(merged_at_least((2 * served) + 1), 1);

  const uint64_t before = served;
  const auto size = std::filesystem::file_size(saved);
  EXPECT_EQ(Main({"--json", saved, "--html", folder.Path() + "/missing/page.html"}), 2);
  EXPECT_EQ(Main({"--merge", folder.Path() + "/missing.json"}), 2);
  EXPECT_EQ(Main({"--rate", "5", "--think", "1s"}), 2);
  EXPECT_EQ(Main({"--bots", "0"}), 2);
  EXPECT_EQ(Main({"--call-timeout", "0"}), 2);
  EXPECT_EQ(served, before);
  EXPECT_EQ(std::filesystem::file_size(saved), size);
}

}  // namespace
}  // namespace troupe::loadtest
