#pragma once

#include <troupe/server/call.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace troupe::kernel {

// One Scene's place in one group.
struct Listing {
  SceneId scene = 0;
  std::string group;
  bool is_name = false;  // Whether the group is the Scene's own name.
  bool draining = false;
  std::shared_ptr<std::atomic<uint64_t>> load = std::make_shared<std::atomic<uint64_t>>(0);
  uint64_t reported_load = 0;  // Without the picks that `load` counts.
  uint64_t reports = 0;
};

// The Scenes that can be found from any node: this Server's, and those that a cluster has reported. Any thread.
class Roster {
 public:
  using Members = std::shared_ptr<const std::vector<Listing>>;

  void Add(SceneId scene, const std::string& group, bool is_name);
  void Remove(SceneId scene);
  void MarkDraining();
  // False if it is not listed.
  bool SetLoad(SceneId scene, const std::string& group, uint64_t load);
  // For another node's Scene, which has set its load so many times.
  void NoteLoad(SceneId scene, const std::string& group, uint64_t load, uint64_t reports);
  // Replaces the other nodes' Scenes. One that stays keeps its load. Watchers are told even if none has changed.
  void SetRemote(std::vector<Listing> listings, std::set<NodeId> draining_nodes);

  std::vector<Listing> Own();
  // By id. Never null.
  Members Group(std::string_view group);
  // Of another node, until it leaves the cluster. It takes no lock unless some node is draining.
  bool IsDraining(NodeId node);

  // Calls `changed` after each change, with the Roster locked, until Remove(owner).
  void Watch(SceneId owner, std::function<void()> changed);

 private:
  using Key = std::pair<SceneId, std::string>;

  struct Roll {
    std::map<SceneId, const Listing*> listings;  // In own_ or remote_.
    Members members;                             // Null until it is asked for after a change.
  };

  void Index(const Listing& listing);
  void Unindex(const Listing& listing);
  void Changed();

  std::mutex mutex_;
  bool draining_ = false;
  std::map<Key, Listing> own_;
  std::map<Key, Listing> remote_;
  std::map<std::string, Roll, std::less<>> groups_;  // None is empty.
  std::set<NodeId> draining_nodes_;
  std::atomic<bool> any_node_draining_ = false;
  std::map<SceneId, std::function<void()>> watchers_;
};

}  // namespace troupe::kernel
