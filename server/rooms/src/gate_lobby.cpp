#include <troupe/flow/waits.h>

#include <algorithm>
#include <cmath>

#include "gate.h"
#include "lobby.h"

namespace troupe::rooms {
namespace {

constexpr size_t kPlayersPerRoll = 2000;
constexpr size_t kStandingBytes = 40;  // A session, a ticket and a party.

}  // namespace

void Gate::ServeLobby() {
  const auto on = [this](auto handler) { scene_.On(std::move(handler), kRoomsLane); };
  const auto from = [this]<class M>(Session session, M message) {
    VisitorOf(session);
    *message.mutable_asker() = AskerOf(session);
    return message;
  };
  on([this, from](Session session, const Enqueue& request) {
    Catalog::CheckFilters(catalog_.TypeNamed(catalog_.QueueNamed(request.queue()).room_type), request.filters());
    catalog_.CheckOptions(request.options());
    auto want = from(session, mail::WantTicket());
    *want.mutable_request() = request;
    return Ask<QueueTicket>(std::move(want));
  });
  on([this, from](Session session, const CancelTicket& request) -> FlowTask<> {
    auto drop = from(session, mail::DropTicket());
    drop.set_ticket(ReadCode(request.id()));
    co_await Ask<mail::Done>(std::move(drop));
  });
  on([this, from](Session session, const CreateParty&) { return Ask<Party>(from(session, mail::WantParty())); });
  on([this, from](Session session, const JoinParty& request) {
    catalog_.CheckOptions(request.options());
    auto want = from(session, mail::WantParty());
    want.mutable_join()->set_code(ReadCode(request.code()));
    want.mutable_join()->set_options(request.options());
    return Ask<Party>(std::move(want));
  });
  on([this, from](Session session, const LeaveParty&) -> FlowTask<> {
    auto quit = from(session, mail::Quit());
    quit.set_party_only(true);
    co_await Ask<mail::Done>(std::move(quit));
  });
  scene_.OnDisconnect([this](Session session, const Status&) {
    const auto visitor = visitors_.extract(session.Id());
    if (!visitor || (visitor.mapped().ticket.empty() && visitor.mapped().party.empty())) return;
    mail::Quit quit;
    *quit.mutable_asker() = AskerOf(session);
    scene_.Find(kMatchmakerName).Send(quit);
  });
  scene_.OnInternal([this](Caller, const mail::Enlist& enlist) { return Enlist(enlist); });
  scene_.OnInternal([this](Caller, const mail::Verdict& verdict) { return TakeVerdict(verdict); });
  scene_.OnInternal([this](Caller, const mail::PartyNews& news) {
    if (Visitor* visitor = FindVisitor(news.session())) SetParty(*visitor, news.party());
  });
}

FlowTask<mail::Enlisted> Gate::Enlist(const mail::Enlist& enlist) {
  const std::string& ticket = enlist.ticket().id();
  Visitor* visitor = FindVisitor(enlist.session());
  if (visitor == nullptr) throw RpcError(Code::kCancelled, "a player has left");
  if (visitor->joining || visitor->returning || !visitor->ticket.empty())
    throw RpcError(Code::kAlreadyJoined, "a player is not free");
  const Session session = visitor->session;
  visitor->ticket = ticket;  // If this fails, the matchmaker's verdict or the roll takes it back.
  Watch();
  if (co_await SeatOf(session)) throw RpcError(Code::kAlreadyJoined, "a player is still in a room");
  mail::Enlisted enlisted;
  if (const auto& rating = catalog_.QueueNamed(enlist.ticket().queue()).rating)
    enlisted.set_rating(co_await rating(session));
  if (!std::isfinite(enlisted.rating())) throw FlowMisuse("a queue's rating must be a finite number");
  visitor = FindVisitor(enlist.session());
  if (visitor == nullptr || visitor->ticket != ticket) throw RpcError(Code::kCancelled, "the ticket was cancelled");
  visitor->ticket_shown = true;
  session.Send(enlist.ticket());
  co_return enlisted;
}

FlowTask<> Gate::TakeVerdict(const mail::Verdict& verdict) {
  const TicketEnded& ended = verdict.ended();
  if (!verdict.has_grant()) co_return EndTicket(verdict.session(), ended.id(), {ended.code(), ended.message()});
  Visitor* visitor = FindVisitor(verdict.session());
  const bool waits = visitor != nullptr && visitor->ticket == ended.id();
  if (waits) visitor->joining = true;
  // With no session this fails, and gives the seat back.
  const Result<> sat = co_await Sit(waits ? visitor->session : Session(), verdict.grant(), verdict.options());
  visitor = FindVisitor(verdict.session());
  if (!waits || visitor == nullptr) co_return;
  visitor->joining = false;
  EndTicket(verdict.session(), ended.id(), sat ? Status() : sat.error().ForClient());
}

void Gate::EndTicket(uint64_t session, const std::string& ticket, const Status& why) {
  Visitor* visitor = FindVisitor(session);
  if (visitor == nullptr || visitor->ticket != ticket || visitor->joining) return;
  TicketEnded ended;
  ended.set_id(std::exchange(visitor->ticket, {}));
  ended.set_code(why.code);
  ended.set_message(AsText(why.message));
  if (std::exchange(visitor->ticket_shown, false)) visitor->session.Send(ended);
}

void Gate::SetParty(Visitor& visitor, const Party& party) {
  visitor.party = party.code();
  visitor.session.Send(party);
  Watch();
}

void Gate::Watch() {
  if (!std::exchange(watching_, true)) scene_.Run([this] { return CallRolls(); });
}

FlowTask<> Gate::CallRolls() {
  const int most = static_cast<int>(std::min(kPlayersPerRoll, ListBytes(scene_) / kStandingBytes));
  std::vector<mail::Roll> rolls;
  do {
    co_await Delay(kRollInterval);
    rolls.clear();
    for (const auto& [session, visitor] : visitors_) {
      if (visitor.ticket.empty() && visitor.party.empty()) continue;
      if (rolls.empty() || rolls.back().players_size() >= most) rolls.emplace_back().set_gate(scene_.Self().Id());
      mail::Standing& standing = *rolls.back().add_players();
      standing.set_session(session);
      standing.set_ticket(visitor.ticket);
      standing.set_party(visitor.party);
    }
    for (const mail::Roll& roll : rolls) scene_.Run([this, roll] { return CallRoll(roll); });
  } while (!rolls.empty());
  watching_ = false;
}

// What the matchmaker sent before its answer has arrived by then, so anything that it does not confirm is lost.
FlowTask<> Gate::CallRoll(mail::Roll roll) {
  const auto known = co_await scene_.Find(kMatchmakerName).TryCall<mail::Roll>(roll);
  if (known.code() == Code::kResourceExhausted) co_return;  // It is only busy.
  for (int i = 0; i < roll.players_size(); ++i) {
    const mail::Standing& ours = roll.players(i);
    const mail::Standing& theirs = known ? known->players(i) : mail::Standing::default_instance();
    Visitor* visitor = FindVisitor(ours.session());
    if (visitor == nullptr) continue;
    if (!ours.party().empty() && ours.party() == visitor->party && ours.party() != theirs.party())
      SetParty(*visitor, {});
    if (!ours.ticket().empty() && ours.ticket() != theirs.ticket()) {
      EndTicket(ours.session(), ours.ticket(), {Code::kUnavailable, "the matchmaker has lost the ticket"});
    }
  }
}

}  // namespace troupe::rooms
