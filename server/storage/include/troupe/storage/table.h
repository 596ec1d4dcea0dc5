#pragma once

#include <google/protobuf/message.h>
#include <troupe/flow/scope.h>
#include <troupe/flow/task.h>
#include <troupe/proto/type_id.h>
#include <troupe/server/result.h>
#include <troupe/storage/index_key.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

inline constexpr size_t kMostKeyBytes = 512;
inline constexpr size_t kMostIndexKeyBytes = 1024;
inline constexpr size_t kMostRecordBytes = size_t{16} << 20;
inline constexpr size_t kMostPageRecords = 1000;
inline constexpr size_t kMostPageBytes = kMostRecordBytes;

// The version of a record that does not exist.
inline constexpr uint64_t kAbsent = 0;

// What a write is checked against.
struct Stamp {
  bool operator==(const Stamp&) const = default;

  // Changes with each save. Only compare it for equality: a new record starts at a random one, so that deleting a
  // record and making it again cannot fool a check.
  uint64_t version = kAbsent;
  uint64_t epoch = 0;  // Goes up by one with each SetOwner, and outlasts a delete.
};

// What must hold for a write to happen: `{.version = record.version}`, `{.version = kAbsent}` or `kAnyVersion`.
struct Expect {
  std::optional<uint64_t> version;  // Else CONFLICT.
  std::optional<uint64_t> epoch;    // Else FENCED. A record that has an owner is written only with its epoch.
};
inline constexpr Expect kAnyVersion{};

// A copy of what is stored under one key. If nothing is, it is false and its value is empty.
template <class M>
struct Record : Stamp {
  explicit operator bool() const { return version != kAbsent; }

  std::string key;
  std::string owner;  // Empty if it has none.
  M value;
};

// Which records List gives. Ties in an index are in the order of their keys.
struct Range {
  std::string index;             // Empty for the order of the keys.
  std::string key_prefix;        // Without an index: only the keys that begin so.
  IndexKey prefix;               // With one: only the entries whose first parts are these,
  std::optional<IndexKey> from;  // which are this or later,
  std::optional<IndexKey> to;    // and which come before this.
  bool reverse = false;
  size_t limit = 100;  // From 1 to kMostPageRecords. A page ends sooner if its records would pass kMostPageBytes.
  std::string after;   // The `next` of the page before. It may come from a client: it cannot widen the range.
};

template <class M>
struct Page {
  std::vector<Record<M>> records;
  std::string next;  // Bytes, or empty on the last page.
};

// `key` gives a record's entry, or nullopt for none. It runs on any thread and depends on the record alone. To change
// what it gives, rename the index.
template <class M>
struct Index {
  std::string name;
  std::function<std::optional<IndexKey>(const M&)> key;
  bool unique = false;
};

namespace storage {

struct TableState;
using RawRecord = Record<std::string>;

// Throws RpcError with INVALID_ARGUMENT unless `bytes` parse as a `type`. Protobuf encodes some messages that do not.
void CheckLoadable(const google::protobuf::Message& type, const std::string& bytes);
// Throws the same if the message is not loadable, or is over kMostRecordBytes.
std::string Encode(const google::protobuf::Message& message);

// The untyped half of a Table.
class TableBase {
 public:
  const std::string& Name() const;

  // Deleting what is absent succeeds. Fails as Storage::Commit does.
  FlowTask<> Delete(std::string key, Expect expect) const;

  // For the framework.
  const std::shared_ptr<TableState>& State() const;

 protected:
  TableBase() = default;
  explicit TableBase(std::shared_ptr<TableState> state) : state_(std::move(state)) {}

  FlowTask<RawRecord> LoadRaw(std::string key) const;
  FlowTask<Page<std::string>> ListRaw(Range range) const;
  FlowTask<Stamp> SaveMessage(std::string key, const google::protobuf::Message& value, Expect expect) const;
  // Gives nullopt if the version was another.
  FlowTask<std::optional<Stamp>> SaveUnlessChanged(std::string key, const google::protobuf::Message& value,
                                                   uint64_t version) const;
  void Parse(const RawRecord& raw, google::protobuf::Message& into) const;
  FlowTask<> SetAside(const RawRecord& raw) const;

