#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "plan.h"
#include "report.h"

namespace troupe::loadtest {

struct RunControl {
  std::atomic<bool> stop = false;  // Any thread or signal handler may set it, to end the run early.
  bool progress = false;           // Whether to write a line a second to standard error.
};

// Plays the plan. Throws StartupError if the bots cannot connect at all, or the process cannot hold their sockets.
Report Run(const Plan& plan, const RunControl& control);

// How many bots the descriptor limit has room for, after raising it as far as it goes.
uint64_t MostBots(const Plan& plan);

// Why a generator with these figures was the limit; empty if it was not.
std::set<std::string> Diagnose(const Generator& generator);

}  // namespace troupe::loadtest
