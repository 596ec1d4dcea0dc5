#pragma once

#include <troupe/net/batch.h>
#include <troupe/net/counter.h>
#include <troupe/net/limits.h>
#include <troupe/net/platform.h>
#include <troupe/proto/status.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace troupe::net {

class Hub;
class Lobby;

inline Status ShuttingDown() { return {Code::kUnavailable, "the server is shutting down"}; }

// What one network thread has done.
struct NetStats {
  Counter connections;
  Counter accepted;
  Counter received_bytes;
  Counter sent_bytes;
  Counter inbound_backlog_bytes;
  Counter outbound_backlog_bytes;
  Counter refused_frames;
  CodeCounters closes;
};

struct DialRequest {
  std::vector<Url> urls;  // Those after the first are for resuming.
  std::string source;
  std::string token;
  uint32_t client_version = 0;
  bool resumable = false;
  std::shared_ptr<Sink> sink;
  uint32_t ticket = 0;
};

// The network threads of one Server or Client. They read, frame, validate, limit and write; all that they know of the
// rest is Sink and the records of batch.h. Any thread may call it.
class Network {
 public:
  static constexpr size_t kMostThreads = 256;

  // `on_idle` is called on a network thread whenever, after BeginShutdown, the last link closes.
  Network(Platform& platform, const Limits& limits, TransportConfig transport, size_t threads,
          std::function<void()> on_idle);
  ~Network();

  std::unique_ptr<Listener> Listen(const Url& url);
  // New clients go to the gates in turn.
  void SetGates(std::vector<std::shared_ptr<Sink>> gates);
  void RemoveGate(const Sink& gate);
  // The sink gets one kConnected or kDialFailed.
  void Dial(DialRequest request);

  // Turns away whoever has not yet reached a gate.
  void BeginShutdown();
  // Gives up the dials that have had no Welcome.
  void AbandonDials();
  bool Idle() const;

  // Adds a lane after the threads', for connections that are elsewhere. Call it before any Outbox is in use.
  void SetRelay(Sink& relay) { relay_ = &relay; }
  ConnectionId RelayedId(uint64_t serial) const { return (serial * kMostThreads) + Threads(); }
  size_t Lanes() const { return Threads() + (relay_ != nullptr ? 1 : 0); }

  // Runs `actor` on the last thread, since the first also accepts. Destroy the result before the Network.
  std::unique_ptr<NetThread> ShareThread(NetActor& actor);

  size_t Threads() const { return hubs_.size(); }
  static size_t ThreadOf(ConnectionId id) { return id % kMostThreads; }
  // Waits while that thread is behind by its whole share of the outbound budget.
  void Post(size_t thread, Batch batch);
  const NetStats& Stats(size_t thread) const;

 private:
  Platform& platform_;
  const TransportConfig transport_;
  std::unique_ptr<Lobby> lobby_;
  std::vector<std::unique_ptr<Hub>> hubs_;
  Sink* relay_ = nullptr;
  std::atomic<size_t> next_dialer_ = 0;
};

}  // namespace troupe::net
