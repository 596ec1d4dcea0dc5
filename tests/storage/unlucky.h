#pragma once

#include <atomic>

#include "database.h"

namespace troupe {

// Breaks the next commit's connection just before or after it happens, and then stays away.
struct Unlucky final : storage::Database {
  struct Link final : storage::Connection {
    Link(Unlucky& to, std::unique_ptr<Connection> real) : owner(to), inner(std::move(real)) {}
    std::vector<SqlResult> Run(std::span<const storage::Statement> statements) override {
      if (!statements.empty() && statements.back().text == storage::kCommit && owner.armed.exchange(false)) {
        inner->Run(statements.first(statements.size() - (owner.commits ? 0 : 1)));
        owner.away = true;
      }
      if (owner.away) throw RpcError(Code::kUnavailable, "away");
      return inner->Run(statements);
    }
    bool InTransaction() const override { return inner->InTransaction(); }

    Unlucky& owner;
    std::unique_ptr<Connection> inner;
  };

  std::unique_ptr<storage::Connection> Connect(storage::Role role) override {
    return std::make_unique<Link>(*this, inner->Connect(role));
  }
  std::string Name() const override { return inner->Name(); }
  const storage::Dialect& Speaks() const override { return inner->Speaks(); }

  std::shared_ptr<Database> inner;
  std::atomic<bool> armed = false;
  std::atomic<bool> commits = false;
  std::atomic<bool> away = false;
};

}  // namespace troupe
