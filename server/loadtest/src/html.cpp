#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "chart.h"
#include "wording.h"
#include "writers.h"

namespace troupe::loadtest {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Load test report</title>
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2330; --dim: #616c7d; --rule: #e2e6ec;
  --blue: #2563eb; --amber: #c76a00; --red: #d12c3f; --green: #14803c; --violet: #8250df }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202a; --ink: #e5e9f0; --dim: #98a3b5;
  --rule: #2b3442; --blue: #6ea2ff; --amber: #f0ab45; --red: #ff7583; --green: #4fc97c; --violet: #b392f0 } }
body { max-width: 1120px; margin: 0 auto; padding: 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 22px } h2 { margin: 0 0 4px; font-size: 14px }
#verdict { margin-left: 8px; padding: 2px 10px; border: 1.5px solid; border-radius: 12px; font-size: 13px;
  vertical-align: 3px }
p { margin: 4px 0 14px; color: var(--dim); overflow-wrap: anywhere }
.note, dl div, figure, section { margin: 0; padding: 12px 14px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card) }
.note { margin-bottom: 12px; border-left: 4px solid var(--amber); color: var(--ink) }
#capacity { border-left-color: var(--blue) }
dl, .charts { display: grid; gap: 12px; margin: 0 0 12px }
dl { grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)) }
dt { color: var(--dim) } dd { margin: 0; font-size: 22px; font-weight: 600; white-space: nowrap }
@media (min-width: 800px) { .charts { grid-template-columns: repeat(6, 1fr) }
  .w2 { grid-column: span 2 } .w3 { grid-column: span 3 } .w6 { grid-column: span 6 } }
figcaption { display: flex; gap: 12px; margin-bottom: 4px } figcaption b { flex: 1; overflow-wrap: anywhere }
figcaption span::before { content: ""; display: inline-block; width: 12px; margin-right: 5px; border-top: 3px solid;
  vertical-align: 3px }
svg { display: block } text { fill: var(--dim); font-size: 11px }
.x { text-anchor: middle } .y { text-anchor: end; dominant-baseline: middle } .grid { stroke: var(--rule) }
.line { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round }
rect { fill: var(--ink); opacity: 0 } rect:hover { opacity: .08 }
section { margin-bottom: 12px; overflow-x: auto } table { width: 100%; border-collapse: collapse }
th, td { padding: 5px 0 5px 16px; text-align: right; white-space: nowrap }
th { color: var(--dim); font-weight: 400 } td { border-top: 1px solid var(--rule) }
tr > :first-child { padding-left: 0; text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 12em }
.text tr > :last-child { text-align: left; white-space: normal }
.blue { color: var(--blue) } .amber { color: var(--amber) } .red { color: var(--red) } .green { color: var(--green) }
.violet { color: var(--violet) }
</style>
)";

std::string Tiles(const Report& report) {
  const Latencies all = report.AllCalls();
  const auto tile = [](std::string_view name, const std::string& value, std::string_view color = "") {
    return fmt::format(R"(<div><dt>{}</dt><dd class="{}">{}</dd></div>)", name, color, value);
  };
  const auto latency = [&](double share) { return all.Count() != 0 ? InMilliseconds(all.Quantile(share)) : "-"; };
  return "<dl>" + tile("Calls", Grouped(all.Count())) + tile("Calls a second", Figure(report.PerSecond(all.Count()))) +
         tile("Errors", Grouped(report.Errors()), report.Errors() != 0 ? "red" : "") + tile("p50", latency(0.5)) +
         tile("p99", latency(0.99)) + tile("Max", latency(1)) + "</dl>\n";
}

// `read` gets each point and its length in seconds.
template <class Read>
Line Trace(const Report& report, std::string name, std::string color, Read read) {
  constexpr double kShortest = 0.025;
  const double interval = ToSeconds(report.interval);
  Line line{std::move(name), std::move(color)};
  for (const Point& point : report.timeline) {
    const double left = report.seconds - (static_cast<double>(line.values.size()) * interval);
    line.values.push_back(read(point, std::max(kShortest, std::min(left, interval))));
  }
  return line;
}

