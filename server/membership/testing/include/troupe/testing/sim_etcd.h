#pragma once

#include <troupe/membership/etcd.h>
#include <troupe/testing/simulator.h>

namespace troupe {
namespace sim {
class EtcdService;
}

// Each `double` is a chance, from 0 to 1.
struct EtcdFaults {
  double lost_request = 0;
  double lost_reply = 0;  // A watch that loses one falls silent.
  double late = 0;        // That a request or a reply is held up, perhaps past the timeout.
  Duration longest_delay = std::chrono::seconds(3);
  std::chrono::seconds least_ttl{2};  // A shorter lease is lengthened to this.
};

// An etcd on a machine of its own in a Simulation. Declare it after the Simulation, and before the Servers that use it.
class SimEtcd {
 public:
  explicit SimEtcd(Simulator& simulation);
  ~SimEtcd();

  // A connection from `machine`, which feels that machine's pauses, partitions and crashes.
  std::unique_ptr<etcd::Client> Connect(SimMachine& machine);

  // While it is stopped, requests fail and no lease ends. It keeps its data, and Start gives each lease its full time.
  void Stop();
  void Start();
  // Forgets the history before the current revision.
  void Compact();
  // The result, called while it is stopped, brings back the keys and leases of this moment, perhaps under another id.
  std::function<void(bool new_cluster)> Snapshot();
  void SetFaults(const EtcdFaults& faults);

  // To partition it from a node, or take it offline. Its leases run out meanwhile.
  SimMachine& machine();
  // How many requests have reached it.
  uint64_t Requests() const;

 private:
  std::shared_ptr<sim::EtcdService> service_;
};

}  // namespace troupe
