#pragma once

#include "database.h"
#include "table_state.h"

namespace troupe::storage {

// Whether this build's function gives another entry than the stored one, for any of the table's first records or of
// those at either end of the index. Throws RpcError if the database fails.
bool FunctionHasChanged(Connection& connection, const TableState& table, size_t index);

}  // namespace troupe::storage
