#pragma once

#include <gmock/gmock.h>
#include <troupe/client.h>
#include <troupe/server.h>
#include <troupe/storage.h>
#include <troupe/testing.h>
#include <troupe/testing/sim_storage.h>

#include "postgres.h"
#include "records.pb.h"
#include "support/temp_directory.h"

namespace troupe {

using storage_test::Hero;

inline Hero MakeHero(const std::string& name, int64_t score = 0) {
  Hero hero;
  hero.set_name(name);
  hero.set_score(score);
  return hero;
}

inline Index<Hero> ByName() {
  return {"name", [](const Hero& hero) { return hero.name().empty() ? std::optional<IndexKey>() : hero.name(); }, true};
}
inline Index<Hero> ByScore() {
  return {"score", [](const Hero& hero) { return Descending(hero.score()); }};
}

inline std::vector<std::string> KeysOf(const Page<Hero>& page) {
  std::vector<std::string> keys;
  keys.reserve(page.records.size());
  for (const Record<Hero>& record : page.records) keys.push_back(record.key);
  return keys;
}

// A Server with a table of heroes, not yet started.
struct Process {
  explicit Process(StorageConfig config, std::vector<Index<Hero>> indexes)
      : storage(EnableStorage(server, std::move(config))),
        heroes(storage.AddTable<Hero>("heroes", std::move(indexes))) {
    server.config().listen.clear();
  }

  Server server;
  Storage storage;
  Table<Hero> heroes;
};

// One empty database of the named kind: "Sqlite", "Postgres" or "Simulated". The flows run in a Client's Scene.
class StorageTest : public testing::Test {
 protected:
  explicit StorageTest(const std::string& kind) {
    if (kind == "Simulated") config = simulated.emplace(simulation.emplace()).Config();
    config.url = kind == "Postgres" ? TestPostgres::NewUrl() : "sqlite:" + File();
    client.emplace(Config(), Platform());
  }

  std::string File() const { return directory.Path() + "/game.db"; }
  net::Platform& Platform() { return simulation ? *simulation : net::SystemPlatform(); }

  std::unique_ptr<Process> Start(std::vector<Index<Hero>> indexes = {ByName(), ByScore()}) {
    auto process = std::make_unique<Process>(config, std::move(indexes));
    process->server.Start(Platform());
    return process;
  }

  std::string StartError(std::vector<Index<Hero>> indexes = {ByName(), ByScore()}) {
    try {
      Start(std::move(indexes));
    } catch (const StartupError& error) {
      return error.what();
    }
    return "it started";
  }

  template <class T>
  T Wait(FlowTask<T> task) {
    return client->Wait(std::move(task));
  }

  // Of calling `start` and awaiting what it gives.
  template <class F>
  uint32_t CodeOf(const F& start) {
    try {
      Wait(start());
    } catch (const RpcError& error) {
      return error.code();
    }
    return Code::kOk;
  }

  TempDirectory directory;
  std::optional<Simulation> simulation;
  std::optional<SimStorage> simulated;
  StorageConfig config;
  std::optional<Client> client;
};

struct Sqlite : StorageTest {
  Sqlite() : StorageTest("Sqlite") {}
};
struct Postgres : StorageTest {
  Postgres() : StorageTest("Postgres") {}
};
struct Simulated : StorageTest {
  Simulated() : StorageTest("Simulated") {}
};

#define EXPECT_CODE(task, code) EXPECT_EQ(CodeName(CodeOf([&] { return task; })), CodeName(code))

}  // namespace troupe
