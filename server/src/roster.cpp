#include "roster.h"

#include <utility>

namespace troupe::kernel {

void Roster::Add(SceneId scene, const std::string& group, bool is_name) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, added] = own_.try_emplace({scene, group}, Listing{scene, group, is_name, draining_});
  if (!added) return;
  Index(entry->second);
  Changed();
}

void Roster::Remove(SceneId scene) {
  const std::scoped_lock lock(mutex_);
  watchers_.erase(scene);
  const auto first = own_.lower_bound({scene, {}});
  const auto last = own_.lower_bound({scene + 1, {}});
  if (first == last) return;
  for (auto entry = first; entry != last; ++entry) Unindex(entry->second);
  own_.erase(first, last);
  Changed();
}

void Roster::MarkDraining() {
  const std::scoped_lock lock(mutex_);
  draining_ = true;
  for (auto& [key, listing] : own_) listing.draining = true;
  for (auto& [name, roll] : groups_) roll.members = nullptr;
  Changed();
}

bool Roster::SetLoad(SceneId scene, const std::string& group, uint64_t load) {
  const std::scoped_lock lock(mutex_);
  const auto found = own_.find({scene, group});
  if (found == own_.end()) return false;
  *found->second.load = found->second.reported_load = load;
  ++found->second.reports;
  return true;
}

void Roster::NoteLoad(SceneId scene, const std::string& group, uint64_t load, uint64_t reports) {
  const std::scoped_lock lock(mutex_);
  const auto found = remote_.find({scene, group});
  if (found != remote_.end() && std::exchange(found->second.reports, reports) != reports) *found->second.load = load;
}

void Roster::SetRemote(std::vector<Listing> listings, std::set<NodeId> draining_nodes) {
  const std::scoped_lock lock(mutex_);
  std::map<Key, Listing> remote;
  for (Listing& listing : listings) {
    Key key(listing.scene, listing.group);
    if (const auto known = remote_.find(key); known != remote_.end()) {
      listing.load = known->second.load;
      listing.reports = known->second.reports;
    }
    remote.emplace(std::move(key), std::move(listing));
  }
  for (const auto& [key, listing] : remote_) Unindex(listing);
  remote_ = std::move(remote);
  for (const auto& [key, listing] : remote_) Index(listing);
  draining_nodes_ = std::move(draining_nodes);
  any_node_draining_ = !draining_nodes_.empty();
  Changed();
}

std::vector<Listing> Roster::Own() {
  const std::scoped_lock lock(mutex_);
  std::vector<Listing> listings;
  listings.reserve(own_.size());
  for (const auto& [key, listing] : own_) listings.push_back(listing);
  return listings;
}

Roster::Members Roster::Group(std::string_view group) {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  if (found == groups_.end()) return std::make_shared<std::vector<Listing>>();
  Roll& roll = found->second;
  if (roll.members) return roll.members;
  const auto members = std::make_shared<std::vector<Listing>>();
  members->reserve(roll.listings.size());
  for (const auto& [scene, listing] : roll.listings) members->push_back(*listing);
  return roll.members = members;
}

bool Roster::IsDraining(NodeId node) {
  if (!any_node_draining_) return false;
  const std::scoped_lock lock(mutex_);
  return draining_nodes_.contains(node);
}

void Roster::Watch(SceneId owner, std::function<void()> changed) {
  const std::scoped_lock lock(mutex_);
  watchers_[owner] = std::move(changed);
}

void Roster::Index(const Listing& listing) {
  Roll& roll = groups_[listing.group];
  roll.listings.emplace(listing.scene, &listing);
  roll.members = nullptr;
}

// Another node may list a Scene that is not its own, and that must not displace this node's listing.
void Roster::Unindex(const Listing& listing) {
  const auto group = groups_.find(listing.group);
  if (group == groups_.end()) return;
  Roll& roll = group->second;
  const auto indexed = roll.listings.find(listing.scene);
  if (indexed == roll.listings.end() || indexed->second != &listing) return;
  roll.listings.erase(indexed);
  roll.members = nullptr;
  if (roll.listings.empty()) groups_.erase(group);
}

void Roster::Changed() {
  for (const auto& [owner, changed] : watchers_) changed();
}

}  // namespace troupe::kernel
