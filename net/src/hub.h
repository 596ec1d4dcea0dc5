#pragma once

#include <troupe/net/deadline_heap.h>
#include <troupe/net/network.h>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "connection.h"
#include "gather.h"
#include "hogs.h"

namespace troupe::net {

class Bridge;

// The way from one Hub to one Sink.
struct Route {
  std::shared_ptr<Sink> sink;
  Batch batch;
  size_t connections = 0;
  bool listed = false;
};

// The actor of one network thread: its connections, and the batches to and from them.
class Hub final : public NetActor {
 public:
  // The budgets in `share` are this thread's part of the process's.
  Hub(Platform& platform, Lobby& lobby, const Limits& share, const TransportConfig& transport, size_t index);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;

  // Hubs post to each other, so all are stopped before any is destroyed.
  void Stop() { thread_.reset(); }

  // Any thread.
  void Post(Batch batch);
  void PostDial(DialRequest request);
  // Calls `action` on every connection, after what has been posted so far.
  void PostToAll(void (Connection::*action)());
  // Runs `task` in a step, outside any link's event. It is dropped if the hub has stopped.
  void PostTask(std::function<void(Hub&)> task);
  NetThread& OwnThread() { return *own_thread_; }

  Instant Step() override;
  void OnAccepted(std::unique_ptr<Link> link) override;
  void OnStop() override;
  const Limits& OwnLimits() const override { return limits; }
  const TransportConfig& Transport() const override { return transport_; }

  // For connections.
  Instant Now() { return platform_.Now(); }
  uint64_t Random() { return platform_.Random(); }
  Connection& Create();
  // Null for an id that is stale or made up.
  Connection* Find(ConnectionId id);
  void ForEach(const auto& visit) {
    for (const Slot& slot : slots_) {
      if (slot.connection) visit(*slot.connection);
    }
  }
  // Destroys the link at the end of the step.
  void Bury(HeldLink link);
  Route& OpenRoute(std::shared_ptr<Sink> sink);
  void CloseRoute(Route& route);
  Batch& BatchOf(Route& route);
  void DeliverEarly(Route& route);
  void WriteGathered(Connection& connection);
  void EnforceUnframedBudget(const Connection& grown);
  void ReapLater(ConnectionId id) { dead_.push_back(id); }

  Lobby& lobby;
  const Limits limits;
  NetStats stats;
  DeadlineHeap deadlines;
  size_t unframed_bytes = 0;
  size_t replay_bytes = 0;
  size_t replay_share = limits.resume_bytes;  // The most that one connection may keep.
  std::list<Connection*> guests;              // Accepted without a place in the lobby, oldest first.
  std::set<std::shared_ptr<Bridge>> bridges;

 private:
  struct Inbox {
    std::vector<Batch> batches;
    std::vector<std::function<void(Hub&)>> tasks;
  };

  struct Slot {
    ConnectionId id = 0;
    std::unique_ptr<Connection> connection;
  };

  void TakeInbox();
  void Apply(const Record& record);
  void Queue(Connection& connection, std::string_view frames);
  void WriteAllGathered();
  void EnforceReplayBudget();
  void ReleaseUnannounced(Batch refused);
  void DeliverAll();
  void Reap();

  Platform& platform_;
  const TransportConfig& transport_;
  const size_t index_;

  std::mutex mutex_;
  Inbox inbox_;
  bool stopped_ = false;
  std::atomic<size_t> inbox_bytes_ = 0;

  Inbox taken_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_slots_;
  std::vector<ConnectionId> dead_;
  std::vector<HeldLink> dead_links_;
  std::unordered_map<const Sink*, Route> routes_;
  std::vector<Route*> listed_routes_;
  Gather gather_;
  std::vector<Connection*> gathering_;
  Hogs slow_readers_{*this, &Connection::UnsentBytes};
  Hogs slow_senders_{*this, &Connection::UnframedBytes};

  std::unique_ptr<NetThread> thread_;
  NetThread* const own_thread_;  // Still valid while thread_ is being joined.
};

}  // namespace troupe::net
