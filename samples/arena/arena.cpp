#include "arena.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <string>
#include <tuple>
#include <utility>

using namespace troupe;
using namespace std::chrono_literals;

namespace samples::arena {
namespace {

constexpr double kTickRate = 20;
constexpr double kReach = kRunnerRadius + 18;

struct PauseUsed {
  uint32_t round = 0;
};

bool IsGoodName(const std::string& name) {
  // Protobuf has checked that it is UTF-8, so each byte but a continuation starts a character.
  const auto characters = std::ranges::count_if(name, [](unsigned char byte) { return byte >> 6U != 2; });
  const bool printable = std::ranges::none_of(name, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
  return printable && characters <= 16 && name.find_first_not_of(' ') != std::string::npos;
}

void SetPlace(auto& message, Vec place) {
  message.set_x(std::lround(place.x));
  message.set_y(std::lround(place.y));
}

}  // namespace

void DefineArena(Rooms& rooms, const Rules& rules) {
  rooms.Define<Arena>("arena", {.seats = kSeats, .tick_rate = kTickRate, .filters = {{"table", {}}}}, &rules)
      .On(&Arena::Turn)
      .On(&Arena::Pause);
}

void Arena::OnCreate() {
  Field& field = State().Add<Field>();
  field.set_width(kFieldSize.x);
  field.set_height(kFieldSize.y);
  field.set_runner_radius(kRunnerRadius);
  for (const Circle& circle : kPillars) {
    Field::Pillar& pillar = *field.add_pillars();
    SetPlace(pillar, circle.centre);
    pillar.set_radius(circle.radius);
  }
  State().Add<Round>();
  State().Add<Pulse>();

  Run([this]() -> FlowTask<> {
    clock_ = CreateClock("rounds");
    co_await WithClock(clock_, PlayRounds());
  });
}

// The whole life of the game. It lives on `clock_`, so a pause stops every timer in it.
FlowTask<> Arena::PlayRounds() {
  while (true) {
    BeginRound();
    co_await CountDown(Round::COUNTDOWN, rules_.countdown_seconds);
    co_await Race(CountDown(Round::PLAYING, rules_.round_seconds), DropGems());
    EndRound();
    co_await CountDown(Round::RESULTS, rules_.results_seconds);
  }
}

FlowTask<> Arena::CountDown(Round::Phase phase, uint32_t seconds) {
  State().Edit<Round>().set_phase(phase);
  Ticker second(1s);
  for (uint32_t left = seconds; left > 0; --left) {
    State().Edit<Round>().set_seconds_left(left);
    co_await second.Next();
  }
}

FlowTask<> Arena::DropGems() {
  while (true) {
    // An empty field fills at once, and a plundered one by a gem at a time.
    const size_t lying = State().Count<Gem>();
    for (size_t count = lying; count < rules_.gems && (lying == 0 || count == lying); ++count) {
      Gem& gem = State().Add<Gem>(++last_gem_);
      SetPlace(gem, FreePlace());
      gem.set_worth(last_gem_ % 10 == 0 ? 5 : 1);
    }
    co_await Delay(300ms);
  }
}

void Arena::BeginRound() {
  Round& round = State().Edit<Round>();
  round.set_number(round.number() + 1);
  round.clear_winners();
  for (const Player& player : Players()) State().Edit<Runner>(player.Id()).set_score(0);
}

void Arena::EndRound() {
  for (const auto& gem : State().All<Gem>()) State().Remove<Gem>(gem.key);
  const auto runners = State().All<Runner>();
  uint32_t best = 1;
  for (const auto& runner : runners) best = std::max(best, runner.value.score());
  for (const auto& runner : runners) {
    if (runner.value.score() == best) State().Edit<Round>().add_winners(runner.value.name());
  }
}

void Arena::Pause(const Player& player, const SetPaused& request) {
  if (request.paused() == clock_.IsPaused()) return;
  if (!request.paused()) return unpause_.Emit();

  uint32_t& used_in = player.Data<PauseUsed>().round;
  if (used_in == State().Get<Round>().number()) throw RpcError(kNoPauseLeft, "You have used this round's pause.");
  used_in = State().Get<Round>().number();
  State().Edit<Round>().set_paused_by(State().Get<Runner>(player.Id()).name());
  Run([this] { return HoldTheClock(); });
}

FlowTask<> Arena::HoldTheClock() {
  const PauseGuard paused = clock_.Pause();
  co_await Race(unpause_.Next(), Delay(std::chrono::seconds(rules_.longest_pause_seconds)));
  State().Edit<Round>().clear_paused_by();
}

void Arena::OnAdmit(const Player& player) {
  if (!IsGoodName(player.Options<Entry>().name())) {
    throw RpcError(Code::kInvalidArgument, "A name has 1 to 16 printable characters.");
  }
}

void Arena::OnJoin(const Player& player) {
  const uint32_t colour = FreeColour();
  Runner& runner = State().Add<Runner>(player.Id());
  runner.set_name(player.Options<Entry>().name());
  runner.set_colour(colour);
  SetPlace(runner, player.Data<Body>().place = FreePlace());
}

void Arena::OnDrop(const Player& player) {
  player.Data<Body>().wish = {};
  State().Edit<Runner>(player.Id()).set_away(true);
}

void Arena::OnResume(const Player& player) { State().Edit<Runner>(player.Id()).set_away(false); }

void Arena::OnLeave(const Player& player, const Status& /*why*/) { State().Remove<Runner>(player.Id()); }

void Arena::Turn(const Player& player, const Steer& steer) {
  const Vec wish = PlaceOf(steer);
  if (!std::isfinite(wish.Length())) return player.Kick(Code::kInvalidArgument, "A direction must be finite.");
  player.Data<Body>().wish = wish * (1 / std::max(1.0, wish.Length()));
}

void Arena::OnTick(double seconds) {
  if (clock_.IsPaused()) return;
  std::array<Mover, kSeats> seats;
  size_t count = 0;
  for (const Player& player : Players()) seats.at(count++) = {player.Id(), player.IsDropped(), &player.Data<Body>()};
  const std::span<const Mover> movers(seats.data(), count);
  for (size_t i = 0; i < count; ++i) {
    Advance(*movers[i].body, std::min(seconds, 2 / kTickRate));  // A longer step could pass through a pillar.
    for (const Mover& other : movers.first(i)) {
      if (!movers[i].away && !other.away) Collide(*movers[i].body, *other.body);
    }
  }
  bool moved = false;
  for (const Mover& mover : movers) moved |= Publish(mover);
  if (moved) State().Edit<Pulse>().set_time_ms(scene().Now().time_since_epoch() / 1ms);
  for (const auto& [key, gem] : State().All<Gem>()) Award(key, gem, movers);
}

// Returns whether the runner has moved far enough to tell.
bool Arena::Publish(const Mover& mover) {
  Confine(*mover.body);
  const Vec moved = mover.body->place - PlaceOf(State().Get<Runner>(mover.id));
  if (moved.Length() < 1) return false;
  SetPlace(State().Edit<Runner>(mover.id), mover.body->place);
  return true;
}

// Gives a gem to the nearest runner who can reach it.
void Arena::Award(ObjectKey key, const Gem& gem, std::span<const Mover> movers) {
  const Mover* finder = nullptr;
  double nearest = kReach * kReach;
  for (const Mover& mover : movers) {
    const Vec offset = mover.body->place - PlaceOf(gem);
    const double squared = offset.Dot(offset);
    if (squared < nearest && !mover.away) std::tie(finder, nearest) = std::pair(&mover, squared);
  }
  if (finder == nullptr) return;
  Runner& runner = State().Edit<Runner>(finder->id);
  runner.set_score(runner.score() + gem.worth());
  State().Remove<Gem>(key);
}

// Away from pillars and runners, which together cover under half of the field.
Vec Arena::FreePlace() const {
  const auto inside = [this](double size) {
    return 80 + static_cast<double>(scene().Random() % std::lround(size - 160));
  };
  while (true) {
    const Vec place{inside(kFieldSize.x), inside(kFieldSize.y)};
    const auto is_near = [place](const Player& player) {
      return (player.Data<Body>().place - place).Length() < 3 * kReach;
    };
    if (IsFree(place) && std::ranges::none_of(Players(), is_near)) return place;
  }
}

uint32_t Arena::FreeColour() const {
  uint32_t taken = 0;
  for (const auto& runner : State().All<Runner>()) taken |= 1U << runner.value.colour();
  return std::countr_one(taken);
}

}  // namespace samples::arena
