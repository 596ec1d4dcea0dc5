// Which nodes make up a cluster, and which of them runs each exactly-one Scene.
#pragma once

#include <troupe/membership/etcd.h>
#include <troupe/net/time.h>

#include <map>
#include <optional>

namespace troupe {
namespace net {
class Platform;
}

// Names one run of one node. It is not 0, and a key prefix never admits the same one twice.
using NodeId = uint32_t;

// What a node tells the others about itself.
struct NodeInfo {
  bool operator==(const NodeInfo&) const = default;

  std::string name;  // For people. A restarted node shares it with its last run until that one's lease ends.
  std::string internal_url;
  std::vector<std::string> public_urls;
  std::string build;
  std::vector<std::string> scenes;
  bool draining = false;
  uint32_t load = 0;
  std::string details;  // Any bytes.
};

struct ClusterNode {
  NodeId id = 0;
  NodeInfo info;
  etcd::Revision joined = 0;
};

struct Leader {
  bool operator==(const Leader&) const = default;

  NodeId node = 0;
  int64_t term = 0;  // Greater for each later leader of the same election.
};

// The cluster as it was at one revision of etcd. A node that has left never comes back under the same id.
struct ClusterView {
  // Null if it is not a member.
  const NodeInfo* Find(NodeId node) const;

  etcd::Revision revision = 0;
  std::vector<ClusterNode> nodes;  // In the order in which they joined.
  std::map<std::string, Leader> leaders;
};

enum class Standing : uint8_t {
  kJoining,
  kMember,
  kUnsure,    // The lease was not renewed in time, so the others may have moved on. It can become kMember again.
  kExpelled,  // The lease has ended, or etcd has lost history. This is final: the others treat the node as dead.
  kLeft,
};

struct MembershipConfig {
  std::string prefix = "/troupe";  // Games that share an etcd each have their own.
  // The longest time from a node's death until others have taken over. At least 4 s: etcd is asked for 2 s less.
  std::chrono::milliseconds lease = std::chrono::seconds(10);
  std::chrono::milliseconds load_interval = std::chrono::seconds(2);  // The least time between writes of a new load.
  std::chrono::milliseconds join_timeout = std::chrono::seconds(60);
};

// Each is called on Membership's own thread, one at a time. It may call anything but Join, Leave and the destructor.
struct MembershipEvents {
  std::function<void(std::shared_ptr<const ClusterView>)> on_view;
  std::function<void(Standing)> on_standing;
  // This node is to start, or to stop, acting as an election's leader. They alternate. A leader is deposed when it
  // resigns and when it stops being kMember, and is elected again, in the same term, if the lease turns out to be live.
  std::function<void(const std::string& election, int64_t term)> on_elected;
  std::function<void(const std::string& election)> on_deposed;
};

// One node's place in the cluster, kept on a thread of its own. Any thread may call it, except where a method says.
class Membership {
 public:
  // Throws std::invalid_argument for a bad config.
  Membership(net::Platform& platform, std::unique_ptr<etcd::Client> etcd, MembershipConfig config,
             MembershipEvents events = {});
  // No event comes after it. Without Leave, the others see the node until its lease ends.
  ~Membership();

  // Blocks until the node is registered and is in its own View. Throws std::runtime_error, with etcd's last error,
  // after join_timeout or soon after `give_up` holds, and at once if the credentials, the id or the lease's length are
  // refused. Call it once, outside any Scene.
  void Join(NodeId id, NodeInfo info, const std::function<bool()>& give_up = {});
  // Ends the lease, and so the node's entry and leaderships. Blocks for `limit` at most. Outside any Scene.
  void Leave(std::chrono::milliseconds limit = std::chrono::seconds(1));

  // Changes this node's entry. Changes are merged, and one to the load alone waits for load_interval. `change` runs
  // at once, under a lock, so it must not call this object.
  void Update(const std::function<void(NodeInfo&)>& change);

  // Stands for an election until Resign, which hands it on at once: stop acting as its leader first.
  void Campaign(const std::string& election);
  void Resign(const std::string& election);

  // Never null. While etcd is out of reach it stays as it was.
  std::shared_ptr<const ClusterView> View() const;
  // Calls `done`, as an event, once View includes all that etcd had committed before this call; so a node that is
  // missing then has gone. It waits out an outage. False, and no call, if too many wait or the node is out for good.
  bool Sync(std::function<void()> done);
  // These two read the clock, so they are right straight after a pause, before any event has been called.
  Standing CurrentStanding() const;
  // The term, if this node leads. No two nodes get one for an election at the same moment.
  std::optional<int64_t> Leads(const std::string& election) const;

 private:
  class Agent;
  std::unique_ptr<Agent> agent_;
};

}  // namespace troupe
