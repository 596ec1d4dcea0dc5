#pragma once

#include <troupe/membership.h>

#include <atomic>
#include <map>

#include "scene_core.h"

namespace troupe::cluster {

// Runs each of this node's exactly-one Scenes for as long as the node leads its election. On the links' thread.
class Singles {
 public:
  explicit Singles(kernel::Runtime& runtime) : runtime_(runtime) {}

  void Add(kernel::ScenePlan plan);
  void SetElected(const std::string& name, bool elected);
  // From now on no Scene starts here. With `close`, those that run are closed and handed on too.
  void Retire(bool close);
  // Stands, starts, closes and resigns as is due. Returns when to do so again.
  Instant Step(Membership& membership, Instant now);
  bool AnyStanding() const;

 private:
  enum class Stage : uint8_t { kNew, kStanding, kResigned };

  struct Single {
    std::shared_ptr<SceneSetup> setup;
    SceneOptions options;
    Stage stage = Stage::kNew;
    bool elected = false;
    bool closing = false;
    kernel::SceneId running = 0;
    Instant not_before;  // Of its next start, or while it is kNew, of its standing.
    std::shared_ptr<std::atomic<bool>> failed = std::make_shared<std::atomic<bool>>(false);  // Its last start.
  };

  void Advance(Membership& membership, const std::string& name, Single& single, Instant now);
  void Start(const std::string& name, Single& single);

  kernel::Runtime& runtime_;
  std::map<std::string, Single> singles_;
  bool retiring_ = false;
  bool closing_all_ = false;
  Instant due_;
};

}  // namespace troupe::cluster
