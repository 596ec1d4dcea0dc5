#pragma once

#include <troupe/entity/directory.h>
#include <troupe/entity/entity.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chain.h"
#include "job.h"

namespace troupe::entities {

// Why a turn will not come.
struct Denial {
  RpcError error;
  bool elsewhere = false;  // The entity is no longer here, so a letter is sent on its way again.
  Ownership forward;
};

// A handler's or a flow's claim to run in an entity. After Turns::Admit it is granted or denied once, unless it is
// ended first. Either call may destroy it.
class Turn : public kernel::ListHook {
 public:
  enum class Source : uint8_t { kLetter, kClient, kLock, kFramework };

  virtual ~Turn() = default;
  virtual void Grant() = 0;
  virtual void Deny(const Denial& denial) = 0;
  // Cancels a running handler.
  virtual void Interrupt() {}

  Source source = Source::kLock;
  bool exclusive = true;
  const kernel::Job* job = nullptr;  // Its chain gains this turn when the turn starts.
  std::string callers;               // The chain that awaits it.
  Entity entity;                     // Set from Admit to End.
  Link link;
  bool running = false;
  std::map<Link, uint64_t> probed;  // The latest round of each Probe that has come to it.
};

// The lock of one entity: who runs, and who waits. A turn starts beside exclusive ones only if they all await it.
class Turns {
 public:
  explicit Turns(Resident& resident) : resident_(resident) {}

  void Admit(Turn& turn);
  // Ends a running turn, or withdraws a waiting one.
  static void End(Turn& turn);
  static void Deny(Turn& turn, const Denial& denial);

  // The framework's own lock. It waits through a transfer, and gives nothing if the entity goes.
  FlowTask<std::optional<EntityLock>> Take(Turn::Source source = Turn::Source::kFramework);

  bool Locked() const { return exclusive_ != 0; }
  bool Quiet() const { return running_.empty(); }
  bool AnyWaiting() const { return !waiting_.empty() || !nested_.empty(); }
  const kernel::List<Turn>& Running() const { return running_; }
  // Whether the guests' exclusive messages should stay in their own queues.
  bool HoldsGuests() const { return Locked() || (!waiting_.empty() && !guests_first_); }

  // After the entity's phase has changed.
  void Reconsider();
  void DenyLocks(const Denial& denial);
  // For an entity that has gone.
  void Close(const Denial& denial);
  void InterruptAll();

  Turn* FindRunning(uint64_t serial);
  // The waiting turns that cannot start before `running` has ended.
  std::vector<Turn*> BlockedBy(const Turn& running);

 private:
  bool IsNested(const Turn& turn) const;
  bool Blocks(const Turn& running, const Turn& turn) const;
  bool MayStart(const Turn& turn) const;
  void Start(Turn& turn);
  void Ended(Turn::Source source, bool kept_guests_waiting);
  void Schedule();
  void StartWaiting();
  static FlowTask<> LetGuestsIn(std::shared_ptr<Resident> resident);

  Resident& resident_;
  kernel::List<Turn> running_;
  kernel::List<Turn> waiting_;
  kernel::List<Turn> nested_;  // Waiting too, but a running turn awaits them, so they pass the rest.
  size_t exclusive_ = 0;
  uint64_t withdrawals_ = 0;  // Of waiting turns.
  const Turn* starting_ = nullptr;
  bool scheduled_ = false;
  bool concurrent_waiting_ = false;
  bool guests_first_ = false;
};

}  // namespace troupe::entities
