#pragma once

#include <troupe/flow/once.h>
#include <troupe/net/batch.h>
#include <troupe/net/url.h>
#include <troupe/server/kernel/type_map.h>

#include <boost/unordered/unordered_flat_set.hpp>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "call_table.h"
#include "job.h"
#include "peer_clock.h"
#include "route_state.h"

namespace troupe::kernel {

struct GroupState;
struct ServiceState;

// A session's frames that cannot start yet, as they came off the wire. Most sessions never need one.
struct Waiting {
  struct Queue {
    LaneId lane;
    net::Bytes frames;
  };

  std::vector<Queue> queues;      // None is empty.
  std::list<std::string> nested;  // Requests that may pass a lane's holder, once another such request has ended.
  boost::unordered_flat_set<uint32_t> cancellable;  // The waiting requests whose handlers are kCancelWithCaller.
};

// What a Session names. Only Sessions::Turn destroys it, so it is never gone under a running job.
struct SessionState {
  enum class Stage : uint8_t {
    kOpen,
    kFinished,  // The peer sends no more. What it did send still runs, and is answered.
    kClosed,    // Close has been sent, or a guest's binding has ended. Running jobs are finishing.
    kLeaving,   // The disconnect hooks are running.
  };

  struct Membership {
    GroupState* group;
    size_t index;
  };

  bool TakesWork() const { return stage <= Stage::kFinished; }
  bool CanAnswer() const { return stage == Stage::kOpen; }
  bool InHooks() const { return !running.empty() && running.front().lane == kEveryLane; }
  std::string Address() const { return guest ? guest->address : peer.ToString(); }
  Routes& NeedRoutes() { return *(routes ? routes : routes = std::make_unique<Routes>()); }
  // What a call to this session fails with once it cannot answer.
  Status CallFailure() const;

  std::shared_ptr<Legacy> heir;  // Releases the login that replaced this one, after all else has gone.
  uint64_t id = 0;
  net::ConnectionId link = 0;  // Where its frames and credit go. It is `id`, except for a guest.
  ServiceState* service = nullptr;
  net::Peer peer;
  Stage stage = Stage::kOpen;
  HoldMode hold = HoldMode::kNone;
  bool reachable = true;  // A guest stays so after its binding has ended, while its client is connected.
  bool dialed = false;
  bool hooked = false;     // Whether the disconnect hooks are owed.
  bool resumable = false;  // Known for a dialed session only.
  bool dropped = false;
  bool redirected = false;
  uint8_t rounds_waited = 0;  // For its handlers to end, before it is redirected.
  bool entered = false;       // Whether the connect hooks have ended.
  bool reporting = false;     // Whether a drop or resume hook is running.
  uint8_t unreported_changes = 0;
  bool has_turn = false;
  bool flows_cancelled = false;
  uint32_t running_handlers = 0;
  List<Job> running;  // Handlers and hooks, oldest first, but for those that hold every lane.
  List<Job> flows;    // Session::Run.
  List<PendingCall> calls;
  std::unique_ptr<Waiting> waiting;
  std::vector<Membership> groups;
  std::unique_ptr<Once<Status>> ended;  // Made for the first waiter.
  std::unique_ptr<PeerClock> clock;
  std::unique_ptr<Routes> routes;  // Of a gate's session, once it has needed them.
  std::unique_ptr<Guest> guest;
  Status reason;
  std::string token;
  UserId user;
  TypeMap data;
};

}  // namespace troupe::kernel
