#pragma once

#include <vector>

#include "session_state.h"

namespace troupe::kernel {

// A group and its members point at each other, so that either can leave in constant time.
struct GroupState {
  GroupState() = default;
  GroupState(const GroupState&) = delete;
  GroupState& operator=(const GroupState&) = delete;
  ~GroupState();

  void RemoveAt(size_t index);

  SceneId home = 0;
  std::vector<SessionState*> members;
  std::vector<net::ConnectionId> ids;  // Of the members, side by side for a broadcast to copy.
};

void LeaveGroups(SessionState& session);

}  // namespace troupe::kernel
