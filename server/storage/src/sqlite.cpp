#include <spdlog/fmt/fmt.h>
#include <sqlite3.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <filesystem>
#include <map>

#include "database.h"

namespace troupe::storage {

constexpr Dialect kSqlite{
    .begin = "BEGIN IMMEDIATE",
    .find_schema = "SELECT 1 FROM sqlite_master WHERE name = 'troupe_schema'",
    .first_write = "PRAGMA journal_mode = WAL",
    .bytes_type = "BLOB",
    .clustered = "WITHOUT ROWID",
};

namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// A page of an index looks up each of its records in two trees. Where their leaves are not cached that is two reads of
// the file for each, so reads get a cache that holds those of a million small records. It grows only as it is used.
constexpr std::string_view kCacheForReads = "PRAGMA cache_size = -128000";
constexpr std::string_view kCache = "PRAGMA cache_size = -16000";

uint32_t CodeOf(int status) {
  switch (status & 0xff) {
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
    case SQLITE_TOOBIG:
      return Code::kInvalidArgument;
    case SQLITE_CONSTRAINT:
      return Code::kFailedPrecondition;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return Code::kAborted;
    case SQLITE_INTERRUPT:
      return Code::kDeadlineExceeded;
    case SQLITE_FULL:
      return Code::kResourceExhausted;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return Code::kDataLoss;
    default:
      return Code::kUnavailable;
  }
}

int Bind(sqlite3_stmt* statement, int slot, const SqlValue& value) {
  if (value.IsNull()) return sqlite3_bind_null(statement, slot);
  if (const auto* integer = std::get_if<int64_t>(&value.Get())) return sqlite3_bind_int64(statement, slot, *integer);
  if (const auto* real = std::get_if<double>(&value.Get())) {
    if (std::isnan(*real)) throw Failure(Code::kInvalidArgument, "SQLite cannot hold NaN, and would store NULL");
    return sqlite3_bind_double(statement, slot, *real);
  }
  const std::string& bytes = value.String();
  if (std::holds_alternative<Blob>(value.Get())) {
    return sqlite3_bind_blob64(statement, slot, bytes.data(), bytes.size(), SQLITE_STATIC);
  }
  return sqlite3_bind_text64(statement, slot, bytes.data(), bytes.size(), SQLITE_STATIC, SQLITE_UTF8);
}

// The bindings borrow their bytes, which do not outlast the run.
int Rewind(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  return sqlite3_clear_bindings(statement);
}

class SqliteConnection final : public Connection {
 public:
  SqliteConnection(const std::string& path, int flags, bool keeps_statements) : keeps_statements_(keeps_statements) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    db_.reset(opened);
    Check(status);
    RunOne({"PRAGMA foreign_keys = ON"});
  }

  // EXTRA syncs at every commit in every journal mode; fullfsync makes that reach the disk on macOS. With no limit, the
  // log would keep the size of the largest transaction.
  void UseFile(milliseconds wait_for_locks, std::string_view cache) {
    on_disk_ = true;
    wait_for_locks_ = wait_for_locks;
    sqlite3_busy_timeout(db_.get(), static_cast<int>(std::min<int64_t>(wait_for_locks.count(), INT_MAX)));
    Run(Statements{
        {"PRAGMA synchronous = EXTRA"}, {"PRAGMA fullfsync = ON"}, {"PRAGMA journal_size_limit = 16777216"}, {cache}});
  }

  void LimitTime(milliseconds limit) {
    limit_ = limit;
    const auto late = [](void* self) -> int {
      return static_cast<int>(steady_clock::now() > static_cast<SqliteConnection*>(self)->deadline_);
    };
    sqlite3_progress_handler(db_.get(), 10'000, late, this);
  }

  std::vector<SqlResult> Run(std::span<const Statement> statements) override {
    if (on_disk_) CheckFile();
    if (limit_) deadline_ = After(steady_clock::now(), *limit_);
    std::vector<SqlResult> results;
    results.reserve(statements.size());
    for (const Statement& statement : statements) {
      if (keeps_statements_) {
        auto found = kept_.find(statement.text);
        if (found == kept_.end()) found = kept_.emplace(statement.text, Prepare(statement.text)).first;
        results.push_back(Execute(found->second, statement.parameters));
      } else {
        results.push_back(Execute(Prepare(statement.text), statement.parameters));
      }
    }
    return results;
  }

  bool InTransaction() const override { return sqlite3_get_autocommit(db_.get()) == 0; }

 private:
  using Handle = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
  struct Prepared {
    Handle handle;
    std::vector<size_t> numbers;  // SQLite gives $N a slot in the order of first use. This is each slot's N.
    size_t parameters = 0;
  };

  void Check(int status) const {
    if (status != SQLITE_OK) throw Failure(CodeOf(status), fmt::format("SQLite: {}", sqlite3_errmsg(db_.get())));
  }

  // SQLite would go on writing to a file that has been deleted, and report success.
  void CheckFile() const {
    int moved = 0;
    sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved != 0) throw Failure(Code::kUnavailable, "SQLite: the database's file has been moved or deleted");
  }

  Handle Compile(std::string_view& text) const {
    sqlite3_stmt* statement = nullptr;
    const char* rest = nullptr;
    Check(sqlite3_prepare_v2(db_.get(), text.data(), static_cast<int>(text.size()), &statement, &rest));
    text.remove_prefix(rest - text.data());
    return {statement, sqlite3_finalize};
  }

