#include <gmock/gmock.h>
#include <troupe/calendar.h>
#include <troupe/server.h>
#include <troupe/testing/sim_storage.h>
#include <troupe/testing/simulation.h>

#include "calendar_test.pb.h"

namespace caltest {
namespace {

using namespace troupe;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;

WallTime Utc(std::chrono::year_month_day day, std::chrono::minutes time = {}) {
  return std::chrono::sys_days(day) + time;
}

struct Game {
  // Appends to one record, so that a job which ran twice shows.
  FlowTask<> Append(JobRun& run, std::string entry) const {
    Record<Ledger> record = co_await ledger.Load("all");
    record.value.add_entries(std::move(entry));
    run.changes.Save(ledger, "all", record.value, {.version = record.version});
  }
  auto Recorder() const {
    return [this](JobRun& run) { return Append(run, run.key); };
  }
  void RecordExpiries() const {
    calendar.On<Expire>(scene, [this](JobRun& run, const Expire& expire) { return Append(run, expire.listing()); });
  }
  void Schedule(Changes& changes, const std::string& listing, WallTime moment) const {
    Expire expire;
    expire.set_listing(listing);
    calendar.Schedule(changes, listing, moment, expire);
  }
  void Commit(const Changes& changes) const {
    const auto commit = [this, changes]() -> FlowTask<> { co_await storage.Commit(changes); };
    scene.Background(commit).value();
  }

  Scene& scene;
  Storage storage;
  Calendar calendar;
  Table<Ledger> ledger;
};

using Jobs = std::function<void(const Game&)>;

// A Server that crashes when it is destroyed.
struct Node {
  Node(Simulation& sim, SimStorage& database, const Jobs& jobs) : machine(sim.AddMachine()) {
    server.config().listen.clear();
    server.config().tick_rate = 10;
    const Storage storage = EnableStorage(server, database.Config());
    const Calendar calendar(storage);
    server.AddScene("jobs", [=](Scene& scene) {
      jobs(scene.Emplace<Game>(Game{scene, storage, calendar, storage.AddTable<Ledger>("ledger")}));
    });
    server.Start(machine);
  }
  ~Node() { machine.Crash(); }

  SimMachine& machine;
  Server server;
};

std::vector<std::string> Entries(const SimStorage& database) {
  const auto records = database.All<Ledger>("ledger");
  if (records.empty()) return {};
  return {records[0].value.entries().begin(), records[0].value.entries().end()};
}

struct Calendars : ::testing::Test {
  void Start(const Jobs& jobs) { node.emplace(sim, database, jobs); }
  void RunTo(WallTime moment) { sim.RunFor(moment - sim.WallNow()); }
  std::vector<std::string> Done() const { return Entries(database); }

  // The moments at which a daily job commits in three days.
  std::vector<WallTime> Times(WallTime from, const DailyTime& time) {
    std::vector<WallTime> times;
    sim.SetWallTime(from);
    Start([&](const Game& game) {
      game.calendar.Daily(game.scene, "reward", time, [&](JobRun& run) {
        run.on_commit = [&] { times.emplace_back(std::chrono::floor<std::chrono::seconds>(sim.WallNow())); };
      });
    });
    sim.RunFor(72h);
    return times;
  }

