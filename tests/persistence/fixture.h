#pragma once

#include "world.h"

namespace troupe {

class Persistent : public testing::Test {
 protected:
  void Start() {
    world.Start();
    world.Create({"ann", "bob"});
    world.events.clear();
  }

  uint32_t AnnDoes(const std::function<void(Transaction&)>& body, const std::string& key = {}) {
    return world.With("ann", [=](Entity ann) -> FlowTask<> { co_await Transact(ann, body, {key}); });
  }
  uint32_t AnnPays(const std::string& to, int64_t gold, const std::string& note = "gift") {
    return AnnDoes([=, this](Transaction& tx) { Pay(tx, world.Hero(to), gold, note); });
  }
  int64_t StoredSteps(const std::string& key) const { return ComponentOf<Steps>(world.Stored(key).value).count(); }
  void Overwrite(const std::string& key, const std::string& data) {
    world.database.Query("UPDATE troupe_records SET data = $1 WHERE key = $2", {Blob{data}, Blob{key}});
  }

  Simulation simulation;
  World world{simulation};
};

}  // namespace troupe
