// All that differs between the databases: how to connect, how to run statements, and a few words of SQL.
#pragma once

#include <troupe/net/time.h>
#include <troupe/server/result.h>
#include <troupe/storage/sql.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::storage {

struct Statement {
  std::string_view text;
  std::vector<SqlValue> parameters = {};
};
using Statements = std::vector<Statement>;

inline constexpr std::string_view kCommit = "COMMIT";

// A client gets its code and not its text.
inline RpcError Failure(uint32_t code, std::string message) { return RpcError::OfCall({code, std::move(message)}); }

// For one thread at a time. Destroying it rolls back.
class Connection {
 public:
  virtual ~Connection() = default;

  // One round trip, which stops at the first failure and throws RpcError. After UNAVAILABLE the connection is of no
  // more use, and any of the statements may have run.
  virtual std::vector<SqlResult> Run(std::span<const Statement> statements) = 0;
  virtual bool InTransaction() const = 0;

  SqlResult RunOne(const Statement& statement) { return std::move(Run({&statement, 1}).front()); }
};

struct Dialect {
  std::string_view begin;
  // After `begin`. Writers share the schema's lock, and a change to the schema holds it alone. Empty where `begin`
  // itself keeps every other writer out.
  std::string_view share_schema;
  std::string_view lock_schema;
  std::string_view lock_numbers;  // $1 is "{1,2,3}". Each is held until the transaction ends.
  std::string_view find_schema;   // Gives a row if troupe_schema exists.
  std::string_view first_write;   // Outside a transaction, once the schema's version is known to be ours.
  std::string_view bytes_type;
  std::string_view clustered;  // Ends the definition of a table that is little more than its primary key.
  bool postgres = false;
};

enum class Role : uint8_t {
  kStart,    // May create the database. Has no time limit.
  kUpkeep,   // Has no time limit.
  kRecords,  // Runs the same few statements again and again.
  kReads,    // The same, and only reads.
  kGame,
};

// Any thread may call it.
class Database {
 public:
  virtual ~Database() = default;

  // Throws RpcError. Neither its text nor Name holds a password.
  virtual std::unique_ptr<Connection> Connect(Role role) = 0;
  virtual std::string Name() const = 0;
  virtual const Dialect& Speaks() const = 0;
  // How long a simulated request, or its answer, is on its way.
  virtual Duration Delay() { return {}; }
};

// Each throws RpcError for a bad path or URL, and does not connect.
std::shared_ptr<Database> SqliteDatabase(const std::string& path, std::chrono::milliseconds timeout);
std::shared_ptr<Database> PostgresDatabase(const std::string& url, std::chrono::milliseconds timeout);
std::shared_ptr<Database> DatabaseAt(const std::string& url, std::chrono::milliseconds timeout);

// An empty SQLite database that lasts as long as this connection.
std::unique_ptr<Connection> SqliteInMemory();
extern const Dialect kSqlite;

}  // namespace troupe::storage
