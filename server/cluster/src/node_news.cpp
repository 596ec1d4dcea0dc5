// What a node tells the others, and what it does with their news and etcd's.
#include <algorithm>

#include "node.h"
#include "runtime.h"

namespace troupe::cluster {

void OwnNode::Publish() {
  publish_due_ = false;
  if (!open_) return;
  Details details;
  std::vector<std::string> names;
  for (const kernel::Listing& own : runtime_.roster.Own()) {
    Details::Listing& listing = *details.add_listings();
    listing.set_scene(own.scene);
    listing.set_group(own.group);
    listing.set_is_name(own.is_name);
    if (own.is_name) names.push_back(own.group);
  }
  membership_->Update([&](NodeInfo& info) {
    info.scenes = names;
    info.details = details.SerializeAsString();
    info.draining = stopping_ || runtime_.drain.Begun();
  });
}

void OwnNode::ApplyView() {
  const std::shared_ptr<const ClusterView> view = membership_->View();
  if (view->Find(self) == nullptr) {
    any_gone_ = false;
    return;
  }
  std::map<Node, Mesh::Member> members;
  bool older = true;
  for (const ClusterNode& node : view->nodes) {
    older = older && node.id != self;
    if (node.id != self) members[node.id] = {node.info.name, node.info.internal_url, older};
  }
  mesh_.SetMembers(members);

  decltype(listed_) listed;
  std::set<Node> gates;
  for (const ClusterNode& node : view->nodes) {
    if (node.id == self || !mesh_.peers.Find(node.id)) continue;
    listed[node.id] = {node.info.draining, node.info.details};
    if (!node.info.public_urls.empty()) gates.insert(node.id);
  }
  presence_.SetGates(std::move(gates));
  if (!std::exchange(any_gone_, false) && listed == listed_) return;
  listed_ = std::move(listed);
  std::vector<kernel::Listing> listings;
  std::set<Node> draining;
  for (const auto& [node, entry] : listed_) {
    if (entry.first) draining.insert(node);
    Details details;
    if (!ParseBody(entry.second, details)) spdlog::warn("the entry of the node {:08x} does not parse", node);
    for (const Details::Listing& listing : details.listings()) {
      listings.push_back({listing.scene(), listing.group(), listing.is_name(), entry.first});
    }
  }
  runtime_.roster.SetRemote(std::move(listings), std::move(draining));
}

// A node registers before anyone can hear of it, so one that a fresh view lacks has come and gone.
Instant OwnNode::AskAboutStrangers(Instant now) {
  if (strangers_.empty() || syncing_) return kNever;
  if (now < next_sync_) return next_sync_;
  next_sync_ = now + std::chrono::milliseconds(500);
  syncing_ = membership_->Sync([this, asked = strangers_] {
    mesh_.Post([this, asked] {
      ApplyView();
      for (const Node node : asked) {
        if (membership_->View()->Find(node) == nullptr) mesh_.RemoveIfStranger(node);
        strangers_.erase(node);
      }
      syncing_ = false;
    });
  });
  return next_sync_;
}

void OwnNode::OnLost(Node node) {
  traffic_.OnLost(node);
  presence_.OnLost(node);
}

void OwnNode::OnGone(Node node) {
  presence_.OnGone(node);
  any_gone_ = true;
}

Control OwnNode::Heartbeat() {
  Control control;
  if (!open_) return control;
  for (const kernel::Listing& own : runtime_.roster.Own()) {
    if (own.reports == 0) continue;
    Load& load = *control.add_loads();
    load.set_scene(own.scene);
    load.set_group(own.group);
    load.set_load(own.reported_load);
    load.set_reports(own.reports);
  }
  uint32_t sessions = 0;
  for (const auto& scene : runtime_.Scenes()) sessions += scene->stats.sessions.Get();
  membership_->Update([sessions](NodeInfo& info) { info.load = sessions; });
  return control;
}

std::string_view OwnNode::OnPacket(Node node, const Packet& packet) {
  if (packet.kind != PacketKind::kControl) return traffic_.Receive(node, packet);
  Control control;
  if (!ParseBody(packet.payload, control)) return "it sent a Control that does not parse";
  traffic_.Flush(runtime_.platform.Now());  // What was sent before a kick arrives before it.
  for (const Load& load : control.loads())
    runtime_.roster.NoteLoad(load.scene(), load.group(), load.load(), load.reports());
  for (const SceneId scene : control.full()) mesh_.peers.SetFull(scene, kernel::NodeOf(scene) == node);
  for (const SceneId scene : control.not_full()) mesh_.peers.SetFull(scene, false);
  presence_.Receive(node, control);
  if (control.goodbye()) mesh_.Remove(node);
  return {};
}

bool OwnNode::Deliver(net::Batch& batch) {
  traffic_.PostForClients(std::move(batch));
  return true;
}

void OwnNode::Announce(const UserId& user, kernel::Target session, uint64_t rank, Presence::Done done) {
  mesh_.Post([this, user, session, rank, done = std::move(done)]() mutable {
    presence_.Announce(user, session, rank, std::move(done));
  });
}

void OwnNode::Retract(kernel::Target session) {
  mesh_.Post([this, session] { presence_.Retract(session); });
}

void OwnNode::Kick(Node node, const UserId& user, const Status& why) {
  Control control;
  cluster::Kick& kick = *control.add_kicks();
  kick.set_user(user);
  kick.set_status(EncodeStatus(why));
  mesh_.Post([this, node, control = std::move(control)] { mesh_.Send(node, control); });
}

}  // namespace troupe::cluster
