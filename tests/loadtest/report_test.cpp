// The parts that need no server: distributions, schedules, merging, thresholds, the search and the writers.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "capacity.h"
#include "run.h"
#include "thresholds.h"
#include "wording.h"
#include "writers.h"

namespace troupe::loadtest {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// From 1 us to about 10 minutes.
std::vector<Duration> Samples(unsigned seed, size_t count) {
  std::minstd_rand random(seed);
  std::vector<Duration> samples(count);
  for (Duration& sample : samples)
    sample = Duration(std::llround(std::exp(std::uniform_real_distribution(7., 27.)(random))));
  return samples;
}

Report ReportOf(const std::vector<Duration>& samples) {
  Report report{.urls = {"tcp://127.0.0.1:1"}, .bots = samples.size(), .seconds = 2, .interval = 1s};
  report.timeline.resize(2);
  for (const Duration sample : samples) {
    const bool odd = sample.count() % 2 != 0;
    Series& series = report.calls[odd ? "Odd" : "Even"];
    series.latencies.Add(sample);
    report.measures["half"].Add(sample / 2);
    Point& point = report.timeline[odd ? 1 : 0];
    point.calls.Add(sample);
    point.measures["half"].Add(sample / 2);
    ++point.connections;
    report.connects.Add(sample);
    report.generator.lateness.Add(sample);
    if (sample < 1min) continue;
    ++series.errors["DEADLINE_EXCEEDED"];
    ++report.incidents["lost"];
    point.errors += 2;
  }
  return report;
}

TEST(Latencies, AQuantileIsNeverLowAndAtMostOnePercentHigh) {
  std::vector<Duration> samples = Samples(1, 10'000);
  const Latencies latencies = ReportOf(samples).AllCalls();
  std::ranges::sort(samples);
  for (const size_t rank : {1, 5000, 9000, 9900, 9990}) {
    const Duration found = latencies.Quantile(static_cast<double>(rank) / 10'000);
    EXPECT_GE(found, samples[rank - 1]);
    EXPECT_LE(found, samples[rank - 1] * 1.0101);
  }
  EXPECT_EQ(latencies.Quantile(1), samples.back());
}

TEST(Latencies, SamplesOutsideTheRangeStillCount) {
  Latencies latencies;
  EXPECT_EQ(latencies.Quantile(0.5), 0s);
  for (const Duration sample : {Duration(-5), Duration(0), Duration(100h)}) latencies.Add(sample);
  EXPECT_EQ(latencies.Count(), 3);
  EXPECT_LE(latencies.Quantile(0.5), 1001ns);
  EXPECT_EQ(latencies.Quantile(0.99), 100h);
}

TEST(Merge, SavedReportsAddUpToTheReportOfAllTheirSamples) {
  std::vector<Duration> all;
  Report merged;
  for (unsigned machine = 1; machine <= 3; ++machine) {
    const std::vector<Duration> samples = Samples(machine, 300 * machine);
    all.insert(all.end(), samples.begin(), samples.end());
    merged += ReportFromJson(ToJson({ReportOf(samples)}));
  }
  EXPECT_GT(merged.Errors(), 0);
  EXPECT_EQ(ToJson({merged}), ToJson({ReportOf(all)}));
}

TEST(Merge, RefusesTimelinesThatDoNotLineUp) {
  Report report = ReportOf({1ms});
  Report other = report;
  other.interval = 2s;
  EXPECT_THROW(report += other, std::invalid_argument);
}

TEST(Merge, RefusesWhatIsNotAReport) {
  const std::string good = ToJson({ReportOf({1ms})});
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  for (const std::string& text :
       {std::string(), std::string("[]"), std::string("{}"), good.substr(0, good.size() / 2),
        with("report-1", "report-9"), with("\"bots\":1", "\"bots\":-1"), with("\"buckets\":[[", "\"buckets\":[[99"),
        with("\"interval_ns\":", "\"interval_ns\":-")}) {
    EXPECT_THROW(ReportFromJson(text), std::exception) << text;
  }
}

TEST(Schedule, TheBotsTurnsTogetherComeAtTheRate) {
  for (const double rate : {0.3, 7.0, 1000.0, 33333.0}) {
    const Plan plan{.bots = 7, .rate = rate};
    uint64_t turns = 0;
    for (uint64_t bot = 0; bot < plan.bots; ++bot) {
      const uint64_t own = plan.TurnsBefore(bot, 10s);
      EXPECT_GE(plan.TurnDue(bot, own), 10s);
      EXPECT_TRUE(own == 0 || plan.TurnDue(bot, own - 1) < 10s);
      turns += own;
    }
    EXPECT_EQ(turns, std::llround(rate * 10));
  }
}

TEST(Schedule, EachBotHasASlotOfItsOwnAndNeighboursAreSpreadOut) {
  for (const uint64_t bots : {1, 2, 6, 1000}) {
    std::set<uint64_t> slots;
    for (uint64_t bot = 0; bot < bots; ++bot) slots.insert(Plan{.bots = bots}.Slot(bot));
    EXPECT_EQ(slots.size(), bots);
    EXPECT_EQ(*slots.rbegin(), bots - 1);
  }
  std::set<uint64_t> quarters;
  for (uint64_t bot = 0; bot < 8; ++bot) quarters.insert(Plan{.bots = 1000}.Slot(bot) / 250);
  EXPECT_EQ(quarters.size(), 4);
}

TEST(Schedule, ARampSpreadsTheArrivalsAndLengthensTheRun) {
  const Plan plan{.bots = 4, .ramp_up = 2s, .duration = 10min};
  EXPECT_EQ(plan.Arrival(0), 0s);
  EXPECT_EQ(plan.Arrival(3), 1500ms);
  EXPECT_EQ(plan.Length(), 602s);
  EXPECT_EQ(plan.Interval(), 4s);
}

TEST(Scenarios, BotsAreSharedOutByWeight) {
  Plan plan{.bots = 8, .scenarios = {{"off", {}, 0}, {"walk", {}, 3}, {"shop", {}, 1}}};
  EXPECT_THAT(plan.Casting(), ElementsAre(1, 1, 2, 1, 1, 1, 2, 1));
  ChooseScenarios(plan.scenarios, {"off=3", "shop"});
  EXPECT_THAT(plan.Casting(), ElementsAre(0, 0, 2, 0, 0, 0, 2, 0));
  for (const char* bad : {"run", "walk=", "walk=-1", "walk=1x", "walk=0"}) {
    EXPECT_THROW(ChooseScenarios(plan.scenarios, {bad}), StartupError) << bad;
  }
}

bool Holds(const Report& report, const std::vector<std::string>& at_most,
           const std::vector<std::string>& at_least = {}) {
  return Judge(report, ParseThresholds(at_most, at_least)).Passed();
}

TEST(Thresholds, EachFigureIsJudgedOnBothSidesOfItsBound) {
  const Report report = ReportOf({10ms, 10ms, 10ms, 40ms + 1ns});
  EXPECT_TRUE(Holds(report, {"p50=11ms", "max=0.05s", "Even:max=10ms", "half:p99.9=21ms"}, {"rate=2", "Odd:count=1"}));
  for (const char* rule : {"p50=9ms", "max=0.04s", "Odd:p50=39ms", "half:p90=19ms", "Missing:max=1s", "count=3"}) {
    EXPECT_FALSE(Holds(report, {rule})) << rule;
  }
  EXPECT_FALSE(Holds(report, {}, {"rate=2.1"}));
  EXPECT_FALSE(Holds(Report{}, {"p99=1s"}));
}

TEST(Thresholds, NoErrorIsAllowedUnlessOneSaysSo) {
  const Report report = ReportOf({1ms, 1ms, 1ms, 2min});  // One failed call and one incident, of five things tried.
  EXPECT_FALSE(Holds(report, {}));
  EXPECT_FALSE(Holds(report, {"Even:errors=9"}));
  EXPECT_FALSE(Holds(report, {"errors=1"}));
  EXPECT_FALSE(Holds(report, {"errors=39%"}));
  EXPECT_TRUE(Holds(report, {"errors=2", "errors=40%", "Even:errors=25%"}));
}

TEST(Thresholds, AMalformedOneIsRefused) {
  for (const char* rule : {"", "p99", "p99=", "p99=5", "p98=5ms", "p99=-1ms", "p99=nanms", "errors=1s", "rate=5%"}) {
    EXPECT_THROW(ParseThresholds({rule}, {}), StartupError) << rule;
  }
}

// A server that holds that many bots.
auto Holding(uint64_t capacity) {
  return [capacity](uint64_t bots) { return Outcome{{.bots = bots}, {{"p99 <= 1ms", "2ms", bots <= capacity}}}; };
}

TEST(Capacity, IsFoundToFivePercentFromAboveOrBelow) {
  for (const uint64_t capacity : {1, 7, 99, 100, 101, 5000}) {
    const Outcome outcome = FindCapacity(100, 10'000, Holding(capacity));
    EXPECT_LE(outcome.Capacity(), capacity);
    EXPECT_GE(outcome.Capacity() * 105, capacity * 100);
    EXPECT_EQ(outcome.report.bots, outcome.Capacity());
    EXPECT_TRUE(outcome.Passed());
    EXPECT_THAT(CapacityLine(outcome), HasSubstr("p99 <= 1ms (found 2ms)"));
  }
}

TEST(Capacity, FailsIfEvenOneBotIsTooMany) {
  const Outcome outcome = FindCapacity(10, 100, Holding(0));
  EXPECT_EQ(outcome.Capacity(), 0);
  EXPECT_FALSE(outcome.Passed());
}

TEST(Capacity, IsOnlyALowerBoundIfTheServerWasNotWhatBroke) {
  EXPECT_THAT(CapacityLine(FindCapacity(10, 50, Holding(999))), HasSubstr("at least 50 bots"));
  const Outcome outcome = FindCapacity(10, 50, [](uint64_t bots) {
    Outcome run = Holding(20)(bots);
    if (!run.Passed()) run.report.generator.warnings = {"busy"};
    return run;
  });
  EXPECT_THAT(CapacityLine(outcome), HasSubstr("at least 20 bots"));
}

TEST(Capacity, KeepsWhatItFoundIfTheServerDiesOrTheUserInterrupts) {
  const auto dies = [](uint64_t bots) { return bots <= 20 ? Holding(20)(bots) : throw StartupError("refused"); };
  EXPECT_EQ(FindCapacity(10, 100, dies).Capacity(), 20);
  EXPECT_THROW(FindCapacity(30, 100, dies), StartupError);
  EXPECT_EQ(FindCapacity(10, 100, [](uint64_t bots) { return Outcome{{.interrupted = bots > 20}}; }).Capacity(), 20);
}

TEST(Diagnose, BlamesAGeneratorThatWasBusyOrLate) {
  Generator generator{.busy = 0.8};
  generator.lateness.Add(1ms);
  EXPECT_THAT(Diagnose(generator), IsEmpty());
  generator.busy = 0.95;
  EXPECT_THAT(Diagnose(generator), ElementsAre(HasSubstr("95% busy")));
  generator.busy = 0;
  generator.lateness.Add(500ms);
  EXPECT_THAT(Diagnose(generator), ElementsAre(HasSubstr("500 ms late")));
}

TEST(Writers, NamesStayText) {
  const std::string name = "<b>\"&\x1b[2J";
  Report report = ReportOf({1ms});
  report.urls = report.generator.warnings = {name};
  report.calls[name].errors[name] = report.incidents[name] = 1;
  report.measures[name].Add(1ms);
  const Outcome outcome{report, {{name, "1", false}}, {{.bots = 1, .broken = name}}};
  EXPECT_THAT(ToText(outcome), Not(HasSubstr("\x1b")));
  EXPECT_THAT(ToHtml(outcome), Not(HasSubstr("<b>\"")));
  EXPECT_THAT(ToHtml(outcome), HasSubstr(R"(&lt;b&gt;&quot;&amp;\u001b[2J)"));
}

TEST(Writers, AChartOfNothingHasOnlyFiniteNumbers) {
  Report report{.calls = {{"Never", {}}}, .interval = 1s};
  report.timeline.resize(1);
  EXPECT_THAT(ToHtml({report}), Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]")));
}

TEST(Writers, FiguresHaveThreeDigitsAndNoExponent) {
  EXPECT_THAT((std::vector{Figure(0), Figure(0.04213), Figure(4.2), Figure(99.99), Figure(1234567.8)}),
              ElementsAre("0", "0.0421", "4.20", "100", "1,234,568"));
}

}  // namespace
}  // namespace troupe::loadtest
