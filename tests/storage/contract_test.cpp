// What every store promises.
#include <random>

#include "database.h"
#include "fixture.h"
#include "unlucky.h"

namespace troupe {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Outcome = Result<std::vector<Stamp>>;

class Contract : public testing::WithParamInterface<const char*>, public StorageTest {
 protected:
  Contract() : StorageTest(GetParam()) { Restart(); }

  void Restart(std::vector<Index<Hero>> indexes = {ByName(), ByScore()}) {
    process.reset();
    process = Start(std::move(indexes));
    storage = process->storage;
    heroes = process->heroes;
  }

  Stamp Put(const std::string& key, const std::string& name, int64_t score = 0) {
    return Wait(heroes.Save(key, MakeHero(name, score), kAnyVersion));
  }

  std::vector<std::string> AllPages(Range range) {
    std::vector<std::string> keys;
    do {
      const Page<Hero> page = Wait(heroes.List(range));
      EXPECT_LE(page.records.size(), range.limit);
      for (const std::string& key : KeysOf(page)) keys.push_back(key);
      range.after = page.next;
    } while (!range.after.empty());
    return keys;
  }

  std::unique_ptr<Process> process;
  Storage storage;
  Table<Hero> heroes;
};

INSTANTIATE_TEST_SUITE_P(, Contract, testing::Values("Sqlite", "Postgres", "Simulated"),
                         [](const auto& kind) { return kind.param; });

TEST_P(Contract, ASavedRecordOutlivesTheServerAndADeletedOneIsAbsent) {
  EXPECT_FALSE(Wait(heroes.Load("a")));
  const Stamp saved = Put("a", "Ann", 7);
  Wait(heroes.Save("empty", Hero(), kAnyVersion));
  Restart();
  const Record<Hero> loaded = Wait(heroes.Load("a"));
  EXPECT_EQ(loaded.value.score(), 7);
  EXPECT_EQ(loaded.version, saved.version);
  EXPECT_TRUE(Wait(heroes.Load("empty")));
  EXPECT_FALSE(Wait(storage.AddTable<Hero>("others").Load("a")));
  Wait(heroes.Delete("a", {.version = loaded.version}));
  EXPECT_FALSE(Wait(heroes.Load("a")));
  EXPECT_FALSE(Wait(heroes.Find("name", "Ann")));
}

TEST_P(Contract, AStaleVersionIsRefusedEvenAfterTheRecordIsMadeAgain) {
  const Stamp first = Wait(heroes.Save("a", MakeHero("Ann"), {.version = kAbsent}));
  EXPECT_CODE(heroes.Save("a", MakeHero("Bob"), {.version = kAbsent}), Code::kConflict);
  Wait(heroes.Save("a", MakeHero("Ann", 1), {.version = first.version}));
  EXPECT_CODE(heroes.Save("a", MakeHero("Bob"), {.version = first.version}), Code::kConflict);
  EXPECT_CODE(heroes.Delete("a", {.version = first.version}), Code::kConflict);
  Wait(heroes.Delete("a", kAnyVersion));
  Put("a", "Cy");
  EXPECT_CODE(heroes.Save("a", MakeHero("Bob"), {.version = first.version}), Code::kConflict);
  EXPECT_EQ(Wait(heroes.Load("a")).value.name(), "Cy");
}

TEST_P(Contract, OnlyTheLatestOwnerWrites) {
  const Stamp saved = Put("a", "Ann");
  EXPECT_EQ(Wait(storage.Commit(Changes().SetOwner(heroes, "a", "one", {.epoch = 0})))[0], (Stamp{saved.version, 1}));
  EXPECT_CODE(storage.Commit(Changes().SetOwner(heroes, "a", "rival", {.epoch = 0})), Code::kFenced);
  EXPECT_CODE(heroes.Save("a", Hero(), kAnyVersion), Code::kFenced);
  Wait(storage.Commit(Changes().SetOwner(heroes, "a", "two", {.epoch = 1})));
  EXPECT_CODE(heroes.Save("a", Hero(), {.epoch = 1}), Code::kFenced);
  EXPECT_EQ(Wait(heroes.Load("a")).value.name(), "Ann");
  Wait(heroes.Delete("a", {.epoch = 2}));
  const Record<Hero> gone = Wait(heroes.Load("a"));
  EXPECT_FALSE(gone);
  EXPECT_EQ(gone.epoch, 2U);
  EXPECT_EQ(gone.owner, "two");
  EXPECT_THAT(Wait(heroes.List()).records, IsEmpty());
}

TEST_P(Contract, ACommitIsWholeOrNothingAndNamesTheRefusedWrite) {
  Put("b", "Bob");
  Changes changes;
  changes.Save(heroes, "a", MakeHero("Ann"), kAnyVersion).Check(heroes, "b", {.version = kAbsent});
  EXPECT_EQ(Wait(storage.TryCommit(changes)).code(), Code::kConflict);
  EXPECT_EQ(changes.Refused(), 1U);
  EXPECT_FALSE(Wait(heroes.Load("a")));
  EXPECT_THROW(Wait(storage.Commit(changes)), FlowMisuse);
  EXPECT_THAT(Wait(storage.Commit(Changes())), IsEmpty());
}

TEST_P(Contract, AConflictDoesNotFailTheCommitsBesideIt) {
  std::vector<FlowTask<Outcome>> commits;
  for (int i = 0; i < 300; ++i) {
    Changes changes;
    changes.Save(heroes, "own" + std::to_string(i), Hero(), kAnyVersion);
    if (i % 3 == 1) changes.Save(heroes, "prize", MakeHero("", i), {.version = kAbsent});
    if (i % 3 == 2) changes.Save(heroes, "named" + std::to_string(i), MakeHero("Ann"), kAnyVersion);
    commits.push_back(storage.TryCommit(changes));
  }
  const std::vector<Outcome> outcomes = Wait(WhenAll(std::move(commits)));
  for (int i = 0; i < 300; ++i) {
    const uint32_t loser = i % 3 == 1 ? Code::kConflict : Code::kAlreadyExists;
    EXPECT_EQ(outcomes[i].code(), i < 3 || i % 3 == 0 ? Code::kOk : loser) << i;
  }
  EXPECT_EQ(AllPages({.key_prefix = "own"}).size(), 102U);
}

TEST_P(Contract, AUniqueEntryHasOneHolderAndCanBeSwappedOrFreed) {
  Put("a", "Ann");
  Put("b", "Bob");
  Put("c", "Anna");
  EXPECT_CODE(heroes.Save("b", MakeHero("Ann"), kAnyVersion), Code::kAlreadyExists);
  Wait(storage.Commit(
      Changes().Save(heroes, "a", MakeHero("Bob"), kAnyVersion).Save(heroes, "b", MakeHero("Ann"), kAnyVersion)));
  EXPECT_EQ(Wait(heroes.Find("name", "Ann")).key, "b");
  Put("b", "");
  EXPECT_FALSE(Wait(heroes.Find("name", "Ann")));
  Put("d", "Ann");
  EXPECT_EQ(Wait(heroes.Find("name", "Ann")).key, "d");
}

TEST_P(Contract, PagesEqualASortedListWhateverTheKeysBytes) {
  std::mt19937 random(1);
  std::map<std::string, int64_t> scores;
  Changes changes;
  for (int i = 0; i < 150; ++i) {
    std::string key;
    for (size_t length = random() % 5; key.size() < length;) key += "\0\xff'%a"s[random() % 5];
    scores[key] = static_cast<int64_t>(random() % 9) - 4;
    changes.Save(heroes, key, MakeHero("", scores[key]), kAnyVersion);
  }
  Wait(storage.Commit(changes));
  const auto expect_pages = [&](Range range, const auto& wanted) {
    std::vector<std::string> keys;
    for (const auto& [key, score] : scores) {
      if (wanted(key, score)) keys.push_back(key);
    }
    if (!range.index.empty())
      std::ranges::sort(keys, {}, [&](const auto& key) { return std::pair(-scores[key], key); });
    ASSERT_GT(keys.size(), 3U);
    range.limit = 3;
    EXPECT_EQ(AllPages(range), keys);
    range.reverse = true;
    std::ranges::reverse(keys);
    EXPECT_EQ(AllPages(range), keys);
  };
  expect_pages({}, [](const auto&, int64_t) { return true; });
  expect_pages({.key_prefix = "\xff"}, [](const auto& key, int64_t) { return key.starts_with('\xff'); });
  expect_pages({.key_prefix = "\0"s}, [](const auto& key, int64_t) { return key.starts_with('\0'); });
  expect_pages({.index = "score"}, [](const auto&, int64_t) { return true; });
  expect_pages({.index = "score", .prefix = Descending(0)}, [](const auto&, int64_t score) { return score == 0; });
  expect_pages({.index = "score", .from = Descending(2), .to = Descending(-2)},
               [](const auto&, int64_t score) { return score <= 2 && score > -2; });
}

TEST_P(Contract, APageOfLargeRecordsEndsEarlyAndTheNextGoesOn) {
  Hero large;
  large.set_notes(std::string((kMostPageBytes / 2) + 1, 'x'));
  for (const char* key : {"b", "c"}) Wait(heroes.Save(key, large, kAnyVersion));
  for (const char* key : {"a", "d"}) Put(key, key);
  const Page<Hero> first = Wait(heroes.List({.index = "score"}));
  EXPECT_THAT(KeysOf(first), ElementsAre("a", "b"));
  EXPECT_TRUE(first.records.back().value.notes() == large.notes());
  EXPECT_THAT(AllPages({.index = "score", .after = first.next}), ElementsAre("c", "d"));
  EXPECT_THAT(KeysOf(Wait(heroes.List({.reverse = true}))), ElementsAre("d", "c"));
}

TEST_P(Contract, ACursorCannotWidenItsRange) {
  for (const char* key : {"a1", "a2", "b1", "c1", "c2"}) Put(key, key);
  const std::string early = Wait(heroes.List({.limit = 1})).next;
  const std::string late = Wait(heroes.List({.reverse = true, .limit = 1})).next;
  EXPECT_THAT(AllPages({.key_prefix = "b", .after = early}), ElementsAre("b1"));
  EXPECT_THAT(AllPages({.key_prefix = "b", .reverse = true, .after = late}), ElementsAre("b1"));
  EXPECT_THAT(AllPages({.index = "name", .prefix = "b1", .after = early}), ElementsAre("b1"));
  EXPECT_CODE(heroes.List({.after = "\x7f\x7fx"}), Code::kInvalidArgument);
}

TEST_P(Contract, AnIndexAddedLaterCoversEveryRecordOrIsRefused) {
  Restart({});
  for (int chunk = 0; chunk < 3; ++chunk) {
    Changes changes;
    for (int i = chunk * 200; i < (chunk + 1) * 200; ++i)
      changes.Save(heroes, std::to_string(i), MakeHero("", i), kAnyVersion);
    Wait(storage.Commit(changes));
  }
  Put("a", "Twin", 1000);
  Put("b", "Twin", 999);
  EXPECT_THAT(StartError(), HasSubstr("'name' cannot be unique: the record 'a' of 'heroes' and the record 'b'"));
  Put("b", "Bob", 999);

  const auto newer = Start();
  EXPECT_EQ(Wait(newer->heroes.List({.index = "score", .limit = 1000})).records.size(), 602U);
  Put("c", "Cy", 2000);  // By the build that lacks the indexes.
  EXPECT_CODE(newer->heroes.List({.index = "score"}), Code::kFailedPrecondition);
  Restart();
  EXPECT_THAT(KeysOf(Wait(newer->heroes.List({.index = "score", .limit = 4}))), ElementsAre("c", "a", "b", "599"));
}

TEST_P(Contract, AnIndexIsRebuiltWhenItsFunctionHasChangedAndOnlyThen) {
  Changes changes;
  for (int score = 100; score < 300; ++score)
    changes.Save(heroes, std::to_string(score), MakeHero("", score), kAnyVersion);
  Wait(storage.Commit(changes));
  const auto listed_by = [&](std::function<std::optional<IndexKey>(int64_t)> key) {
    Restart({{"score", [key](const Hero& hero) { return key(hero.score()); }}});
    return AllPages({.index = "score"});
  };
  const auto between = [](int64_t least, int64_t most) {
    return [=](int64_t score) { return score >= least && score <= most ? IndexKey(score) : std::optional<IndexKey>(); };
  };

  EXPECT_EQ(listed_by(between(0, 999)).front(), "100");
  EXPECT_EQ(listed_by(between(0, 298)).back(), "298");
  EXPECT_EQ(listed_by(between(200, 298)).front(), "200");
  EXPECT_EQ(listed_by(between(201, 298)).front(), "201");
  EXPECT_EQ(listed_by(between(0, 298)).front(), "100");

  int tried = 0;
  listed_by([&](int64_t score) { return ++tried, between(0, 298)(score); });
  EXPECT_EQ(tried, 3 * 32);
}

TEST_P(Contract, AUniqueEntryIsNotGrantedFromAnIndexThatAnOlderBuildHasPassedBy) {
  Restart({});
  const auto newer = Start();
  Put("a", "Ann");
  EXPECT_CODE(newer->heroes.Save("b", MakeHero("Ann"), kAnyVersion), Code::kFailedPrecondition);
  EXPECT_CODE(newer->heroes.Save("nameless", Hero(), kAnyVersion), Code::kOk);
  Restart();
  EXPECT_CODE(newer->heroes.Save("b", MakeHero("Ann"), kAnyVersion), Code::kAlreadyExists);
  EXPECT_CODE(newer->heroes.Save("b", MakeHero("Bob"), kAnyVersion), Code::kOk);
}

TEST_P(Contract, ATableAddedAfterTheStartGetsItsIndexesBeforeItsFirstUse) {
  Wait(storage.AddTable<Hero>("late").Save("a", MakeHero("Ann"), kAnyVersion));
  Restart();
  const Table<Hero> late = storage.AddTable<Hero>("late", {ByName()});
  EXPECT_CODE(late.Save("b", MakeHero("Ann"), kAnyVersion), Code::kAlreadyExists);
  EXPECT_THROW(storage.AddTable<Hero>("late"), FlowMisuse);
}

TEST_P(Contract, UnknownFieldsSurviveALoadAndSave) {
  storage_test::NewerHero hero;
  hero.set_title("Duke");
  const auto newer = Start();
  const auto table = newer->storage.AddTable<storage_test::NewerHero>("shared");
  Wait(table.Save("a", hero, kAnyVersion));
  Wait(storage.AddTable<Hero>("shared").Update("a", [](Hero& old) { old.set_score(5); }));
  hero = Wait(table.Load("a")).value;
  EXPECT_EQ(hero.title(), "Duke");
  EXPECT_EQ(hero.score(), 5);
}

TEST_P(Contract, ARecordThatDoesNotParseIsAnErrorAndIsLeftAlone) {
  Put("a", "Ann");
  Wait(storage.Query("UPDATE troupe_records SET data = $1", {Blob{"\x0a\x7f"}}));
  EXPECT_CODE(heroes.Load("a"), Code::kDataLoss);
  EXPECT_CODE(heroes.List(), Code::kDataLoss);
  EXPECT_CODE(heroes.Update("a", [](Hero&) {}), Code::kDataLoss);
  EXPECT_THAT(StartError({{"new", [](const Hero&) { return 1; }}}), HasSubstr("cannot index the record 'a'"));
  EXPECT_EQ(Wait(storage.Query("SELECT data FROM troupe_records")).rows.at(0).at(0).String(), "\x0a\x7f");
}

TEST_P(Contract, WhatCouldNotBeStoredOrLoadedIsRefusedAtOnce) {
  EXPECT_CODE(heroes.Save("a", MakeHero("\xff"), kAnyVersion), Code::kInvalidArgument);
  EXPECT_CODE(heroes.Save(std::string(kMostKeyBytes + 1, 'k'), Hero(), kAnyVersion), Code::kInvalidArgument);
  EXPECT_CODE(heroes.Save("a", MakeHero(std::string(kMostIndexKeyBytes, 'n')), kAnyVersion), Code::kInvalidArgument);
  EXPECT_CODE(heroes.List({.index = "none"}), Code::kInvalidArgument);
  EXPECT_CODE(heroes.List({.limit = 0}), Code::kInvalidArgument);
  Hero large = MakeHero(std::string(kMostIndexKeyBytes - 3, 'n'));
  large.set_notes(std::string(kMostRecordBytes, 'x'));
  EXPECT_CODE(heroes.Save("a", large, kAnyVersion), Code::kInvalidArgument);
  large.mutable_notes()->resize(size_t{2} << 20);
  const std::string longest(kMostKeyBytes, '\xff');
  Wait(heroes.Save(longest, large, kAnyVersion));
  EXPECT_TRUE(Wait(heroes.List()).records.at(0).value.notes() == large.notes());
}

TEST_P(Contract, TwoServersLoseNoUpdateAndNeverDeadlock) {
  const auto other = Start();
  std::vector<FlowTask<>> work;
  work.reserve(8);
  for (int i = 0; i < 8; ++i) {
    work.push_back(Bind([&, i]() -> FlowTask<> {
      const Process& on = i % 2 == 0 ? *process : *other;
      for (int round = 0; round < 5; ++round) {
        co_await on.heroes.Update("count", [](Hero& hero) { hero.set_score(hero.score() + 1); });
        Changes crossed;
        crossed.Save(on.heroes, i % 2 == 0 ? "x" : "y", Hero(), kAnyVersion);
        crossed.Save(on.heroes, i % 2 == 0 ? "y" : "x", Hero(), kAnyVersion);
        co_await on.storage.Commit(crossed);
      }
    }));
  }
  Wait(WhenAll(std::move(work)));
  EXPECT_EQ(Wait(heroes.Load("count")).value.score(), 40);
}

TEST_P(Contract, ACommitThatHasBegunIsNotCancelled) {
  bool acknowledged = false;
  Wait(Race(Bind([&]() -> FlowTask<> {
              co_await heroes.Save("a", MakeHero("Ann"), kAnyVersion);
              acknowledged = true;
              co_await Never();
            }),
            CompletedTask()));
  EXPECT_TRUE(acknowledged);
  EXPECT_TRUE(Wait(heroes.Load("a")));
}

TEST_P(Contract, ParametersStayValuesAndKeepTheirTypes) {
  config.migrations = {{{"CREATE TABLE log (n BIGINT PRIMARY KEY, r DOUBLE PRECISION, t TEXT, b BLOB)"},
                        {"CREATE TABLE log (n BIGINT PRIMARY KEY, r DOUBLE PRECISION, t TEXT, b BYTEA)"}}};
  Restart();
  const SqlRow row = {INT64_MIN, 0.1, "'); DROP TABLE log; -- é", Blob{"\0\xff\\"s}};
  EXPECT_EQ(Wait(storage.Query("INSERT INTO log (b, t, r, n) VALUES ($4, $3, $2, $1)", row)).changed, 1);
  const SqlRow hollow = {1, {}, "", Blob{}};
  Wait(storage.Query("INSERT INTO log VALUES ($1, $2, $3, $4)", hollow));
  const SqlResult found = Wait(storage.Query("SELECT * FROM log ORDER BY n"));
  EXPECT_TRUE((found.rows == std::vector{row, hollow}));
  EXPECT_EQ(found.changed, 0);
  EXPECT_EQ(found.rows.at(0).at(1).Real(), 0.1);
  EXPECT_EQ(found.rows.at(1).at(0).Real(), 1);
  EXPECT_ANY_THROW(found.rows.at(0).at(2).Real());

  EXPECT_CODE(storage.QueryAll({{"DELETE FROM log WHERE n < 0"}, {"INSERT INTO log (n) VALUES (1)"}}),
              Code::kFailedPrecondition);
  for (const char* bad : {"SELEKT", "", "SELECT 1; DELETE FROM log", "SELECT $1", "BEGIN"}) {
    EXPECT_CODE(storage.Query(bad), Code::kInvalidArgument) << bad;
  }
  EXPECT_CODE(storage.Query("SELECT $1", {"a\0b"s}), Code::kInvalidArgument);
  EXPECT_CODE(storage.Query("SELECT $1", {"a\xff"}), Code::kInvalidArgument);
  EXPECT_CODE(storage.Query("SELECT $70000", std::vector<SqlValue>(70'000)), Code::kInvalidArgument);
  EXPECT_EQ(Wait(storage.QueryAll({{"DELETE FROM log WHERE n = 1"}, {"DELETE FROM log"}})).at(1).changed, 1);
}

TEST_P(Contract, MigrationsRunOnceAndWholeAndALaterSchemaIsRefused) {
  config.migrations = {{{"CREATE TABLE runs (n BIGINT)", "INSERT INTO runs VALUES (1)"}}};
  Restart();
  config.migrations.push_back({{"INSERT INTO runs VALUES (2)", "SELEKT"}});
  EXPECT_THAT(StartError(), HasSubstr("the 'game' migration 2 failed"));
  config.migrations.back().statements.pop_back();
  Restart();
  Restart();
  EXPECT_EQ(Wait(storage.Query("SELECT n FROM runs")).rows.size(), 2U);
  config.migrations.pop_back();
  EXPECT_THAT(StartError(), HasSubstr("'game' schema is at version 2"));
  Wait(storage.Query("UPDATE troupe_schema SET version = 99 WHERE part = 'troupe'"));
  EXPECT_THAT(StartError(), HasSubstr("'troupe' schema is at version 99"));
}

TEST_P(Contract, RequestsAfterTheStopFailAtOnce) {
  process.reset();
  EXPECT_CODE(heroes.Load("a"), Code::kUnavailable);
  EXPECT_CODE(heroes.Save("a", Hero(), kAnyVersion), Code::kUnavailable);
  EXPECT_CODE(storage.Query("SELECT 1"), Code::kUnavailable);
}

TEST_P(Contract, AnUnknownOutcomeIsSettledEitherWayWhenTheDatabaseReturns) {
  const auto unlucky = std::make_shared<Unlucky>();
  unlucky->inner = config.database ? config.database : storage::DatabaseAt(config.url, config.timeout);
  config.database = unlucky;
  Restart();
  for (const bool commits : {false, true, false}) {
    Wait(heroes.Delete("a", kAnyVersion));
    unlucky->commits = commits;
    unlucky->armed = true;
    const Changes changes = Changes().Save(heroes, "a", MakeHero("Ann"), kAnyVersion);
    EXPECT_EQ(Wait(storage.TryCommit(changes)).code(), Code::kOutcomeUnknown);
    EXPECT_CODE(heroes.Save("b", Hero(), kAnyVersion), Code::kUnavailable);
    unlucky->away = false;
    const Outcome settled = Wait(storage.Settle(changes));
    EXPECT_EQ(settled.code(), commits ? Code::kOk : Code::kUnavailable);
    EXPECT_EQ(Wait(heroes.Load("a")).version, settled ? settled->at(0).version : kAbsent);
  }
}

// These statements are what the first release wrote. They never change: every later one must open the result.
TEST_P(Contract, ADatabaseOfFormatOneOpens) {
  const bool postgres = GetParam() == "Postgres"s;
  const std::string bytes = postgres ? "BYTEA" : "BLOB";
  const std::string clustered = postgres ? "" : "WITHOUT ROWID";
  process.reset();
  if (simulation) config = simulated.emplace(*simulation).Config();
  config.url = postgres ? TestPostgres::NewUrl() : "sqlite:" + File() + ".old";
  const auto database = config.database ? config.database : storage::DatabaseAt(config.url, config.timeout);
  const auto old = database->Connect(storage::Role::kStart);
  const std::initializer_list<std::string> statements = {
      "CREATE TABLE troupe_schema (part TEXT PRIMARY KEY, version BIGINT NOT NULL)"s,
      "CREATE TABLE troupe_records (tbl TEXT NOT NULL, key " + bytes + " NOT NULL, version BIGINT NOT NULL, " +
          "epoch BIGINT NOT NULL, owner " + bytes + " NOT NULL, data " + bytes + " NOT NULL, PRIMARY KEY (tbl, key))",
      "CREATE TABLE troupe_entries (tbl TEXT NOT NULL, key " + bytes + " NOT NULL, idx TEXT NOT NULL, value " + bytes +
          " NOT NULL, PRIMARY KEY (tbl, key, idx)) " + clustered,
      "CREATE INDEX troupe_entries_in_order ON troupe_entries (tbl, idx, value, key)"s,
      "CREATE TABLE troupe_indexes (tbl TEXT NOT NULL, idx TEXT NOT NULL, is_unique BIGINT NOT NULL, "
      "PRIMARY KEY (tbl, idx)) " +
          clustered,
      "CREATE TABLE troupe_writers (id BIGINT PRIMARY KEY, batch BIGINT NOT NULL, checks BIGINT NOT NULL) " + clustered,
      "INSERT INTO troupe_schema VALUES ('troupe', 1), ('game', 0)"s,
      "INSERT INTO troupe_indexes VALUES ('heroes', 'name', 1), ('heroes', 'score', 0)"s,
  };
  for (const std::string& text : statements) old->RunOne({text});
  old->RunOne({"INSERT INTO troupe_records VALUES ('heroes', $1, 41, 3, $2, $3)",
               {Blob{"a"}, Blob{"me"},
                Blob{"\x0a\x03"
                     "Ann\x10\x07"}}});
  old->RunOne({"INSERT INTO troupe_entries VALUES ('heroes', $1, 'name', $2), ('heroes', $1, 'score', $3)",
               {Blob{"a"},
                Blob{"\x04"
                     "Ann\0\0"s},
                Blob{"\xfd\xff\xff\xff\xff\xff\xff\xff\xf8"}}});
  Restart();
  const Record<Hero> ann = Wait(heroes.Find("name", "Ann"));
  EXPECT_EQ(static_cast<Stamp>(ann), (Stamp{41, 3}));
  EXPECT_EQ(ann.owner, "me");
  EXPECT_EQ(Wait(heroes.Find("score", Descending(7))).value.score(), 7);
  EXPECT_CODE(heroes.Save("b", MakeHero("Ann"), kAnyVersion), Code::kAlreadyExists);
  EXPECT_CODE(heroes.Save("a", Hero(), (Expect{41, 3})), Code::kOk);
}

}  // namespace
}  // namespace troupe
