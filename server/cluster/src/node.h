#pragma once

#include <troupe/cluster.h>

#include "presence.h"
#include "singles.h"
#include "traffic.h"

namespace troupe::cluster {

// This Server as a member of a cluster. It joins the kernel, the links and etcd's view, and does all of its own work on
// the links' thread.
class OwnNode final : public kernel::Remote, private MeshEvents {
 public:
  OwnNode(Server& server, const ClusterConfig& config);
  ~OwnNode() override;

  // The Server's thread, in this order. Join throws if it cannot.
  void Join(const net::Url& bind, net::Url internal);
  void Open(std::vector<std::string> public_urls);
  void Leave();

  Membership& membership() { return *membership_; }
  const Mesh& mesh() const { return mesh_; }

  std::vector<kernel::ScenePlan> Choose(std::vector<kernel::ScenePlan> plans) override;
  void OnShutdown() override;
  bool Adrift() override;
  bool Reaches(Node node) override;
  bool Deliver(net::Batch& batch) override;
  std::shared_ptr<kernel::MailSink> SinkFor(SceneId scene) override { return traffic_.SinkFor(scene); }
  net::ConnectionId StandIn(kernel::Target client) override { return traffic_.StandIn(client); }
  void Announce(const UserId& user, kernel::Target session, uint64_t rank, Presence::Done done) override;
  void Retract(kernel::Target session) override;
  std::vector<kernel::Target> FindUser(const UserId& user) override { return presence_.Find(user); }
  void Kick(Node node, const UserId& user, const Status& why) override;
  std::optional<Status> Redirection() override;
  kernel::ClusterReport Report() override;

 private:
  void OnStranger(Node node) override { strangers_.insert(node); }
  void OnLinked(Node node) override { presence_.OnLinked(node); }
  void OnLost(Node node) override;
  void OnGone(Node node) override;
  std::string_view OnPacket(Node node, const Packet& packet) override;
  Control Heartbeat() override;
  Instant OnStep(Instant now) override;

  MembershipEvents Events();
  void OnExpelled();
  void ApplyView();
  Instant AskAboutStrangers(Instant now);
  void Publish();
  // The other gates that are not draining, each with the URLs that a client can use.
  std::vector<std::pair<Node, std::string>> OpenGates();
  Instant Evacuate(Instant now);

  Server& server_;
  kernel::Runtime& runtime_;
  const ClusterConfig config_;
  std::unique_ptr<Membership> membership_;
  std::atomic<bool> joined_ = false;
  std::atomic<bool> publish_due_ = false;
  std::atomic<size_t> next_gate_ = 0;
  std::atomic<bool> leaving_ = false;

  bool open_ = false;
  bool stopping_ = false;
  bool view_due_ = false;
  bool any_gone_ = false;
  bool syncing_ = false;
  Instant next_sync_;
  std::set<Node> strangers_;
  std::map<Node, std::pair<bool, std::string>> listed_;  // Whether each node drains, and its Details.
  std::shared_ptr<void> drain_hold_;
  std::shared_ptr<std::atomic<size_t>> clients_left_;  // Each Scene has a copy until it has added its own.
  Instant next_redirects_;

  Mesh mesh_;
  Traffic traffic_;
  Presence presence_;
  Singles singles_;
};

}  // namespace troupe::cluster
