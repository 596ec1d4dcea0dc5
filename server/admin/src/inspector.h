#pragma once

#include <troupe/server/server.h>

#include <map>
#include <memory>

#include "figures.h"
#include "listener.h"
#include "mailbox.h"

namespace troupe::admin {

// The dashboard's data, as JSON. Use it on the admin listener's thread.
class Inspector {
 public:
  explicit Inspector(Server& server);

  // Totals, handlers and the busiest Scenes. It waits for no Scene.
  HttpResponse Overview();
  // A Scene's flows, and its sessions whose user or address contains `filter`. Only the Scene can answer.
  void Describe(kernel::SceneId id, std::string filter, http::Responder responder);

 private:
  // What is known of a Scene from one look to the next.
  struct Watch {
    uint64_t busy_nanoseconds = 0;
    Instant seen;
    double load = 0;
    std::shared_ptr<void> questions = std::make_shared<char>();  // Each unanswered one holds a copy.
  };

  struct Ranked {
    const kernel::Mailbox* scene;
    double running;  // Seconds in its present piece of code.
    double load;
  };

  std::vector<Ranked> Rank(const std::vector<std::shared_ptr<kernel::Mailbox>>& scenes, const Figures& figures);
  void UpdateWatches(const std::vector<std::shared_ptr<kernel::Mailbox>>& scenes, Instant now);

  Server& server_;
  kernel::Runtime& runtime_;
  const Instant started_;
  std::map<kernel::SceneId, Watch> watches_;
};

}  // namespace troupe::admin
