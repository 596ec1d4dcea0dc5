#include "agent.h"

namespace troupe {

Membership::Membership(net::Platform& platform, std::unique_ptr<etcd::Client> etcd, MembershipConfig config,
                       MembershipEvents events) {
  if (!etcd) throw std::invalid_argument("membership needs a connection to etcd");
  if (config.prefix.empty()) throw std::invalid_argument("the cluster's key prefix must not be empty");
  if (config.lease < std::chrono::seconds(4) || config.lease > std::chrono::hours(1)) {
    throw std::invalid_argument("the cluster's lease must be from 4s to 1h");
  }
  agent_ = std::make_unique<Agent>(platform, std::move(etcd), std::move(config), std::move(events));
}

Membership::~Membership() = default;

void Membership::Join(NodeId id, NodeInfo info, const std::function<bool()>& give_up) {
  agent_->Join(id, std::move(info), give_up);
}
void Membership::Leave(std::chrono::milliseconds limit) { agent_->Leave(limit); }
void Membership::Update(const std::function<void(NodeInfo&)>& change) { agent_->Update(change); }
void Membership::Campaign(const std::string& election) { agent_->Stand(election, true); }
void Membership::Resign(const std::string& election) { agent_->Stand(election, false); }
bool Membership::Sync(std::function<void()> done) { return agent_->Sync(std::move(done)); }
std::shared_ptr<const ClusterView> Membership::View() const { return agent_->View(); }
Standing Membership::CurrentStanding() const { return agent_->CurrentStanding(); }
std::optional<int64_t> Membership::Leads(const std::string& election) const { return agent_->Leads(election); }

}  // namespace troupe
