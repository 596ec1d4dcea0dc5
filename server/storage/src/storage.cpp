#include <troupe/proto/utf8.h>
#include <troupe/server/server.h>
#include <troupe/server/settings.h>
#include <troupe/storage/storage.h>

#include "engine.h"
#include "runtime.h"

namespace troupe {
namespace storage {
namespace {

class StorageExtension final : public Extension {
 public:
  StorageExtension(Settings& settings, std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {
    StorageConfig& config = engine_->config;
    settings.Add("storage.url", config.url, "The database: sqlite:PATH or postgresql://...").Secret();
    settings.Add("storage.timeout", config.timeout, "How long a request waits in its queue, and for the database")
        .Require([&config] { return config.timeout.count() > 0; }, "be more than zero");
    settings.Add("storage.queue", config.queue, "How many commits, reads or queries may wait")
        .Require([&config] { return config.queue > 0; }, "be at least 1");
    settings.Add("storage.queue_bytes", config.queue_bytes, "How many bytes they may hold");
  }
  ~StorageExtension() override { engine_->Close(); }

  void OnStart(Server& server) override {
    try {
      engine_->Open(server.Runtime().platform);
    } catch (...) {
      engine_->Close();  // Flows that the Scenes' setups began are waiting.
      throw;
    }
  }
  void OnStop() override { engine_->Close(); }

 private:
  std::shared_ptr<Engine> engine_;
};

FlowTask<CommitResult> Submitted(std::shared_ptr<Engine> engine, std::shared_ptr<Commit> commit) {
  if (commit->engine != nullptr && commit->engine != engine.get())
    throw FlowMisuse("these Changes are for another database");
  return FromCallback<CommitResult>(
      [engine = std::move(engine), commit = std::move(commit)](Completer<CommitResult> done) {
        if (std::exchange(commit->submitted, true))
          throw FlowMisuse("these Changes have been committed: make new ones");
        commit->Await(std::move(done), false);
        if (!commit->writes.empty()) return engine->writer.Submit(commit);
        commit->Decide({std::vector<Stamp>(), {}});
        commit->Answer();
      });
}

FlowTask<std::vector<Stamp>> ValueOf(FlowTask<CommitResult> commit) { co_return (co_await commit).value(); }

// The lower of the two databases' limits. libpq would report its own as it does a broken connection.
constexpr size_t kMostParameters = 32'766;

// PostgreSQL would cut text short at a NUL, and SQLite promises nothing for text that is not UTF-8.
void CheckText(std::string_view text) {
  if (text.find('\0') != std::string_view::npos || ToUtf8(text) != text) {
    throw Failure(Code::kInvalidArgument, "SQL text must be UTF-8 with no NUL: pass a Blob");
  }
}

FlowTask<std::vector<SqlResult>> Queried(std::shared_ptr<Engine> engine, std::vector<SqlStatement> given) {
  if (given.empty()) co_return {};
  const auto texts = std::make_shared<std::vector<SqlStatement>>(std::move(given));
  Statements statements;
  for (SqlStatement& statement : *texts) {
    CheckText(statement.text);
    if (statement.parameters.size() > kMostParameters) {
      throw Failure(Code::kInvalidArgument,
                    "a statement has at most " + std::to_string(kMostParameters) + " parameters");
    }
    for (const SqlValue& value : statement.parameters) {
      if (const auto* text = std::get_if<std::string>(&value.Get())) CheckText(*text);
    }
    statements.push_back({statement.text, std::move(statement.parameters)});
  }
  co_return co_await engine->sql.Ask(std::move(statements), nullptr, 1, texts);
}

FlowTask<SqlResult> OnlyOf(FlowTask<std::vector<SqlResult>> query) { co_return std::move((co_await query).front()); }

}  // namespace
}  // namespace storage

const std::shared_ptr<storage::Engine>& Storage::Engine() const {
  if (!engine_) throw FlowMisuse("this Storage is empty: use the one that EnableStorage gave");
  return engine_;
}

std::shared_ptr<storage::TableState> Storage::Declare(std::string name, const google::protobuf::Message& type,
                                                      std::vector<Index<google::protobuf::Message>> indexes) const {
  return Engine()->Declare(std::move(name), type, std::move(indexes));
}

FlowTask<Result<std::vector<Stamp>>> Storage::TryCommit(const Changes& changes) const {
  return NonCancelable(storage::Submitted(Engine(), changes.commit_));
}

FlowTask<std::vector<Stamp>> Storage::Commit(const Changes& changes) const {
  return NonCancelable(storage::ValueOf(TryCommit(changes)));
}

FlowTask<Result<std::vector<Stamp>>> Storage::Settle(const Changes& changes) const {
  return FromCallback<storage::CommitResult>([commit = changes.commit_](Completer<storage::CommitResult> done) {
    if (!commit->submitted) throw FlowMisuse("these Changes have not been committed, so there is nothing to settle");
    commit->Await(std::move(done), true);
    commit->Answer();
  });
}

FlowTask<SqlResult> Storage::Query(std::string text, std::vector<SqlValue> parameters) const {
  std::vector<SqlStatement> one;
  one.push_back({std::move(text), std::move(parameters)});
  return NonCancelable(storage::OnlyOf(QueryAll(std::move(one))));
}

FlowTask<std::vector<SqlResult>> Storage::QueryAll(std::vector<SqlStatement> statements) const {
  return NonCancelable(storage::Queried(Engine(), std::move(statements)));
}

Storage EnableStorage(Server& server, StorageConfig config) {
  auto engine = std::make_shared<storage::Engine>(std::move(config));
  server.Extend(std::make_unique<storage::StorageExtension>(server.settings(), engine));
  return Storage(std::move(engine));
}

}  // namespace troupe
