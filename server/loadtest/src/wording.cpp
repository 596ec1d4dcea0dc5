#include "wording.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "log/line.h"

namespace troupe::loadtest {
namespace {

using detail::Printable;
using Row = std::vector<std::string>;

Row Head(std::string first) {
  Row row = {std::move(first), "count", "per s"};
  for (const Percentile& percentile : kPercentiles) row.push_back(fmt::format("{} ms", percentile.name));
  return row;
}

Row Figures(const Report& report, std::string_view name, const Latencies& latencies) {
  Row row = {Printable(name), Grouped(latencies.Count()), Figure(report.PerSecond(latencies.Count()))};
  for (const Percentile& percentile : kPercentiles) {
    row.push_back(Figure(ToMilliseconds(latencies.Quantile(percentile.share))));
  }
  return row;
}

Table Calls(const Report& report) {
  Table table{"calls", "Calls", {Head("call")}};
  table.rows[0].emplace_back("errors");
  Series all;
  const auto add = [&](std::string_view name, const Series& series) {
    table.rows.emplace_back(Figures(report, name, series.latencies)).push_back(Grouped(series.Errors()));
  };
  for (const auto& [name, series] : report.calls) {
    add(name, series);
    all += series;
  }
  if (report.calls.size() > 1) add("(all)", all);
  return table;
}

Table Measures(const Report& report) {
  Table table{"measures", "Other measures", {Head("measure")}};
  for (const auto& [name, latencies] : report.measures) table.rows.push_back(Figures(report, name, latencies));
  if (report.connects.Count() != 0) table.rows.push_back(Figures(report, "(connect)", report.connects));
  return table;
}

Table Errors(const Report& report) {
  Table table{"errors", "Errors", {{"error", "count"}}};
  for (const auto& [name, series] : report.calls) {
    for (const auto& [code, count] : series.errors) {
      table.rows.push_back({Printable(fmt::format("{}: {}", name, code)), Grouped(count)});
    }
  }
  for (const auto& [what, count] : report.incidents) table.rows.push_back({Printable(what), Grouped(count)});
  return table;
}

Table Trials(const std::vector<Trial>& trials) {
  Table table{"trials", "Search for capacity", {{"trial", "bots", "calls per s", "p99 ms", "errors", "result"}}, true};
  for (const Trial& trial : trials) {
    const std::string result = trial.broken.empty() ? "held" : "broke: " + Printable(trial.broken);
    table.rows.push_back({std::to_string(table.rows.size()), Grouped(trial.bots), Figure(trial.calls_per_second),
                          Figure(ToMilliseconds(trial.p99)), Grouped(trial.errors),
                          result + (trial.generator_limited ? " (generator at its limit)" : "")});
  }
  return table;
}

Table Verdicts(const std::vector<Verdict>& verdicts) {
  Table table{"thresholds", "Thresholds", {{"threshold", "found", "result"}}, true};
  for (const Verdict& verdict : verdicts) {
    table.rows.push_back({Printable(verdict.rule), verdict.found, verdict.held ? "held" : "BROKEN"});
  }
  return table;
}

std::string Counted(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", Grouped(count), count == 1 ? one : many);
}

}  // namespace

std::string Grouped(uint64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string Figure(double value) {
  if (value >= 99.95 || value <= 0) return Grouped(std::llround(std::max(value, 0.0)));
  return fmt::format("{:.{}f}", value, std::min(4, 2 - static_cast<int>(std::floor(std::log10(value)))));
}

std::string InMilliseconds(Duration duration) { return Figure(ToMilliseconds(duration)) + " ms"; }

std::vector<Table> Tables(const Outcome& outcome) {
  std::vector<Table> tables = {Calls(outcome.report), Measures(outcome.report), Errors(outcome.report),
                               Verdicts(outcome.verdicts), Trials(outcome.trials)};
  std::erase_if(tables, [](const Table& table) { return table.rows.size() == 1; });
  return tables;
}

std::string Headline(const Report& report) {
  const std::string pace = report.rate > 0 ? Figure(report.rate) + " turns a second" : "closed loop";
  return Printable(fmt::format("{}, {}, for {:.1f} s{} against {}", Counted(report.bots, "bot", "bots"), pace,
                               report.seconds, report.interrupted ? " (interrupted)" : "",
                               fmt::join(report.urls, ", ")));
}

std::string GeneratorLine(const Generator& generator) {
  return fmt::format("Generator: {}, {} of bots, {:.0f}% busy, {} MiB, timers {} late at p99.",
                     Counted(generator.processes, "process", "processes"),
                     Counted(generator.threads, "thread", "threads"), generator.busy * 100,
                     Figure(static_cast<double>(generator.peak_bytes) / (1 << 20)),
                     InMilliseconds(generator.lateness.Quantile(0.99)));
}

std::string CapacityLine(const Outcome& outcome) {
  if (outcome.trials.empty()) return "";
  const Trial* broke = nullptr;
  for (const Trial& trial : outcome.trials) {
    if (!trial.broken.empty() && (broke == nullptr || trial.bots < broke->bots)) broke = &trial;
  }
  const std::string bots = Counted(outcome.Capacity(), "bot", "bots");
  if (broke == nullptr) return fmt::format("Capacity: at least {}. No threshold broke before the search ended.", bots);
  return fmt::format(
      "Capacity: {}{}. With {}: {}.{}", broke->generator_limited ? "at least " : "", bots, Grouped(broke->bots),
      Printable(broke->broken),
      broke->generator_limited ? " The generator was at its limit then, so the server may hold more." : "");
}

}  // namespace troupe::loadtest
