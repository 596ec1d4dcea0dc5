#pragma once

#include <troupe/testing/faults.h>
#include <troupe/testing/sim_machine.h>

#include <functional>
#include <stdexcept>
#include <string_view>

namespace troupe {
namespace sim {
struct Core;
}

struct SimulationOptions {
  Faults faults;
  size_t link_bytes = size_t{64} << 10;       // What one direction of a link holds before writes come up short.
  net::Capacity capacity = {8, 100'000};      // Of each machine.
  Duration patience = std::chrono::hours(1);  // How long a wait with no deadline lasts before it is SimulationStuck.
  bool print = false;                         // Prints the trace and the log as they are written.
};

// What was waited for did not happen.
class SimulationStuck : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs Servers and Clients on the calling thread, in virtual time, in an order that the seed picks. This is the part
// of Simulation that needs no test framework. It is itself a machine, with the address 127.0.0.1.
//
// Time passes inside the Run functions, and wherever a Server or Client would block: Start, Stop, Wait, Pump and their
// destructors. It must outlive them. It takes over spdlog's default logger, so a process has one at a time.
class Simulator : public SimMachine {
 public:
  using OnFailure = std::function<void(const std::string& message)>;

  Simulator(uint64_t seed, const SimulationOptions& options, OnFailure on_failure);
  ~Simulator() override;

  uint64_t Seed() const;
  // Another machine, with an address of its own. An empty name becomes "machine-N".
  SimMachine& AddMachine(std::string name = {});

  void RunFor(Duration duration);
  // Runs until `done`, which is tested after every step of every thread. Throws SimulationStuck past the patience.
  void RunUntil(const std::function<bool()>& done);
  // The same, but returns false after `limit`.
  bool RunUntil(const std::function<bool()>& done, Duration limit);
  // Runs until every flow given to SimClient::Start has ended.
  void Run();
  Duration Elapsed() const;
  // Stands for work in a handler or an Offload: moves the clock on, and nothing else runs meanwhile.
  void Spend(Duration duration);

  // Steps the wall clock of every machine. It starts at the beginning of 2030, UTC.
  void SetWallTime(WallTime now);

  // Ends every Partition.
  void HealAll();
  void SetFaults(const Faults& faults);

  // Seeded choices. Both bounds are possible.
  bool Chance(double probability);
  int64_t Between(int64_t least, int64_t most);
  Duration Between(Duration least, Duration most);

  // Adds a line to the trace.
  void Note(std::string_view line);
  // The latest notes, faults and log lines, each with its time.
  std::string Trace() const;
  // Covers every note and fault, and the time of every step and the size of every read, from the start.
  uint64_t TraceHash() const;

  // An error in the log is a failure, unless it contains the text given to one of these beforehand. It is also a
  // failure if an expected one has not come by the end.
  void ExpectError(std::string text);
  void AllowError(std::string text);
  // How many of the latest log lines, of any level, contain `text`.
  size_t CountLogged(std::string_view text) const;

 private:
  friend class SimClient;
  explicit Simulator(std::unique_ptr<sim::Core> core);

  std::unique_ptr<sim::Core> core_;
};

// The seeds from 1 to `count`. TROUPE_SEEDS replaces the count, and TROUPE_SEED the whole range with one seed.
struct SeedRange {
  // Throws std::invalid_argument if either variable is set to something other than a whole number.
  static SeedRange FromEnvironment(uint64_t count);

  uint64_t first = 1;
  uint64_t count = 1;
  bool replay = false;
};

}  // namespace troupe
