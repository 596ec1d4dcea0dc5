#pragma once

#include <troupe/loadtest/bot.h>
#include <troupe/server/scene.h>
#include <troupe/server/settings.h>

#include <functional>
#include <memory>
#include <string>

namespace troupe {

// What one bot does. Each thread has its own copy of the callable. If it throws, or returns after losing its
// connection, it is started again a second later.
using Scenario = std::function<FlowTask<>(Bot&)>;

// A load-testing program: add scenarios, then call Main. Use it on one thread.
class LoadTest {
 public:
  LoadTest();
  ~LoadTest();

  // Bots are shared out by weight. A scenario of weight 0 runs only when --scenario names it.
  void AddScenario(std::string name, Scenario scenario, unsigned weight = 1);

  // Serves the server's messages and calls, as Client::On does. Each thread has its own copy of the handler.
  template <class F>
  void On(F handler) {
    OnEachThread([handler](Scene& scene) { scene.On(handler); });
  }
  // Runs on each thread of bots before they start, with the Scene that they share.
  void OnEachThread(std::function<void(Scene&)> setup);

  // Add the scenarios' own settings here, and Main fills them.
  Settings& settings();

  // Reads the settings, runs the test and writes the reports. Returns 0 if every threshold held, 1 if one broke, and 2
  // if the test could not run. SIGINT or SIGTERM ends the run early, with its reports.
  int Main(int argc, const char* const* argv);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe
