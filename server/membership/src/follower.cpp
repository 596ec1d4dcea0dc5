#include "follower.h"

namespace troupe::membership {

void Follower::Follow() {
  if (line_.TakeDoubt()) Refresh();
  if (!HasRead(wanted_read_) && line_.Ready(reading_)) Read();
  if (HasRead(1) && line_.Reached(std::max(watch_again_, watching_.not_before))) Watch();
}

void Follower::Read() {
  line_.Client().Commit({.then = {{etcd::Operation::Kind::kGetPrefix, prefix_}}},
                        line_.Begin(reading_, [this, number = ++begun_read_](const etcd::Reply& reply) {
                          if (!reply.ok()) return;
                          replica.Replace(reply);
                          done_read_ = number;
                        }));
}

// It starts at the revision that the copy has, and not at the next: were etcd compacted to exactly the next one, the
// watch would be accepted and would miss that revision's deletions.
void Follower::Watch() {
  watch_again_ = line_.platform.Now() + patience_;
  line_.Reached(watch_again_);
  line_.Client().Watch(prefix_, replica.Revision(),
                       line_.Begin(watching_, [this, number = ++watch_](const etcd::Reply& reply) {
                         replica.Apply(reply.entries);
                         if (number != watch_) return;
                         watch_again_ = reply.ok() ? line_.platform.Now() + patience_ : Instant();
                         if (!reply.ok()) Refresh();  // It was compacted past, or etcd may come back changed.
                       }));
}

}  // namespace troupe::membership
