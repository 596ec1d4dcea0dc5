// What happens when one kind of database fails in its own way, and at shutdown.
#include <sys/resource.h>
#include <troupe/server/settings.h>

#include <cmath>
#include <csignal>
#include <future>
#include <sstream>

#include "database.h"
#include "fixture.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

std::string Contents(const std::string& path) { return (std::stringstream() << std::ifstream(path).rdbuf()).str(); }

// Saves a key of its own again and again, and keeps the last score that is known to have been committed.
FlowTask<> KeepSaving(Process& process, std::string key, int64_t& committed, const bool& stop) {
  int64_t score = 0;
  while (!stop) {
    const Changes changes = Changes().Save(process.heroes, key, MakeHero("", ++score), kAnyVersion);
    auto outcome = co_await process.storage.TryCommit(changes);
    if (outcome.code() == Code::kOutcomeUnknown) outcome = co_await process.storage.Settle(changes);
    if (outcome) committed = score;
    try {
      EXPECT_EQ((co_await process.heroes.Load(key)).value.score(), committed);
    } catch (const RpcError& error) {
      EXPECT_EQ(error.code(), Code::kUnavailable);
    }
  }
}

TEST(IndexKey, BytesSortAsThePartsDo) {
  const std::vector<std::vector<IndexKey>> ascending = {
      {INT64_MIN, -256, -1, 0U, int8_t{1}, 255, INT64_MAX, UINT64_MAX},
      {-HUGE_VAL, -1e300, -0.5, 0.0, 1e-300, 2.0, HUGE_VAL},
      {"", "\0"s, "\0\0"s, "\0a"s, "a", "a\0"s, "a\x01", "ab", "\xff"},
      {IndexKey::Of("a", 2), IndexKey::Of("a", 10), IndexKey::Of("a\0"s, 1), IndexKey::Of("b", -1)},
  };
  for (const auto& keys : ascending) {
    for (size_t i = 1; i < keys.size(); ++i) {
      EXPECT_LT(keys[i - 1].Bytes(), keys[i].Bytes()) << i;
      EXPECT_GT(Descending(keys[i - 1]).Bytes(), Descending(keys[i]).Bytes()) << i;
    }
  }
  EXPECT_EQ(IndexKey(-0.0).Bytes(), IndexKey(0.0).Bytes());
  EXPECT_THROW(IndexKey(std::nan("")), RpcError);
}

TEST_F(Sqlite, EveryCommitIsSyncedToTheLog) {
  Start();
  const auto connection = storage::DatabaseAt(config.url, 1s)->Connect(storage::Role::kRecords);
  EXPECT_EQ(connection->RunOne({"PRAGMA journal_mode"}).rows[0][0].String(), "wal");
  EXPECT_GE(connection->RunOne({"PRAGMA synchronous"}).rows[0][0].Integer(), 2);
}

TEST_F(Sqlite, TurningOnTheLogWaitsForAnotherProcessThatIsStarting) {
  const auto database = storage::DatabaseAt(config.url, 1min);
  const auto first = database->Connect(storage::Role::kStart);
  const auto second = database->Connect(storage::Role::kStart);
  first->Run(storage::Statements{{"CREATE TABLE t (n)"}, {database->Speaks().begin}});
  auto mode = std::async(std::launch::async, [&] { return second->RunOne({database->Speaks().first_write}); });
  EXPECT_EQ(mode.wait_for(50ms), std::future_status::timeout);
  first->RunOne({storage::kCommit});
  EXPECT_EQ(mode.get().rows.at(0).at(0).String(), "wal");
}

TEST_F(Sqlite, TheLogShrinksAfterALargeTransaction) {
  const auto process = Start();
  Wait(process->storage.Query("CREATE TABLE t AS SELECT zeroblob(20000000)"));
  for (const char* key : {"a", "b"}) Wait(process->heroes.Save(key, Hero(), kAnyVersion));
  EXPECT_LT(std::filesystem::file_size(File() + "-wal"), 20'000'000U);
}

TEST_F(Sqlite, TextIsUtf8WhateverTheFileHoldsAndNanIsNotStoredAsNull) {
  storage::DatabaseAt(config.url, 1s)
      ->Connect(storage::Role::kStart)
      ->Run(storage::Statements{{"PRAGMA encoding = 'UTF-16'"}, {"CREATE TABLE t AS SELECT 'é'"}});
  const auto process = Start();
  EXPECT_EQ(Wait(process->storage.Query("SELECT * FROM t")).rows.at(0).at(0).String(), "é");
  EXPECT_CODE(process->storage.Query("INSERT INTO t VALUES ($1)", {std::nan("")}), Code::kInvalidArgument);
}

