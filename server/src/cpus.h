#pragma once

#include <cstddef>
#include <string>

namespace troupe {

// How many CPUs this process can keep busy: the lesser of its affinity and its cgroup quota, rounded up. At least 1.
size_t UsableCpus();

// The same, given the affinity and reading /proc and /sys under `root`.
size_t UsableCpus(size_t affinity, const std::string& root);

}  // namespace troupe
