// The lanes for loads and pages, and for the game's own SQL.
#pragma once

#include <troupe/flow/task.h>

#include "lane.h"

namespace troupe::storage {

// Its await gives a result for each statement, or throws RpcError.
class QueryLane : public Lane {
 public:
  using Lane::Lane;

  // `texts` keeps alive what the statements' texts point to.
  FlowTask<std::vector<SqlResult>> Ask(Statements statements, TableState* table, size_t weight,
                                       std::shared_ptr<const void> texts = {});
};

// Sends the waiting reads in one round trip.
class Reader final : public QueryLane {
 public:
  explicit Reader(const StorageConfig& config) : QueryLane(config, "storage-read", Role::kReads, 256) {}

 private:
  void Serve(const Requests& requests) override;
};

// Runs one request at a time, as one transaction.
class GameSql final : public QueryLane {
 public:
  explicit GameSql(const StorageConfig& config) : QueryLane(config, "storage-sql", Role::kGame, 1) {}

 private:
  void Serve(const Requests& requests) override;
};

}  // namespace troupe::storage