TEST_F(Sqlite, ALaterSchemaOrAnotherKindOfFileIsLeftByteForByte) {
  storage::DatabaseAt(config.url, 1s)
      ->Connect(storage::Role::kStart)
      ->Run(storage::Statements{{"CREATE TABLE troupe_schema (part TEXT, version BIGINT)"},
                                {"INSERT INTO troupe_schema VALUES ('troupe', 99)"}});
  const std::string later = Contents(File());
  EXPECT_THAT(StartError(), HasSubstr("version 99"));
  EXPECT_TRUE(Contents(File()) == later);
  directory.Write("game.db", std::string(5000, 'x'));
  EXPECT_THAT(StartError(), HasSubstr("not a database"));
  EXPECT_TRUE(Contents(File()) == std::string(5000, 'x'));
}

TEST_F(Sqlite, ADeletedFileFailsSavesAndIsNotReplacedByAnEmptyOne) {
  const auto process = Start();
  Wait(process->heroes.Save("a", Hero(), kAnyVersion));
  std::filesystem::remove(File());
  EXPECT_CODE(process->heroes.Save("b", Hero(), kAnyVersion), Code::kUnavailable);
  EXPECT_CODE(process->heroes.Load("a"), Code::kUnavailable);
  EXPECT_FALSE(std::filesystem::exists(File()));
}

