#include "etcd_service.h"

#include <utility>

namespace troupe::sim {
namespace {

etcd::Reply NoLease() { return {.status = {Code::kNotFound, "the lease has ended"}}; }

}  // namespace

etcd::Reply EtcdService::Grant(std::chrono::seconds ttl) {
  leases_[++last_lease_].ttl = std::max(ttl, faults.least_ttl);
  return Renew(last_lease_);
}

etcd::Reply EtcdService::KeepAlive(etcd::LeaseId lease) {
  const auto found = leases_.find(lease);
  if (found != leases_.end() && machine.Now() < found->second.ends) return Renew(lease);
  Revoke(lease);
  return NoLease();
}

// etcd looks for leases that have run out twice a second.
etcd::Reply EtcdService::Renew(etcd::LeaseId id) {
  Lease& lease = leases_.at(id);
  lease.ends = machine.Now() + lease.ttl;
  const Duration lag = simulation.Between(Duration::zero(), std::chrono::milliseconds(500));
  machine.After(lease.ttl + lag, [this, alive = shared_from_this(), id, ends = lease.ends] {
    if (running_ && leases_.contains(id) && leases_.at(id).ends == ends) Revoke(id);
  });
  return {.lease = id, .ttl = lease.ttl};
}

etcd::Reply EtcdService::Revoke(etcd::LeaseId lease) {
  if (leases_.erase(lease) == 0) return NoLease();
  store.DeleteKeysOf(lease);
  Notify();
  return {};
}

// Only the operations that would run are checked.
etcd::Reply EtcdService::Commit(const etcd::Transaction& transaction) {
  if (store.Commit({transaction.conditions}).succeeded) {
    for (const etcd::Operation& operation : transaction.then) {
      if (operation.lease != 0 && !leases_.contains(operation.lease)) return NoLease();
    }
  }
  etcd::Reply reply = store.Commit(transaction);
  Notify();
  return reply;
}

void EtcdService::Watch(std::string prefix, etcd::Revision first, Watcher watcher) {
  watches_.push_back({std::move(prefix), first, std::move(watcher)});
  Notify();
}

void EtcdService::Notify() {
  std::vector<Watching> kept;
  for (Watching& watch : watches_) {
    etcd::Reply reply = Stamped(store.Changes(watch.prefix, watch.next));
    watch.next = std::max(watch.next, store.Revision() + 1);
    const bool failed = !reply.ok();
    if (watch.watcher(std::move(reply)) && !failed) kept.push_back(std::move(watch));
  }
  watches_ = std::move(kept);
}

std::function<void(bool)> EtcdService::Snapshot() {
  return [self = shared_from_this(), keys = store, leases = leases_](bool new_cluster) {
    self->simulation.Note("etcd is restored");
    self->store = keys;
    self->leases_ = leases;
    if (new_cluster) ++self->cluster_;
  };
}

etcd::Reply EtcdService::Stamped(etcd::Reply reply) const {
  reply.cluster = cluster_;
  reply.revision = store.Revision();
  return reply;
}

void EtcdService::Stop() {
  simulation.Note("etcd stops");
  running_ = false;
  for (const Watching& watch : std::exchange(watches_, {})) watch.watcher(Refusal());
}

void EtcdService::Start() {
  if (std::exchange(running_, true)) return;
  simulation.Note("etcd starts");
  for (const auto& [id, lease] : leases_) Renew(id);
}

}  // namespace troupe::sim
