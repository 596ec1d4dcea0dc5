#pragma once

#include <troupe/storage/table.h>

#include <memory>
#include <optional>
#include <string>
#include <type_traits>

namespace troupe {
namespace storage {
struct Commit;
enum class WriteKind : uint8_t { kSave, kDelete, kCheck, kSetOwner };
}  // namespace storage

inline constexpr size_t kMostWritesInACommit = 500;

// Writes that happen together or not at all, in the order added: each is checked against what those before it leave.
// It is a handle for one Scene, whose copies share the writes, and it is committed once.
//
// Adding a write throws RpcError with INVALID_ARGUMENT if it is over a limit, or if the value could not be parsed
// again, as when a string field is not UTF-8.
class Changes {
 public:
  Changes();

  // Encodes `value` now.
  template <class M>
  Changes& Save(const Table<M>& table, std::string key, const std::type_identity_t<M>& value, Expect expect) {
    return Add(storage::WriteKind::kSave, table, std::move(key), expect, &value, {});
  }
  Changes& Delete(const storage::TableBase& table, std::string key, Expect expect) {
    return Add(storage::WriteKind::kDelete, table, std::move(key), expect, nullptr, {});
  }
  // Writes nothing, but fails the commit unless `expect` holds.
  Changes& Check(const storage::TableBase& table, std::string key, Expect expect) {
    return Add(storage::WriteKind::kCheck, table, std::move(key), expect, nullptr, {});
  }
  // Begins the next epoch, which fences off the last owner. An empty `owner` is none. The record need not exist, and
  // keeps its version.
  Changes& SetOwner(const storage::TableBase& table, std::string key, std::string owner, Expect expect) {
    return Add(storage::WriteKind::kSetOwner, table, std::move(key), expect, nullptr, std::move(owner));
  }

  size_t Size() const;
  // After CONFLICT, FENCED or ALREADY_EXISTS: which write was refused, from 0.
  std::optional<size_t> Refused() const;

 private:
  friend class Storage;
  friend class storage::TableBase;
  // `bytes` is the owner, or a record that has no `value`.
  Changes& Add(storage::WriteKind kind, const storage::TableBase& table, std::string key, Expect expect,
               const google::protobuf::Message* value, std::string bytes);

  std::shared_ptr<storage::Commit> commit_;
};

}  // namespace troupe
