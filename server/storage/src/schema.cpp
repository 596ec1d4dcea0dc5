#include "schema.h"

#include <spdlog/spdlog.h>

#include "index_sample.h"
#include "page_query.h"

namespace troupe::storage {
namespace {

using Step = std::vector<std::string>;

// Released steps never change: a change of format is a new step.
std::vector<Step> OwnSteps(const Dialect& dialect) {
  Step first = {
      // A record that is absent but has an epoch keeps its row, with the version 0.
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): long statements take two lines.
      "CREATE TABLE troupe_records (tbl TEXT NOT NULL, key {0} NOT NULL, version BIGINT NOT NULL, "
      "epoch BIGINT NOT NULL, owner {0} NOT NULL, data {0} NOT NULL, PRIMARY KEY (tbl, key))",
      "CREATE TABLE troupe_entries (tbl TEXT NOT NULL, key {0} NOT NULL, idx TEXT NOT NULL, value {0} NOT NULL, "
      "PRIMARY KEY (tbl, key, idx)) {1}",
      "CREATE INDEX troupe_entries_in_order ON troupe_entries (tbl, idx, value, key)",
      "CREATE TABLE troupe_indexes (tbl TEXT NOT NULL, idx TEXT NOT NULL, is_unique BIGINT NOT NULL, "
      "PRIMARY KEY (tbl, idx)) {1}",
      // The last transaction of each running process, by which it settles an unknown outcome.
      "CREATE TABLE troupe_writers (id BIGINT PRIMARY KEY, batch BIGINT NOT NULL, checks BIGINT NOT NULL) {1}",
  };
  for (std::string& text : first) text = fmt::format(fmt::runtime(text), dialect.bytes_type, dialect.clustered);
  return {first};
}

// The framework's part of the schema, or the game's.
struct Part {
  std::string name;
  std::vector<Step> steps;
  size_t done = 0;
};

// Returns whether any step is outstanding.
bool ReadVersions(Connection& connection, const Dialect& dialect, std::vector<Part>& parts) {
  const bool exists = !connection.RunOne({dialect.find_schema}).rows.empty();
  bool outstanding = false;
  for (Part& part : parts) {
    const SqlResult found =
        exists ? connection.RunOne({"SELECT version FROM troupe_schema WHERE part = $1", {part.name}}) : SqlResult();
    part.done = found.rows.empty() ? 0 : found.rows[0][0].Integer();
    if (part.done > part.steps.size()) {
      throw Failure(
          Code::kFailedPrecondition,
          fmt::format("its '{}' schema is at version {}, and this program knows only version {}: run a newer one",
                      part.name, part.done, part.steps.size()));
    }
    outstanding = outstanding || part.done < part.steps.size();
  }
  return outstanding;
}

using AnyIndex = Index<google::protobuf::Message>;

std::vector<size_t> MissingIndexes(Connection& connection, const TableState& table) {
  std::vector<size_t> missing;
  for (size_t i = 0; i < table.indexes.size(); ++i) {
    const SqlResult found = connection.RunOne(FindIndex(table.name, table.indexes[i].name));
    if (found.rows.empty() || (table.indexes[i].unique && found.rows[0][0].Integer() == 0) ||
        FunctionHasChanged(connection, table, i)) {
      missing.push_back(i);
    }
  }
  return missing;
}

Entries StoredEntries(const TableState& table, const std::string& key, const std::string& data) {
  try {
    const std::unique_ptr<google::protobuf::Message> record(table.type.New());
    if (!record->ParseFromString(data)) throw std::runtime_error("it does not parse");
    return table.EntriesOf(*record);
  } catch (const std::exception& error) {
    throw Failure(Code::kFailedPrecondition, fmt::format("cannot index {}: {}", table.Describe(key), error.what()));
  }
}

// Those that have entries, but that neither this build nor troupe_indexes knows.
std::vector<std::string> RetiredIndexes(Connection& connection, const TableState& table) {
  std::vector<std::string> retired;
  for (std::string name;;) {
    const SqlResult next = connection.RunOne(
        {"SELECT idx FROM troupe_entries WHERE tbl = $1 AND idx > $2 ORDER BY idx LIMIT 1", {table.name, name}});
    if (next.rows.empty()) return retired;
    name = next.rows[0][0].String();
    if (table.IndexNamed(name) == nullptr && connection.RunOne(FindIndex(table.name, name)).rows.empty()) {
      retired.push_back(name);
    }
  }
}

void DeleteEntries(Connection& connection, const TableState& table, const std::string& index) {
  connection.RunOne({"DELETE FROM troupe_entries WHERE tbl = $1 AND idx = $2", {table.name, index}});
}

Page<std::string> ReadPage(Connection& connection, PageQuery query) {
  for (;;) {
    if (std::optional<Page<std::string>> page = query.Take(connection.RunOne(query.Next()).rows))
      return std::move(*page);
  }
}

void FillIndexes(Connection& connection, const TableState& table, const std::vector<size_t>& missing) {
  Range range{.limit = 500};
  do {
    const Page<std::string> page = ReadPage(connection, {table, range});
    Statements puts;
    for (const RawRecord& record : page.records) {
      const Entries entries = StoredEntries(table, record.key, record.value);
      for (const size_t i : missing) {
        if (entries[i]) puts.push_back(PutEntry(table.name, record.key, table.indexes[i].name, *entries[i]));
      }
    }
    connection.Run(puts);
    range.after = page.next;
  } while (!range.after.empty());
}

void CheckUnique(Connection& connection, const TableState& table, const AnyIndex& index) {
  const SqlResult twins = connection.RunOne(
      {"SELECT key FROM troupe_entries WHERE tbl = $1 AND idx = $2 AND value = (SELECT value FROM troupe_entries "
       "WHERE tbl = $1 AND idx = $2 GROUP BY value HAVING count(*) > 1 LIMIT 1) ORDER BY key LIMIT 2",
       {table.name, index.name}});
  if (twins.rows.empty()) return;
  throw Failure(Code::kFailedPrecondition,
                fmt::format("the index '{}' cannot be unique: {} and {} have the same entry", index.name,
                            table.Describe(twins.rows[0][0].String()), table.Describe(twins.rows[1][0].String())));
}

}  // namespace

