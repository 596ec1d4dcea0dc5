#include "capacity.h"

#include <spdlog/fmt/fmt.h>
#include <troupe/server/startup_error.h>

#include <algorithm>
#include <optional>

namespace troupe::loadtest {
namespace {

Trial Summary(uint64_t bots, const Outcome& outcome) {
  std::vector<std::string> broken;
  for (const Verdict& verdict : outcome.verdicts) {
    if (!verdict.held) broken.push_back(fmt::format("{} (found {})", verdict.rule, verdict.found));
  }
  const Report& report = outcome.report;
  const Latencies all = report.AllCalls();
  return {bots,
          report.PerSecond(all.Count()),
          all.Quantile(0.99),
          report.Errors(),
          !report.generator.warnings.empty(),
          fmt::to_string(fmt::join(broken, ", "))};
}

}  // namespace

Outcome FindCapacity(uint64_t first, uint64_t most, const std::function<Outcome(uint64_t bots)>& run) {
  std::optional<Outcome> shown;
  std::vector<Trial> trials;
  uint64_t good = 0;
  std::optional<uint64_t> bad;
  for (uint64_t bots = first;; bots = bad ? (good + *bad) / 2 : std::min(2 * good, most)) {
    try {
      Outcome outcome = run(bots);
      if (outcome.report.interrupted) {
        if (!shown) return outcome;
        break;
      }
      trials.push_back(Summary(bots, outcome));
      if (outcome.Passed() || good == 0) shown = std::move(outcome);
    } catch (const StartupError& error) {
      if (!shown) throw;
      trials.push_back({.bots = bots, .broken = error.what()});
    }
    if (trials.back().broken.empty()) {
      good = bots;
    } else {
      bad = bots;
    }
    if (bad ? *bad - good <= std::max<uint64_t>(1, good / 20) : good >= most) break;
  }
  shown->trials = std::move(trials);
  return std::move(*shown);
}

}  // namespace troupe::loadtest
