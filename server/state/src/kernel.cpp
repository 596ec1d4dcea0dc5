#include "kernel.h"

#include <troupe/flow/detail/prefetch.h>

#include "locate.h"
#include "scene_core.h"

namespace troupe::replication {

Reach ReachOf(Session session) {
  const kernel::Located found(session.Target());
  if (!found || !found->CanAnswer()) return Reach::kEnded;
  return found->dropped ? Reach::kDropped : Reach::kLinked;
}

const void* SessionMemory(Session session) {
  const kernel::Located found(session.Target());
  return found ? &found->link : nullptr;
}

// The flags follow the link within a cache line's length.
void PrefetchSession(const void* memory) { detail::Prefetch(memory, detail::kCacheLine); }

size_t FrameLimit() { return CurrentScene().Core().limits.frame_bytes; }

void LogCaught(std::string_view where) { kernel::LogException(std::current_exception(), where); }

bool MarkReceiving(Scene& scene) {
  struct Receiving {};
  if (scene.Core().objects.Find<Receiving>() != nullptr) return false;
  scene.Emplace<Receiving>();
  return true;
}

}  // namespace troupe::replication
