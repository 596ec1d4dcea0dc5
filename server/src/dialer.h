#pragma once

#include <troupe/flow/wait.h>
#include <troupe/net/network.h>
#include <troupe/server/session.h>

#include <map>

namespace troupe::kernel {

class ConnectWait;
class SceneCore;

// The connections that a Scene's flows are waiting for.
class Dialer {
 public:
  explicit Dialer(SceneCore& scene) : scene_(scene) {}

  // Returns a ticket for Abandon.
  uint32_t Dial(net::DialRequest request, ConnectWait& wait);
  void Abandon(uint32_t ticket) { waits_.erase(ticket); }
  // A kConnected or kDialFailed.
  void Receive(const net::Record& record);

 private:
  SceneCore& scene_;
  uint32_t last_ticket_ = 0;
  std::map<uint32_t, ConnectWait*> waits_;
};

}  // namespace troupe::kernel
