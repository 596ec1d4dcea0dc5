#include "cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <limits>

namespace troupe {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// No limit is written "max" in version 2, and -1 in version 1.
double QuotaOf(const std::string& directory) {
  double quota = 0;
  double period = 0;
  if (std::ifstream version2(directory + "/cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

// Every ancestor's quota applies. Going up also finds a container's own group, which is mounted as the top one.
double TightestQuota(const std::string& mount, std::string group) {
  double quota = QuotaOf(mount);
  for (; group.starts_with('/'); group.erase(group.rfind('/'))) quota = std::min(quota, QuotaOf(mount + group));
  return quota;
}

}  // namespace

size_t UsableCpus(size_t affinity, const std::string& root) {
  auto cpus = static_cast<double>(affinity);
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    // Version 2 lists no controllers.
    if (controllers.empty()) {
      cpus = std::min(cpus, TightestQuota(root + "/sys/fs/cgroup", group));
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      cpus = std::min(cpus, TightestQuota(root + "/sys/fs/cgroup/cpu", group));
    }
  }
  return std::max<size_t>(1, static_cast<size_t>(std::ceil(cpus)));
}

size_t UsableCpus() {
  std::array<cpu_set_t, 8> mask{};  // The kernel supports up to 8,192 CPUs, and one set holds 1,024.
  sched_getaffinity(0, sizeof mask, mask.data());
  return UsableCpus(static_cast<size_t>(CPU_COUNT_S(sizeof mask, mask.data())), "");
}

}  // namespace troupe
