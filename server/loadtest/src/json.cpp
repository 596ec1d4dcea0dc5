#include <boost/json.hpp>
#include <stdexcept>

#include "log/line.h"
#include "writers.h"

namespace troupe::loadtest {

namespace json = boost::json;

namespace {

constexpr std::string_view kFormat = "troupe-load-report-1";

// What merging needs.
json::object Exact(const Latencies& latencies) {
  return {{"max_ns", latencies.Max().count()}, {"buckets", json::value_from(latencies.Filled())}};
}

json::object Percentiles(const Latencies& latencies) {
  json::object object;
  for (const Percentile& percentile : kPercentiles) {
    object[percentile.json_key] = ToMilliseconds(latencies.Quantile(percentile.share));
  }
  return object;
}

json::object Joined(std::initializer_list<json::object> parts) {
  json::object all;
  for (const json::object& part : parts) all.insert(part.begin(), part.end());
  return all;
}

template <class T>
void Read(const json::value& object, std::string_view key, T& into) {
  const json::value* value = object.as_object().if_contains(key);
  if (value == nullptr) throw std::invalid_argument("it has no \"" + std::string(key) + "\"");
  into = json::value_to<T>(*value);
}

Duration ReadDuration(const json::value& object, std::string_view key) {
  Duration::rep nanoseconds = 0;
  Read(object, key, nanoseconds);
  return Duration(nanoseconds);
}

}  // namespace

// Boost.JSON finds these by their arguments, so they cannot be in the unnamed namespace.

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Latencies& latencies) {
  out = Joined({json::object{{"count", latencies.Count()}}, Percentiles(latencies), Exact(latencies)});
}

static Latencies tag_invoke(json::value_to_tag<Latencies> /*tag*/, const json::value& in) {
  Latencies::Buckets buckets;
  Read(in, "buckets", buckets);
  return {buckets, ReadDuration(in, "max_ns")};
}

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Series& series) {
  out = Joined({json::object{{"errors", series.Errors()}, {"errors_by_code", json::value_from(series.errors)}},
                json::value_from(series.latencies).as_object()});
}

static Series tag_invoke(json::value_to_tag<Series> /*tag*/, const json::value& in) {
  Series series{json::value_to<Latencies>(in)};
  Read(in, "errors_by_code", series.errors);
  return series;
}

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Point& point) {
  out = {{"connections", point.connections},
         {"errors", point.errors},
         {"generator_busy", point.busy},
         {"calls", json::value_from(point.calls)},
         {"measures", json::value_from(point.measures)}};
}

static Point tag_invoke(json::value_to_tag<Point> /*tag*/, const json::value& in) {
  Point point;
  Read(in, "connections", point.connections);
  Read(in, "errors", point.errors);
  Read(in, "generator_busy", point.busy);
  Read(in, "calls", point.calls);
  Read(in, "measures", point.measures);
  return point;
}

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Generator& generator) {
  out = {{"limited", !generator.warnings.empty()},
         {"warnings", json::value_from(generator.warnings)},
         {"processes", generator.processes},
         {"threads", generator.threads},
         {"peak_bytes", generator.peak_bytes},
         {"busy", generator.busy},
         {"lateness", json::value_from(generator.lateness)}};
}

static Generator tag_invoke(json::value_to_tag<Generator> /*tag*/, const json::value& in) {
  Generator generator;
  Read(in, "warnings", generator.warnings);
  Read(in, "processes", generator.processes);
  Read(in, "threads", generator.threads);
  Read(in, "peak_bytes", generator.peak_bytes);
  Read(in, "busy", generator.busy);
  Read(in, "lateness", generator.lateness);
  return generator;
}

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Verdict& verdict) {
  out = {{"rule", detail::Printable(verdict.rule)}, {"found", verdict.found}, {"held", verdict.held}};
}

static void tag_invoke(json::value_from_tag /*tag*/, json::value& out, const Trial& trial) {
  out = {{"bots", trial.bots},
         {"calls_per_second", trial.calls_per_second},
         {"p99_ms", ToMilliseconds(trial.p99)},
         {"errors", trial.errors},
         {"generator_limited", trial.generator_limited},
         {"broken", detail::Printable(trial.broken)}};
}

std::string ToJson(const Outcome& outcome) {
  const Report& report = outcome.report;
  const Latencies all = report.AllCalls();
  const json::object counts = {{"calls", all.Count()}, {"errors", report.Errors()}};
  json::object summary = {{"calls_per_second", report.PerSecond(all.Count())},
                          {"passed", outcome.Passed()},
                          {"thresholds", json::value_from(outcome.verdicts)}};
  if (!outcome.trials.empty()) {
    summary["capacity"] = outcome.Capacity();
    summary["trials"] = json::value_from(outcome.trials);
  }
  const json::object detail = {{"format", kFormat},
                               {"urls", json::value_from(report.urls)},
                               {"bots", report.bots},
                               {"rate", report.rate},
                               {"seconds", report.seconds},
                               {"interrupted", report.interrupted},
                               {"types", json::value_from(report.calls)},
                               {"measures", json::value_from(report.measures)},
                               {"connects", json::value_from(report.connects)},
                               {"incidents", json::value_from(report.incidents)},
                               {"generator", json::value_from(report.generator)},
                               {"interval_ns", report.interval.count()},
                               {"timeline", json::value_from(report.timeline)}};
  return json::serialize(Joined({counts, Percentiles(all), summary, detail})) + "\n";
}

Report ReportFromJson(std::string_view text) try {
  const json::value in = json::parse(text);
  std::string format;
  Read(in, "format", format);
  if (format != kFormat) throw std::invalid_argument("its format is not " + std::string(kFormat));
  Report report;
  Read(in, "urls", report.urls);
  Read(in, "bots", report.bots);
  Read(in, "rate", report.rate);
  Read(in, "seconds", report.seconds);
  Read(in, "interrupted", report.interrupted);
  Read(in, "types", report.calls);
  Read(in, "measures", report.measures);
  Read(in, "connects", report.connects);
  Read(in, "incidents", report.incidents);
  Read(in, "generator", report.generator);
  Read(in, "timeline", report.timeline);
  report.interval = ReadDuration(in, "interval_ns");
  if (report.interval <= Duration::zero()) throw std::invalid_argument("its interval is not positive");
  return report;
} catch (const boost::system::system_error& error) {
  throw std::invalid_argument("it is not a load report: " + error.code().message());
}

}  // namespace troupe::loadtest
