#include <spdlog/fmt/fmt.h>
#include <troupe/loadtest/load_test.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "capacity.h"
#include "log/line.h"
#include "process.h"
#include "run.h"
#include "thresholds.h"
#include "wording.h"
#include "writers.h"

namespace troupe {

using namespace loadtest;

namespace {

[[noreturn]] void FailOnFile(std::string_view verb, const std::string& path) {
  throw StartupError(fmt::format("cannot {} {}: {}", verb, path, std::strerror(errno)));
}

// Finds a bad path before the run, and leaves what is there as it is.
void CheckWritable(const std::string& path) {
  if (path.empty()) return;
  const bool existed = access(path.c_str(), F_OK) == 0;
  if (!std::ofstream(path, std::ios::app)) FailOnFile("write", path);
  if (!existed) std::filesystem::remove(path);
}

void Write(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) FailOnFile("write", path);
}

Report Merge(const std::vector<std::string>& paths) {
  Report merged;
  for (const std::string& path : paths) {
    const std::ifstream file(path);
    if (!file) FailOnFile("read", path);
    try {
      merged += ReportFromJson((std::ostringstream() << file.rdbuf()).str());
    } catch (const std::exception& error) {
      throw StartupError(fmt::format("cannot merge {}: {}", path, error.what()));
    }
  }
  return merged;
}

}  // namespace

struct LoadTest::State {
  void AddLoadSettings();
  void AddResultSettings();
  Outcome Test();
  Outcome Search(const std::vector<Threshold>& thresholds);

  Settings settings;
  Plan plan;
  RunControl control{.progress = isatty(STDERR_FILENO) != 0};
  std::vector<std::string> scenarios;
  std::vector<std::string> at_most;
  std::vector<std::string> at_least;
  std::vector<std::string> merge;
  std::string json;
  std::string html;
  bool find_capacity = false;
  uint64_t max_bots = 0;
};

void LoadTest::State::AddLoadSettings() {
  settings.Add("connect", plan.urls, "The server's URL; repeat it to share the bots between gates")
      .Require([this] { return !plan.urls.empty(); }, "name a URL");
  settings.Add("bots", plan.bots, "How many bots").Require([this] { return plan.bots >= 1; }, "be at least 1");
  settings.Add("duration", plan.duration, "How long to run, after the ramp-up")
      .Require([this] { return plan.duration.count() > 0; }, "be more than 0");
  settings.Add("ramp_up", plan.ramp_up, "Start the bots evenly over this time; with 0, all connect before the run");
  settings.Add("rate", plan.rate, "Turns a second, over all bots; 0 is a closed loop")
      .Require([this] { return plan.rate >= 0 && plan.rate <= 1e9; }, "be from 0 to 1e9");
  settings.Add("think", plan.think, "The mean pause between a bot's turns in a closed loop")
      .Require([this] { return plan.rate == 0 || plan.think.count() == 0; }, "be 0 when --rate sets the pace");
  settings.Add("scenario", scenarios, "NAME or NAME=WEIGHT; may be repeated");
  settings.Add("seed", plan.seed, "Seeds each bot's random numbers");
  settings.Add("first_bot", plan.first_bot, "The first bot's id; give each machine its own range");
  settings.Add("threads", plan.threads, "Threads of bots, each with a network thread; 0 follows the CPUs")
      .Require([this] { return plan.threads <= 1024; }, "be at most 1024");
  settings.Add("source", plan.sources, "A local IP address to connect from; may be repeated");
  settings.Add("token", plan.token, "Sent in Hello, with the bot's id in place of {id}").Secret();
  settings.Add("client_version", plan.client_version, "Sent in Hello");
  settings.Add("resume", plan.resume, "Make sessions that reconnect by themselves after a lost link");
  settings.Add("reconnect_every", plan.reconnect_every, "Make all bots drop their links and resume at once, this often")
      .Require([this] { return plan.resume || plan.reconnect_every.count() == 0; }, "be 0 without --resume");
  settings.Add("tls.ca", plan.config.tls.ca, "The authorities to trust instead of the system's, a PEM file");
  settings.Add("call_timeout", plan.config.call_timeout, "How long a call may take");
  settings.Add("limits.frame_bytes", plan.config.limits.frame_bytes, "The largest frame");
}

