// The stored format, and how a database is brought up to it. Each function throws RpcError, after which the connection
// must be dropped.
#pragma once

#include <troupe/storage/storage.h>

#include "database.h"
#include "table_state.h"

namespace troupe::storage {

// Runs the framework's and the game's outstanding migrations in one transaction. Writes nothing to a later schema.
void Migrate(Connection& connection, const Dialect& dialect, const std::vector<Migration>& games);

// Builds those of the table's indexes that troupe_indexes does not list or whose function has changed, and deletes the
// entries of any other that it does not list. It holds up every writer meanwhile.
void BuildIndexes(Connection& connection, const Dialect& dialect, const TableState& table);

// Gives one row, with `is_unique`, if the index covers every record.
Statement FindIndex(const std::string& table, const std::string& index);
// For a use of an index that is not listed.
RpcError StaleIndex(const std::string& table, const std::string& index);
Statement PutEntry(const std::string& table, const std::string& key, const std::string& index,
                   const std::string& value);

// `begin`, and then `lock` if the dialect needs one.
Statements Begin(const Dialect& dialect, std::string_view lock);

}  // namespace troupe::storage
