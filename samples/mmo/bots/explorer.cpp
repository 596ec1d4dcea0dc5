#include "bots/explorer.h"

#include <algorithm>

namespace mmo {
namespace {

using namespace std::chrono_literals;

constexpr auto kStepTime = 100ms;
constexpr float kStep = 0.5F;  // A little under the top speed.

}  // namespace

FlowTask<bool> Explorer::NextStep() {
  const Instant now = CurrentScene().Now();
  step_due_ = now < step_due_ + 1s ? step_due_ + kStepTime : now + 1ms * hero_.Random(100);
  return hero_.Pause(std::max(step_due_ - now, Duration::zero()));
}

FlowTask<bool> Explorer::Ready() {
  while (co_await hero_.Pause(0s) && co_await hero_.LogIn()) {
    if (hero_.view().arrivals > 0) co_return true;
    co_await hero_.Pause(kStepTime);
  }
  co_return false;
}

FlowTask<bool> Explorer::WalkTo(std::function<std::optional<GridPoint>()> goal) {
  const uint64_t arrivals = hero_.view().arrivals;
  while (co_await NextStep() && hero_.session().IsOpen() && hero_.view().arrivals == arrivals) {
    const std::optional<GridPoint> to = goal();
    if (!to) break;
    GridPoint& at = hero_.view().at;
    at = StepTowards(at, *to, kStep);
    Move move;
    SetPoint(move, at);
    hero_.session().SendUnreliable(move);
    if (Distance(at, *to) <= kStep) co_return true;
  }
  co_return false;
}

// A short way at a time, which keeps a crowd evenly spread.
FlowTask<bool> Explorer::Wander() {
  const View& view = hero_.view();
  const auto reflect = [size = view.map.size()](float part) { return std::abs(std::remainder(part, 2 * size)); };
  const GridPoint offset = RandomPoint(30, hero_.Random());
  return WalkTo(
      [to = GridPoint{reflect(view.at.x + offset.x - 15), reflect(view.at.y + offset.y - 15)}] { return to; });
}

FlowTask<bool> Explorer::Travel(std::string to, std::string party) {
  const View before = hero_.view();
  const auto portal = std::ranges::find(before.map.portals(), to, &Portal::to);
  if (portal == before.map.portals().end() || !co_await WalkTo([&] { return PointOf(*portal); })) co_return false;
  UsePortal use;
  use.set_to(to);
  use.set_party(party);
  if (!co_await hero_.session().TryCall<Done>(use)) co_return false;
  for (int i = 0; i < 100 && hero_.view().arrivals == before.arrivals; ++i) {
    if (!co_await hero_.Pause(kStepTime)) break;
  }
  co_return hero_.view().map.map() == to;
}

FlowTask<bool> Explorer::Hunt() {
  if (!hero_.session().IsOpen()) co_return false;
  const Replica map = Replica::Of(hero_.session(), "map");
  while (map.All<Boar>().empty()) {
    if (!co_await Wander()) co_return false;
  }
  Strike strike;
  strike.set_boar(map.All<Boar>().front().key);
  const auto quarry = [&]() -> std::optional<GridPoint> {
    const auto* boar = map.Find<Boar>(strike.boar());
    return boar != nullptr ? std::optional(PointOf(*boar)) : std::nullopt;
  };
  while (co_await hero_.Pause(600ms) && co_await WalkTo(quarry)) {
    const Result<Struck> struck = co_await hero_.session().TryCall<Struck>(strike);
    if (!struck) co_return false;
    if (struck->slain()) co_return static_cast<bool>(co_await hero_.Ask<Leaders>(GetLeaders()));
  }
  co_return false;
}

FlowTask<bool> Explorer::Chat() {
  Say say;
  say.set_text("Greetings from the " + hero_.view().map.map());
  if (!co_await hero_.Pause(1500ms)) co_return false;
  co_return static_cast<bool>(co_await hero_.session().TryCall<Done>(say));
}

FlowTask<bool> Explorer::AnyErrand() {
  const auto& portals = hero_.view().map.portals();
  const uint32_t roll = hero_.Random(10);
  if (roll < 1) return Chat();
  if (roll < 4) return Hunt();
  if (roll < 7 || portals.empty()) return Wander();
  const std::string party = "party-" + std::to_string(hero_.Random(20));
  return Travel(portals[static_cast<int>(hero_.Random(portals.size()))].to(), party);
}

}  // namespace mmo