  Simulation sim;
  SimStorage database{sim};
  std::optional<Node> node;
};

Jobs Reward(DailyTime time = {.at = 4h}) {
  return [time](const Game& game) { game.calendar.Daily(game.scene, "reward", time, game.Recorder()); };
}

TEST_F(Calendars, E7ATimeThatSummerTimeSkipsRunsAtTheChange) {
  EXPECT_THAT(Times(Utc(2030y / 3 / 30), {2h + 30min, "Europe/Berlin"}),
              ElementsAre(Utc(2030y / 3 / 30, 90min), Utc(2030y / 3 / 31, 60min), Utc(2030y / 4 / 1, 30min)));
}

TEST_F(Calendars, AHookThatThrowsAfterTheCommitIsNotAFailureOfTheJob) {
  sim.ExpectError("has committed, but its on_commit threw: no banner");
  Start([](const Game& game) {
    EXPECT_THROW(game.calendar.Daily(game.scene, std::string(101, 'x'), {}, game.Recorder()), std::invalid_argument);
    game.calendar.Daily(game.scene, "reward", {.at = 4h}, [&game](JobRun& run) {
      run.on_commit = [] { throw std::runtime_error("no banner"); };
      return game.Append(run, run.key);
    });
  });
  sim.RunFor(5h);
  EXPECT_THAT(Done(), ElementsAre("daily/reward/2030-01-01"));
}

TEST_F(Calendars, E7ATimeThatComesTwiceRunsOnce) {
  EXPECT_THAT(Times(Utc(2030y / 10 / 26), {2h + 30min, "Europe/Berlin"}),
              ElementsAre(Utc(2030y / 10 / 26, 30min), Utc(2030y / 10 / 27, 30min), Utc(2030y / 10 / 28, 90min)));
}

TEST_F(Calendars, E7ARestartRepeatsNothingAndDowntimeIsCaughtUpInOrder) {
  RunTo(Utc(2030y / 1 / 1, 5h));
  Start(Reward());
  RunTo(Utc(2030y / 1 / 2, 4h + 1min));
  Start(Reward());
  sim.RunFor(1h);
  EXPECT_THAT(Done(), ElementsAre("daily/reward/2030-01-02"));
  node.reset();
  RunTo(Utc(2030y / 1 / 5, 3h));
  Start(Reward());
  sim.RunFor(1s);
  EXPECT_THAT(Done(), ElementsAre("daily/reward/2030-01-02", "daily/reward/2030-01-03", "daily/reward/2030-01-04"));
}

TEST_F(Calendars, CatchUpCanBeLimitedToTheLatestDays) {
  Start(Reward({.at = 4h, .catch_up = 1}));
  sim.RunFor(1s);
  sim.SetWallTime(Utc(2030y / 1 / 10, 5h));
  sim.RunFor(2min);
  EXPECT_THAT(Done(), ElementsAre("daily/reward/2030-01-10"));
  EXPECT_EQ(sim.CountLogged("skips 9 days"), 1U);
}

TEST_F(Calendars, NeitherAClockSteppedBackNorALaterHourRepeatsADay) {
  Start(Reward());
  RunTo(Utc(2030y / 1 / 1, 5h));
  sim.SetWallTime(Utc(2030y / 1 / 1, 3h));
  sim.RunFor(2h);
  Start(Reward({.at = 9h}));
  RunTo(Utc(2030y / 1 / 2, 8h));
  EXPECT_THAT(Done(), ElementsAre("daily/reward/2030-01-01"));
}

TEST_F(Calendars, AJobThatThrowsOrHangsWritesNothingAndIsTriedAgain) {
  sim.ExpectError("out of prizes");
  sim.ExpectError("job_timeout");
  int tries = 0;
  Start([&](const Game& game) {
    game.calendar.Once(game.scene, "final", Utc(2030y / 1 / 1, 1h), [&](JobRun& run) -> FlowTask<> {
      co_await game.Append(run, std::to_string(++tries));
      if (tries == 1) throw std::runtime_error("out of prizes");
      if (tries == 2) co_await Never();
    });
  });
  sim.RunFor(59min);
  EXPECT_EQ(tries, 0);
  sim.RunFor(1h);
  EXPECT_THAT(Done(), ElementsAre("3"));
}

TEST_F(Calendars, AMomentThatPassedInDowntimeRunsOnce) {
  for (int start = 0; start < 2; ++start) {
    Start([](const Game& game) { game.calendar.Once(game.scene, "final", Utc(2029y / 1 / 1), game.Recorder()); });
    sim.RunFor(1s);
    EXPECT_THAT(Done(), ElementsAre("once/final"));
  }
}

TEST_F(Calendars, ScheduledMessagesOutliveACrashAndCanBeMovedOrCancelled) {
  const WallTime start = sim.WallNow();
  Start([&](const Game& game) {
    Changes changes;
    for (const char* listing : {"kept", "moved", "cancelled"}) game.Schedule(changes, listing, start + 10s);
    game.Schedule(changes, "moved", start + 20s);
    game.Schedule(changes, "never", WallTime::max());
    game.calendar.Cancel<Expire>(changes, "cancelled");
    game.Commit(changes);
  });
  sim.RunFor(1s);
  Start(&Game::RecordExpiries);
  RunTo(start + 9900ms);
  EXPECT_THAT(Done(), IsEmpty());
  RunTo(start + 10300ms);
  EXPECT_THAT(Done(), ElementsAre("kept"));
  sim.RunFor(1min);
  EXPECT_THAT(Done(), ElementsAre("kept", "moved"));
}

TEST_F(Calendars, ScheduledMessagesThatKeepFailingHoldUpNoOther) {
  sim.ExpectError("no such listing");
  Start([&](const Game& game) {
    Changes changes;
    for (int i = 0; i < 40; ++i) game.Schedule(changes, std::to_string(i), sim.WallNow());
    game.Schedule(changes, "good", sim.WallNow() + 1ms);
    game.Commit(changes);
    game.calendar.On<Expire>(game.scene, [&](JobRun& run, const Expire& expire) {
      if (expire.listing() != "good") throw std::runtime_error("no such listing");
      return game.Append(run, expire.listing());
    });
  });
  sim.RunFor(2s);
  EXPECT_THAT(Done(), ElementsAre("good"));
}

TEST_F(Calendars, AScheduledMessageThatHangsOrIsDamagedHoldsUpNoOther) {
  sim.ExpectError("does not parse, and has been moved");
  int hangs = 0;
  Start([&](const Game& game) {
    Changes changes;
    game.Schedule(changes, "hangs", sim.WallNow());
    for (const char* listing : {"damaged", "good"}) game.Schedule(changes, listing, sim.WallNow() + 5s);
    game.Commit(changes);
    game.calendar.On<Expire>(game.scene, [&](JobRun& run, const Expire& expire) {
      hangs += expire.listing() == "hangs" ? 1 : 0;
      return expire.listing() == "hangs" ? Never() : game.Append(run, expire.listing());
    });
  });
  sim.RunFor(3s);
  database.Query("UPDATE troupe_records SET data = $1 WHERE key = $2",
                 {Blob{"\x0a\x7f"}, Blob{"caltest.Expire/damaged"}});
  sim.RunFor(3s);
  EXPECT_THAT(Done(), ElementsAre("good"));
  EXPECT_EQ(hangs, 1);
}

TEST_F(Calendars, ABadZoneOrTimeStopsTheStart) {
  EXPECT_THAT([&] { Start(Reward({.zone = "Europe/Atlantis"})); }, ThrowsMessage<StartupError>(HasSubstr("Atlantis")));
  EXPECT_THROW(Start(Reward({.at = 24h})), StartupError);
  EXPECT_THROW(Start(Reward({.catch_up = 0})), StartupError);
}

TEST(Calendar, E7ThreeNodesWithCrashesSkewAndAFaultyDatabaseRunEachJobOnce) {
  ForEachSeed(5, [](Simulation& sim) {
    SimStorage database(sim);
    const Jobs jobs = [](const Game& game) {
      Reward({2h + 30min, "Europe/Berlin"})(game);
      game.calendar.Once(game.scene, "final", Utc(2030y / 3 / 31, 1h), game.Recorder());
      game.calendar.Once(game.scene, "list", {}, [&game](JobRun& run) {
        for (const char* listing : {"sword", "shield"}) game.Schedule(run.changes, listing, Utc(2030y / 3 / 31, 1h));
      });
      game.RecordExpiries();
    };
    sim.SetWallTime(Utc(2030y / 3 / 30));
    std::array<std::optional<Node>, 3> nodes;
    for (auto& node : nodes) node.emplace(sim, database, jobs);
    sim.RunFor(1s);

    database.SetFaults({.delay = 200ms, .failure = 0.1, .lost_acknowledgement = 0.3});
    for (const WallTime due : {Utc(2030y / 3 / 30, 90min), Utc(2030y / 3 / 31, 1h), Utc(2030y / 4 / 1, 30min)}) {
      sim.SetWallTime(due - 1s);
      for (int round = 0; round < 8; ++round) {
        std::optional<Node>& node = nodes[sim.Between(0, 2)];
        if (sim.Chance(0.3)) node->machine.Pause(sim.Between(0s, 2s));
        if (sim.Chance(0.7)) node.emplace(sim, database, jobs).machine.SkewWallClock(sim.Between(-1s, 1s));
        sim.RunFor(sim.Between(0ms, 700ms));
      }
    }
    database.SetFaults({});
    sim.RunFor(130s);
    EXPECT_THAT(Entries(database), UnorderedElementsAre("daily/reward/2030-03-30", "daily/reward/2030-03-31",
                                                        "daily/reward/2030-04-01", "once/final", "sword", "shield"));
  });
}

}  // namespace
}  // namespace caltest