 private:
  std::shared_ptr<TableState> state_;
};

}  // namespace storage

// Records of one type, by key; a key is any bytes. Storage::AddTable makes it. It is a small value for any Scene, and
// the tasks that it gives borrow nothing.
//
// A read sees every commit that was acknowledged before it began. It throws RpcError: UNAVAILABLE, RESOURCE_EXHAUSTED
// if too much is waiting, INVALID_ARGUMENT, or DATA_LOSS if a record does not parse. Cancelling it drops the answer.
template <class M>
class Table : public storage::TableBase {
 public:
  Table() = default;  // Using it is FlowMisuse.
  explicit Table(std::shared_ptr<storage::TableState> state) : TableBase(std::move(state)) {}

  FlowTask<Record<M>> Load(std::string key) const { return Loaded(*this, LoadRaw(std::move(key))); }

  // A page costs the same wherever it is, and however large the table.
  FlowTask<Page<M>> List(Range range = {}) const { return Listed(*this, ListRaw(std::move(range))); }

  // List, for a table that is worked through as a queue. A record that does not parse is logged, and moved with its
  // bytes unchanged to the table NAME.damaged. So it can also fail as Storage::Commit does.
  FlowTask<Page<M>> ListSound(Range range = {}) const { return Sifted(*this, std::move(range)); }

  // The first record whose entry in `index` is, or begins with, `value`.
  FlowTask<Record<M>> Find(std::string index, IndexKey value) const {
    return First(List({.index = std::move(index), .prefix = std::move(value), .limit = 1}));
  }

  // Encodes `value` now, and commits it when awaited. Fails as Storage::Commit does.
  FlowTask<Stamp> Save(std::string key, const M& value, Expect expect) const {
    return SaveMessage(std::move(key), value, expect);
  }

  // Loads, calls `change(M&)` and saves, and starts over if someone else saved in between. `change` gets an empty M
  // if there is no record, and throws to give up. Gives what was saved.
  FlowTask<Record<M>> Update(std::string key, std::function<void(M&)> change) const {
    return Updated(*this, std::move(key), std::move(change));
  }

 private:
  Record<M> Typed(storage::RawRecord& raw) const {
    Record<M> record{raw, raw.key, std::move(raw.owner), {}};
    Parse(raw, record.value);
    return record;
  }
  static FlowTask<Record<M>> Loaded(Table table, FlowTask<storage::RawRecord> load) {
    storage::RawRecord raw = co_await load;
    co_return table.Typed(raw);
  }
  static FlowTask<Page<M>> Listed(Table table, FlowTask<Page<std::string>> list) {
    Page<std::string> raw = co_await list;
    Page<M> page{{}, std::move(raw.next)};
    for (storage::RawRecord& record : raw.records) page.records.push_back(table.Typed(record));
    co_return page;
  }
  static FlowTask<Page<M>> Sifted(Table table, Range range) {
    for (;;) {
      Page<std::string> raw = co_await table.ListRaw(range);
      Page<M> page{{}, std::move(raw.next)};
      for (storage::RawRecord& record : raw.records) {
        Record<M> typed{record, record.key, record.owner, {}};
        if (typed.value.ParseFromString(record.value)) {
          page.records.push_back(std::move(typed));
        } else {
          co_await table.SetAside(record);
        }
      }
      if (page.records.size() == raw.records.size()) co_return page;
    }
  }
  static FlowTask<Record<M>> First(FlowTask<Page<M>> list) {
    Page<M> page = co_await list;
    co_return page.records.empty() ? Record<M>() : std::move(page.records.front());
  }
  static FlowTask<Record<M>> Updated(Table table, std::string key, std::function<void(M&)> change) {
    for (;;) {  // Each lost round is another writer's success.
      Record<M> record = co_await table.Load(key);
      change(record.value);
      if (const std::optional<Stamp> saved = co_await table.SaveUnlessChanged(key, record.value, record.version)) {
        static_cast<Stamp&>(record) = *saved;
        co_return record;
      }
    }
  }
};

}  // namespace troupe
