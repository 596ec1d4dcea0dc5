// The terms of gate routing. A gate binds a session to one Destination per route, and forwards to it, undecoded, the
// messages that the service there handles. That Scene sees a guest: a Session that stands for the gate's.
#pragma once

#include <troupe/server/address.h>

#include <cstdint>
#include <string>

namespace troupe {

struct Destination {
  bool operator==(const Destination&) const = default;

  Address scene;
  std::string service;  // Empty for the Scene's own handlers and hooks.
  uint64_t key = 0;     // Which room, entity or other thing of that service.
};

// How a guest came to its service.
struct Binding {
  enum class Cause : uint8_t {
    kBound,      // By Session::Bind.
    kTakenOver,  // The user's older session was bound here, and its guest has ended with REPLACED.
    kMoved,      // By Session::Rebind.
  };

  Address gate;
  std::string route;
  uint64_t key = 0;
  std::string note;  // What the latest Bind or Rebind was given.
  Cause cause = Cause::kBound;
};

// Which of a session's messages wait instead of starting. A request that the client makes while it serves a call of a
// running handler never does.
enum class HoldMode : uint8_t {
  kNone,
  kExclusive,  // All but those whose handlers are kConcurrent.
  kAll,
};

}  // namespace troupe
