#include <troupe/server/scene_group.h>

#include <algorithm>

#include "mix.h"
#include "runtime.h"
#include "scene_core.h"

namespace troupe {
namespace {

using kernel::Listing;
using kernel::Mix;

// FNV-1a. Nodes of different builds must agree, which std::hash does not promise.
uint64_t Hash(std::string_view key) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : key) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

std::vector<Address> Addresses(const kernel::Roster::Members& members, bool draining_too) {
  std::vector<Address> addresses;
  addresses.reserve(members->size());
  for (const Listing& member : *members) {
    if (draining_too || !member.draining) addresses.emplace_back(member.scene);
  }
  return addresses;
}

}  // namespace

Address PickByKey(const std::vector<Address>& scenes, std::string_view key) {
  const auto score = [hash = Hash(key)](Address scene) { return Mix(hash ^ Mix(scene.Id())); };
  return scenes.empty() ? Address() : std::ranges::max(scenes, {}, score);
}

void SceneGroup::Join() const {
  const kernel::SceneCore::Entry entry(*scene_);
  if (scene_->lifecycle.TakesMail()) scene_->runtime.roster.Add(scene_->Id(), name_, name_ == scene_->mailbox->name);
}

void SceneGroup::SetLoad(uint64_t load) const {
  if (scene_->runtime.roster.SetLoad(scene_->Id(), name_, load) || !scene_->runtime.HasName(*scene_->mailbox)) return;
  throw FlowMisuse(fmt::format("this Scene is not in the group '{}': Join it first", name_));
}

std::vector<Address> SceneGroup::All() const { return Addresses(scene_->runtime.roster.Group(name_), true); }
std::vector<Address> SceneGroup::Open() const { return Addresses(scene_->runtime.roster.Group(name_), false); }
Address SceneGroup::ByKey(std::string_view key) const { return PickByKey(Open(), key); }

Address SceneGroup::LeastLoaded() const {
  const kernel::Roster::Members members = scene_->runtime.roster.Group(name_);
  const Listing* least = nullptr;
  std::pair<bool, uint64_t> least_rank;
  for (const Listing& member : *members) {
    const std::pair rank(!scene_->runtime.Reaches(member.scene), member.load->load());
    if (member.draining || (least != nullptr && rank >= least_rank)) continue;
    least = &member;
    least_rank = rank;
  }
  if (least == nullptr) return {};
  ++*least->load;
  return Address(least->scene);
}

}  // namespace troupe
