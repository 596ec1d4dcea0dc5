#pragma once

#include <troupe/entity/entities.h>
#include <troupe/flow/root.h>

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "courier.h"
#include "deadlocks.h"
#include "memory_directory.h"
#include "resident.h"
#include "scene_core.h"

namespace troupe::entities {

// The entities of one Scene, and its means of reaching others.
class Host final : private FlowRoot<void> {
 public:
  explicit Host(kernel::SceneCore& core);

  static Host& Of(kernel::SceneCore& core);

  Kind& AddKind(const std::string& name, HostOptions options);
  Kind* FindKind(std::string_view name) const;
  Kind& RequireKind(const EntityKind& kind) const;
  RpcError NotHosted(const EntityId& id) const;

  // An entity that is no child, in any phase.
  Resident* Find(const std::string& id) const;
  Resident* FindByKey(uint64_t key) const;
  // Oldest first.
  std::vector<ResidentPtr> Residents() const;

  EntityId NewId(const Kind& kind);
  ResidentPtr Add(Kind& kind, EntityId id);
  // Starts or resumes its life here.
  void Admit(Resident& resident, Arrival how);
  // Lets its turns start again, or sends it off if it may not stay.
  void Resume(Resident& resident);
  // Turns away what waits for it. `forward` is where it went, if that is known.
  void Remove(Resident& resident, Ownership forward = {});

  // Starts a flow that ends with the Scene, which does not wait for it.
  void Start(FlowTask<> task);
  // Waits on a clock that the game cannot pause.
  FlowTask<> Sleep(Duration duration) const;
  // A wait that grows with `failures`, up to about a second.
  FlowTask<> BackOff(int failures) const;
  // Resumes once whatever called has returned.
  FlowTask<> Yield() const;
  Duration CallTimeout() const;
  Address Self() const { return Address(core.Id()); }

  kernel::SceneCore& core;
  Scene& scene;
  Entities facade{*this};
  MemoryDirectory memory{*this};
  Courier courier{*this};
  Deadlocks deadlocks{*this};
  Signal<> changed;  // An entity has gone or arrived, or the courier has run out of messages.
  // Each transfer whose verdict or sessions are still on their way holds a copy.
  const std::shared_ptr<void> loose_ends = std::make_shared<char>();
  uint64_t bounces = 0;
  bool evacuated = false;
  bool stopping = false;

 private:
  void Serve();
  void StandForNode() const;
  FlowTask<> Stop();
  FlowTask<> Deliveries();

  // The root waits for ever, so it is cancelled just when the Scene is destroyed.
  void OnCanceled() override;
  void OnValue() override {}
  void OnError(std::exception_ptr /*error*/, std::string_view /*path*/) override {}

  std::map<std::string, std::unique_ptr<Kind>, std::less<>> kinds_;
  std::unordered_map<std::string, Resident*> by_id_;
  std::map<uint64_t, ResidentPtr> by_key_;
  kernel::List<kernel::Job> flows_;
  uint64_t last_number_;
};

// handlers.cpp
void ServeLetters(Host& host);
void ServeClients(std::unique_ptr<KindHandler> handler, HandlerOptions options);

// guests.cpp
struct Seat {
  Entity entity;
  Resident* resident = nullptr;
  kernel::Lifecycle::Reprieve moving;  // A Scene that began to close would drop the messages that the move returns.
  std::shared_ptr<void> loose_end;
};
void ServeGuests(Kind& kind);
void ApplyHolds(Resident& resident);
void AttachGuests(Resident& resident);
void DetachGuests(Resident& resident, Departure why);
// Sends the guests of an entity that is about to go after it, or releases them.
void DismissGuests(Resident& resident, Ownership forward);
FlowTask<> Attach(EntityId id, Session session, Address place);

// locator.cpp
void ServeLookUps(Host& host);
FlowTask<Result<Ownership>> Resolve(Host& host, EntityId id, bool create = false, Address place = {},
                                    bool placed = false);

// arrival.cpp
void ServeOffers(Host& host);
// Something has shown that the directory named this Scene at `epoch`.
void Prove(Resident& resident, uint64_t epoch);

// departure.cpp
void ServeLandings(Host& host);
Result<> Depart(Resident& resident, Departure why, Address target = {});
// Repeats a hand-over until its outcome is known.
FlowTask<Ownership> Settle(Kind& kind, EntityId id, Ownership from, Address to);
FlowTask<> Evacuate(Host& host);

}  // namespace troupe::entities
