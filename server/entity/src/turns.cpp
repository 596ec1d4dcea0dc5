#include "turns.h"

#include <algorithm>

#include "host.h"

namespace troupe::entities {
namespace {

using MaybeLock = std::optional<EntityLock>;

// The turn behind an EntityLock. It belongs to its wait until it is granted.
class LockTurn final : public Turn {
 public:
  LockTurn(FlowWait<MaybeLock>& wait, std::unique_ptr<LockTurn>& owner) : wait_(wait), owner_(owner) {}

 private:
  void Grant() override { wait_.Resolve(EntityLock(owner_.release())); }
  void Deny(const Denial& denial) override {
    source == Source::kLock ? wait_.Fail(std::make_exception_ptr(denial.error)) : wait_.Resolve(std::nullopt);
  }

  FlowWait<MaybeLock>& wait_;
  std::unique_ptr<LockTurn>& owner_;
};

// A job that has locked before still has the ended turn in its chain.
void DropEndedTurns(const Host& host, std::string& bytes) {
  const Chain chain(bytes);
  std::string kept;
  for (size_t index = 0; index < chain.Size(); ++index) {
    const Link link = chain[index];
    Resident* resident = host.FindByKey(link.entity);
    if (link.scene != host.core.Id() || (resident != nullptr && resident->turns.FindRunning(link.turn) != nullptr)) {
      Chain::Append(kept, link);
    }
  }
  bytes = std::move(kept);
}

class LockWait final : public FlowWait<MaybeLock> {
 public:
  LockWait(ResidentPtr resident, Turn::Source source) : resident_(std::move(resident)), source_(source) {}

 private:
  void Begin() override {
    const bool is_games = source_ == Turn::Source::kLock;
    if (resident_->gone && !is_games) return Resolve(std::nullopt);
    if (resident_->gone) throw Gone(resident_->id);
    if (is_games && !resident_->Serving()) throw Transferring(resident_->id);
    turn_ = std::make_unique<LockTurn>(*this, turn_);
    turn_->source = source_;
    turn_->job = is_games ? static_cast<const kernel::Job*>(CurrentFlowContext()) : nullptr;
    if (turn_->job != nullptr) {
      DropEndedTurns(resident_->host, turn_->job->chain);
      turn_->callers = turn_->job->chain;
    }
    resident_->turns.Admit(*turn_);
  }
  void Abandon() noexcept override {
    if (turn_) Turns::End(*turn_);
  }
  std::string Describe() const override { return "the lock of " + resident_->id.Text(); }

