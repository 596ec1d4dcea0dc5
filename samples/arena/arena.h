#pragma once

#include <troupe/flow.h>
#include <troupe/rooms.h>

#include <cstdint>
#include <span>

#include "arena.pb.h"
#include "physics.h"

namespace samples::arena {

inline constexpr uint32_t kSeats = 8;
inline constexpr uint32_t kNoPauseLeft = troupe::Code::kFirstGameCode;

struct Rules {
  uint32_t countdown_seconds = 3;
  uint32_t round_seconds = 60;
  uint32_t results_seconds = 6;
  uint32_t longest_pause_seconds = 20;
  uint32_t gems = 12;  // On the field at once.
};

// One game: runners collect gems, in timed rounds.
class Arena : public troupe::Room {
 public:
  explicit Arena(const Rules* rules) : rules_(*rules) {}

  void OnCreate();
  void OnAdmit(const troupe::Player& player);
  void OnJoin(const troupe::Player& player);
  void OnDrop(const troupe::Player& player);
  void OnResume(const troupe::Player& player);
  void OnLeave(const troupe::Player& player, const troupe::Status& why);
  void OnTick(double seconds);

  void Turn(const troupe::Player& player, const Steer& steer);
  void Pause(const troupe::Player& player, const SetPaused& request);

 private:
  // A player, for the length of a tick.
  struct Mover {
    uint32_t id = 0;
    bool away = false;  // Nobody may push it, and it takes no gem.
    Body* body = nullptr;
  };

  troupe::FlowTask<> PlayRounds();
  troupe::FlowTask<> CountDown(Round::Phase phase, uint32_t seconds);
  troupe::FlowTask<> DropGems();
  troupe::FlowTask<> HoldTheClock();
  void BeginRound();
  void EndRound();
  bool Publish(const Mover& mover);
  void Award(troupe::ObjectKey key, const Gem& gem, std::span<const Mover> movers);
  Vec FreePlace() const;
  uint32_t FreeColour() const;

  const Rules& rules_;
  troupe::Clock clock_;
  troupe::Signal<> unpause_;
  troupe::ObjectKey last_gem_ = 0;
};

// Defines the room type "arena", whose filter "table" keeps groups apart. `rules` must outlive the Server.
void DefineArena(troupe::Rooms& rooms, const Rules& rules);

}  // namespace samples::arena
