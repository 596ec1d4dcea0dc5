#include "whereabouts.h"

#include <array>

#include "scene_core.h"

namespace troupe::kernel {

size_t DescribeThisThread(std::span<char> out) noexcept {
  size_t size = 0;
  const auto write = [&](std::string_view text) { size += text.copy(out.data() + size, out.size() - size); };
  std::array<char, 512> room{};
  const std::string_view path(room.data(), WriteCurrentScopePath(room));
  if (const SceneCore* scene = SceneCore::Current()) {
    write("Scene '");
    write(scene->mailbox->name);
    write("'");
    if (const Job* job = scene->inline_job; job != nullptr && !path.starts_with(job->Name())) {
      write(", handler of ");
      write(job->Name());
    }
  }
  if (!path.empty()) {
    write(size == 0 ? "flow " : ", flow ");
    write(path);
  }
  return size;
}

}  // namespace troupe::kernel
