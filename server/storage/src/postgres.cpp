#include <libpq-fe.h>
#include <poll.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <optional>

#include "database.h"
#include "postgres_values.h"

namespace troupe::storage {
namespace {

using std::chrono::milliseconds;
using Answer = std::unique_ptr<PGresult, void (*)(PGresult*)>;

// Part-way through a pipeline a session is not idle, and no limit of the server's ends it. So whoever is held up ends
// those of our sessions that have waited for their process for as long as an idle one may. Their outcomes are settled.
#define TROUPE_END_STALLED                                                                                           \
  "pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE locktype = 'advisory' AND "       \
  "classid = 1953656693 AND objid = 2 AND objsubid = 2 AND datname = current_database() AND usename = session_user " \
  "AND state = 'active' AND wait_event_type = 'Client' AND "                                                         \
  "state_change < clock_timestamp() - current_setting('idle_in_transaction_session_timeout')::interval"

constexpr std::string_view kEndStalled = "SELECT " TROUPE_END_STALLED;

// It waits for as long as another process is at work, and so looks for a stalled one as it goes.
constexpr std::string_view kLockSchema =
    "DO $$ DECLARE usual text := current_setting('lock_timeout'); BEGIN "
    "PERFORM set_config('lock_timeout', current_setting('idle_in_transaction_session_timeout'), true); "
    "LOOP BEGIN PERFORM pg_advisory_xact_lock(1953656693, 1); EXIT; "
    "EXCEPTION WHEN lock_not_available THEN PERFORM pg_stat_clear_snapshot(); PERFORM " TROUPE_END_STALLED
    "; END; END LOOP; "
    "PERFORM set_config('lock_timeout', usual, true); END $$";

// The locks are advisory because a row that does not exist yet cannot be locked. Each statement after them sees what
// their last holder committed.
constexpr Dialect kPostgres{
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED",
    .share_schema = "SELECT pg_advisory_xact_lock_shared(1953656693, 1)",
    .lock_schema = kLockSchema,
    .lock_numbers = "SELECT count(pg_advisory_xact_lock(number)) FROM unnest($1::bigint[]) AS number",
    .find_schema =
        "SELECT 1 FROM pg_tables WHERE tablename = 'troupe_schema' AND schemaname = ANY(current_schemas(false))",
    .bytes_type = "BYTEA",
    .postgres = true,
};

std::string FirstLine(std::string_view text) { return "PostgreSQL: " + std::string(text.substr(0, text.find('\n'))); }

std::string_view Field(const PGresult* answer, int field) {
  const char* text = PQresultErrorField(answer, field);
  return text != nullptr ? text : "";
}

// An error of any severity but ERROR ends the session, and may come after a commit has happened.
uint32_t CodeOf(const PGresult* answer) {
  const std::string_view state = Field(answer, PG_DIAG_SQLSTATE);
  if (Field(answer, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") return Code::kUnavailable;
  if (state == "57014") return Code::kDeadlineExceeded;
  if (state == "XX001" || state == "XX002") return Code::kDataLoss;
  if (state.starts_with("23")) return Code::kFailedPrecondition;
  if (state.starts_with("40") || state == "55P03") return Code::kAborted;
  if (state.starts_with("53")) return Code::kResourceExhausted;
  const bool lost = state.starts_with("57") || state.starts_with("58") || state.starts_with("XX") || state == "25006";
  return lost ? Code::kUnavailable : Code::kInvalidArgument;
}

class PostgresConnection final : public Connection {
 public:
  PostgresConnection(const std::string& url, Role role, milliseconds timeout) {
    const std::string seconds = fmt::to_string(std::clamp<int64_t>(timeout.count() / 1000, 2, 3600));
    // The URL overrides what comes before it.
    const std::array<const char*, 10> names = {"connect_timeout",      "keepalives_idle",
                                               "keepalives_interval",  "keepalives_count",
                                               "tcp_user_timeout",     "fallback_application_name",
                                               "target_session_attrs", "dbname",
                                               "client_encoding",      nullptr};
    const std::array<const char*, 10> values = {seconds.c_str(), "10",         "2",         "3",    "16000",
                                                "troupe",        "read-write", url.c_str(), "UTF8", nullptr};
    link_.reset(PQconnectdbParams(names.data(), values.data(), 1));
    Check(PQstatus(link_.get()) == CONNECTION_OK);
    PQsetNoticeProcessor(link_.get(), [](void*, const char*) {}, nullptr);
    Check(PQsetnonblocking(link_.get(), 1) == 0 && PQenterPipelineMode(link_.get()) == 1);

    const int limit = static_cast<int>(std::min<int64_t>(timeout.count(), INT_MAX / 2));
    const bool for_records = role == Role::kRecords || role == Role::kReads;
    const bool limited = for_records || role == Role::kGame;
    silence_ = limit + 1000;  // The server's own limit comes first, and leaves no doubt about the outcome.
    Configure(for_records, limited ? limit : 0, limit);
    if (!limited) silence_ = -1;
    keeps_statements_ = for_records;
  }

  std::vector<SqlResult> Run(std::span<const Statement> statements) override {
    Result<std::vector<SqlResult>> results = Exchange(statements);
    try {
      if (results.code() == Code::kDeadlineExceeded) (void)Exchange(Statements{{"ROLLBACK"}, {kEndStalled}});
    } catch (const RpcError&) {
      link_.reset();  // Each later use fails, and the outcome that is known is still the one to give.
    }
    return std::move(results).value();
  }

  bool InTransaction() const override { return PQtransactionStatus(link_.get()) != PQTRANS_IDLE; }

 private:
  struct Prepared {
    std::string name;
    bool sent = false;
  };

  void Check(bool fine) const {
    if (!fine) throw Failure(Code::kUnavailable, FirstLine(PQerrorMessage(link_.get())));
  }

  void Configure(bool for_records, int statement_limit, int idle_limit) {
    constexpr std::string_view kSet = "SELECT set_config($1, $2, false)";
    Statements statements = {
        {"SELECT current_setting('fsync')"},
        // Every other value waits for the local disk, and some for a standby too.
        {"SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"},
        {kSet, {"statement_timeout", fmt::to_string(statement_limit)}},
        // These take the locks from a process that is paused, or whose machine has gone.
        {kSet, {"idle_in_transaction_session_timeout", fmt::to_string((idle_limit + 1) / 2)}},
        {kSet, {"tcp_keepalives_idle", "10"}},
        {kSet, {"tcp_keepalives_interval", "2"}},
        {kSet, {"tcp_keepalives_count", "3"}},
        {kSet, {"tcp_user_timeout", "16000"}},              // No keepalive is sent while an answer is unacknowledged.
        {"SELECT pg_advisory_lock_shared(1953656693, 2)"},  // Marks the session for kEndStalled.
        {kSet, {"extra_float_digits", "3"}},                // Below 1, a double is rounded on its way here.
    };
    if (for_records) {
      // Every such statement follows an index, but a plan that was made while the tables were small would not.
      for (const char* name :
           {"enable_seqscan", "enable_bitmapscan", "enable_sort", "enable_mergejoin", "enable_hashjoin", "jit"}) {
        statements.push_back({kSet, {name, "off"}});
      }
    }
    if (Run(statements).front().rows.at(0).at(0).String() != "on") {
      throw Failure(Code::kUnavailable, "PostgreSQL runs with fsync off, so nothing that it commits is durable");
    }
  }

  // Gives the statement's entry if it had to be prepared first, which has an answer of its own.
  Prepared* Send(const Statement& statement) {
    const Arguments given(statement.parameters);
    if (!keeps_statements_) {
      Check(PQsendQueryParams(link_.get(), std::string(statement.text).c_str(), given.count, given.types.data(),
                              given.values.data(), given.lengths.data(), given.binary.data(), 0) == 1);
      return nullptr;
    }
    auto found = kept_.find(statement.text);
    if (found == kept_.end()) found = kept_.emplace(statement.text, Prepared{fmt::format("s{}", kept_.size())}).first;
    const char* name = found->second.name.c_str();
    const bool fresh = !std::exchange(found->second.sent, true);
    if (fresh) Check(PQsendPrepare(link_.get(), name, found->first.c_str(), given.count, given.types.data()) == 1);
    Check(PQsendQueryPrepared(link_.get(), name, given.count, given.values.data(), given.lengths.data(),
                              given.binary.data(), 0) == 1);
    return fresh ? &found->second : nullptr;
  }

  Answer Next() {
    while (PQisBusy(link_.get()) != 0) {
      const int unsent = PQflush(link_.get());  // It may also read.
      Check(unsent >= 0);
      if (PQisBusy(link_.get()) == 0) break;
      pollfd socket{PQsocket(link_.get()), static_cast<short>(unsent != 0 ? POLLIN | POLLOUT : POLLIN), 0};
      if (poll(&socket, 1, silence_) == 0) throw Failure(Code::kUnavailable, "PostgreSQL does not answer");
      Check(PQconsumeInput(link_.get()) == 1);
    }
    return {PQgetResult(link_.get()), PQclear};
  }

  // After an error the server skips the rest of the pipeline, and still answers for each statement.
  SqlResult Take(const Answer& answer, std::optional<RpcError>& error) {
    Check(answer != nullptr);
    const ExecStatusType status = PQresultStatus(answer.get());
    if (status == PGRES_FATAL_ERROR) {
      error = Failure(CodeOf(answer.get()), FirstLine(PQresultErrorMessage(answer.get())));
      if (error->code() == Code::kUnavailable) throw RpcError(*error);
    } else if (status == PGRES_EMPTY_QUERY) {
      error = Failure(Code::kInvalidArgument, "the text must be exactly one SQL statement");
    } else if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_PIPELINE_ABORTED) {
      throw Failure(Code::kUnavailable, "COPY to or from the client is not supported");
    }
    Check(Next() == nullptr);
    return error ? SqlResult() : Rows(answer.get());
  }

  // Throws only UNAVAILABLE.
  Result<std::vector<SqlResult>> Exchange(std::span<const Statement> statements) {
    std::vector<Prepared*> preparing;
    preparing.reserve(statements.size());
    for (const Statement& statement : statements) preparing.push_back(Send(statement));
    Check(PQpipelineSync(link_.get()) == 1);

    std::vector<SqlResult> results;
    std::optional<RpcError> error;
    for (Prepared* prepared : preparing) {
      if (prepared != nullptr) {
        Take(Next(), error);
        prepared->sent = !error;
      }
      results.push_back(Take(Next(), error));
    }
    // With no BEGIN, the sync is the commit, which can fail too: on a deferred constraint, for one.
    for (Answer last = Next(); PQresultStatus(last.get()) != PGRES_PIPELINE_SYNC; last = Next()) Take(last, error);
    if (error) return *error;
    return results;
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> link_{nullptr, PQfinish};
  std::map<std::string, Prepared, std::less<>> kept_;
  bool keeps_statements_ = false;
  int silence_ = -1;
};

class PostgresServer final : public Database {
 public:
  PostgresServer(std::string url, milliseconds timeout) : url_(std::move(url)), timeout_(timeout) {}

  std::unique_ptr<Connection> Connect(Role role) override {
    return std::make_unique<PostgresConnection>(url_, role, timeout_);
  }
  std::string Name() const override { return "the PostgreSQL database"; }
  const Dialect& Speaks() const override { return kPostgres; }

 private:
  std::string url_;
  milliseconds timeout_;
};

}  // namespace

// libpq quotes a URL that it cannot parse. It also takes part of a password with a bare @ or / for the host, port or
// database, and quotes that.
std::shared_ptr<Database> PostgresDatabase(const std::string& url, milliseconds timeout) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(PQconninfoParse(url.c_str(), nullptr),
                                                                              PQconninfoFree);
  const size_t end_of_user = url.find_first_of("@/", url.find("://") + 3);
  if (!parsed || (end_of_user != std::string::npos && url.find('@', end_of_user + 1) != std::string::npos)) {
    throw Failure(
        Code::kInvalidArgument,
        "storage.url is not a PostgreSQL URL: check its parameters, and percent-encode any @, /, & or % in them "
        "or in the password");
  }
  return std::make_shared<PostgresServer>(url, timeout);
}

}  // namespace troupe::storage