// `find` gives a point's samples, or null.
template <class Find>
Chart LatencyChart(const Report& report, const std::string& title, Find find) {
  const auto line = [&](std::string name, std::string color, double share) {
    return Trace(report, std::move(name), std::move(color), [&](const Point& point, double) -> std::optional<double> {
      const Latencies* samples = find(point);
      if (samples == nullptr || samples->Count() == 0) return std::nullopt;
      return ToMilliseconds(samples->Quantile(share));
    });
  };
  return {title + ", ms", {line("max", "violet", 1), line("p99", "amber", 0.99), line("p50", "blue", 0.5)}, true};
}

std::vector<Chart> Charts(const Report& report) {
  const auto calls = [](const Point& point, double seconds) { return point.calls.Count() / seconds; };
  const auto errors = [](const Point& point, double seconds) { return point.errors / seconds; };
  const auto connections = [](const Point& point, double) { return static_cast<double>(point.connections); };
  const auto busy = [](const Point& point, double) { return point.busy * 100; };

  std::vector<Chart> charts;
  if (!report.calls.empty()) {
    charts.push_back(LatencyChart(report, "Call latency", [](const Point& point) { return &point.calls; }));
    charts.push_back({"Calls a second", {Trace(report, "calls", "blue", calls)}});
  }
  for (const auto& measure : report.measures) {
    charts.push_back(LatencyChart(report, measure.first, [&](const Point& point) {
      const auto found = point.measures.find(measure.first);
      return found != point.measures.end() ? &found->second : nullptr;
    }));
  }
  if (charts.size() % 2 != 0) charts.back().sixths = 6;
  charts.push_back({"Errors a second", {Trace(report, "errors", "red", errors)}, false, 1, 2});
  charts.push_back({"Connections", {Trace(report, "connections", "green", connections)}, false, 1, 2});
  charts.push_back({"Generator busy, %", {Trace(report, "busy", "amber", busy)}, false, 100, 2});
  return charts;
}

std::string Section(const Table& table) {
  std::string rows;
  for (const auto& row : table.rows) {
    const std::string_view tag = rows.empty() ? "th" : "td";
    rows += "<tr>";
    for (const std::string& cell : row) rows += fmt::format("<{0}>{1}</{0}>", tag, EscapeHtml(cell));
    rows += "</tr>\n";
  }
  return fmt::format(R"(<section><h2>{}</h2><table id="{}" class="{}">{}</table></section>)", table.title, table.id,
                     table.ends_in_text ? "text" : "", rows);
}

}  // namespace

std::string ToHtml(const Outcome& outcome) {
  const Report& report = outcome.report;
  std::string page(kHead);
  page += fmt::format(R"(<h1>Load test <span id="verdict" class="{}">{}</span></h1><p id="headline">{}</p>)",
                      outcome.Passed() ? "green" : "red", outcome.Passed() ? "Passed" : "Failed",
                      EscapeHtml(Headline(report)));
  if (!outcome.trials.empty()) {
    page += fmt::format(R"(<p class="note" id="capacity">{}</p>)", EscapeHtml(CapacityLine(outcome)));
  }
  for (const std::string& warning : report.generator.warnings) {
    page += fmt::format(R"(<p class="note">{}</p>)", EscapeHtml(warning));
  }
  page += Tiles(report) + R"(<div class="charts">)";
  if (!report.timeline.empty()) {
    for (const Chart& chart : Charts(report)) page += Draw(chart, ToSeconds(report.interval)) + "\n";
  }
  page += "</div>\n";
  for (const Table& table : Tables(outcome)) page += Section(table);
  return page + fmt::format("<p>{}</p>\n</html>\n", EscapeHtml(GeneratorLine(report.generator)));
}

}  // namespace troupe::loadtest
