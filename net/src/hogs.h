#pragma once

#include <utility>
#include <vector>

#include "connection.h"

namespace troupe::net {

class Hub;

// Finds the connections that hold the most of one kind of memory. A step that evicts many ranks them all only once.
class Hogs {
 public:
  using Measure = size_t (Connection::*)() const;

  Hogs(Hub& hub, Measure held) : hub_(hub), held_(held) {}

  // Says that a connection may hold more than it did.
  void Note(const Connection& connection) {
    if (!ranking_.empty()) Rank(connection);
  }
  // Some connection must hold something.
  Connection& Worst();
  void EndStep() { ranking_.clear(); }

 private:
  void Rank(const Connection& connection);

  Hub& hub_;
  const Measure held_;
  std::vector<std::pair<size_t, ConnectionId>> ranking_;  // A heap, in which a size may be out of date.
};

}  // namespace troupe::net
