#include "index_sample.h"

#include <array>

namespace troupe::storage {
namespace {

constexpr size_t kRecordsInAPart = 32;
constexpr size_t kMostRecordBytes = size_t{1} << 20;

// Each gives a record and its entry from one snapshot, so that another node's write cannot look like a change.
#define TROUPE_AT_AN_END(order)                                                                              \
  "SELECT r.data, e.value FROM (SELECT value, key FROM troupe_entries WHERE tbl = $1 AND idx = $2 ORDER BY " \
  "value " order ", key " order                                                                              \
  " LIMIT $3) AS e CROSS JOIN troupe_records AS r WHERE r.tbl = $1 AND r.key = e.key"                        \
  " AND length(r.data) <= $4"
constexpr std::array<std::string_view, 3> kParts = {
    "SELECT r.data, (SELECT value FROM troupe_entries WHERE tbl = $1 AND key = r.key AND idx = $2) FROM (SELECT key "
    "FROM troupe_records WHERE tbl = $1 ORDER BY key LIMIT $3) AS k CROSS JOIN troupe_records AS r WHERE r.tbl = $1 "
    "AND r.key = k.key AND r.version <> 0 AND length(r.data) <= $4",
    TROUPE_AT_AN_END("ASC"), TROUPE_AT_AN_END("DESC")};

// A record that cannot be indexed says nothing about the function. It is reported when it is used.
bool Differs(const TableState& table, size_t index, const SqlRow& row) {
  try {
    const std::unique_ptr<google::protobuf::Message> record(table.type.New());
    if (!record->ParseFromString(row[0].String())) return false;
    const std::optional<IndexKey> entry = table.indexes[index].key(*record);
    return entry ? row[1].IsNull() || row[1].String() != entry->Bytes() : !row[1].IsNull();
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

bool FunctionHasChanged(Connection& connection, const TableState& table, size_t index) {
  return std::ranges::any_of(kParts, [&](std::string_view part) {
    const SqlResult found =
        connection.RunOne({part, {table.name, table.indexes[index].name, kRecordsInAPart, kMostRecordBytes}});
    return std::ranges::any_of(found.rows, [&](const SqlRow& row) { return Differs(table, index, row); });
  });
}

}  // namespace troupe::storage
