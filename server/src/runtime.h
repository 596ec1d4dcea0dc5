#pragma once

#include <troupe/net/network.h>
#include <troupe/server/config.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "activity.h"
#include "drain.h"
#include "logins.h"
#include "offload_pool.h"
#include "remote.h"
#include "roster.h"
#include "scene_core.h"
#include "scene_ids.h"
#include "watchdog.h"

namespace troupe::kernel {

// What the Scenes of one Server or Client share: settings, threads, names and types. Any thread may call it, except
// that Shutdown and the destructor belong to the host's.
class Runtime {
 public:
  enum class Role : uint8_t { kServer, kClient };

  // Throws StartupError for a bad config.
  Runtime(const Config& config, net::Platform& platform, Role role, SceneIds ids = {});
  // Waits for every thread, so Shutdown comes first.
  ~Runtime();

  // Each throws RpcError, and adds nothing, if a name is taken. A plan's setup must not throw. All the Scenes exist
  // before any is set up, so that a setup can send to the others.
  void AddScenes(std::vector<ScenePlan> plans, const SceneCore* parent = nullptr);
  void AddScene(ScenePlan plan, const SceneCore* parent = nullptr);
  // For a running Server: a setup that throws is logged, and closes its Scene.
  Address AddPooledScene(ScenePlan plan);
  void FreeName(const Mailbox& scene);
  // False once the Scene has been asked to close.
  bool HasName(const Mailbox& scene);
  Address Find(std::string_view name);
  // False while the link to that Scene's node is lost.
  bool Reaches(SceneId scene) const;
  void Forget(const Mailbox& scene);

  // Before any Scene is added.
  void SetRemote(std::shared_ptr<Remote> cluster);

  // Throws StartupError if another type has the same id.
  TypeId RegisterType(const google::protobuf::Descriptor& type);

  // Takes every Scene through the phases from `first`. False if work was cut off.
  bool Shutdown(Phase first);
  void NoteCutOff() { cut_off_ = true; }

  // Snapshots, oldest first. A Worker lasts as long as the Runtime.
  std::vector<std::shared_ptr<Mailbox>> Scenes();
  std::vector<Worker*> Workers();

  // The one T of this Runtime, made on first use. It outlives the Scenes, and guards itself.
  template <class T>
  T& Shared() {
    const std::scoped_lock lock(mutex_);
    T* found = shared_.Find<T>();
    return found != nullptr ? *found : shared_.Emplace<T>();
  }

  net::Network& Network() { return *network_; }
  Worker& Host() { return *host_; }
  kernel::Watchdog& Watchdog() { return watchdog_; }
  bool IsClient() const { return role_ == Role::kClient; }

  const Config config;  // With the thread counts filled in.
  net::Platform& platform;
  const SceneIds ids;
  Roster roster;
  std::shared_ptr<Remote> remote;  // Null with no cluster.
  Drain drain{*this};
  Activity activity;
  std::atomic<uint64_t> last_guest = uint64_t{1} << 63U;  // Above the ids of connections.
  Logins logins{config.several_logins_per_user};
  OffloadPool offload{platform, config.offload_threads, config.offload_queue};

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void Check(const std::vector<ScenePlan>& plans) const;
  Worker& WorkerFor(const ScenePlan& plan);
  void Announce(Phase phase);
  void Tell(Mailbox& scene, Phase phase);

  const Role role_;
  std::unique_ptr<net::Network> network_;
  std::unique_ptr<Worker> host_;
  std::atomic<bool> cut_off_ = false;

  std::mutex mutex_;
  TypeMap shared_;
  Phase phase_ = Phase::kRunning;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Worker*> pool_;
  size_t pool_size_;
  size_t next_in_pool_ = 0;
  std::map<SceneId, std::shared_ptr<Mailbox>> scenes_;
  std::unordered_map<std::string, SceneId, NameHash, std::equal_to<>> names_;
  std::unordered_map<TypeId, const google::protobuf::Descriptor*> types_;

  kernel::Watchdog watchdog_{*this};  // Last, since its thread reads the rest.
};

}  // namespace troupe::kernel
