#include "plan.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <numeric>

namespace troupe::loadtest {

Duration Plan::Interval() const {
  constexpr int kMostPoints = 240;
  Duration interval = std::chrono::milliseconds(250);
  while (interval * kMostPoints < Length()) interval *= 2;
  return interval;
}

Duration Plan::Arrival(uint64_t bot) const {
  return std::chrono::duration_cast<Duration>(ramp_up * (static_cast<double>(bot) / static_cast<double>(bots)));
}

uint64_t Plan::Slot(uint64_t bot) const {
  auto stride = static_cast<uint64_t>(static_cast<double>(bots) / std::numbers::phi);
  while (std::gcd(stride, bots) != 1) ++stride;
  return bot * stride % bots;
}

Duration Plan::TurnDue(uint64_t slot, uint64_t turn) const {
  constexpr double kBeyondAnyRun = 1e18;
  return Duration(std::llround(std::min(static_cast<double>(slot + (turn * bots)) * 1e9 / rate, kBeyondAnyRun)));
}

uint64_t Plan::TurnsBefore(uint64_t slot, Duration time) const {
  if (time <= Duration::zero()) return 0;
  // An estimate from below, made exact against TurnDue's own rounding.
  auto turns = static_cast<uint64_t>(std::max(0.0, (ToSeconds(time) * rate / static_cast<double>(bots)) - 2));
  while (TurnDue(slot, turns) < time) ++turns;
  return turns;
}

// Smooth weighted round-robin.
std::vector<size_t> Plan::Casting() const {
  std::vector<size_t> casting(bots);
  std::vector<int64_t> credit(scenarios.size());
  for (size_t& chosen : casting) {
    int64_t total = 0;
    for (size_t i = 0; i < scenarios.size(); ++i) {
      credit[i] += scenarios[i].weight;
      total += scenarios[i].weight;
    }
    chosen = std::ranges::max_element(credit) - credit.begin();
    credit[chosen] -= total;
  }
  return casting;
}

ConnectOptions Plan::OptionsOf(uint64_t bot, ConnectOptions options) const {
  constexpr std::string_view kId = "{id}";
  if (options.token.empty()) {
    options.token = token;
    const size_t at = token.find(kId);
    if (at != std::string::npos) options.token.replace(at, kId.size(), std::to_string(first_bot + bot));
  }
  if (options.client_version == 0) options.client_version = client_version;
  options.resume |= resume;
  // Each URL gets every source, since ports run out for a pair of addresses.
  if (options.source.empty() && !sources.empty()) options.source = sources[bot / urls.size() % sources.size()];
  return options;
}

void ChooseScenarios(std::vector<WeightedScenario>& scenarios, const std::vector<std::string>& choices) {
  std::vector<std::string> names;
  for (WeightedScenario& scenario : scenarios) {
    names.push_back(scenario.name);
    if (!choices.empty()) scenario.weight = 0;
  }
  for (const std::string& choice : choices) {
    const size_t equals = choice.find('=');
    const auto chosen = std::ranges::find(scenarios, choice.substr(0, equals), &WeightedScenario::name);
    if (chosen == scenarios.end()) {
      throw StartupError(fmt::format("--scenario {}: the scenarios are {}", choice, fmt::join(names, ", ")));
    }
    const std::string weight = equals == std::string::npos ? "1" : choice.substr(equals + 1);
    const auto [rest, error] = std::from_chars(weight.data(), weight.data() + weight.size(), chosen->weight);
    if (error != std::errc() || *rest != '\0') {
      throw StartupError(fmt::format("--scenario {}: the weight must be a whole number", choice));
    }
  }
  if (std::ranges::all_of(scenarios, [](const WeightedScenario& each) { return each.weight == 0; })) {
    throw StartupError("no scenario has a weight above 0");
  }
}

}  // namespace troupe::loadtest
