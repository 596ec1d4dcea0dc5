#pragma once

#include <troupe/net/time.h>

#include <map>
#include <string>

namespace troupe::loadtest {

// How near this process is to having no CPU left.
class CpuMeter {
 public:
  CpuMeter() { Read(); }

  // From 0 to 1, since the last reading: the greater of the process's share of its CPUs, and the share of the time that
  // any one thread ran or waited for a CPU.
  double Read();

 private:
  Instant read_at_;
  Duration process_{};
  std::map<std::string, Duration> threads_;
};

}  // namespace troupe::loadtest
