// What state sync needs from the kernel's insides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace troupe {
class Scene;
class Session;
}  // namespace troupe

namespace troupe::replication {

enum class Reach : uint8_t { kLinked, kDropped, kEnded };

// IsOpen and IsDropped, for one look-up.
Reach ReachOf(Session session);
// Where ReachOf and Send will read. It is only for PrefetchSession, to which a stale or null one does no harm.
const void* SessionMemory(Session session);
void PrefetchSession(const void* memory);
// The current Scene's limits.frame_bytes.
size_t FrameLimit();
// Logs the exception that is being handled.
void LogCaught(std::string_view where);
// Makes the marker, and says whether this Scene lacked it.
bool MarkReceiving(Scene& scene);

}  // namespace troupe::replication
