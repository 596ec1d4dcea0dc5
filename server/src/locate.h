#pragma once

#include <optional>

#include "scene_core.h"

namespace troupe::kernel {

// Finds what a Session names, for the length of one operation. It is empty if the session has gone, and throws
// FlowMisuse if the session's Scene is alive but out of this thread's or this Scene's reach.
class Located {
 public:
  explicit Located(Target target) : home_(SceneCore::Current()) {
    if (home_ == nullptr || home_->Id() != target.scene) [[unlikely]] {
      FindHome(target.scene);
    }
    if (home_ != nullptr) state_ = home_->sessions.Find(target.connection);
  }

  explicit operator bool() const { return state_ != nullptr; }
  SessionState& operator*() const { return *state_; }
  SessionState* operator->() const { return state_; }
  SceneCore& Home() const { return *home_; }

 private:
  void FindHome(SceneId id);

  SceneCore* home_;
  SessionState* state_ = nullptr;
  std::optional<SceneCore::Entry> entry_;
};

}  // namespace troupe::kernel
