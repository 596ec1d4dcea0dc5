#pragma once

#include <functional>

#include "report.h"

namespace troupe::loadtest {

// Doubles the bots from `first` until a threshold breaks or `most` is reached, then halves the gap until it is 5% or
// less. Returns the outcome of the largest good run, or else of the smallest bad one, with the list of trials.
//
// A StartupError from the first run is passed on; from a later one it means that the server broke. An interrupted run
// ends the search, and counts for nothing.
Outcome FindCapacity(uint64_t first, uint64_t most, const std::function<Outcome(uint64_t bots)>& run);

}  // namespace troupe::loadtest
