#pragma once

#include <troupe/testing/simulator.h>

#include <list>
#include <map>

#include "journal.h"
#include "timeline.h"

namespace troupe::sim {

class Link;
class Listener;

struct Machine {
  Core& core;
  std::string name;
  net::Peer::Ip ip;
  Instant paused_until;
  bool online = true;
  uint16_t last_port = 0;
  std::map<uint64_t, Link*> links;  // By serial, so that they are walked in the same order in every run.
};

// Work that a test or a fake has put off. It belongs to the Core until it has happened.
class Task final : public Event {
 public:
  Task(Machine& machine, uint64_t serial, UniqueFunction<void()> work);

 private:
  void Happen() override;
  Instant HeldUntil() const override { return machine_.paused_until; }

  Machine& machine_;
  const uint64_t serial_;
  UniqueFunction<void()> work_;
};

// What the parts of one simulation share.
struct Core {
  Core(uint64_t seed, const SimulationOptions& options, Simulator::OnFailure on_failure);

  Machine& AddMachine(std::string name);
  uint64_t NextSerial() { return ++last_serial; }
  // How long one crossing of the network takes this time.
  Duration Latency();
  Duration Stall() { return timeline.Between(Duration::zero(), options.faults.longest_stall); }

  // Claims the process's one simulation, and makes Scene ids start again for it.
  struct Claim {
    Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();
  } claim;

  const uint64_t seed;
  SimulationOptions options;
  Timeline timeline;
  Journal journal;
  uint64_t last_serial = 0;
  size_t client_flows = 0;
  std::list<Machine> machines;
  std::list<SimMachine> platforms;
  std::list<Listener*> listeners;
  std::map<uint64_t, Task> tasks;
};

}  // namespace troupe::sim
