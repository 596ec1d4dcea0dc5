#include "kernel.h"

#include "locate.h"
#include "prefetch.h"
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
void PrefetchSession(const void* memory) {
  if (memory == nullptr) return;
  __builtin_prefetch(memory);
  __builtin_prefetch(static_cast<const char*>(memory) + kCacheLine - 1);
}

size_t FrameLimit() { return CurrentScene().Core().limits.frame_bytes; }

void LogCaught(std::string_view where) { kernel::LogException(std::current_exception(), where); }

bool MarkReceiving(Scene& scene) {
  struct Receiving {};
  if (scene.Core().objects.Find<Receiving>() != nullptr) return false;
  scene.Emplace<Receiving>();
  return true;
}

}  // namespace troupe::replication
