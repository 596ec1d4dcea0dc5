#pragma once

#include <set>

#include "commit.h"

namespace troupe::storage {

// The lane of commits. Each transaction also writes its number to this process's row in troupe_writers, under a lock.
// When a commit's answer is lost, taking that lock proves that the transaction has ended, and the row says how.
//
// A transaction's number is its time, by which a later process deletes the rows that crashes have left. Row 0 has the
// highest number that was deleted, so that a process which was only away never takes its missing row for a failure.
class Writer final : public Lane {
 public:
  explicit Writer(const StorageConfig& config) : Lane(config, "storage-write", Role::kRecords, 1024) {}

 private:
  void Serve(const Requests& requests) override;
  bool Unfinished() const override { return !in_doubt_.empty(); }
  void OnClose(bool serve) override;

  Statements BeginWith(std::set<int64_t> locks) const;
  void ForgetOldWriters();
  void Settle();
  void Conclude(bool committed);

  int64_t id_ = 0;  // Odd, once it has served.
  int64_t batch_ = 0;
  Requests in_doubt_;
  std::vector<Verdict> verdicts_;  // Theirs, if their transaction committed.
};

}  // namespace troupe::storage
