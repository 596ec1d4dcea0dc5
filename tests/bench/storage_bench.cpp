// Durable saves beside a loop with one SQLite transaction for each, and a leaderboard's page at two sizes. Fails on a
// missed target. The files go in the current directory, since /tmp may be in memory; an argument is a storage URL to
// measure instead, with no target.
#include <google/protobuf/wrappers.pb.h>
#include <sqlite3.h>
#include <troupe/client.h>
#include <troupe/server.h>
#include <troupe/storage.h>

#include <algorithm>
#include <random>

#include "measure.h"
#include "support/temp_directory.h"

using namespace troupe;
using namespace std::chrono_literals;

namespace {

using Bytes = google::protobuf::BytesValue;
using Score = google::protobuf::Int64Value;
using Stopwatch = std::chrono::steady_clock;

constexpr int kSavers = 1000;
constexpr size_t kRecordBytes = 200;
constexpr auto kRound = 1s;
constexpr int kRounds = 3;
constexpr double kLeastSaveRatio = 10;
constexpr double kMostPageRatio = 2;

double SecondsSince(Stopwatch::time_point began) { return ToSeconds(Stopwatch::now() - began); }

std::string Payload(int64_t save) { return fmt::format("{:0{}}", save, kRecordBytes); }

// As durable as the store: a write-ahead log that is synced at each commit.
double LoopRate(const std::string& path) {
  sqlite3* db = nullptr;
  sqlite3_stmt* save = nullptr;
  const auto require = [&db](bool fine) {
    if (!fine) throw std::runtime_error(sqlite3_errmsg(db));
  };
  require(sqlite3_open(path.c_str(), &db) == SQLITE_OK);
  const char* setup =
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (k PRIMARY KEY, v)";
  require(sqlite3_exec(db, setup, nullptr, nullptr, nullptr) == SQLITE_OK);
  require(sqlite3_prepare_v2(db, "INSERT INTO t VALUES (?1, ?2) ON CONFLICT DO UPDATE SET v = ?2", -1, &save,
                             nullptr) == SQLITE_OK);
  const auto began = Stopwatch::now();
  int64_t saves = 0;
  for (; Stopwatch::now() - began < kRound; ++saves) {
    const std::string payload = Payload(Stopwatch::now().time_since_epoch().count());
    sqlite3_bind_int64(save, 1, saves % kSavers);
    sqlite3_bind_blob(save, 2, payload.data(), static_cast<int>(payload.size()), SQLITE_STATIC);
    require(sqlite3_step(save) == SQLITE_DONE && sqlite3_reset(save) == SQLITE_OK);
  }
  const double rate = static_cast<double>(saves) / SecondsSince(began);
  sqlite3_finalize(save);
  sqlite3_close(db);
  return rate;
}

FlowTask<> KeepSaving(Table<Bytes> table, std::string key, Stopwatch::time_point until, int64_t& saves) {
  Record<Bytes> record = co_await table.Load(key);
  while (Stopwatch::now() < until) {
    record.value.set_value(Payload(saves));
    record.version = (co_await table.Save(key, record.value, {.version = record.version})).version;
    ++saves;
  }
}

double StoreRate(Client& client, const Table<Bytes>& table) {
  const auto began = Stopwatch::now();
  int64_t saves = 0;
  std::vector<FlowTask<>> savers;
  savers.reserve(kSavers);
  for (int i = 0; i < kSavers; ++i) savers.push_back(KeepSaving(table, std::to_string(i), began + kRound, saves));
  client.Wait(WhenAll(std::move(savers)));
  return static_cast<double>(saves) / SecondsSince(began);
}

constexpr int64_t kBestScore = 1'000'000'000;

FlowTask<> Fill(Storage storage, Table<Score> table, int from, int to) {
  std::mt19937 random(from);
  while (from < to) {
    Changes changes;
    for (; from < to && changes.Size() < kMostWritesInACommit; ++from) {
      Score score;
      score.set_value(static_cast<int64_t>(random() % kBestScore));
      changes.Save(table, fmt::format("player{:07}", from), score, kAnyVersion);
    }
    co_await storage.Commit(changes);
  }
}

// Of a page of 50, at a random rank.
FlowTask<double> PageMicroseconds(Table<Score> table) {
  std::mt19937 random(1);
  std::vector<double> times;
  for (int i = 0; i < 2000; ++i) {
    const auto from = static_cast<int64_t>((kBestScore / 100) + (random() % (kBestScore - (kBestScore / 100))));
    const auto began = Stopwatch::now();
    const Page<Score> page = co_await table.List({.index = "rank", .from = Descending(from), .limit = 50});
    times.push_back(SecondsSince(began) * 1e6);
    if (page.records.size() != 50) throw std::runtime_error("a page is short");
  }
  co_return Median(times);
}

}  // namespace

int main(int argc, char** argv) {
  spdlog::set_level(spdlog::level::warn);
  setenv("TMPDIR", ".", 1);
  const TempDirectory directory;
  Server server({.listen = {}});
  const Storage storage =
      EnableStorage(server, {.url = argc > 1 ? argv[1] : "sqlite:" + directory.Path() + "/store.db"});
  const auto saves = storage.AddTable<Bytes>("bench.saves");
  const auto scores =
      storage.AddTable<Score>("bench.scores", {{"rank", [](const Score& s) { return Descending(s.value()); }}});
  server.Start();
  Client client;

  std::vector<double> loop;
  std::vector<double> store;
  for (int round = 0; round < kRounds; ++round) {
    loop.push_back(LoopRate(directory.Path() + "/loop.db"));
    store.push_back(StoreRate(client, saves));
  }
  const double save_ratio = Median(store) / Median(loop);
  fmt::print("durable saves a second: {:.0f} by {} savers, {:.0f} by a loop: {:.1f} times (target: at least {})\n",
             Median(store), kSavers, Median(loop), save_ratio, kLeastSaveRatio);
  std::fflush(stdout);

  client.Wait(Fill(storage, scores, 0, 100'000));
  const double small = client.Wait(PageMicroseconds(scores));
  client.Wait(Fill(storage, scores, 100'000, 1'000'000));
  const double large = client.Wait(PageMicroseconds(scores));
  fmt::print(
      "a page of 50: {:.0f} us from 100,000 records, {:.0f} us from 1,000,000: {:.2f} times (target: at most {})\n",
      small, large, large / small, kMostPageRatio);
  return argc > 1 || (save_ratio >= kLeastSaveRatio && large / small <= kMostPageRatio) ? 0 : 1;
}
