#include "writer.h"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "batch.h"
#include "schema.h"

namespace troupe::storage {
namespace {

constexpr std::chrono::days kRowLifetime(7);

int64_t NumberAt(WallTime time) {
  return std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()).count();
}

}  // namespace

Statements Writer::BeginWith(std::set<int64_t> locks) const {
  Statements statements = Begin(dialect(), dialect().share_schema);
  if (dialect().lock_numbers.empty()) return statements;
  locks.insert(id_);
  statements.push_back({dialect().lock_numbers, {fmt::format("{{{}}}", fmt::join(locks, ","))}});
  return statements;
}

void Writer::Serve(const Requests& requests) {
  if (Unfinished()) Settle();
  if (requests.empty()) return;
  if (id_ == 0) {
    id_ = static_cast<int64_t>(platform().Random() | 1U);
    ForgetOldWriters();
  }

  std::vector<const Commit*> commits;
  commits.reserve(requests.size());
  for (const auto& request : requests) commits.push_back(static_cast<const Commit*>(request.get()));
  Batch batch(std::move(commits));
  Statements reads = BeginWith(dialect().lock_numbers.empty() ? std::set<int64_t>() : batch.Locks());
  const size_t opening = reads.size();
  batch.AddReads(reads);
  const std::vector<SqlResult> found = RunFirst(reads);
  try {
    verdicts_ = batch.Judge(std::span(found).subspan(opening), platform().Random());
  } catch (const RpcError&) {
    RollBack();
    throw Failure(Code::kDataLoss, "a row of the framework's tables has a value of the wrong type");
  }

  Statements writes;
  batch.AddWrites(writes);
  in_doubt_ = requests;
  if (writes.empty()) {
    RollBack();
    return Conclude(true);
  }
  batch_ = std::max(batch_ + 1, NumberAt(platform().WallNow()));
  writes.push_back(
      {"INSERT INTO troupe_writers VALUES ($1, $2, 0) ON CONFLICT (id) DO UPDATE SET batch = $2", {id_, batch_}});
  writes.push_back({kCommit});
  try {
    Run(writes);
    return Conclude(true);
  } catch (const RpcError& error) {
    if (error.code() != Code::kUnavailable) {
      in_doubt_.clear();
      throw;
    }
    Trouble(error);
    for (const auto& request : requests) request->Fail(Failure(Code::kOutcomeUnknown, error.message()));
  }
  try {
    Settle();
  } catch (const RpcError&) {
    // The next batch tries again.
  }
}

void Writer::ForgetOldWriters() {
  try {
    const SqlValue latest = Run({{"SELECT max(batch) FROM troupe_writers WHERE id <> 0 AND batch < $1",
                                  {NumberAt(platform().WallNow() - kRowLifetime)}}})[0]
                                .rows.at(0)
                                .at(0);
    if (latest.IsNull()) return;
    Run({{dialect().begin},
         {"INSERT INTO troupe_writers VALUES (0, $1, 0) ON CONFLICT (id) DO UPDATE SET batch = $1 "
          "WHERE troupe_writers.batch < $1",
          {latest}},
         {"DELETE FROM troupe_writers WHERE id <> 0 AND batch <= $1", {latest}},
         {kCommit}});
  } catch (const RpcError&) {
    // The next process to start tries again.
  }
}

// It writes too. A commit whose sync failed may be in SQLite's log, unseen until the next start, unless a later one
// has taken its place.
void Writer::Settle() {
  Statements statements = BeginWith({});
  statements.push_back(
      {"INSERT INTO troupe_writers VALUES ($1, 0, 0) ON CONFLICT (id) "
       "DO UPDATE SET checks = troupe_writers.checks + 1 RETURNING batch",
       {id_}});
  statements.push_back({"SELECT coalesce(max(batch), 0) FROM troupe_writers WHERE id = 0"});
  statements.push_back({kCommit});
  const std::vector<SqlResult> found = RunFirst(statements);
  const int64_t last = found[found.size() - 3].rows.at(0).at(0).Integer();
  const int64_t forgotten = found[found.size() - 2].rows.at(0).at(0).Integer();
  if (last == 0 && forgotten >= batch_) {
    spdlog::error("storage was away for too long to learn whether {} commits happened: restart this process",
                  in_doubt_.size());
    return in_doubt_.clear();
  }
  for (const auto& request : in_doubt_) AnswerAgain(request);
  Conclude(last == batch_);
}

void Writer::Conclude(bool committed) {
  for (size_t i = 0; i < in_doubt_.size(); ++i) {
    auto& commit = static_cast<Commit&>(*in_doubt_[i]);
    if (committed) {
      commit.Decide(std::move(verdicts_[i]));
    } else {
      commit.Fail(Failure(Code::kUnavailable, "the database failed, and the commit did not happen"));
    }
  }
  in_doubt_.clear();
}

void Writer::OnClose(bool serve) {
  if (!serve) return;
  if (Unfinished()) return spdlog::warn("storage closes without knowing whether {} commits happened", in_doubt_.size());
  try {
    if (batch_ != 0 && Connected()) Run({{"DELETE FROM troupe_writers WHERE id = $1", {id_}}});
  } catch (const RpcError&) {
    // A later process deletes the row.
  }
}

}  // namespace troupe::storage
