#pragma once

#include <troupe/flow/bind.h>
#include <troupe/server/client.h>
#include <troupe/testing/simulator.h>

#include <deque>

namespace troupe {

// A Client on a simulated machine of its own. Its flows and handlers run whenever the Simulation does. Declare it after
// the things that they point to.
class SimClient : public Client {
 public:
  explicit SimClient(Simulator& simulation, std::string name = {}, const Config& config = {})
      : SimClient(simulation, simulation.AddMachine(std::move(name)), config) {}

  // Starts a flow that owns copies of its arguments, and that Simulation::Run waits for. What it throws is logged as an
  // error, and so fails the test.
  template <class F, class... Args>
  void Start(F&& callable, Args&&... args) {
    StartTask(Bind(std::forward<F>(callable), std::forward<Args>(args)...));
  }

  // To cut or wedge its links, or to pause it.
  SimMachine& machine() { return machine_; }

 private:
  SimClient(Simulator& simulation, SimMachine& machine, const Config& config)
      : Client(config, machine), simulation_(simulation), machine_(machine) {}

  void StartTask(FlowTask<> task);

  Simulator& simulation_;
  SimMachine& machine_;
};

// Makes `count` clients, and starts a copy of `play(int index)` on each.
template <class Play>
[[nodiscard]] std::deque<SimClient> StartClients(Simulator& simulation, int count, const Play& play) {
  std::deque<SimClient> clients;
  for (int index = 0; index < count; ++index) clients.emplace_back(simulation);
  for (int index = 0; index < count; ++index) clients[index].Start(play, index);
  return clients;
}

}  // namespace troupe
