#include "runtime.h"

#include <google/protobuf/descriptor.h>
#include <troupe/server/settings.h>

#include "cpus.h"
#include "crash_silence.h"
#include "protobuf_log.h"

namespace troupe::kernel {
namespace {

// Fills in the settings that are left to the machine.
Config Fitted(Config config, const net::Platform& platform, Runtime::Role role) {
  Validate(config);
  const std::optional<net::Capacity> simulated = platform.Simulated();
  const size_t cpus = simulated ? simulated->cpus : UsableCpus();
  const auto fill = [](size_t& setting, size_t value) { setting = setting != 0 ? setting : value; };
  // One network thread keeps about three Scene threads busy.
  fill(config.network_threads, role == Runtime::Role::kClient ? 1 : std::max<size_t>(1, cpus / 4));
  fill(config.pool_threads, cpus);
  fill(config.offload_threads, std::max<size_t>(4, cpus));  // Blocking work mostly waits.
  if (simulated) fill(config.limits.connections, simulated->connections);
  return config;
}

}  // namespace

Runtime::Runtime(const Config& config, net::Platform& platform, Role role, SceneIds ids)
    : config(Fitted(config, platform, role)),
      platform(platform),
      ids(std::move(ids)),
      activity([this] { host_->Wake(); }),
      role_(role),
      network_(std::make_unique<net::Network>(platform, this->config.limits,
                                              TransportConfig{config.tls, config.proxy, config.websocket},
                                              this->config.network_threads, [this] { host_->Wake(); })),
      host_(std::make_unique<Worker>(*this, "")),
      pool_size_(this->config.pool_threads) {
  RouteProtobufLogs();
}

Runtime::~Runtime() {
  // A Scene that was stuck may have got free since Shutdown gave up on it, and has yet to close.
  if (!Scenes().empty()) host_->RunUntil([this] { return Scenes().empty(); }, kNever);
  for (const auto& worker : workers_) worker->Join();
  network_.reset();
}

void Runtime::AddScenes(std::vector<ScenePlan> plans, const SceneCore* parent) {
  const std::scoped_lock lock(mutex_);
  Check(plans);
  std::vector<std::unique_ptr<SceneCore>> made;
  std::vector<Listing> listings;
  for (ScenePlan& plan : plans) {
    if (plan.listed) listings.push_back({plan.id, plan.name, true});
    if (!plan.options.group.empty()) listings.push_back({plan.id, plan.options.group, false});
    Worker& worker = parent != nullptr ? parent->worker : WorkerFor(plan);
    SceneId family = &worker == host_.get() ? 0 : plan.id;
    if (parent != nullptr) {
      family = parent->family;
      plan.options.tick_rate = 1 / parent->TickSeconds();
    }
    made.push_back(std::make_unique<SceneCore>(*this, worker, std::move(plan), family));
  }
  for (const auto& scene : made) {
    Mailbox::Open(scene->mailbox, *scene);
    names_.emplace(scene->mailbox->name, scene->Id());
    scenes_.emplace(scene->Id(), scene->mailbox);
    if (phase_ != Phase::kRunning) Tell(*scene->mailbox, phase_);
  }
  for (const Listing& listing : listings) roster.Add(listing.scene, listing.group, listing.is_name);
  for (auto& scene : made) {
    Worker& worker = scene->worker;
    worker.Adopt(std::move(scene));
  }
}

void Runtime::AddScene(ScenePlan plan, const SceneCore* parent) {
  std::vector<ScenePlan> plans;
  plans.push_back(std::move(plan));
  AddScenes(std::move(plans), parent);
}

void Runtime::Check(const std::vector<ScenePlan>& plans) const {
  if (phase_ == Phase::kClosed) throw RpcError::OfCall(net::ShuttingDown());
  std::set<std::string_view> names;
  for (const ScenePlan& plan : plans) {
    if (plan.name.empty()) throw RpcError::OfCall({Code::kInvalidArgument, "a Scene needs a name"});
    if (names_.contains(plan.name) || !names.insert(plan.name).second) {
      throw RpcError::OfCall({Code::kAlreadyExists, fmt::format("there is already a Scene named '{}'", plan.name)});
    }
    if (plan.options.tick_rate == 0) continue;
    Config own = config;
    own.tick_rate = plan.options.tick_rate;
    Validate(own);
  }
}

Address Runtime::AddPooledScene(ScenePlan plan) {
  const Address address(plan.id);
  plan.options.placement = Placement::kPool;
  plan.setup = [setup = std::move(plan.setup)](Scene& scene) mutable {
    try {
      setup(scene);
    } catch (...) {
      LogException(std::current_exception(), "the Scene's setup");
      scene.Close();
    }
  };
  AddScene(std::move(plan));
  return address;
}

Worker& Runtime::WorkerFor(const ScenePlan& plan) {
  const auto start = [this](std::string name) {
    return workers_.emplace_back(std::make_unique<Worker>(*this, std::move(name))).get();
  };
  if (plan.options.placement == Placement::kHost) return *host_;
  if (plan.options.placement == Placement::kOwnThread) return *start(plan.name);
  if (pool_.size() < pool_size_) pool_.push_back(start("pool-" + std::to_string(pool_.size())));
  return *pool_[next_in_pool_++ % pool_size_];
}

void Runtime::FreeName(const Mailbox& scene) {
  const std::scoped_lock lock(mutex_);
  roster.Remove(scene.id);
  const auto found = names_.find(scene.name);
  if (found != names_.end() && found->second == scene.id) names_.erase(found);
}

bool Runtime::HasName(const Mailbox& scene) {
  const std::scoped_lock lock(mutex_);
  const auto found = names_.find(scene.name);
  return found != names_.end() && found->second == scene.id;
}

Address Runtime::Find(std::string_view name) {
  SceneId own = 0;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = names_.find(name); found != names_.end()) own = found->second;
  }
  if (!remote || (own != 0 && !drain.Begun())) return Address(own);
  // The less the better: whether it is out of reach, and then whether it is draining.
  std::pair best_rank(own == 0, true);
  SceneId best = own;
  const Roster::Members members = roster.Group(name);
  for (const Listing& member : *members) {
    if (!member.is_name || NodeOf(member.scene) == remote->self) continue;
    const std::pair rank(!Reaches(member.scene), member.draining);
    if (best != 0 && rank >= best_rank) continue;
    best = member.scene;
    best_rank = rank;
  }
  return Address(best);
}

