#pragma once

#include <atomic>
#include <optional>

#include "line.h"

namespace troupe::membership {

// Gets a lease, renews it, and knows until when it cannot have ended.
class Lease {
 public:
  // What a failover needs once etcd's time is up: half a second for etcd to notice, and the rest for the news to spread
  // and for players to be loaded.
  static constexpr std::chrono::seconds kTakeover{2};

  // A dead node is to be replaced within `failover`.
  Lease(Line& line, std::chrono::milliseconds failover)
      : line_(line), ttl_(std::chrono::floor<std::chrono::seconds>(failover) - kTakeover) {}

  // Renews the lease when that is due, or asks for one if there is none.
  void Keep();
  // Returns true once etcd has said that there is no lease.
  bool GiveBack();
  // For when a reply to something else says that it has ended.
  void Ended(etcd::LeaseId lease);

  // 0 before it is granted, and once it has ended.
  etcd::LeaseId Id() const { return id_; }
  // etcd lengthens a lease that is below its minimum. If it has, this is the least `failover` that it can meet.
  std::optional<std::chrono::seconds> LeastFailover() const { return least_failover_; }
  // Any thread.
  Instant CertainUntil() const { return certain_until_; }

 private:
  Line& line_;
  const std::chrono::seconds ttl_;
  etcd::LeaseId id_ = 0;
  std::atomic<Instant> certain_until_;
  std::optional<std::chrono::seconds> least_failover_;
  Errand renewing_;
  Errand revoking_;
};

}  // namespace troupe::membership
