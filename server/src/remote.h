#pragma once

#include <troupe/server/address.h>

#include <memory>
#include <optional>
#include <vector>

#include "mailbox.h"
#include "route_state.h"

namespace troupe::kernel {

class Runtime;
struct ClusterReport;
struct ScenePlan;

// What the other nodes have answered to a login.
struct Succession {
  std::optional<Status> refusal;
  std::vector<Bequest> bequests;
};

// All that the kernel knows of a cluster. A Runtime has one only if a cluster is configured. Any thread may call it.
// As a Sink, it takes the batches that an Outbox has gathered for stand-ins.
class Remote : public net::Sink {
 public:
  explicit Remote(NodeId self) : self(self) {}

  // For threads that are in no Scene: the cluster of this process, if it is a real one.
  static std::shared_ptr<Remote> OfProcess();
  static void SetOfProcess(std::weak_ptr<Remote> remote);

  // Returns the Scenes that start here and now.
  virtual std::vector<ScenePlan> Choose(std::vector<ScenePlan> plans) = 0;
  virtual void OnShutdown() = 0;
  // Whether it has lost touch with etcd and with every other node, which may then have taken it for dead.
  virtual bool Adrift() = 0;

  // False while the link to that node is lost.
  virtual bool Reaches(NodeId node) = 0;
  // For a Scene of another node. Null if that node is gone.
  virtual std::shared_ptr<MailSink> SinkFor(SceneId scene) = 0;
  // An id for the Outbox that leads to a client of another node's gate, until it is given kRelease or the link is lost.
  virtual net::ConnectionId StandIn(Target client) = 0;

  // Tells the other nodes of a login. `done` is called once the user's older sessions there have left.
  virtual void Announce(const UserId& user, Target session, uint64_t rank, UniqueFunction<void(Succession)> done) = 0;
  virtual void Retract(Target session) = 0;
  virtual std::vector<Target> FindUser(const UserId& user) = 0;
  virtual void Kick(NodeId node, const UserId& user, const Status& why) = 0;
  // A REDIRECTED that names a gate which is not draining, if there is one.
  virtual std::optional<Status> Redirection() = 0;
  virtual ClusterReport Report() = 0;

  const NodeId self;
};

// Where mail for that Scene goes. Null if it is gone. `remote` may be null.
std::shared_ptr<MailSink> FindSink(Remote* remote, SceneId scene);

inline Status LinkLost() { return {Code::kUnavailable, "the link to that node is lost", Status::Cause::kLinkLost}; }
inline Status Replaced() { return {Code::kReplaced, "this user has logged in on another connection"}; }

// Each acts on a session of this node, from any thread.
void PostClose(Target session, Status why);
// Closes it, and keeps `legacy` until it has been destroyed.
void PostReplace(Target older, std::shared_ptr<Legacy> legacy);

}  // namespace troupe::kernel
