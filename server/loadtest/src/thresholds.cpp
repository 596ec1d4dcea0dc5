#include "thresholds.h"

#include <spdlog/fmt/fmt.h>
#include <troupe/server/startup_error.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "wording.h"

namespace troupe::loadtest {

Threshold::Threshold(Side side, const std::string& text) : side_(side) {
  const auto reject = [&](std::string_view why) {
    throw StartupError(fmt::format("{} {}: {}", side == Side::kAtMost ? "--max" : "--min", text, why));
  };
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) reject("write it as [NAME:]FIGURE=BOUND, such as p99=50ms");
  figure_ = text.substr(0, equals);
  if (const size_t colon = figure_.rfind(':'); colon != std::string::npos) {
    subject_ = figure_.substr(0, colon);
    figure_.erase(0, colon + 1);
  }
  const auto [rest, error] = std::from_chars(text.data() + equals + 1, text.data() + text.size(), bound_);
  if (error != std::errc() || !std::isfinite(bound_) || bound_ < 0) reject("the bound must be a number, 0 or more");
  unit_ = rest;

  if (const auto* found = std::ranges::find(kPercentiles, figure_, &Percentile::name); found != kPercentiles.end()) {
    percentile_ = found;
    if (unit_ != "ms" && unit_ != "s") reject("a latency ends in ms or s");
  } else if (figure_ == "errors") {
    if (!unit_.empty() && unit_ != "%") reject("errors are a count or a percentage");
  } else if (figure_ == "count" || figure_ == "rate") {
    if (!unit_.empty()) reject("the bound takes no unit");
  } else {
    reject("the figure must be p50, p90, p99, p99.9, max, errors, count or rate");
  }
}

std::optional<double> Threshold::Find(const Report& report) const {
  Latencies latencies;
  uint64_t errors = 0;
  uint64_t incidents = 0;
  if (subject_.empty()) {
    latencies = report.AllCalls();
    errors = report.Errors();
    for (const auto& [what, count] : report.incidents) incidents += count;
  } else if (const auto call = report.calls.find(subject_); call != report.calls.end()) {
    latencies = call->second.latencies;
    errors = call->second.Errors();
  } else if (const auto measure = report.measures.find(subject_); measure != report.measures.end()) {
    latencies = measure->second;
  } else {
    return std::nullopt;
  }

  if (percentile_ != nullptr) {
    if (latencies.Count() == 0) return std::nullopt;
    const Duration found = latencies.Quantile(percentile_->share);
    return unit_ == "s" ? ToSeconds(found) : ToMilliseconds(found);
  }
  if (figure_ == "rate") return report.PerSecond(latencies.Count());
  if (figure_ == "count") return latencies.Count();
  if (unit_.empty() || errors == 0) return errors;
  return 100 * static_cast<double>(errors) / static_cast<double>(latencies.Count() + incidents);
}

Verdict Threshold::Judge(const Report& report) const {
  const std::string rule = fmt::format("{}{}{} {} {}{}", subject_, subject_.empty() ? "" : " ", figure_,
                                       side_ == Side::kAtMost ? "<=" : ">=", bound_, unit_);
  const std::optional<double> found = Find(report);
  if (!found) return {rule, "no samples", false};
  const bool whole = unit_.empty() && figure_ != "rate";
  return {rule, whole ? Grouped(std::llround(*found)) : Figure(*found) + unit_,
          side_ == Side::kAtMost ? *found <= bound_ : *found >= bound_};
}

std::vector<Threshold> ParseThresholds(const std::vector<std::string>& at_most,
                                       const std::vector<std::string>& at_least) {
  std::vector<Threshold> thresholds;
  thresholds.reserve(at_most.size() + at_least.size() + 1);
  for (const std::string& text : at_most) thresholds.emplace_back(Threshold::Side::kAtMost, text);
  if (std::ranges::none_of(thresholds, &Threshold::IsOnAllErrors)) {
    thresholds.emplace_back(Threshold::Side::kAtMost, "errors=0");
  }
  for (const std::string& text : at_least) thresholds.emplace_back(Threshold::Side::kAtLeast, text);
  return thresholds;
}

Outcome Judge(Report report, const std::vector<Threshold>& thresholds) {
  Outcome outcome{std::move(report)};
  for (const Threshold& threshold : thresholds) outcome.verdicts.push_back(threshold.Judge(outcome.report));
  return outcome;
}

}  // namespace troupe::loadtest
