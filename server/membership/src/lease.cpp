#include "lease.h"

namespace troupe::membership {

// etcd counts from when the request reaches it, so counting from when it was sent errs on the safe side. The last tenth
// allows for clocks that run at different rates, and gives a deposed leader time to stop.
void Lease::Keep() {
  if (!line_.Ready(renewing_)) return;
  auto done = line_.Begin(renewing_, [this, asked = id_, sent = line_.platform.Now()](const etcd::Reply& reply) {
    if (reply.status.code == Code::kNotFound) Ended(asked);
    if (!reply.ok() || asked != id_) return;
    const Duration ttl = reply.ttl;
    id_ = reply.lease;
    if (reply.ttl > ttl_) least_failover_ = reply.ttl + kTakeover;
    certain_until_ = sent + (ttl * 9 / 10);
    renewing_.not_before = sent + (ttl / 10);
  });
  id_ == 0 ? line_.Client().Grant(ttl_, std::move(done)) : line_.Client().KeepAlive(id_, std::move(done));
}

bool Lease::GiveBack() {
  if (id_ != 0 && line_.Ready(revoking_)) {
    line_.Client().Revoke(id_, line_.Begin(revoking_, [this](const etcd::Reply& reply) {
      if (reply.ok() || reply.status.code == Code::kNotFound) Ended(id_);
    }));
  }
  return id_ == 0;
}

void Lease::Ended(etcd::LeaseId lease) {
  if (lease != id_) return;
  id_ = 0;
  certain_until_ = Instant();
}

}  // namespace troupe::membership
