#include "page_query.h"

#include <spdlog/fmt/fmt.h>

namespace troupe::storage {
namespace {

// Neither database reads a value to tell its length.
#define TROUPE_COLUMNS(most) \
  "SELECT r.key, r.version, r.epoch, r.owner, CASE WHEN length(r.data) <= " most " THEN r.data END, length(r.data)"
#define TROUPE_BY_KEY(order)                                                                      \
  TROUPE_COLUMNS("$5")                                                                            \
  " FROM troupe_records AS r WHERE r.tbl = $1 AND r.key >= $2 AND r.key < $3 AND r.version <> 0 " \
  "ORDER BY r.key " order " LIMIT $4"
// The entries are cut to the page before their records are looked up.
#define TROUPE_BY_INDEX(bounds, order)                                                            \
  TROUPE_COLUMNS("$7")                                                                            \
  ", e.value FROM (SELECT value, key FROM troupe_entries WHERE tbl = $1 AND idx = $2 AND " bounds \
  " ORDER BY value " order ", key " order                                                         \
  " LIMIT $6) AS e CROSS JOIN troupe_records AS r WHERE r.tbl = $1 AND "                          \
  "r.key = e.key ORDER BY e.value " order ", e.key " order

constexpr size_t kSizeColumn = 5;
constexpr size_t kEntryColumn = 6;

constexpr std::string_view kKeysUp = TROUPE_BY_KEY("ASC");
constexpr std::string_view kKeysDown = TROUPE_BY_KEY("DESC");
constexpr std::string_view kEntriesUp = TROUPE_BY_INDEX("(value, key) >= ($3, $4) AND value < $5", "ASC");
constexpr std::string_view kEntriesDown = TROUPE_BY_INDEX("(value, key) < ($3, $4) AND value >= $5", "DESC");

// A place in a listing: an index's value, which is empty in a listing by key, and a key.
using Place = std::pair<std::string, std::string>;

std::string EncodeCursor(const Place& place) {
  const size_t size = place.first.size();
  return std::string{static_cast<char>(size >> 8), static_cast<char>(size)} + place.first + place.second;
}

Place DecodeCursor(const std::string& cursor) {
  const size_t size = cursor.size() < 2 ? 0 : (static_cast<uint8_t>(cursor[0]) * 256) + static_cast<uint8_t>(cursor[1]);
  if (cursor.size() < 2 + size || cursor.size() > 2 + size + kMostKeyBytes) {
    throw Failure(Code::kInvalidArgument, "Range::after is not the `next` of a page");
  }
  return {cursor.substr(2, size), cursor.substr(2 + size)};
}

// The least string that comes after every one of at most `most` bytes that begins with `prefix`.
std::string EndOf(std::string prefix, size_t most) {
  while (!prefix.empty() && prefix.back() == '\xff') prefix.pop_back();
  if (prefix.empty()) return std::string(most + 1, '\xff');
  prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
  return prefix;
}

Statement Select(const TableState& table, const Range& range, size_t most_bytes) {
  const bool indexed = !range.index.empty();
  Place from = {{}, range.key_prefix};
  Place to = {{}, EndOf(range.key_prefix, kMostKeyBytes)};
  if (indexed) {
    from = {std::max(range.prefix.Bytes(), range.from.value_or(IndexKey()).Bytes()), {}};
    to = {EndOf(range.prefix.Bytes(), kMostIndexKeyBytes), {}};
    if (range.to) to.first = std::min(to.first, range.to->Bytes());
  }
  if (!range.after.empty()) {
    Place last = DecodeCursor(range.after);
    if (!indexed) last.first.clear();
    if (range.reverse) to = std::min(to, last);
    if (!range.reverse) from = std::max(from, {last.first, last.second + '\0'});
  }
  const size_t rows = range.limit + 1;  // One more tells whether there is another page.
  if (!indexed)
    return {range.reverse ? kKeysDown : kKeysUp, {table.name, Blob{from.second}, Blob{to.second}, rows, most_bytes}};
  if (range.reverse) std::swap(from, to);
  return {range.reverse ? kEntriesDown : kEntriesUp,
          {table.name, range.index, Blob{from.first}, Blob{from.second}, Blob{to.first}, rows, most_bytes}};
}

void CheckRange(const TableState& table, const Range& range) {
  const auto refuse = [](const std::string& why) { throw Failure(Code::kInvalidArgument, why); };
  if (range.limit == 0 || range.limit > kMostPageRecords)
    refuse(fmt::format("a page has from 1 to {} records", kMostPageRecords));
  if (range.index.empty()) {
    if (!range.prefix.Bytes().empty() || range.from || range.to) refuse("prefix, from and to need an index");
  } else if (table.IndexNamed(range.index) == nullptr) {
    refuse(fmt::format("the table '{}' has no such index", table.name));
  } else if (!range.key_prefix.empty()) {
    refuse("key_prefix does not go with an index");
  }
}

}  // namespace

PageQuery::PageQuery(const TableState& table, Range range) : table_(table), range_(std::move(range)) {
  CheckRange(table_, range_);
  most_bytes_ = kMostPageBytes / (range_.limit + 1);
}

Statement PageQuery::Next() const { return Select(table_, range_, most_bytes_); }

std::optional<Page<std::string>> PageQuery::Take(const std::vector<SqlRow>& rows) {
  size_t count = 0;
  size_t largest = 0;
  for (size_t bytes = 0; count < std::min(rows.size(), range_.limit); ++count) {
    const auto size = static_cast<size_t>(rows[count][kSizeColumn].Integer());
    bytes += size;
    if (count != 0 && bytes > kMostPageBytes) break;
    largest = std::max(largest, size);
  }
  if (largest > most_bytes_) {
    range_.limit = count;
    most_bytes_ = largest;
    return std::nullopt;
  }
  Page<std::string> page;
  page.records.reserve(count);
  for (size_t i = 0; i < count; ++i) page.records.push_back(RecordOf(rows[i]));
  if (rows.size() > count) {
    page.next =
        EncodeCursor({range_.index.empty() ? "" : rows[count - 1][kEntryColumn].String(), page.records.back().key});
  }
  return page;
}

}  // namespace troupe::storage
