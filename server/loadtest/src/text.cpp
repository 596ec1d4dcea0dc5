#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "log/line.h"
#include "wording.h"
#include "writers.h"

namespace troupe::loadtest {
namespace {

std::string Aligned(const Table& table) {
  constexpr size_t kWidest = 100;  // A longer cell pushes only its own row.
  std::vector<size_t> widths(table.rows[0].size());
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::clamp(row[i].size(), widths[i], kWidest);
  }
  std::string text;
  for (const auto& row : table.rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t i = 1; i < row.size(); ++i) {
      text += fmt::format("  {:>{}}", row[i], table.ends_in_text && i + 1 == row.size() ? 0 : widths[i]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string ToText(const Outcome& outcome) {
  const Report& report = outcome.report;
  std::string text = Headline(report) + "\n";
  for (const Table& table : Tables(outcome)) text += "\n" + Aligned(table);
  text += "\n" + GeneratorLine(report.generator) + "\n";
  for (const std::string& warning : report.generator.warnings) text += detail::Printable(warning) + "\n";
  if (!outcome.trials.empty()) text += CapacityLine(outcome) + "\n";
  return text + fmt::format("{}: {} calls, {} errors\n", outcome.Passed() ? "Passed" : "FAILED",
                            Grouped(report.AllCalls().Count()), Grouped(report.Errors()));
}

}  // namespace troupe::loadtest
