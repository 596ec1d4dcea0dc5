#pragma once

#include <troupe/testing/sim_etcd.h>

#include "etcd_store.h"

namespace troupe::sim {

// The server's side of a simulated etcd: leases, watches and outages.
class EtcdService : public std::enable_shared_from_this<EtcdService> {
 public:
  // Sends a reply on its way. False if nobody will get it or any later one.
  using Watcher = std::function<bool(etcd::Reply)>;

  explicit EtcdService(Simulator& simulation) : simulation(simulation), machine(simulation.AddMachine("etcd")) {}

  etcd::Reply Grant(std::chrono::seconds ttl);
  etcd::Reply KeepAlive(etcd::LeaseId lease);
  etcd::Reply Revoke(etcd::LeaseId lease);
  etcd::Reply Commit(const etcd::Transaction& transaction);
  void Watch(std::string prefix, etcd::Revision first, Watcher watcher);

  std::function<void(bool new_cluster)> Snapshot();
  // Adds what etcd says of itself in every reply.
  etcd::Reply Stamped(etcd::Reply reply) const;

  void Stop();
  void Start();
  bool Running() const { return running_; }
  static etcd::Reply Refusal() { return {.status = {Code::kUnavailable, "etcd is not running"}}; }

  Simulator& simulation;
  SimMachine& machine;
  EtcdStore store;
  EtcdFaults faults;
  uint64_t requests = 0;

 private:
  struct Lease {
    std::chrono::seconds ttl;
    Instant ends;
  };

  struct Watching {
    std::string prefix;
    etcd::Revision next = 0;
    Watcher watcher;
  };

  etcd::Reply Renew(etcd::LeaseId id);
  void Notify();

  bool running_ = true;
  uint64_t cluster_ = 1;
  etcd::LeaseId last_lease_ = 0;
  std::map<etcd::LeaseId, Lease> leases_;
  std::vector<Watching> watches_;
};

}  // namespace troupe::sim
