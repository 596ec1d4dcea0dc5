// What the benchmarks share.
#pragma once

#include <sched.h>
#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {

// Ends the benchmark from any thread. Its status is not that of a missed target.
inline void Require(bool holds, std::string_view failure) {
  if (holds) return;
  std::fflush(stdout);
  fmt::print(stderr, "cannot measure: {}\n", failure);
  std::_Exit(2);
}

template <class T>
T Median(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Of what `measure(round)` returns.
auto Median(int rounds, const auto& measure) {
  std::vector<decltype(measure(0))> values(rounds);
  for (int round = 0; round < rounds; ++round) values[round] = measure(round);
  return Median(std::move(values));
}

inline double CpuSeconds(pid_t process = getpid()) {
  clockid_t clock{};
  timespec used{};
  Require(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0, "a process has gone");
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

inline std::vector<int> AllowedCpus() {
  cpu_set_t set{};
  Require(sched_getaffinity(0, sizeof set, &set) == 0, "cannot list the cores");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

// Threads and processes that start later inherit the choice.
inline void PinTo(std::span<const int> cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  Require(sched_setaffinity(0, sizeof set, &set) == 0, "cannot choose a core");
}
inline void PinTo(int cpu) { PinTo(std::span(&cpu, 1)); }

// Runs `main` on one core, in a process that dies with this object or its maker. Make it while there is one thread.
class ChildProcess {
 public:
  ChildProcess(int cpu, const auto& main) noexcept : pid_(fork()) {
    Require(pid_ >= 0, "cannot fork");
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    PinTo(cpu);
    std::_Exit(main());
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  pid_t Id() const { return pid_; }

 private:
  pid_t pid_;
};

}  // namespace troupe