Statements Begin(const Dialect& dialect, std::string_view lock) {
  Statements statements = {{dialect.begin}};
  if (!lock.empty()) statements.push_back({lock});
  return statements;
}

Statement FindIndex(const std::string& table, const std::string& index) {
  return {"SELECT is_unique FROM troupe_indexes WHERE tbl = $1 AND idx = $2", {table, index}};
}

RpcError StaleIndex(const std::string& table, const std::string& index) {
  return Failure(
      Code::kFailedPrecondition,
      fmt::format("a build that lacks the index '{}' has written to '{}': the next start rebuilds it", index, table));
}

Statement PutEntry(const std::string& table, const std::string& key, const std::string& index,
                   const std::string& value) {
  return {
      "INSERT INTO troupe_entries VALUES ($1, $2, $3, $4) ON CONFLICT (tbl, key, idx) "
      "DO UPDATE SET value = excluded.value WHERE troupe_entries.value <> excluded.value",
      {table, Blob{key}, index, Blob{value}}};
}

void Migrate(Connection& connection, const Dialect& dialect, const std::vector<Migration>& games) {
  std::vector<Part> parts = {{"troupe", OwnSteps(dialect)}, {"game", {}}};
  for (const Migration& step : games) {
    parts.back().steps.push_back(dialect.postgres && !step.on_postgres.empty() ? step.on_postgres : step.statements);
  }
  const bool outstanding = ReadVersions(connection, dialect, parts);
  if (!dialect.first_write.empty()) connection.RunOne({dialect.first_write});
  if (!outstanding) return;

  connection.Run(Begin(dialect, dialect.lock_schema));
  connection.RunOne({"CREATE TABLE IF NOT EXISTS troupe_schema (part TEXT PRIMARY KEY, version BIGINT NOT NULL)"});
  ReadVersions(connection, dialect, parts);  // Another process may have come first.
  for (const Part& part : parts) {
    for (size_t step = part.done; step < part.steps.size(); ++step) {
      try {
        for (const std::string& text : part.steps[step]) connection.RunOne({text});
      } catch (const RpcError& error) {
        throw Failure(error.code(), fmt::format("the '{}' migration {} failed: {}", part.name, step + 1, error.what()));
      }
    }
    connection.RunOne({"INSERT INTO troupe_schema VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = $2",
                       {part.name, part.steps.size()}});
  }
  connection.RunOne({kCommit});
}

void BuildIndexes(Connection& connection, const Dialect& dialect, const TableState& table) {
  if (MissingIndexes(connection, table).empty() && RetiredIndexes(connection, table).empty()) return;
  connection.Run(Begin(dialect, dialect.lock_schema));
  for (const std::string& index : RetiredIndexes(connection, table)) DeleteEntries(connection, table, index);
  const std::vector<size_t> missing = MissingIndexes(connection, table);
  for (const size_t i : missing) {
    spdlog::debug("storage: building the index '{}' of '{}'", table.indexes[i].name, table.name);
    DeleteEntries(connection, table, table.indexes[i].name);
  }
  if (!missing.empty()) FillIndexes(connection, table, missing);
  for (const size_t i : missing) {
    const AnyIndex& index = table.indexes[i];
    if (index.unique) CheckUnique(connection, table, index);
    connection.RunOne(
        {"INSERT INTO troupe_indexes VALUES ($1, $2, $3) ON CONFLICT (tbl, idx) DO UPDATE SET is_unique = $3",
         {table.name, index.name, index.unique}});
  }
  connection.RunOne({kCommit});
}

}  // namespace troupe::storage
