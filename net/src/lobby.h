#pragma once

#include <troupe/net/batch.h>
#include <troupe/net/limits.h>
#include <troupe/net/network.h>
#include <troupe/net/url.h>
#include <troupe/proto/status.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace troupe::net {

class Hub;

// Decides, for all network threads, who may come in and which gate they go to.
class Lobby {
 public:
  Lobby(const Limits& limits, std::function<void()> on_idle);

  // Takes a place for the peer, or says why there is none.
  std::optional<Status> Enter(const Peer& peer);
  void Leave(const Peer& peer);

  void SetGates(std::vector<std::shared_ptr<Sink>> gates);
  std::shared_ptr<Sink> NextGate();  // Null if there is none.
  void ForgetGate(const Sink& gate);

  void LinkOpened() { ++links_; }
  void LinkClosed();
  bool Idle() const { return links_ == 0; }

  void BeginShutdown() { shutting_down_ = true; }

  // Null if no connection can have that id.
  Hub* HubOf(ConnectionId id) const {
    return Network::ThreadOf(id) < hubs.size() ? hubs[Network::ThreadOf(id)] : nullptr;
  }

  std::vector<Hub*> hubs;  // Filled before any listener exists.
  std::atomic<size_t> resumable_sessions = 0;
  std::atomic<size_t> detached_sessions = 0;

 private:
  bool Capped(const Peer& peer) const { return most_per_address_ != 0 && !peer.IsLoopback(); }

  const size_t most_;
  const size_t most_per_address_;
  const std::function<void()> on_idle_;
  std::atomic<size_t> links_ = 0;
  std::atomic<bool> shutting_down_ = false;

  std::mutex mutex_;
  size_t inside_ = 0;
  bool said_full_ = false;
  std::map<Peer::Ip, size_t> by_subscriber_;
  std::vector<std::shared_ptr<Sink>> gates_;
  size_t next_gate_ = 0;
};

}  // namespace troupe::net
