#pragma once

#include <troupe/loadtest/load_test.h>

#include <chrono>
#include <string>
#include <vector>

namespace troupe::loadtest {

struct WeightedScenario {
  std::string name;
  Scenario play;
  unsigned weight = 1;
};

// One run. Bots are numbered from 0 here, whatever their ids.
struct Plan {
  Duration Length() const { return ramp_up + duration; }
  // The width of a point of the timeline.
  Duration Interval() const;
  // How long after the start a bot joins.
  Duration Arrival(uint64_t bot) const;

  // At a fixed rate, turns go round the bots' slots at even gaps. Neighbours, who arrive together and often share a
  // room, have slots far apart.
  uint64_t Slot(uint64_t bot) const;
  // How long after the start one of a slot's turns is due, and how many of its turns are due before a time.
  Duration TurnDue(uint64_t slot, uint64_t turn) const;
  uint64_t TurnsBefore(uint64_t slot, Duration time) const;

  // The scenario of each bot. Every prefix is as near to the weights as it can be, so a ramp keeps the mix.
  std::vector<size_t> Casting() const;

  const std::string& UrlOf(uint64_t bot) const { return urls[bot % urls.size()]; }
  // `options`, with its gaps filled from the command line.
  ConnectOptions OptionsOf(uint64_t bot, ConnectOptions options) const;

  std::vector<std::string> urls = {"tcp://127.0.0.1:7777"};
  std::vector<std::string> sources;
  std::string token;
  uint32_t client_version = 0;
  bool resume = false;
  std::chrono::milliseconds reconnect_every{};
  uint64_t bots = 100;
  uint64_t first_bot = 0;
  uint64_t seed = 1;
  size_t threads = 0;
  double rate = 0;
  std::chrono::milliseconds think{};
  std::chrono::milliseconds ramp_up{};
  std::chrono::milliseconds duration = std::chrono::seconds(10);
  // How long after the end overdue turns are still taken.
  std::chrono::milliseconds catch_up = std::chrono::seconds(2);
  std::chrono::milliseconds restart_after = std::chrono::seconds(1);
  Config config;
  std::vector<WeightedScenario> scenarios;
  std::vector<std::function<void(Scene&)>> setups;
};

// Applies --scenario: if `choices` names any, as NAME or NAME=WEIGHT, only those run. Throws StartupError.
void ChooseScenarios(std::vector<WeightedScenario>& scenarios, const std::vector<std::string>& choices);

}  // namespace troupe::loadtest