bool Runtime::Reaches(SceneId scene) const {
  return !remote || NodeOf(scene) == remote->self || remote->Reaches(NodeOf(scene));
}

void Runtime::Forget(const Mailbox& scene) {
  FreeName(scene);
  const std::scoped_lock lock(mutex_);
  scenes_.erase(scene.id);
  if (scenes_.empty()) host_->Wake();
}

void Runtime::SetRemote(std::shared_ptr<Remote> cluster) {
  remote = std::move(cluster);
  network_->SetRelay(*remote);
  host_->outbox.AddRelayLane();
  host_->mail.remote = remote.get();
  logins.RankByWallClock(platform);
  if (!platform.Simulated()) Remote::SetOfProcess(remote);
}

TypeId Runtime::RegisterType(const google::protobuf::Descriptor& type) {
  const TypeId id = TypeIdOf(type);
  const std::scoped_lock lock(mutex_);
  const google::protobuf::Descriptor* known = types_.try_emplace(id, &type).first->second;
  if (known == &type) return id;
  throw StartupError(
      fmt::format("{} and {} have the same type id, {:#010x}: give one of them another with "
                  "option (troupe.type_id)",
                  known->full_name(), type.full_name(), id));
}

std::vector<std::shared_ptr<Mailbox>> Runtime::Scenes() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Mailbox>> scenes;
  scenes.reserve(scenes_.size());
  for (const auto& [id, mailbox] : scenes_) scenes.push_back(mailbox);
  return scenes;
}

std::vector<Worker*> Runtime::Workers() {
  const std::scoped_lock lock(mutex_);
  std::vector<Worker*> workers = {host_.get()};
  for (const auto& worker : workers_) workers.push_back(worker.get());
  return workers;
}

// A Scene counts as busy from the moment that it is told until it has answered.
void Runtime::Tell(Mailbox& scene, Phase phase) {
  activity.Add(1, 0);
  if (!scene.Post([phase](SceneCore& told) { told.lifecycle.RequestPhase(phase); })) activity.Add(-1, 0);
}

void Runtime::Announce(Phase phase) {
  const std::scoped_lock lock(mutex_);
  phase_ = phase;
  for (const auto& [id, mailbox] : scenes_) Tell(*mailbox, phase);
}

bool Runtime::Shutdown(Phase first) {
  constexpr std::chrono::seconds kLastWords(1);
  if (platform.Crashed()) {
    const CrashSilence silence(platform);
    phase_ = Phase::kClosed;
    for (Worker* worker : Workers()) worker->Abandon();
    return false;
  }
  const Instant start = platform.Now();
  if (remote) remote->OnShutdown();
  activity.Watch();
  network_->BeginShutdown();
  for (const Phase phase : {Phase::kDraining, Phase::kCancelling, Phase::kStopping}) {
    if (phase < first) continue;
    Announce(phase);
    host_->RunUntil([&] { return phase == Phase::kDraining ? activity.NoBusyScene() : activity.Quiet(); },
                    EndOf(phase, start, config.shutdown_timeout));
  }
  Announce(Phase::kClosed);
  const Instant deadline = After(start, config.shutdown_timeout);
  const auto none_left = [this] {
    const std::scoped_lock lock(mutex_);
    return scenes_.empty();
  };
  if (!host_->RunUntil(none_left, std::max(deadline, platform.Now() + kLastWords))) {
    for (const auto& scene : Scenes()) spdlog::error("the Scene '{}' is stuck, and did not close", scene->name);
    return false;
  }
  network_->AbandonDials();
  // A client's last messages matter as much as any; a server has already waited for its answers to be written.
  const Instant linger = IsClient() || platform.Now() >= deadline ? deadline : platform.Now() + kLastWords;
  host_->RunUntil([this] { return network_->Idle(); },
                  std::max(linger, platform.Now() + std::chrono::milliseconds(100)));
  return !cut_off_;
}

}  // namespace troupe::kernel
