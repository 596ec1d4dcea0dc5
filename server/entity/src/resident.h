#pragma once

#include <troupe/entity/keeper.h>
#include <troupe/flow/signal.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "common.h"
#include "turns.h"

namespace troupe::entities {

class Host;
class HandlerRun;

// One hook of a kind, however many functions were added to it.
template <class... Args>
class Hooks {
 public:
  explicit Hooks(std::string_view name) : name_(name) {}

  void Add(UniqueFunction<void(Args...)> hook) { hooks_.push_back(std::move(hook)); }
  bool Empty() const { return hooks_.empty(); }
  void operator()(const std::remove_reference_t<Args>&... args) const {
    for (const auto& hook : hooks_) {
      try {
        hook(args...);
      } catch (...) {
        kernel::LogException(std::current_exception(), name_);
      }
    }
  }

 private:
  std::string_view name_;
  std::list<UniqueFunction<void(Args...)>> hooks_;
};

// A handler of a kind, and the runs of it that are free for use.
struct KindHandler {
  KindHandler(Kind& kind, std::unique_ptr<kernel::Handler> handler, HandlerOptions options, bool suspends);
  ~KindHandler();

  Kind& kind;
  const std::unique_ptr<kernel::Handler> handler;
  const TypeId response;
  const bool exclusive;
  const bool suspends;
  std::vector<std::unique_ptr<HandlerRun>> spare;
};

// One kind in one Scene.
struct Kind {
  Kind(Host& host, std::string name);

  Directory& Owners() const;

  Host& host;
  const std::string name;
  Service& service;
  KindSetup setup{*this};
  std::function<void(KindSetup&)> definition;  // What it captured lasts as long as the handlers.
  std::unique_ptr<Keeper> keeper;
  boost::unordered_flat_map<TypeId, std::unique_ptr<KindHandler>> internal_handlers;
  const Entity* served = nullptr;
  std::vector<Resident*> present;  // Between OnArrive and OnLeave.

  Hooks<Entity> on_create{"OnCreate"};
  Hooks<Entity> on_destroy{"OnDestroy"};
  Hooks<Entity, Arrival> on_arrive{"OnArrive"};
  Hooks<Entity, Departure> on_leave{"OnLeave"};
  Hooks<Entity, double> on_update{"OnUpdate"};
  Hooks<Entity, const RpcError&> on_transfer_failed{"OnTransferFailed"};
  Hooks<Entity, Session> on_attach{"OnAttach"};
  Hooks<Entity, Session, const Status&> on_detach{"OnDetach"};
  Hooks<Entity, Session> on_drop{"OnDrop"};
  Hooks<Entity, Session> on_resume{"OnResume"};
  Hooks<Entity> on_abandoned{"OnAbandoned"};
  UniqueFunction<Address(Entity)> choose_refuge;
};

enum class Phase : uint8_t {
  kLoading,  // Being claimed and filled.
  kStaged,   // A copy that was offered, and may not be this Scene's.
  kLive,
  kLeaving,  // Only the running turns, and those that they await, go on.
  kFrozen,   // Nothing of the game's runs.
};

struct Component {
  const void* key;
  Entity::Owned object;
  bool is_message;
};

struct Guest {
  Session session;
  HoldMode held = HoldMode::kNone;
  bool attached = false;
  bool ended = false;
};

// One stay of an entity in a Scene. The Host, or its parent, keeps it until it is `gone`; after that only `id`, `key`,
// `failure` and `forward` mean anything, and the Host may have gone too.
struct Resident : std::enable_shared_from_this<Resident> {
  Resident(Kind& kind, EntityId id, Resident* parent);

  Entity Handle() { return Entity(shared_from_this()); }
  Ownership Owned() const;
  bool Serving() const { return !gone && (root.phase == Phase::kLive || root.phase == Phase::kLeaving); }

  // Runs the hooks of this entity and its children.
  void Arrive(Arrival how);
  void Leave(Departure why);
  // Frees it and its children, and makes every handle stale.
  void Dissolve();

  Result<> Run(FlowTask<> task);
  // Cancels the flows of this entity and its children, and waits for them to end.
  FlowTask<> EndFlows();

  Resident& AddChild(Kind& child_kind, EntityId child_id);
  void DestroyChild();

  Host& host;
  Kind& kind;
  const EntityId id;
  const uint64_t key;
  Resident* const parent;
  Resident& root;
  bool gone = false;
  bool fresh = false;           // It is owed OnCreate.
  bool doomed = false;          // A child that is about to be destroyed.
  std::optional<size_t> place;  // In kind.present.
  std::vector<Component> components;
  std::vector<EntitySnapshot::Component> unknown_components;
  std::vector<std::shared_ptr<Resident>> children;
  kernel::List<kernel::Job> flows;

  // The rest is the root's.
  Phase phase = Phase::kLoading;
  Departure departure = Departure::kDestroyed;  // While it is leaving or frozen.
  bool evicted = false;
  uint64_t first_epoch = 0;  // A letter with a lower one was meant for an earlier stay.
  uint64_t epoch = 0;
  uint64_t revision = 0;
  uint64_t vigil = 0;  // Only the latest wait for a session may end in OnAbandoned.
  Instant last_used;
  std::string note;
  std::optional<RpcError> failure;  // Why it did not load.
  Ownership forward;                // Where it went, if that is known.
  Address source;  // Where it came from, for as long as that Scene may be holding its sessions for want of the outcome.
  Turns turns{*this};
  std::vector<Guest> guests;
  std::optional<HoldMode> held;  // What every guest has been told.
  Signal<> changed;              // The phase has, or a turn or flow has ended that someone may be waiting for.
};

using ResidentPtr = std::shared_ptr<Resident>;

}  // namespace troupe::entities