TEST_F(Sqlite, AFileThatCannotGrowFailsTheSaveUntilItCan) {
  const auto process = Start();
  Wait(process->heroes.Save("a", MakeHero("Ann"), kAnyVersion));
  Hero large;
  large.set_notes(std::string(size_t{4} << 20, 'x'));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{size_t{1} << 20, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const uint32_t code = CodeOf([&] { return process->heroes.Save("a", large, kAnyVersion); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(code, Code::kUnavailable);
  EXPECT_EQ(Wait(process->heroes.Load("a")).value.name(), "Ann");
  EXPECT_CODE(process->heroes.Save("a", large, kAnyVersion), Code::kOk);
}

// SQLite reports its limit on pages as it does a full disk.
TEST_F(Sqlite, AFullDatabaseRefusesWhatDoesNotFitAndGoesOn) {
  struct Small final : storage::Database {
    std::unique_ptr<storage::Connection> Connect(storage::Role role) override {
      auto connection = inner->Connect(role);
      connection->RunOne({"PRAGMA max_page_count = 50"});
      return connection;
    }
    std::string Name() const override { return inner->Name(); }
    const storage::Dialect& Speaks() const override { return inner->Speaks(); }

    std::shared_ptr<Database> inner;
  };
  const auto small = std::make_shared<Small>();
  small->inner = storage::DatabaseAt(config.url, config.timeout);
  config.database = small;
  const auto process = Start();
  Hero large;
  large.set_notes(std::string(size_t{1} << 20, 'x'));
  EXPECT_CODE(
      process->storage.Commit(
          Changes().Save(process->heroes, "a", Hero(), kAnyVersion).Save(process->heroes, "b", large, kAnyVersion)),
      Code::kResourceExhausted);
  EXPECT_CODE(process->heroes.Save("a", Hero(), {.version = kAbsent}), Code::kOk);
}

TEST_F(Sqlite, APageOfAStaleIndexIsRefusedThoughARebuildEndsJustAfterIt) {
  struct Overtaken final : storage::Connection {
    std::vector<SqlResult> Run(std::span<const storage::Statement> statements) override {
      std::vector<SqlResult> results;
      for (const storage::Statement& statement : statements) {
        results.push_back(inner->RunOne(statement));
        if (statement.text.find("CROSS JOIN") == std::string_view::npos) continue;
        inner->RunOne({"INSERT INTO troupe_indexes VALUES ('heroes', 'score', 0)"});
      }
      return results;
    }
    bool InTransaction() const override { return inner->InTransaction(); }

    std::unique_ptr<Connection> inner;
  };
  struct Racing final : storage::Database {
    std::unique_ptr<storage::Connection> Connect(storage::Role role) override {
      auto connection = std::make_unique<Overtaken>();
      connection->inner = inner->Connect(role);
      return connection;
    }
    std::string Name() const override { return inner->Name(); }
    const storage::Dialect& Speaks() const override { return inner->Speaks(); }

    std::shared_ptr<Database> inner;
  };
  const auto older = Start({});
  const auto racing = std::make_shared<Racing>();
  racing->inner = storage::DatabaseAt(config.url, config.timeout);
  config.database = racing;
  const auto newer = Start({ByScore()});
  Wait(older->heroes.Save("a", Hero(), kAnyVersion));
  EXPECT_CODE(newer->heroes.List({.index = "score"}), Code::kFailedPrecondition);
}

TEST_F(Sqlite, ABackupOfARunningServerOpens) {
  const auto process = Start();
  Wait(process->heroes.Save("a", MakeHero("Ann"), kAnyVersion));
  Wait(process->storage.Query("VACUUM INTO $1", {File() + ".backup"}));
  config.url += ".backup";
  const auto restored = Start();
  EXPECT_EQ(Wait(restored->heroes.Find("name", "Ann")).key, "a");
}

TEST_F(Sqlite, AnEndlessQueryIsStopped) {
  config.timeout = 300ms;
  const auto process = Start();
  EXPECT_CODE(
      process->storage.Query("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r"),
      Code::kDeadlineExceeded);
}

TEST_F(Sqlite, NoStartErrorShowsThePassword) {
  const std::string nowhere = "host=" + directory.Path();
  for (const std::string& url :
       {"postgresql://me:hunter2@/game?" + nowhere, "postgresql://me:hunter2%zz@/game?" + nowhere,
        "postgresql://me:x@hunter2@/game?" + nowhere, "postgresql://me:hunter2/x@/game?" + nowhere,
        "postgresql:///game?password=x&hunter2&" + nowhere, "mysql://me:hunter2@/game"s}) {
    config.url = url;
    EXPECT_THAT(StartError(), testing::AllOf(HasSubstr("cannot open"), Not(HasSubstr("hunter2")))) << url;
  }
  Process process(config, {});
  for (const Setting& setting : process.server.settings().All()) EXPECT_THAT(setting.Text(), Not(HasSubstr("hunter2")));
}

TEST_F(Postgres, CommitsWaitForTheDiskWhateverTheUrlSays) {
  config.url += "%20-csynchronous_commit%3Doff";
  const auto process = Start();
  EXPECT_EQ(Wait(process->storage.Query("SHOW synchronous_commit")).rows[0][0].String(), "on");
}

TEST_F(Postgres, DoublesAreExactWhateverTheUrlSays) {
  config.url += "%20-cextra_float_digits%3D0";
  const auto process = Start();
  EXPECT_EQ(Wait(process->storage.Query("SELECT $1", {0.1 + 0.2})).rows.at(0).at(0).Real(), 0.1 + 0.2);
}

TEST_F(Postgres, AConstraintThatFailsAtTheCommitIsNoUnknownOutcome) {
  config.migrations = {{{"CREATE TABLE t (n BIGINT UNIQUE DEFERRABLE INITIALLY DEFERRED)"}}};
  const auto process = Start();
  EXPECT_CODE(process->storage.Query("INSERT INTO t VALUES (1), (1)"), Code::kFailedPrecondition);
  EXPECT_TRUE(Wait(process->storage.Query("SELECT n FROM t")).rows.empty());
}

TEST_F(Postgres, ConnectionsThatBrokeWhileIdleCostNoError) {
  const auto process = Start();
  for (int round = 0; round < 2; ++round) {
    Wait(process->heroes.Update("a", [](Hero& hero) { hero.set_score(hero.score() + 1); }));
    Wait(
        process->storage.Query("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                               "WHERE application_name = 'troupe' AND pid <> pg_backend_pid()"));
  }
  EXPECT_EQ(Wait(process->heroes.Load("a")).value.score(), 2);
}

TEST_F(Postgres, EveryOutcomeIsTrueAcrossCrashesOfTheDatabase) {
  const auto process = Start();
  std::vector<int64_t> committed(20);
  bool stop = false;
  std::vector<FlowTask<>> work;
  work.reserve(committed.size() + 1);
  for (size_t i = 0; i < committed.size(); ++i)
    work.push_back(KeepSaving(*process, std::to_string(i), committed[i], stop));
  work.push_back(Bind([&]() -> FlowTask<> {
    for (int crashes = 0; crashes <= 2; ++crashes) {
      const int64_t before = committed[0];
      co_await WaitUntil([&] { return committed[0] > before + 2; });
      if (crashes < 2) co_await Offload([] { TestPostgres::Crash(), TestPostgres::Start(); });
    }
    stop = true;
  }));
  Wait(WhenAll(std::move(work)));
}

TEST_F(Simulated, ConcurrentSavesShareATransactionAndTheQueueIsBounded) {
  config.queue = 100;
  const auto process = Start();
  const uint64_t before = simulated->Transactions();
  std::vector<FlowTask<Result<std::vector<Stamp>>>> commits;
  commits.reserve(101);
  for (int i = 0; i <= 100; ++i) {
    commits.push_back(
        process->storage.TryCommit(Changes().Save(process->heroes, std::to_string(i), Hero(), kAnyVersion)));
  }
  EXPECT_EQ(Wait(WhenAll(std::move(commits))).back().code(), Code::kResourceExhausted);
  EXPECT_EQ(simulated->All<Hero>("heroes").size(), 100U);
  EXPECT_EQ(simulated->Transactions(), before + 1);
}

TEST_F(Simulated, ALateIndexThatCannotBeBuiltRefusesItsTableAloneAndIsTriedOnce) {
  {
    const auto old = Start();
    for (const char* key : {"a", "b"})
      Wait(old->storage.AddTable<Hero>("late").Save(key, MakeHero("Twin"), kAnyVersion));
  }
  const auto process = Start();
  const Table<Hero> late = process->storage.AddTable<Hero>("late", {ByName()});
  simulation->ExpectError("cannot be unique");
  for (int i = 0; i < 3; ++i) EXPECT_CODE(late.Save("c", Hero(), kAnyVersion), Code::kFailedPrecondition);
  EXPECT_EQ(simulation->CountLogged("cannot be unique"), 1U);
  EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kOk);
}

TEST_F(Simulated, AFullDiskFailsSavesButNotLoadsAndIsLoggedOnce) {
  const auto process = Start();
  simulated->SetFull(true);
  for (int i = 0; i < 5; ++i) EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kResourceExhausted);
  EXPECT_FALSE(Wait(process->heroes.Load("a")));
  EXPECT_EQ(simulation->CountLogged("disk is full"), 1U);
  simulated->SetFull(false);
  EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kOk);
}

TEST(StorageSeeds, EveryOutcomeIsTrueUnderFaultsAndASeedReplays) {
  const auto play = [](Simulation& simulation) {
    const SimStorage database(simulation, kStorageFaults);
    Process process(database.Config(), {ByScore()});
    process.server.Start(simulation);
    std::vector<int64_t> committed(5);
    bool stop = false;
    SimClient client(simulation);
    for (size_t i = 0; i < committed.size(); ++i) {
      client.Start([&, i] { return KeepSaving(process, std::to_string(i), committed[i], stop); });
    }
    simulation.RunUntil([&] { return std::ranges::min(committed) > 30; });
    stop = true;
    simulation.Run();
    return simulation.TraceHash();
  };
  ForEachSeed(5, play);
  const auto hash = [&] {
    Simulation simulation(7);
    return play(simulation);
  };
  EXPECT_EQ(hash(), hash());
}

// E3
TEST(StorageSeeds, AStopWaitsForSavesOfAnyLengthAndStorageClosesLast) {
  ForEachSeed(5, [](Simulation& simulation) {
    const SimStorage database(simulation, {.delay = 200ms});
    Process process(database.Config(), {});
    process.server.AddScene("world", [&](Scene& scene) {
      for (int i = 0; i < 100; ++i) {
        scene
            .Background([&, i]() -> FlowTask<> {
              co_await Delay(simulation.Between(Duration(0), Duration(3s)));
              co_await process.heroes.Save(std::to_string(i), Hero(), kAnyVersion);
            })
            .value();
      }
      scene.OnStop([&]() -> FlowTask<> { co_await process.heroes.Save("last", Hero(), kAnyVersion); });
    });
    process.server.Start(simulation);
    simulation.RunFor(simulation.Between(Duration(0), Duration(1s)));
    EXPECT_EQ(process.server.Stop(), 0);
    EXPECT_EQ(database.All<Hero>("heroes").size(), 101U);
  });
}

}  // namespace
}  // namespace troupe
