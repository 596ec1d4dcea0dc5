#pragma once

#include "database.h"
#include "table_state.h"

namespace troupe::storage {

// The reading of one page, with no IO. The database gives each record's size, but its bytes only if they are within an
// even share of kMostPageBytes. So small records take one statement, and large ones a second, for as many as fit.
class PageQuery {
 public:
  // Throws RpcError with INVALID_ARGUMENT, as Next does.
  PageQuery(const TableState& table, Range range);

  Statement Next() const;
  // Takes the rows that Next gave. Nullopt if it has to be run again.
  std::optional<Page<std::string>> Take(const std::vector<SqlRow>& rows);

 private:
  const TableState& table_;
  Range range_;
  size_t most_bytes_ = 0;  // Of one record.
};

}  // namespace troupe::storage