  Prepared Prepare(std::string_view text) const {
    Prepared prepared{Compile(text)};
    if (!prepared.handle || (!text.empty() && Compile(text))) {
      throw Failure(Code::kInvalidArgument, "the text must be exactly one SQL statement");
    }
    for (int slot = 1; slot <= sqlite3_bind_parameter_count(prepared.handle.get()); ++slot) {
      const char* given = sqlite3_bind_parameter_name(prepared.handle.get(), slot);
      const std::string_view name = given != nullptr ? given : "?";
      size_t number = 0;
      const char* end = std::from_chars(name.data() + 1, name.data() + name.size(), number).ptr;
      if (name.front() != '$' || number == 0 || end != name.data() + name.size()) {
        throw Failure(Code::kInvalidArgument, "write parameters as $1, $2, ...");
      }
      prepared.numbers.push_back(number);
      prepared.parameters = std::max(prepared.parameters, number);
    }
    return prepared;
  }

  SqlValue Cell(sqlite3_stmt* statement, int column) const {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
    if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, column);
    // As a blob, text would come in the file's encoding. A null is an empty blob, or a failure.
    const void* data =
        type == SQLITE_TEXT ? sqlite3_column_text(statement, column) : sqlite3_column_blob(statement, column);
    if (data == nullptr && sqlite3_errcode(db_.get()) == SQLITE_NOMEM) Check(SQLITE_NOMEM);
    std::string bytes;
    if (data != nullptr) bytes.assign(static_cast<const char*>(data), sqlite3_column_bytes(statement, column));
    return type == SQLITE_TEXT ? SqlValue(std::move(bytes)) : SqlValue(Blob{std::move(bytes)});
  }

  // SQLite does not wait for a lock if it holds a lesser one, as when it turns on the log of a new file. Outside a
  // transaction, the statement may be tried again.
  int FirstStep(sqlite3_stmt* statement) const {
    if (!on_disk_ || InTransaction()) return sqlite3_step(statement);
    for (const Instant until = After(steady_clock::now(), wait_for_locks_);; sqlite3_sleep(5)) {
      const int status = sqlite3_step(statement);
      if (status != SQLITE_BUSY || steady_clock::now() >= until) return status;
      sqlite3_reset(statement);
    }
  }

  SqlResult Execute(const Prepared& prepared, const std::vector<SqlValue>& parameters) const {
    if (parameters.size() != prepared.parameters) {
      throw Failure(Code::kInvalidArgument, fmt::format("the statement takes {} parameters, and was given {}",
                                                        prepared.parameters, parameters.size()));
    }
    sqlite3_stmt* statement = prepared.handle.get();
    const Handle rewind(statement, Rewind);
    for (size_t slot = 0; slot < prepared.numbers.size(); ++slot) {
      Check(Bind(statement, static_cast<int>(slot) + 1, parameters[prepared.numbers[slot] - 1]));
    }
    SqlResult result;
    const int64_t before = sqlite3_total_changes64(db_.get());
    int status = FirstStep(statement);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
      SqlRow& row = result.rows.emplace_back(sqlite3_column_count(statement));
      for (size_t column = 0; column < row.size(); ++column) row[column] = Cell(statement, static_cast<int>(column));
    }
    if (status != SQLITE_DONE) Check(status);
    if (sqlite3_total_changes64(db_.get()) != before) result.changed = sqlite3_changes64(db_.get());
    return result;
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_{nullptr, sqlite3_close};
  std::map<std::string, Prepared, std::less<>> kept_;
  bool keeps_statements_;
  bool on_disk_ = false;
  milliseconds wait_for_locks_{};
  std::optional<milliseconds> limit_;
  Instant deadline_ = kNever;
};

class SqliteFile final : public Database {
 public:
  // An absolute path is never one of SQLite's special names, such as ":memory:".
  SqliteFile(const std::string& path, milliseconds timeout)
      : path_(std::filesystem::absolute(path)), timeout_(timeout) {}

  std::unique_ptr<Connection> Connect(Role role) override {
    const int flags = SQLITE_OPEN_READWRITE | (role == Role::kStart ? SQLITE_OPEN_CREATE : 0);
    auto connection = std::make_unique<SqliteConnection>(path_, flags, role != Role::kGame);
    connection->UseFile(timeout_, role == Role::kReads ? kCacheForReads : kCache);
    if (role == Role::kGame) connection->LimitTime(timeout_);
    return connection;
  }
  std::string Name() const override { return "the SQLite database " + path_; }
  const Dialect& Speaks() const override { return kSqlite; }

 private:
  std::string path_;
  milliseconds timeout_;
};

}  // namespace

std::shared_ptr<Database> SqliteDatabase(const std::string& path, milliseconds timeout) {
  if (path.empty() || path == ":memory:")
    throw Failure(Code::kInvalidArgument, "sqlite: must be followed by a file's path");
  return std::make_shared<SqliteFile>(path, timeout);
}

std::unique_ptr<Connection> SqliteInMemory() {
  return std::make_unique<SqliteConnection>(":memory:", SQLITE_OPEN_READWRITE, true);
}

}  // namespace troupe::storage
