#include <algorithm>

#include "host.h"
#include "locate.h"
#include "room_core.h"
#include "scene_core.h"

namespace troupe::rooms {

uint32_t RoomCore::Reserve(const mail::Reserve& request, mail::Reserved& answer) {
  if (closing_) return Code::kRoomGone;
  for (const auto& seat : seats_) {
    if (request.user().empty() || seat->user != request.user() || seat->attended || seat->ending) continue;
    answer.add_seats(seat->key);  // The user's last gate was lost, and so could not hand the seat on.
    return Code::kOk;
  }
  if (request.members_only()) return Code::kRoomGone;
  if (locked) return Code::kRoomLocked;
  if (seats_.size() + request.teams_size() > type.options.seats) return Code::kRoomFull;
  linger_.reset();
  for (const uint32_t team : request.teams()) {
    Seat& seat = *seats_.emplace_back(host.NewSeat());
    seat.room = this;
    seat.id = ++last_player_;
    seat.team = team;
    seat.founder = request.has_open();
    Expect(seat, host.config.seat_timeout, {Code::kSeatExpired, "the seat was not taken in time"});
    answer.add_seats(seat.key);
  }
  NoteChange();
  return Code::kOk;
}

void RoomCore::Expect(Seat& seat, std::chrono::milliseconds within, Status otherwise) {
  seat.alarm = std::make_unique<Alarm>(host.scene.World(), within,
                                       [this, &seat, why = std::move(otherwise)] { Remove(seat, why); });
}

// The seat, the room's end and the user's next login all wait for the guest's handlers.
void RoomCore::LimitOverstay(Seat& seat) {
  const auto wait = [](Session guest, std::chrono::milliseconds limit) -> FlowTask<> {
    co_await guest.Closed();
    co_await Delay(limit);
  };
  const auto cut_off = [this, guest = seat.guest] {
    guest.Release();  // Messages that wait behind those handlers must not start.
    const kernel::Located found(guest.Target());
    if (!found) return;
    kernel::CancelJobs(found->running, [this](const kernel::Job& job) {
      if (job.lane == kernel::kEveryLane) return false;  // The hooks of a join have their own limit.
      const RpcError late(Code::kDeadlineExceeded, "it ran for rooms.hook_timeout after its player had left");
      LogFailure(std::make_exception_ptr(late), job.Name());
      return true;
    });
  };
  seat.overstay = std::make_unique<Alarm>(host.scene.World(), wait(seat.guest, host.config.hook_timeout), cut_off);
}

FlowTask<> RoomCore::AllSeated() {
  while (!std::ranges::all_of(seats_, &Seat::settled)) co_await seating_.Next();
}

FlowTask<> RoomCore::Enter(std::shared_ptr<Seat> seat) {
  const Session guest = seat->guest;
  guest.Data<Occupant>() = {room_.get(), Player(seat)};
  if (type.kind.handlers_await) LimitOverstay(*seat);
  if (seat->joined) {
    Greet(*seat);
    state.AddViewer(guest);
    co_await Resume(seat);
    co_return;
  }
  seat->user = guest.User();
  seat->options = guest.Binding()->note;
  if (creating_) co_await created_.Wait();
  Check(*seat);
  Check(*seat, co_await Try("OnAdmit", true, type.kind.admit, seat));

  seat->joined = true;
  players.emplace_back(seat);
  host.counters.players.Add();
  Greet(*seat);
  const Result<> joined = co_await Try("OnJoin", true, type.kind.join, seat);
  if (!joined || seat->ending) Check(*seat, joined);  // If only the guest has ended, a new login may take the seat.
  seat->settled = true;
  seating_.Emit();
  state.AddViewer(guest);
}

// Throws unless the join can go on.
void RoomCore::Check(Seat& seat, const Result<>& step) {
  if (!step) Remove(seat, step.error().ForClient());
  if (!seat.guest.IsOpen()) Remove(seat, {Code::kUnavailable, "the client has left"});
  if (seat.ending) throw RefusalOf(seat);
}

void RoomCore::Describe(const Seat& seat, RoomJoined& joined) const {
  Describe(*joined.mutable_room());
  joined.set_player(seat.id);
  joined.set_code(code);
  joined.set_team(seat.team);
}

void RoomCore::Greet(Seat& seat) {
  RoomJoined joined;
  Describe(seat, joined);
  seat.guest.Send(joined);
  listeners.Add(seat.guest);
}

void RoomCore::Hide(Seat& seat) {
  listeners.Remove(seat.guest);
  state.RemoveViewer(seat.guest);
}

FlowTask<> RoomCore::Drop(std::shared_ptr<Seat> seat) {
  if (!seat->joined || seat->ending || std::exchange(seat->dropped, true)) co_return;
  if (type.options.grace) {
    seat->alarm = std::make_unique<Alarm>(host.scene.World(), *type.options.grace, [this, &away = *seat] {
      // If not, the player is back or the guest has ended, and the hook that says so waits for a slow OnDrop.
      if (away.guest.IsDropped()) Remove(away, {Code::kSessionGone, "the player did not come back"});
    });
  }
  co_await Try("OnDrop", false, type.kind.drop, seat);
}

FlowTask<> RoomCore::Resume(std::shared_ptr<Seat> seat) {
  if (seat->ending || !std::exchange(seat->dropped, false)) co_return;
  seat->alarm.reset();
  co_await Try("OnResume", false, type.kind.resume, seat);
}

FlowTask<> RoomCore::Exit(std::shared_ptr<Seat> seat, Status why) {
  seat->overstay.reset();
  if (closing_) Flush();  // The last thing that a closing room did is often the result.
  Hide(*seat);
  if ((why.code == Code::kReplaced || IsLinkLoss(why)) && seat->joined) {
    co_await Drop(seat);
    if (!seat->ending) {
      seat->attended = false;
      const auto wait = IsLinkLoss(why) ? type.options.grace.value_or(host.scene.Core().limits.resume_grace)
                                        : host.config.seat_timeout;
      co_return Expect(*seat, wait, std::move(why));
    }
  }
  if (!seat->ending) seat->ending = std::move(why);
  co_await Leave(seat);
}

void RoomCore::Remove(Seat& seat, const Status& why) {
  if (seat.ending) return;
  seat.ending = why;
  seat.alarm.reset();
  if (seat.attended) {
    closing_ ? state.SeeOut(seat.guest) : Hide(seat);
    return seat.guest.Release(why);
  }
  if (!seat.joined) return Free(seat);
  host.scene.Background([this, held = seat.shared_from_this()]() -> FlowTask<> {
    co_await NextFrame();
    co_await Leave(held);
  });
}

FlowTask<> RoomCore::Leave(std::shared_ptr<Seat> seat) {
  seat->alarm.reset();
  if (seat->joined) {
    const Player player(seat);
    std::erase(players, player);
    host.counters.players.Subtract();
    if (type.kind.leave != nullptr) {
      co_await Try("OnLeave", false, Bind([&] { return type.kind.leave(*room_, player, *seat->ending); }));
    }
    RoomLeft left;
    left.set_code(seat->ending->code);
    left.set_message(AsText(seat->ending->message));
    if (seat->attended) seat->guest.Send(left);
  }
  Free(*seat);
}

void RoomCore::Free(Seat& seat) {
  const std::shared_ptr<Seat> held = seat.shared_from_this();
  seat.room = nullptr;
  seat.guest = {};
  std::erase(seats_, held);
  std::erase_if(departed_, [](const std::weak_ptr<Seat>& departed) { return departed.expired(); });
  departed_.push_back(held);
  host.Retire(seat);
  seating_.Emit();
  NoteChange();
  Settle();
}

}  // namespace troupe::rooms
