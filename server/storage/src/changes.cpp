#include <troupe/storage/changes.h>

#include "commit.h"

namespace troupe {
namespace storage {

void CheckLoadable(const google::protobuf::Message& type, const std::string& bytes) {
  if (std::unique_ptr<google::protobuf::Message>(type.New())->ParseFromString(bytes)) return;
  throw Failure(Code::kInvalidArgument,
                type.GetTypeName() + " could not be loaded again: a string is not UTF-8, or it is nested too deep");
}

std::string Encode(const google::protobuf::Message& message) {
  CheckSize("a record", message.ByteSizeLong(), kMostRecordBytes);
  std::string bytes = message.SerializePartialAsString();
  CheckLoadable(message, bytes);
  return bytes;
}

void Commit::Decide(Verdict verdict) {
  const std::scoped_lock lock(mutex_);
  verdict_ = std::move(verdict);
}

void Commit::Await(Completer<CommitResult> done, bool settled) {
  const std::scoped_lock lock(mutex_);
  waiters_.push_back({std::move(done), settled});
}

void Commit::Answer() {
  const std::scoped_lock lock(mutex_);
  if (!verdict_) return;
  std::erase_if(waiters_, [this](const Waiter& waiter) {
    if (waiter.settled && verdict_->result.code() == Code::kOutcomeUnknown) return false;
    waiter.done.Complete(verdict_->result);
    return true;
  });
}

std::optional<size_t> Commit::Refused() {
  const std::scoped_lock lock(mutex_);
  return verdict_ ? verdict_->refused : std::nullopt;
}

}  // namespace storage

Changes::Changes() : commit_(std::make_shared<storage::Commit>()) { commit_->weight = 0; }

size_t Changes::Size() const { return commit_->writes.size(); }
std::optional<size_t> Changes::Refused() const { return commit_->Refused(); }

Changes& Changes::Add(storage::WriteKind kind, const storage::TableBase& table, std::string key, Expect expect,
                      const google::protobuf::Message* value, std::string bytes) {
  storage::Commit& commit = *commit_;
  storage::TableState& state = *table.State();
  if (commit.submitted) throw FlowMisuse("these Changes have been committed: make new ones");
  if (commit.engine != nullptr && commit.engine != &state.engine)
    throw FlowMisuse("a commit cannot span two databases");
  if (Size() == kMostWritesInACommit) {
    throw storage::Failure(Code::kInvalidArgument, "a commit has at most " + std::to_string(Size()) + " writes");
  }
  storage::CheckSize("a key", key.size(), kMostKeyBytes);
  if (kind == storage::WriteKind::kSetOwner) storage::CheckSize("an owner", bytes.size(), kMostKeyBytes);
  storage::Write write{kind, &state, std::move(key), expect, std::move(bytes), {}};
  if (value != nullptr) {
    write.bytes = storage::Encode(*value);
    write.entries = state.EntriesOf(*value);
  }
  commit.engine = &state.engine;
  commit.bytes += write.key.size() + write.bytes.size();
  commit.weight += 1 + write.entries.size();
  if (!state.ready) commit.tables.push_back(&state);
  commit.writes.push_back(std::move(write));
  return *this;
}

}  // namespace troupe