  ResidentPtr resident_;
  Turn::Source source_;
  std::unique_ptr<LockTurn> turn_;
};

}  // namespace

FlowTask<MaybeLock> Turns::Take(Turn::Source source) {
  return MakeWait<LockWait>(resident_.shared_from_this(), source);
}

void Turns::Admit(Turn& turn) {
  Host& host = resident_.host;
  turn.entity = resident_.Handle();
  turn.link = {host.core.NextSerial(), host.core.Id(), resident_.key};
  const bool nested = IsNested(turn);
  // A client's message has done its waiting in the session's queue.
  const bool passes =
      waiting_.empty() || nested || turn.source == Turn::Source::kClient || (!turn.exclusive && !concurrent_waiting_);
  if (passes && MayStart(turn)) return Start(turn);
  (nested ? nested_ : waiting_).push_back(turn);
  concurrent_waiting_ |= !turn.exclusive;
  if (!turn.callers.empty()) host.deadlocks.Watch(turn);
  ApplyHolds(resident_);
}

bool Turns::IsNested(const Turn& turn) const {
  const Chain callers(turn.callers);
  return callers.Size() != 0 && std::ranges::any_of(running_, [&](const Turn& t) { return callers.Has(t.link); });
}

bool Turns::Blocks(const Turn& running, const Turn& turn) const {
  return running.exclusive && turn.exclusive && !Chain(turn.callers).Has(running.link);
}

bool Turns::MayStart(const Turn& turn) const {
  if (resident_.phase != Phase::kLive && (resident_.phase != Phase::kLeaving || !IsNested(turn))) return false;
  if (!Locked() || !turn.exclusive) return true;
  return std::ranges::none_of(running_, [&](const Turn& running) { return Blocks(running, turn); });
}

void Turns::Start(Turn& turn) {
  if (turn.is_linked()) resident_.host.deadlocks.Forget(turn);
  turn.unlink();
  running_.push_back(turn);
  turn.running = true;
  exclusive_ += turn.exclusive ? 1 : 0;
  if (turn.exclusive && turn.source == Turn::Source::kClient) guests_first_ = false;
  if (turn.job != nullptr) Chain::Append(turn.job->chain, turn.link);
  const Turn* const outer = std::exchange(starting_, &turn);
  turn.Grant();
  starting_ = outer;
  ApplyHolds(resident_);
}

void Turns::End(Turn& turn) {
  const Entity entity = std::exchange(turn.entity, {});
  const bool ran = std::exchange(turn.running, false);
  turn.unlink();
  turn.probed.clear();
  if (!entity) return;
  Resident& resident = entity.Resident();
  Turns& turns = resident.turns;
  if (!ran) {
    resident.host.deadlocks.Forget(turn);
    ++turns.withdrawals_;
  }
  turns.exclusive_ -= ran && turn.exclusive ? 1 : 0;
  turns.Ended(turn.source, ran && turn.exclusive && turns.starting_ != &turn);
}

void Turns::Ended(Turn::Source source, bool kept_guests_waiting) {
  Host& host = resident_.host;
  if (host.core.Destroyed()) return;
  if (source == Turn::Source::kLetter || source == Turn::Source::kClient) resident_.last_used = host.core.worker.Now();
  if (resident_.phase == Phase::kLeaving) resident_.changed.Emit();
  // Clients and the queue take turns, so that neither starves the other.
  if (kept_guests_waiting && source != Turn::Source::kClient && !Locked() && !waiting_.empty() &&
      !resident_.guests.empty() && !std::exchange(guests_first_, true)) {
    host.Start(LetGuestsIn(resident_.shared_from_this()));
  }
  Reconsider();
}

FlowTask<> Turns::LetGuestsIn(ResidentPtr resident) {
  (void)co_await resident->host.Self().TryCall<Done>(Nudge());
  if (resident->gone) co_return;
  resident->turns.guests_first_ = false;
  resident->turns.Reconsider();
}

void Turns::Deny(Turn& turn, const Denial& denial) {
  End(turn);
  turn.Deny(denial);
}

void Turns::Reconsider() {
  if (AnyWaiting()) Schedule();
  ApplyHolds(resident_);
}

// Handlers start from the top of the stack, and never inside the code that freed the lock.
void Turns::Schedule() {
  if (std::exchange(scheduled_, true)) return;
  resident_.host.core.world.Post([resident = resident_.shared_from_this()] {
    if (!resident->gone) resident->turns.StartWaiting();
  });
}

void Turns::StartWaiting() {
  scheduled_ = false;
  const auto try_each = [this](kernel::List<Turn>& turns, bool exclusive_too) {
    for (auto next = turns.begin(); next != turns.end();) {
      Turn& turn = *next++;
      if ((turn.exclusive && !exclusive_too) || !MayStart(turn)) continue;
      const uint64_t before = withdrawals_;
      Start(turn);
      if (withdrawals_ != before) next = turns.begin();  // It may have withdrawn the next.
    }
  };
  try_each(nested_, true);
  while (!guests_first_ && !waiting_.empty() && MayStart(waiting_.front())) Start(waiting_.front());
  if (concurrent_waiting_ && resident_.phase == Phase::kLive) {
    try_each(waiting_, false);
    concurrent_waiting_ = resident_.phase != Phase::kLive;
  }
  ApplyHolds(resident_);
}

void Turns::DenyLocks(const Denial& denial) {
  for (kernel::List<Turn>* turns : {&nested_, &waiting_}) {
    for (auto next = turns->begin(); next != turns->end();) {
      Turn& turn = *next++;
      if (turn.source == Turn::Source::kLock) Deny(turn, denial);
    }
  }
}

void Turns::Close(const Denial& denial) {
  running_.clear();
  for (kernel::List<Turn>* turns : {&nested_, &waiting_}) {
    while (!turns->empty()) {
      resident_.host.deadlocks.Forget(turns->front());
      Deny(turns->front(), denial);
    }
  }
}

void Turns::InterruptAll() {
  std::vector<uint64_t> serials;
  for (const Turn& turn : running_) serials.push_back(turn.link.turn);
  for (const uint64_t serial : serials) {
    if (Turn* turn = FindRunning(serial)) turn->Interrupt();
  }
}

Turn* Turns::FindRunning(uint64_t serial) {
  const auto found = std::ranges::find_if(running_, [&](const Turn& turn) { return turn.link.turn == serial; });
  return found != running_.end() ? &*found : nullptr;
}

std::vector<Turn*> Turns::BlockedBy(const Turn& running) {
  std::vector<Turn*> blocked;
  for (Turn& turn : nested_) {
    if (Blocks(running, turn)) blocked.push_back(&turn);
  }
  for (Turn& turn : waiting_) {
    if (Blocks(running, turn) || resident_.phase == Phase::kLeaving) blocked.push_back(&turn);
  }
  return blocked;
}

}  // namespace troupe::entities

void troupe::EntityLock::Unlock::operator()(entities::Turn* turn) const {
  const std::unique_ptr<entities::Turn> owned(turn);
  entities::Turns::End(*turn);
}
