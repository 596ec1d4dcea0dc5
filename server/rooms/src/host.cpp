#include "host.h"

#include <troupe/net/network.h>

namespace troupe::rooms {
namespace {

// The seat that a guest has taken.
using Sitting = std::shared_ptr<Seat>;

// Has the guest's room do `step`, unless the guest was refused.
template <class... Args>
FlowTask<> InRoom(Session guest, FlowTask<> (RoomCore::*step)(Sitting, Args...), Args... args) {
  const Sitting* seat = guest.FindData<Sitting>();
  return seat != nullptr && (*seat)->room != nullptr ? ((*seat)->room->*step)(*seat, args...) : FlowTask<>();
}

}  // namespace

RpcError RefusalOf(const Seat& seat) {
  return RpcError(seat.ending->code != Code::kOk ? seat.ending->code : Code::kRoomGone, seat.ending->message);
}

Host::Host(Scene& scene, const Catalog& catalog, HostCounters& counters, size_t capacity)
    : scene(scene), catalog(catalog), counters(counters), capacity(capacity) {
  for (const auto& [name, type] : catalog.types) AddService(type);
  scene.OnInternal([this](Caller, const mail::Reserve& request) { return Reserve(request); });
  scene.OnInternal([this](Caller, const mail::Recall&) {
    reporter.StartAnew();
    return mail::Done();
  });
  scene.OnInternal([this](Caller, const mail::Vacate& vacate) {
    Seat* seat = FindSeat(vacate.seat());
    if (seat == nullptr || seat->attended || seat->joined) return;
    if (seat->room != nullptr) seat->room->Remove(*seat, {Code::kSeatExpired, "the seat was given up"});
    seats_.erase(vacate.seat());
  });
  scene.OnInternal([this](Caller, const mail::AskSeat& ask) {
    const Seat* seat = FindSeat(ask.seat());
    mail::SeatState state;
    if (seat != nullptr && seat->joined && !seat->ending) seat->room->Describe(*seat, *state.mutable_held());
    return state;
  });
  scene.OnScenesChanged([this] { reporter.Wake(); });
  scene.OnDrain([this] {
    reporter.NoteAll();
    for (const auto& [id, room] : rooms_) room->Settle();
    return UntilEmpty();
  });
  scene.OnStop([this] {
    stopping_ = true;
    for (const auto& [id, room] : rooms_) room->Close(net::ShuttingDown());
    return UntilEmpty();
  });
  reporter.Wake();
}

void Host::AddService(const Type& type) {
  Service& service = scene.AddService(type.name);
  for (const auto& add : type.kind.handlers) add(service);
  service.OnConnect([this](Session guest) { return Connect(guest); });
  service.OnDrop([](Session guest) { return InRoom(guest, &RoomCore::Drop); });
  service.OnResume([](Session guest) { return InRoom(guest, &RoomCore::Resume); });
  service.OnDisconnect([](Session guest, const Status& why) { return InRoom(guest, &RoomCore::Exit, why); });
  if (type.options.tick_rate > 0) beats_.try_emplace(type.name, scene, type.options.tick_rate, counters);
}

// It never waits, so the matchmaker gets its answers, and the reports that follow them, in order.
mail::Reserved Host::Reserve(const mail::Reserve& request) {
  mail::Reserved answer;
  if (request.has_open()) {
    answer.set_refusal(Open(request, answer));
  } else {
    const auto room = rooms_.find(request.room());
    answer.set_refusal(room != rooms_.end() ? room->second->Reserve(request, answer) : Code::kRoomGone);
  }
  Describe(request.room(), *answer.mutable_room());
  return answer;
}

uint32_t Host::Open(const mail::Reserve& request, mail::Reserved& answer) {
  const auto type = catalog.types.find(request.open().info().type());
  if (Draining()) return Code::kUnavailable;
  if (type == catalog.types.end() || rooms_.contains(request.room())) return Code::kUnimplemented;
  if (rooms_.size() >= capacity) return Code::kResourceExhausted;
  auto& room = rooms_[request.room()] =
      std::make_unique<RoomCore>(*this, type->second, request.open(), request.options());
  counters.rooms.Add();
  empty_.Set(false);
  const uint32_t code = room->Reserve(request, answer);
  room->Create();
  return code;
}

FlowTask<> Host::Connect(Session guest) {
  Seat* seat = FindSeat(guest.Binding()->key);
  if (seat == nullptr) throw RpcError(Code::kSeatExpired, "the seat was not taken in time");
  if (seat->ending) throw RefusalOf(*seat);
  if (seat->attended) throw RpcError(Code::kAlreadyJoined, "the seat is taken");
  seat->attended = true;
  seat->guest = guest;
  seat->alarm.reset();
  return seat->room->Enter(guest.Data<Sitting>() = seat->shared_from_this());
}

Seat* Host::FindSeat(uint64_t key) const {
  const auto found = seats_.find(key);
  return found != seats_.end() ? found->second.get() : nullptr;
}

std::shared_ptr<Seat> Host::NewSeat() {
  auto seat = std::make_shared<Seat>();
  do {
    seat->key = scene.Random();
  } while (!seats_.emplace(seat->key, seat).second);
  return seat;
}

// A reservation outlasts its room for a while, so that whoever comes for it learns what happened.
void Host::Retire(Seat& seat) {
  const uint64_t key = seat.key;
  if (seat.attended || seat.joined || seat.ending->code == Code::kSeatExpired) return void(seats_.erase(key));
  seat.alarm = std::make_unique<Alarm>(scene.World(), config.seat_timeout, [this, key] { seats_.erase(key); });
}

void Host::StartTicks(RoomCore& room) {
  if (room.type.options.tick_rate > 0) beats_.at(room.type.name).Add(room);
}

void Host::Soon(UniqueFunction<void()> work) const { scene.World().Post(std::move(work)); }

void Host::FlushSoon(const std::string& room) {
  unflushed_.push_back(room);
  if (unflushed_.size() > 1) return;
  Soon([this] {
    for (const std::string& id : std::exchange(unflushed_, {})) {
      if (const auto found = rooms_.find(id); found != rooms_.end()) found->second->Flush();
    }
  });
}

void Host::Destroy(RoomCore& room) {
  if (room.type.options.tick_rate > 0) beats_.at(room.type.name).Remove(room);
  reporter.Note(room.id);
  rooms_.extract(room.id);
  counters.rooms.Subtract();
  empty_.Set(rooms_.empty());
}

FlowTask<> Host::UntilEmpty() {
  co_await empty_.WaitUntil([](bool empty) { return empty; });
}

std::set<std::string> Host::RoomIds() const {
  std::set<std::string> ids;
  for (const auto& [id, room] : rooms_) ids.insert(ids.end(), id);
  return ids;
}

void Host::Describe(const std::string& room, mail::Report& report) const {
  if (const auto found = rooms_.find(room); found != rooms_.end()) return found->second->Describe(report);
  report.mutable_info()->set_id(room);
  report.set_reach(mail::Report::GONE);
}

}  // namespace troupe::rooms
