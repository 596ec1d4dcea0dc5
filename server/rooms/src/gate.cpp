#include "gate.h"

#include <troupe/flow/scope.h>
#include <troupe/flow/waits.h>

namespace troupe::rooms {
namespace {

constexpr int kAttempts = 5;  // A room that was picked may close before the player gets there.
constexpr std::chrono::milliseconds kReturnInterval(250);

// A host says this itself whenever it can.
void SayLeft(Session session, uint32_t code) {
  RoomLeft left;
  left.set_code(code);
  session.Send(left);
}

}  // namespace

Gate::Gate(Scene& scene, const Catalog& catalog) : scene_(scene), catalog_(catalog) {
  const auto on = [&scene](auto handler) { scene.On(std::move(handler), kRoomsLane); };
  on([this](Session session, const JoinOrCreate& request) {
    CheckCreate(request.type(), request.filters());
    mail::WantSeat want;
    *want.mutable_any() = request;
    return Join(session, std::move(want), request.options());
  });
  on([this](Session session, const CreateRoom& request) {
    CheckCreate(request.type(), request.filters());
    mail::WantSeat want;
    *want.mutable_create() = request;
    return Join(session, std::move(want), request.options());
  });
  on([this](Session session, const JoinRoom& request) {
    mail::WantSeat want;
    want.mutable_by_id()->set_id(ReadCode(request.id()));
    return Join(session, std::move(want), request.options());
  });
  on([this](Session session, const JoinByCode& request) {
    mail::WantSeat want;
    want.mutable_by_code()->set_code(ReadCode(request.code()));
    return Join(session, std::move(want), request.options());
  });
  on([this](Session session, const AskRoom&) -> FlowTask<RoomJoined> {
    if (VisitorOf(session).returning) throw RpcError(Code::kUnavailable, "the room cannot be reached just now");
    co_return (co_await SeatOf(session)).value_or(RoomJoined());
  });
  on([this](Session session, const LeaveRoom&) { return Leave(session); });
  on([this](Session, const ListRooms& request) {
    Catalog::CheckFilters(catalog_.TypeNamed(request.type()), request.filters());
    return Ask<RoomList>(request);
  });
  scene.OnConnect([this](Session session) {
    if (auto taken_over = session.BoundTo(kRoute)) VisitorOf(session).seat = std::move(taken_over);
  });
  scene.OnUnbind([this](const Session& session, const std::string& route, const Status& why) {
    if (route == kRoute) OnUnbound(session, why);
  });
  ServeLobby();
}

RpcError Gate::PassOn(const RpcError& error) {
  const uint32_t code = error.code();
  const bool plumbing = code == Code::kDeadlineExceeded || code == Code::kInternal || code == Code::kUnavailable;
  return RpcError(code, plumbing ? "" : error.message());
}

Gate::Visitor& Gate::VisitorOf(Session session) {
  return visitors_.try_emplace(session.Id(), Visitor{session}).first->second;
}

Gate::Visitor* Gate::FindVisitor(uint64_t session) {
  const auto found = visitors_.find(session);
  return found != visitors_.end() ? &found->second : nullptr;
}

mail::Asker Gate::AskerOf(Session session) const {
  mail::Asker asker;
  asker.set_gate(scene_.Self().Id());
  asker.set_session(session.Id());
  asker.set_user(session.User());
  asker.set_network(NetworkOf(session.RemoteAddress()));
  return asker;
}

void Gate::CheckCreate(const std::string& type, const PropertyMap& filters) const {
  const Type& named = catalog_.TypeNamed(type);
  if (named.options.queue_only) throw RpcError(Code::kPermissionDenied, "only a queue makes rooms of that type");
  Catalog::CheckFilters(named, filters);
}

FlowTask<RoomJoined> Gate::Join(Session session, mail::WantSeat want, std::string options) {
  catalog_.CheckOptions(options);
  Visitor& visitor = VisitorOf(session);  // It goes in the disconnect hook, which waits for this handler.
  if (!visitor.ticket.empty()) throw RpcError(Code::kAlreadyJoined, "cancel your ticket first");
  visitor.joining = true;
  AddCleanup([&visitor] { visitor.joining = false; });
  if (visitor.returning || co_await SeatOf(session)) throw RpcError(Code::kAlreadyJoined, "leave your room first");
  *want.mutable_asker() = AskerOf(session);
  for (int attempt = 1;; ++attempt) {
    mail::Grant grant = co_await Ask<mail::Grant>(want);
    const Result<> sat = co_await Sit(session, std::move(grant), options);
    if (sat) break;
    if (!want.has_any() || sat.code() != Code::kRoomGone || attempt == kAttempts) throw RpcError(sat.error());
  }
  std::optional<RoomJoined> joined = co_await SeatOf(session);
  if (!joined) throw RpcError(Code::kRoomGone, "the seat was lost at once");
  co_return *std::move(joined);
}

FlowTask<Result<>> Gate::Sit(Session session, mail::Grant grant, std::string options) {
  const Address host(grant.host());
  try {
    const Destination seat{host, grant.type(), grant.seat()};
    co_await session.Bind(kRoute, seat, std::move(options));
    if (Visitor* visitor = FindVisitor(session.Id())) visitor->seat = seat;
    co_return Result<>();
  } catch (const RpcError& error) {
    mail::Vacate vacate;
    vacate.set_seat(grant.seat());
    host.Send(vacate);
    if (error.code() == Code::kUnavailable) SayLeft(session, error.code());
    co_return PassOn(error);
  }
}

// The host is asked, because a client can hear that it has left a room before its gate does.
FlowTask<std::optional<RoomJoined>> Gate::SeatOf(Session session) {
  const std::optional<Destination> bound = session.BoundTo(kRoute);
  if (!bound) co_return std::nullopt;
  mail::AskSeat ask;
  ask.set_seat(bound->key);
  const auto seat = co_await bound->scene.TryCall<mail::SeatState>(ask);
  if (seat && seat->has_held()) co_return seat->held();
  if (seat || seat.code() == Code::kNotFound) co_return std::nullopt;
  throw PassOn(seat.error());
}

FlowTask<> Gate::Leave(Session session) {
  Visitor& visitor = VisitorOf(session);
  visitor.seat.reset();
  const bool was_returning = std::exchange(visitor.returning, false);
  co_await session.Unbind(kRoute);
  if (was_returning) SayLeft(session, Code::kOk);
}

void Gate::OnUnbound(Session session, const Status& why) {
  Visitor* visitor = FindVisitor(session.Id());
  const std::optional<Destination> seat =
      visitor != nullptr ? std::exchange(visitor->seat, std::nullopt) : std::nullopt;
  if (seat && IsLinkLoss(why)) {
    visitor->returning = true;
    session.Run([this, session, seat] { return Return(session, *seat); });
  } else if (why.code == Code::kUnavailable || why.code == Code::kNotFound) {
    SayLeft(session, Code::kUnavailable);
  }
}

// The room holds the seat meanwhile, as for a dropped player.
FlowTask<> Gate::Return(Session session, Destination seat) {
  Visitor& visitor = VisitorOf(session);  // The session's flows end before it goes.
  const Instant deadline = After(scene_.Now(), catalog_.config.seat_timeout);
  while (seat.scene && scene_.Now() < deadline) {
    co_await Delay(kReturnInterval);
    if (!visitor.returning) co_return;
    try {
      co_await session.Bind(kRoute, seat);
      if (std::exchange(visitor.returning, false)) visitor.seat = std::move(seat);
      co_return;
    } catch (const RpcError& error) {
      // ALREADY_JOINED: the host has yet to finish with the old binding.
      const uint32_t code = error.code();
      if (code != Code::kUnavailable && code != Code::kDeadlineExceeded && code != Code::kAlreadyJoined) break;
    }
  }
  if (std::exchange(visitor.returning, false)) SayLeft(session, Code::kUnavailable);
}

}  // namespace troupe::rooms
