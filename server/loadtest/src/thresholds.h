#pragma once

#include <optional>
#include <string>

#include "report.h"

namespace troupe::loadtest {

// A bound on one figure of a report: "p99=50ms", "errors=1%", "rate=900", "broadcast:max=1s".
class Threshold {
 public:
  enum class Side : uint8_t { kAtMost, kAtLeast };

  // Throws StartupError.
  Threshold(Side side, const std::string& text);

  // A figure that the report has no samples for breaks the threshold.
  Verdict Judge(const Report& report) const;
  bool IsOnAllErrors() const { return subject_.empty() && figure_ == "errors"; }

 private:
  std::optional<double> Find(const Report& report) const;

  Side side_;
  std::string subject_;  // A message type or a measure. Empty for all calls.
  std::string figure_;
  std::string unit_;
  double bound_ = 0;
  const Percentile* percentile_ = nullptr;
};

// Parses --max and --min. Unless one of them bounds the total of errors, none is allowed.
std::vector<Threshold> ParseThresholds(const std::vector<std::string>& at_most,
                                       const std::vector<std::string>& at_least);

Outcome Judge(Report report, const std::vector<Threshold>& thresholds);

}  // namespace troupe::loadtest
