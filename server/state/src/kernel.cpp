#include "kernel.h"

#include "locate.h"
#include "scene_core.h"

namespace troupe::replication {

Reach ReachOf(Session session) {
  const kernel::Located found(session.Target());
  if (!found || !found->CanAnswer()) return Reach::kEnded;
  return found->dropped ? Reach::kDropped : Reach::kLinked;
}

void PrefetchSession(Session session) {
  const kernel::Located found(session.Target());
  if (!found) return;
  __builtin_prefetch(&found->link);
  __builtin_prefetch(&found->dropped);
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
