#include "host.h"

#include <troupe/flow/combinators.h>

#include <algorithm>
#include <atomic>

#include "runtime.h"

namespace troupe::entities {
namespace {

struct ListedHosts {
  std::atomic<bool> any = false;  // On this node, ever.
};

class YieldWait final : public FlowWait<void> {
 public:
  explicit YieldWait(FlowWorld& world) : world_(world) {}

 private:
  void Begin() override {
    world_.Post([self = self_] {
      if (*self != nullptr) (*self)->Resolve();
    });
  }
  void Abandon() noexcept override { *self_ = nullptr; }
  std::string Describe() const override { return "the next flush"; }

  FlowWorld& world_;
  std::shared_ptr<YieldWait*> self_ = std::make_shared<YieldWait*>(this);
};

}  // namespace

Host::Host(kernel::SceneCore& core) : core(core), scene(core.facade), last_number_(scene.Random() >> 32U) {
  scene.OnStop([this] { return Stop(); });
  FlowRoot::Start(core.world, Never(), "Entities");
}

Host& Host::Of(kernel::SceneCore& core) {
  if (Host* host = core.objects.Find<Host>()) return *host;
  return core.objects.Emplace<Host>(core);
}

void Host::Serve() {
  ServeLetters(*this);
  ServeLookUps(*this);
  ServeOffers(*this);
  ServeLandings(*this);
  memory.Serve();
  deadlocks.Serve();
  scene.OnInternal([](const Caller&, const Nudge&) { return Done(); });
  scene.OnDrain([this] { return Evacuate(*this); });
}

// Other nodes read this one's ledger through a member of the group. Joining costs a write to etcd, so a Scene that is
// not listed joins only while there is no other.
void Host::StandForNode() const {
  const SceneGroup hosts = scene.Scenes(kEveryHost);
  if (std::ranges::none_of(hosts.All(), [this](Address host) { return host.Node() == Self().Node(); })) hosts.Join();
}

Kind& Host::AddKind(const std::string& name, HostOptions options) {
  if (kinds_.contains(name)) throw FlowMisuse(fmt::format("'{}' already hosts the kind '{}'", scene.Name(), name));
  const bool first = kinds_.empty();
  if (first) Serve();
  Kind& kind = *(kinds_[name] = std::make_unique<Kind>(*this, name));
  ServeGuests(kind);
  ListedHosts& listed = core.runtime.Shared<ListedHosts>();
  if (options.listed && core.lifecycle.parent == 0) {
    scene.Scenes(kEveryHost).Join();
    scene.Scenes(GroupOf(name)).Join();
    listed.any = true;
  } else if (first) {
    StandForNode();
    // Only where it may be needed, since it wakes this Scene for each other that opens.
    if (!listed.any) scene.OnScenesChanged([this] { StandForNode(); });
  }
  return kind;
}

Kind* Host::FindKind(std::string_view name) const {
  const auto found = kinds_.find(name);
  return found != kinds_.end() ? found->second.get() : nullptr;
}

Kind& Host::RequireKind(const EntityKind& kind) const {
  if (Kind* found = FindKind(kind.Name())) return *found;
  throw FlowMisuse(fmt::format("'{}' does not host the kind '{}': call Entities::Host", scene.Name(), kind.Name()));
}

RpcError Host::NotHosted(const EntityId& id) const {
  return RpcError::OfCall(
      {Code::kFailedPrecondition, fmt::format("'{}' does not host the kind '{}'", scene.Name(), id.Kind())});
}

Resident* Host::Find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

Resident* Host::FindByKey(uint64_t key) const {
  const auto found = by_key_.find(key);
  return found != by_key_.end() ? found->second.get() : nullptr;
}

std::vector<ResidentPtr> Host::Residents() const {
  std::vector<ResidentPtr> residents;
  residents.reserve(by_key_.size());
  for (const auto& [key, resident] : by_key_) residents.push_back(resident);
  return residents;
}

EntityId Host::NewId(const Kind& kind) { return GeneratedId(kind.name, Self(), ++last_number_); }

ResidentPtr Host::Add(Kind& kind, EntityId id) {
  auto resident = std::make_shared<Resident>(kind, std::move(id), nullptr);
  by_id_.emplace(resident->id.Text(), resident.get());
  by_key_.emplace(resident->key, resident);
  return resident;
}

void Host::Admit(Resident& resident, Arrival how) {
  resident.phase = Phase::kLive;
  resident.last_used = core.worker.Now();
  if (Keeper* keeper = resident.kind.keeper.get()) {
    try {
      keeper->Arrived(resident.Handle(), how, std::exchange(resident.note, {}));
    } catch (...) {
      kernel::LogException(std::current_exception(), "Keeper::Arrived");
    }
  }
  resident.Arrive(how);
  AttachGuests(resident);
  Resume(resident);
}

void Host::Resume(Resident& resident) {
  resident.turns.Reconsider();
  resident.changed.Emit();
  changed.Emit();
  if (resident.evicted || stopping) Depart(resident, resident.evicted ? Departure::kEvicted : Departure::kSceneClosed);
}

void Host::Remove(Resident& resident, Ownership forward) {
  const ResidentPtr keep = resident.shared_from_this();
  if (!resident.kind.keeper) memory.Forget(resident);
  by_id_.erase(resident.id.Text());
  by_key_.erase(resident.key);
  resident.forward = forward;
  resident.Dissolve();
  RpcError error =
      IsOwned(forward) ? RpcError::OfCall({Code::kMoved, resident.id.Text() + " has moved"}) : Gone(resident.id);
  resident.turns.Close({std::move(error), true, forward});
  resident.changed.Emit();
  changed.Emit();
}

void Host::Start(FlowTask<> task) {
  if (!core.Destroyed()) kernel::StartFlow(core, flows_, std::move(task), {"Entities"});
}

FlowTask<> Host::Sleep(Duration duration) const {
  return Delay(std::max(duration, Duration::zero()), core.world.UnscaledClock());
}

FlowTask<> Host::BackOff(int failures) const {
  const uint64_t least = uint64_t{10} << static_cast<unsigned>(std::clamp(failures, 0, 6));
  return Sleep(std::chrono::milliseconds(least + (scene.Random() % least)));
}

FlowTask<> Host::Yield() const { return MakeWait<YieldWait>(core.world); }

Duration Host::CallTimeout() const { return core.runtime.config.call_timeout; }

FlowTask<> Host::Stop() {
  stopping = true;
  for (const ResidentPtr& resident : Residents()) {
    if (resident->Serving()) Depart(*resident, Departure::kSceneClosed);
    resident->changed.Emit();
  }
  while (!by_key_.empty()) co_await changed.Next();
  co_await Race(Deliveries(), Sleep(core.runtime.config.shutdown_timeout / 32));
}

FlowTask<> Host::Deliveries() {
  while (courier.Undelivered() != 0) co_await changed.Next();
}

void Host::OnCanceled() {
  stopping = true;
  for (const ResidentPtr& resident : Residents()) Remove(*resident);
  courier.Clear();
}

}  // namespace troupe::entities
