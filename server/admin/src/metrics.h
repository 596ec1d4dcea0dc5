#pragma once

#include <troupe/server/server.h>

#include <set>
#include <string>

namespace troupe::admin {

// A Server's figures in Prometheus's text format. Make it as the Server starts; then any thread may use it.
class Metrics {
 public:
  explicit Metrics(Server& server);

  std::string Text() const;

 private:
  Server& server_;
  const double start_seconds_;
  // A Scene that is made later may be named by a player, so those share one label.
  std::set<kernel::SceneId> named_scenes_;
};

}  // namespace troupe::admin