void LoadTest::State::AddResultSettings() {
  settings.Add("max", at_most, "A threshold, such as p99=50ms, errors=1% or NAME:max=1s; may be repeated");
  settings.Add("min", at_least, "A threshold, such as rate=900 or NAME:count=1; may be repeated");
  settings.Add("find_capacity", find_capacity, "Raise the bots until a threshold breaks");
  settings.Add("max_bots", max_bots, "Where that search stops; 0 follows the descriptor limit")
      .Require([this] { return max_bots == 0 || max_bots >= plan.bots; }, "be at least --bots");
  settings.Add("json", json, "Write the report to this file as JSON");
  settings.Add("html", html, "Write the report to this file as a page with charts");
  settings.Add("merge", merge, "Run nothing, and add up the JSON reports of several machines; may be repeated")
      .Require([this] { return merge.empty() || !find_capacity; }, "be left out with --find-capacity");
  settings.Add("progress", control.progress, "Show the figures of each second; the default on a terminal");
}

Outcome LoadTest::State::Test() {
  const std::vector<Threshold> thresholds = ParseThresholds(at_most, at_least);
  CheckWritable(json);
  CheckWritable(html);
  if (!merge.empty()) return Judge(Merge(merge), thresholds);
  Validate(plan.config);
  ChooseScenarios(plan.scenarios, scenarios);
  const StopOnSignals signals([this] { control.stop = true; });
  return find_capacity ? Search(thresholds) : Judge(Run(plan, control), thresholds);
}

// Each bot keeps its share of --rate.
Outcome LoadTest::State::Search(const std::vector<Threshold>& thresholds) {
  const uint64_t most = max_bots != 0 ? std::min(max_bots, MostBots(plan)) : MostBots(plan);
  return FindCapacity(plan.bots, most, [&](uint64_t bots) {
    if (control.stop) return Outcome{{.interrupted = true}};
    Plan trial = plan;
    trial.bots = bots;
    trial.rate = plan.rate * static_cast<double>(bots) / static_cast<double>(plan.bots);
    fmt::print(stderr, "trying {} bots\n", Grouped(bots));
    return Judge(Run(trial, control), thresholds);
  });
}

LoadTest::LoadTest() : state_(std::make_unique<State>()) {
  state_->AddLoadSettings();
  state_->AddResultSettings();
}

LoadTest::~LoadTest() = default;

void LoadTest::AddScenario(std::string name, Scenario scenario, unsigned weight) {
  std::vector<WeightedScenario>& scenarios = state_->plan.scenarios;
  if (std::ranges::count(scenarios, name, &WeightedScenario::name) != 0) {
    throw FlowMisuse("there is already a scenario named '" + name + "'");
  }
  scenarios.push_back({std::move(name), std::move(scenario), weight});
}

void LoadTest::OnEachThread(std::function<void(Scene&)> setup) { state_->plan.setups.push_back(std::move(setup)); }

Settings& LoadTest::settings() { return state_->settings; }

int LoadTest::Main(int argc, const char* const* argv) {
  try {
    if (const std::optional<int> status = settings().Load(argc, argv)) return *status;
    const Outcome outcome = state_->Test();
    std::fputs(ToText(outcome).c_str(), stdout);
    std::fflush(stdout);
    if (!state_->json.empty()) Write(state_->json, ToJson(outcome));
    if (!state_->html.empty()) Write(state_->html, ToHtml(outcome));
    return outcome.Passed() ? 0 : 1;
  } catch (const StartupError& error) {
    fmt::print(stderr, "error: {}\n", detail::Printable(error.what()));
    return 2;
  }
}

}  // namespace troupe
