// What a stalled or crashed process, an earlier build or damage leaves in a database holds up nobody for ever.
#include "fixture.h"
#include "unlucky.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct Leftovers : testing::WithParamInterface<const char*>, StorageTest {
  Leftovers() : StorageTest(GetParam()) {}

  int64_t Count(const Process& process, const std::string& rows) {
    return Wait(process.storage.Query("SELECT count(*) FROM " + rows)).rows.at(0).at(0).Integer();
  }
};

INSTANTIATE_TEST_SUITE_P(, Leftovers, testing::Values("Sqlite", "Postgres"),
                         [](const auto& kind) { return kind.param; });

TEST_P(Leftovers, TheRowOfAWriterThatCrashedLongAgoIsDeletedAndThatOfALiveOneIsNot) {
  const auto live = Start();
  Wait(live->heroes.Save("a", Hero(), kAnyVersion));
  Wait(live->storage.Query("INSERT INTO troupe_writers VALUES (1, 1000, 0), (3, 2000, 0)"));
  Wait(Start()->heroes.Save("b", Hero(), kAnyVersion));
  EXPECT_EQ(Count(*live, "troupe_writers WHERE id IN (1, 3)"), 0);
  EXPECT_EQ(Count(*live, "troupe_writers WHERE id <> 0"), 1);
}

TEST_P(Leftovers, TheEntriesOfARemovedIndexGoOnceNoBuildCanUseThem) {
  Wait(Start()->heroes.Save("a", MakeHero("Ann"), kAnyVersion));
  const auto without = Start({ByName()});
  EXPECT_EQ(Count(*without, "troupe_entries"), 2);
  Wait(without->heroes.Save("a", MakeHero("Ann"), kAnyVersion));
  const auto next = Start({ByName()});
  EXPECT_EQ(Count(*next, "troupe_entries"), 1);
  EXPECT_EQ(Wait(next->heroes.Find("name", "Ann")).key, "a");
}

TEST_P(Leftovers, ASoundListMovesDamagedRecordsAsideWholeAndFillsItsPage) {
  const auto process = Start();
  for (const char* key : {"a", "b", "c", "d"}) Wait(process->heroes.Save(key, Hero(), kAnyVersion));
  const Blob damage{"\x0a\x7f"};
  Wait(process->storage.Query("UPDATE troupe_records SET data = $1 WHERE key < $2", {damage, Blob{"c"}}));
  EXPECT_THAT(KeysOf(Wait(process->heroes.ListSound({.index = "score", .limit = 2}))), ElementsAre("c", "d"));
  EXPECT_THAT(KeysOf(Wait(process->heroes.List())), ElementsAre("c", "d"));
  const SqlResult aside =
      Wait(process->storage.Query("SELECT key, data FROM troupe_records WHERE tbl = 'heroes.damaged' ORDER BY key"));
  EXPECT_TRUE((aside.rows == std::vector<SqlRow>{{Blob{"a"}, damage}, {Blob{"b"}, damage}}));
}

TEST_F(Simulated, AWriterWhoseRowWasDeletedWhileItWasAwayDoesNotGuessItsOutcome) {
  const StorageConfig direct = config;
  const auto unlucky = std::make_shared<Unlucky>();
  unlucky->inner = std::exchange(config.database, unlucky);
  const auto away = Start();
  unlucky->commits = unlucky->armed = true;
  const Changes changes = Changes().Save(away->heroes, "a", Hero(), kAnyVersion);
  ASSERT_EQ(Wait(away->storage.TryCommit(changes)).code(), Code::kOutcomeUnknown);

  simulation->SetWallTime(simulation->WallNow() + std::chrono::days(8));
  config = direct;
  Wait(Start()->heroes.Save("b", Hero(), kAnyVersion));
  simulation->ExpectError("away for too long");
  unlucky->away = false;
  EXPECT_FALSE(Wait(Timeout(5s, away->storage.Settle(changes))).has_value());
  EXPECT_TRUE(Wait(away->heroes.Load("a")));
}

TEST_F(Postgres, AProcessThatPausesInATransactionLosesItsLocks) {
  config.timeout = 2s;
  const auto process = Start();
  const auto database = storage::DatabaseAt(config.url, 400ms);
  const auto paused = database->Connect(storage::Role::kRecords);
  paused->Run(storage::Statements{{database->Speaks().begin}, {database->Speaks().lock_schema}});
  EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kOk);
  EXPECT_THROW(paused->RunOne({storage::kCommit}), RpcError);
}

// The server waits for the rows of a COPY as it does for the rest of a pipeline: active, and with no limit.
std::unique_ptr<storage::Connection> StallInARoundTrip(const std::string& url) {
  const auto database = storage::DatabaseAt(url, 1h);
  auto stalled = database->Connect(storage::Role::kUpkeep);
  stalled->Run(storage::Statements{{database->Speaks().begin}, {database->Speaks().lock_schema}});
  EXPECT_THROW(stalled->RunOne({"COPY troupe_indexes FROM STDIN"}), RpcError);
  return stalled;
}

TEST_F(Postgres, AProcessThatPausesInARoundTripLosesItsLocksToACommitThatItHasHeldUp) {
  config.timeout = 1s;
  const auto process = Start();
  const auto stalled = StallInARoundTrip(config.url);
  EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kUnavailable);
  EXPECT_CODE(process->heroes.Save("a", Hero(), kAnyVersion), Code::kOk);
}

TEST_F(Postgres, AProcessThatPausesInARoundTripDoesNotHoldUpAStartForEver) {
  config.timeout = 1s;
  Wait(Start({})->heroes.Save("a", MakeHero("Ann"), kAnyVersion));
  const auto stalled = StallInARoundTrip(config.url);
  EXPECT_EQ(Wait(Start()->heroes.Find("name", "Ann")).key, "a");
}

}  // namespace
}  // namespace troupe
