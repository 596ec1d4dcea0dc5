#include "deadlocks.h"

#include "host.h"

namespace troupe::entities {
namespace {

constexpr Duration kSoonest = std::chrono::milliseconds(50);
constexpr Duration kLatest = std::chrono::seconds(1);

}  // namespace

void Deadlocks::Serve() {
  host_.scene.OnInternal([this](const Caller&, const Probe& probe) { Receive(probe); });
}

void Deadlocks::Watch(Turn& turn) {
  const Instant now = host_.core.worker.Now();
  suspects_.emplace(turn.link.turn, Suspect{&turn, now, now + kSoonest});
  if (!std::exchange(patrolling_, true)) host_.Start(Patrol());
}

// Probes are repeated, since one may be lost or may come before the cycle has closed.
FlowTask<> Deadlocks::Patrol() {
  while (!suspects_.empty()) {
    co_await host_.Sleep(kSoonest);
    const Instant now = host_.core.worker.Now();
    for (auto& [serial, suspect] : suspects_) {
      if (suspect.due > now) continue;
      suspect.due = now + std::min(now - suspect.since, kLatest);
      Probe probe;
      Chain::Append(*probe.mutable_origin(), suspect.turn->link);
      probe.set_round(++suspect.rounds);
      PassOn(*suspect.turn, std::move(probe));
    }
  }
  patrolling_ = false;
}

void Deadlocks::PassOn(const Turn& turn, Probe probe) {
  const Chain callers(turn.callers);
  for (size_t index = 0; index < callers.Size(); ++index) {
    probe.set_entity(callers[index].entity);
    probe.set_turn(callers[index].turn);
    if (const Address scene(callers[index].scene); scene) scene.Send(probe);
  }
}

void Deadlocks::Receive(const Probe& probe) {
  Resident* resident = host_.FindByKey(probe.entity());
  if (resident == nullptr || !resident->turns.AnyWaiting() || Chain(probe.origin()).Size() != 1) return;
  const Link origin = Chain(probe.origin())[0];
  Turn* running = resident->turns.FindRunning(probe.turn());
  if (running == nullptr || running->probed[origin] >= probe.round()) return;
  running->probed[origin] = probe.round();
  for (Turn* turn : resident->turns.BlockedBy(*running)) {
    if (turn->link == origin) {
      const std::string why = fmt::format("{} is waiting for the handler that called it", resident->id.Text());
      host_.core.Warn("deadlock: {}", why);
      return Turns::Deny(*turn, {RpcError::OfCall({Code::kDeadlock, why})});
    }
    if (turn->link < origin) PassOn(*turn, probe);
  }
}

}  // namespace troupe::entities
