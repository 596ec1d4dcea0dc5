#include "cpu_meter.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <utility>

#include "cpus.h"

namespace troupe::loadtest {

double CpuMeter::Read() {
  static const auto cpus = static_cast<Duration::rep>(UsableCpus());
  const Instant now = std::chrono::steady_clock::now();
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  const Duration process = std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  Duration busiest = (process - std::exchange(process_, process)) / cpus;

  std::error_code no_proc;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    Duration::rep running = 0;
    Duration::rep waiting = 0;
    if (!(std::ifstream(task.path() / "schedstat") >> running >> waiting)) continue;
    const Duration wanted(running + waiting);
    busiest = std::max(busiest, wanted - std::exchange(threads_[task.path().filename()], wanted));
  }
  return std::min(1.0, ToSeconds(busiest) / ToSeconds(now - std::exchange(read_at_, now)));
}

}  // namespace troupe::loadtest
