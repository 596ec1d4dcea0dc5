#include <spdlog/spdlog.h>

#include "engine.h"
#include "page_query.h"
#include "schema.h"

namespace troupe::storage {
namespace {

FlowTask<RawRecord> LoadRecord(std::shared_ptr<TableState> table, std::string key) {
  CheckSize("a key", key.size(), kMostKeyBytes);
  Statements statements = {{"SELECT key, version, epoch, owner, data FROM troupe_records WHERE tbl = $1 AND key = $2",
                            {table->name, Blob{key}}}};
  const std::vector<SqlResult> found = co_await table->engine.reader.Ask(std::move(statements), nullptr, 1);
  co_return found[0].rows.empty() ? RawRecord{{}, std::move(key), {}, {}} : RecordOf(found[0].rows[0]);
}

FlowTask<Page<std::string>> LoadPage(std::shared_ptr<TableState> table, Range range) {
  PageQuery query(*table, range);
  const bool indexed = !range.index.empty();
  for (;;) {
    Statements statements = {query.Next()};
    if (indexed) {
      // Each statement has its own snapshot, and another process may break or rebuild the index between two.
      statements.insert(statements.begin(), FindIndex(table->name, range.index));
      statements.push_back(FindIndex(table->name, range.index));
    }
    const std::vector<SqlResult> found =
        co_await table->engine.reader.Ask(std::move(statements), table.get(), 1 + (range.limit / 8));
    if (indexed && (found.front().rows.empty() || found.back().rows.empty()))
      throw StaleIndex(table->name, range.index);
    if (std::optional<Page<std::string>> page = query.Take(found[indexed ? 1 : 0].rows)) co_return std::move(*page);
  }
}

FlowTask<CommitResult> CommitOn(const TableBase& table, const Changes& changes) {
  return Storage(table.State()->engine.shared_from_this()).TryCommit(changes);
}

FlowTask<Stamp> OnlyStamp(FlowTask<CommitResult> commit) { co_return (co_await commit)->front(); }
FlowTask<> NoStamp(FlowTask<CommitResult> commit) { (void)(co_await commit).value(); }

FlowTask<std::optional<Stamp>> StampUnlessChanged(FlowTask<CommitResult> commit) {
  const CommitResult result = co_await commit;
  if (result.code() == Code::kConflict) co_return std::nullopt;
  co_return result->front();
}

// A record that has changed meanwhile is left where it is.
FlowTask<> Moved(std::string what, std::string to, FlowTask<CommitResult> commit) {
  const CommitResult result = co_await commit;
  if (result.code() == Code::kConflict || result.code() == Code::kFenced) co_return;
  (void)result.value();
  spdlog::error("storage: {} does not parse, and has been moved to the table '{}'", what, to);
}

}  // namespace

RawRecord RecordOf(const SqlRow& row) {
  const Stamp stamp{static_cast<uint64_t>(row[1].Integer()), static_cast<uint64_t>(row[2].Integer())};
  return {stamp, row[0].String(), row[3].String(), row[4].String()};
}

void CheckSize(std::string_view what, size_t size, size_t most) {
  if (size > most)
    throw Failure(Code::kInvalidArgument, fmt::format("{} has {} bytes, and may have {}", what, size, most));
}

Entries TableState::EntriesOf(const google::protobuf::Message& record) const {
  Entries entries(indexes.size());
  for (size_t i = 0; i < indexes.size(); ++i) {
    if (const std::optional<IndexKey> key = indexes[i].key(record)) {
      CheckSize("an index entry", key->Bytes().size(), kMostIndexKeyBytes);
      entries[i] = key->Bytes();
    }
  }
  return entries;
}

std::string TableState::Describe(std::string_view key) const {
  std::string text = "the record '";
  for (const char byte : key) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'';
    text += plain ? std::string(1, byte) : fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  }
  return text + "' of '" + name + "'";
}

const std::shared_ptr<TableState>& TableBase::State() const {
  if (!state_) throw FlowMisuse("this Table is empty: use the one that Storage::AddTable gave");
  return state_;
}

const std::string& TableBase::Name() const { return State()->name; }

FlowTask<RawRecord> TableBase::LoadRaw(std::string key) const { return LoadRecord(State(), std::move(key)); }
FlowTask<Page<std::string>> TableBase::ListRaw(Range range) const { return LoadPage(State(), std::move(range)); }

void TableBase::Parse(const RawRecord& raw, google::protobuf::Message& into) const {
  if (raw && !into.ParseFromString(raw.value)) {
    throw Failure(Code::kDataLoss,
                  fmt::format("{} does not parse as {}", state_->Describe(raw.key), into.GetTypeName()));
  }
}

FlowTask<> TableBase::SetAside(const RawRecord& raw) const {
  const TableBase aside(State()->engine.Declare(Name() + ".damaged", state_->type, {}));
  Changes changes;
  changes.Delete(*this, raw.key, {raw.version, raw.epoch});
  changes.Add(WriteKind::kSave, aside, raw.key, kAnyVersion, nullptr, raw.value);
  return NonCancelable(Moved(state_->Describe(raw.key), aside.Name(), CommitOn(*this, changes)));
}

FlowTask<Stamp> TableBase::SaveMessage(std::string key, const google::protobuf::Message& value, Expect expect) const {
  return NonCancelable(
      OnlyStamp(CommitOn(*this, Changes().Add(WriteKind::kSave, *this, std::move(key), expect, &value, {}))));
}

FlowTask<std::optional<Stamp>> TableBase::SaveUnlessChanged(std::string key, const google::protobuf::Message& value,
                                                            uint64_t version) const {
  Changes changes;
  changes.Add(WriteKind::kSave, *this, std::move(key), {.version = version}, &value, {});
  return NonCancelable(StampUnlessChanged(CommitOn(*this, changes)));
}

FlowTask<> TableBase::Delete(std::string key, Expect expect) const {
  return NonCancelable(NoStamp(CommitOn(*this, Changes().Delete(*this, std::move(key), expect))));
}

}  // namespace troupe::storage
