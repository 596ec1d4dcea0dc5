#include <spdlog/spdlog.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/waits.h>

#include <algorithm>
#include <set>

#include "job.h"
#include "lobby.h"

namespace troupe::rooms {

FlowTask<QueueTicket> Lobby::Enqueue(const mail::WantTicket& want) {
  const QueueOptions& queue = catalog_.QueueNamed(want.request().queue());
  QueueTicket ticket;
  ticket.set_id(RandomId(scene_));
  ticket.set_queue(want.request().queue());
  const Waiting& mustered = tickets_.emplace(ticket.id(), Muster(want, queue, ticket.id())).first->second;
  std::vector<FlowTask<>> enlisting;
  enlisting.reserve(mustered.askers.size());
  for (const mail::Asker& asker : mustered.askers) enlisting.push_back(Enlist(ticket, asker, enlisting.size()));
  try {
    co_await WhenAll(std::move(enlisting));
  } catch (const RpcError& error) {
    Withdraw(ticket.id(), {error.code(), error.message()});
    throw RpcError(error.code(), error.message());
  }
  const auto waiting = tickets_.find(ticket.id());
  if (waiting == tickets_.end()) throw RpcError(Code::kCancelled, "the ticket was cancelled");
  waiting->second.stage = Waiting::Stage::kQueued;
  waiting->second.since = scene_.Now();

  Properties filters(want.request().filters().begin(), want.request().filters().end());
  const std::string key = KeyOf(ticket.queue(), filters);
  const auto [pool, is_new] = pools_.try_emplace(key, Pool{&queue, std::move(filters)});
  pool->second.tickets.push_back(ticket.id());
  ++pooled_;
  if (is_new) scene_.Run([this, key] { return Serve(key); });
  co_return ticket;
}

// Gives the ticket to the asker and its party, or throws.
Lobby::Waiting Lobby::Muster(const mail::WantTicket& want, const QueueOptions& queue, const std::string& id) {
  if (pooled_ / 2 >= catalog_.config.queued_players) throw RpcError(Code::kResourceExhausted, "the queues are full");
  const MemberId leader = IdOf(want.asker());
  const std::string& party = Admit(want.asker()).party;
  const std::vector<MemberId> group = party.empty() ? std::vector{leader} : parties_.at(party);
  if (group.front() != leader) throw RpcError(Code::kPermissionDenied, "only the party's leader can queue");
  if (group.size() > queue.largest_party)
    throw RpcError(Code::kFailedPrecondition, "the party is too large for that queue");
  if (std::ranges::any_of(group, [this](const MemberId& each) { return !members_.at(each).ticket.empty(); })) {
    throw RpcError(Code::kAlreadyJoined, "you are in a queue already");
  }
  Waiting waiting;
  for (const MemberId& each : group) {
    Member& member = members_.at(each);
    member.ticket = id;
    waiting.askers.push_back(member.asker);
    waiting.ticket.players.push_back(
        {member.asker.user(), 0, each == leader ? want.request().options() : member.options});
  }
  return waiting;
}

// The player's gate checks that the player is free, and knows the rating.
FlowTask<> Lobby::Enlist(QueueTicket ticket, mail::Asker asker, size_t position) {
  mail::Enlist enlist;
  enlist.set_session(asker.session());
  *enlist.mutable_ticket() = ticket;
  const auto enlisted = co_await Address(asker.gate()).Call<mail::Enlisted>(enlist);
  const auto waiting = tickets_.find(ticket.id());
  if (waiting == tickets_.end()) co_return;
  Ticket& rated = waiting->second.ticket;
  rated.players[position].rating = enlisted.rating();
  rated.rating += enlisted.rating() / static_cast<double>(rated.players.size());
}

// False if there is no such ticket, or its room is on the way.
bool Lobby::Withdraw(const std::string& ticket, const Status& why) {
  const auto waiting = tickets_.find(ticket);
  if (waiting == tickets_.end() || waiting->second.stage == Waiting::Stage::kMatched) return false;
  End(ticket, why);
  return true;
}

void Lobby::End(std::string ticket, const Status& why, std::span<const mail::Grant> seats) {
  const Waiting waiting = std::move(tickets_.extract(ticket).mapped());
  for (size_t i = 0; i < waiting.askers.size(); ++i) {
    const mail::Asker& asker = waiting.askers[i];
    mail::Verdict verdict;
    verdict.set_session(asker.session());
    verdict.mutable_ended()->set_id(ticket);
    verdict.mutable_ended()->set_code(why.code);
    verdict.mutable_ended()->set_message(AsText(why.message));
    if (!seats.empty()) {
      *verdict.mutable_grant() = seats[i];
      verdict.set_options(waiting.ticket.players[i].options);
    }
    Address(asker.gate()).Send(verdict);
    members_.at(IdOf(asker)).ticket.clear();
    Tidy(IdOf(asker));
  }
}

FlowTask<> Lobby::Serve(std::string key) {
  Pool& pool = pools_.at(key);
  while (!pool.tickets.empty()) {
    co_await Delay(pool.queue->interval);
    Pass(pool);
  }
  pools_.erase(key);
}

void Lobby::Pass(Pool& pool) {
  const Instant now = scene_.Now();
  std::vector<Ticket> offered;
  std::vector<std::string> queued;
  for (std::string& id : pool.tickets) {
    const auto found = tickets_.find(id);
    if (found == tickets_.end() || found->second.stage != Waiting::Stage::kQueued) continue;
    Waiting& waiting = found->second;
    if (now >= After(waiting.since, pool.queue->longest_wait)) {
      End(id, {Code::kDeadlineExceeded, "no match was found in time"});
      continue;
    }
    waiting.ticket.waited = now - waiting.since;
    offered.push_back(std::move(waiting.ticket));  // Lent to the rule, since options can be long.
    queued.push_back(std::move(id));
  }
  pooled_ -= pool.tickets.size() - queued.size();
  pool.tickets = std::move(queued);
  std::vector<Match> matches;
  try {
    if (!offered.empty()) matches = pool.queue->rule(offered);
  } catch (...) {
    kernel::LogException(std::current_exception(), "a queue's rule");
  }
  for (size_t i = 0; i < offered.size(); ++i) tickets_.at(pool.tickets[i]).ticket = std::move(offered[i]);
  const auto left_out = std::ranges::count_if(matches, [&](const Match& match) { return !Claim(pool, match); });
  if (left_out > 0)
    spdlog::error("a queue's rule made {} matches that are empty, too large or reuse a ticket", left_out);
}

// Starts seating the match, unless it is a bad one.
bool Lobby::Claim(const Pool& pool, const Match& match) {
  const Type& type = catalog_.types.at(pool.queue->room_type);
  std::vector<std::pair<std::string, uint32_t>> teams;
  std::set<size_t> seen;
  size_t players = 0;
  for (uint32_t team = 0; team < match.size(); ++team) {
    for (const size_t position : match[team]) {
      if (position >= pool.tickets.size() || !seen.insert(position).second) return false;
      const auto waiting = tickets_.find(pool.tickets[position]);
      if (waiting == tickets_.end() || waiting->second.stage != Waiting::Stage::kQueued) return false;
      players += waiting->second.askers.size();
      teams.emplace_back(waiting->first, team);
    }
  }
  if (players == 0 || players > type.options.seats) return false;
  for (const auto& [ticket, team] : teams) tickets_.at(ticket).stage = Waiting::Stage::kMatched;
  scene_.Run([this, &type, filters = pool.filters, teams] { return Seat(type, filters, teams); });
  return true;
}

FlowTask<> Lobby::Seat(const Type& type, Properties filters, std::vector<std::pair<std::string, uint32_t>> teams) {
  std::vector<mail::Asker> players;
  std::vector<uint32_t> seats;
  for (const auto& [ticket, team] : teams) {
    const std::vector<mail::Asker>& askers = tickets_.at(ticket).askers;
    players.insert(players.end(), askers.begin(), askers.end());
    seats.resize(players.size(), team);
  }
  std::vector<mail::Grant> grants;
  try {
    grants = co_await matchmaker_.OpenMatch(type, std::move(filters), std::move(players), std::move(seats));
  } catch (const RpcError& error) {
    for (const auto& [ticket, team] : teams) End(ticket, error.ForClient());
    co_return;
  }
  std::span<const mail::Grant> left = grants;
  for (const auto& [ticket, team] : teams) {
    const size_t size = tickets_.at(ticket).askers.size();
    End(ticket, {}, left.first(size));
    left = left.subspan(size);
  }
}

}  // namespace troupe::rooms
