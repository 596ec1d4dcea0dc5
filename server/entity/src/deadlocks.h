#pragma once

#include <troupe/net/time.h>

#include <map>

#include "common.h"
#include "turns.h"

namespace troupe::entities {

class Host;

// Finds turns that wait for themselves. A turn that has waited a while sends a probe to the turns that await it; each
// passes it on for the turns that it blocks. If the probe comes back, that is a cycle. It passes only lower turns, so
// one turn of a cycle fails and the rest go on. A running turn passes on each probe once, however many ways lead to it.
class Deadlocks {
 public:
  explicit Deadlocks(Host& host) : host_(host) {}

  void Serve();
  // For as long as the turn waits.
  void Watch(Turn& turn);
  void Forget(const Turn& turn) { suspects_.erase(turn.link.turn); }

 private:
  struct Suspect {
    Turn* turn;
    Instant since;
    Instant due;
    uint64_t rounds = 0;
  };

  FlowTask<> Patrol();
  void Receive(const Probe& probe);
  static void PassOn(const Turn& turn, Probe probe);

  Host& host_;
  std::map<uint64_t, Suspect> suspects_;
  bool patrolling_ = false;
};

}  // namespace troupe::entities
