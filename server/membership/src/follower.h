#pragma once

#include "line.h"
#include "replica.h"

namespace troupe::membership {

// Keeps a Replica up to date, through etcd's restarts and compactions.
class Follower {
 public:
  // A watch that has been silent for `patience` is made afresh, since a dead one looks the same.
  Follower(Line& line, const Keys& keys, Duration patience)
      : replica(keys), line_(line), prefix_(keys.Live()), patience_(patience) {}

  void Follow();
  // Asks for a read that begins after this call, and returns its number.
  uint64_t Refresh() { return wanted_read_ = begun_read_ + 1; }
  bool HasRead(uint64_t number) const { return done_read_ >= number; }

  Replica replica;

 private:
  void Read();
  void Watch();

  Line& line_;
  const std::string prefix_;
  const Duration patience_;
  Errand reading_{.transaction = true};
  uint64_t wanted_read_ = 1;
  uint64_t begun_read_ = 0;
  uint64_t done_read_ = 0;
  Errand watching_;
  uint64_t watch_ = 0;
  Instant watch_again_;
};

}  // namespace troupe::membership
