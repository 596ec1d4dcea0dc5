#include "room_core.h"

#include <spdlog/spdlog.h>
#include <troupe/flow/combinators.h>

#include "host.h"
#include "job.h"

namespace troupe::rooms {
namespace {

Status Failed() { return {Code::kInternal, "the room failed"}; }
RpcError TooSlow() { return RpcError(Code::kDeadlineExceeded, "the room took longer than rooms.hook_timeout"); }

}  // namespace

// One of Room::Run's flows, or a tick that awaits.
class RoomCore::Flow final : public FlowRoot<> {
 public:
  Flow(RoomCore& room, uint64_t serial, std::optional<Instant> tick_deadline)
      : room_(room), serial_(serial), tick_deadline_(tick_deadline) {}

 private:
  void OnValue() override {
    if (tick_deadline_) room_.EndTick(*tick_deadline_);
    End();
  }
  void OnError(std::exception_ptr error, std::string_view path) override {
    room_.Fail(error, path);
    End();
  }
  void OnCanceled() override { End(); }

  void End() {
    RoomCore& room = room_;
    room.flows_.erase(uint64_t{serial_});
    if (room.closing_) room.Settle();
  }

  RoomCore& room_;
  const uint64_t serial_;
  const std::optional<Instant> tick_deadline_;
};

RoomCore::RoomCore(Host& host, const Type& type, const mail::Report& plan, std::string options)
    : host(host),
      type(type),
      id(plan.info().id()),
      code(plan.code()),
      options(std::move(options)),
      properties(plan.info().properties().begin(), plan.info().properties().end()),
      owner_(plan.owner()),
      unlisted_(plan.reach() == mail::Report::UNLISTED) {
  if (type.options.tick_rate == 0) state.OnNeedsFlush([this] { this->host.FlushSoon(id); });
}

RoomCore::~RoomCore() {
  for (const auto& seat : seats_) {  // There are some only if the Scene was cut off.
    seat->room = nullptr;
    seat->alarm.reset();
    seat->overstay.reset();
    departed_.push_back(seat);
  }
  closing_ = Status();
  room_.reset();
  for (const auto& departed : departed_) {
    if (const auto seat = departed.lock()) seat->data.Clear();
  }
  state.OnNeedsFlush([] {});
}

void RoomCore::LogFailure(const std::exception_ptr& error, std::string_view where) {
  host.counters.failures.Add();
  kernel::LogException(error, fmt::format("room {} {}: {}", type.name, id, where));
}

void RoomCore::Fail(const std::exception_ptr& error, std::string_view where) {
  LogFailure(error, where);
  Close(Failed());
}

FlowTask<Result<>> RoomCore::Try(const char* name, bool may_refuse, FlowTask<> hook) {
  try {
    if (co_await Timeout(host.config.hook_timeout, std::move(hook))) co_return Result<>();
    LogFailure(std::make_exception_ptr(TooSlow()), name);
    co_return TooSlow();
  } catch (const RpcError& error) {
    if (!may_refuse) LogFailure(std::current_exception(), name);
    co_return error;
  } catch (...) {
    LogFailure(std::current_exception(), name);
    co_return RpcError(Failed().code, Failed().message);
  }
}

FlowTask<Result<>> RoomCore::Try(const char* name, bool may_refuse, Kind::PlayerHook hook,
                                 const std::shared_ptr<Seat>& seat) {
  if (hook == nullptr) return FromResult(Result<>());
  return Try(name, may_refuse, Bind([this, hook, player = Player(seat)] { return hook(*room_, player); }));
}

void RoomCore::Create() {
  host.scene.Background([this] { return RunCreate(); });
}

FlowTask<> RoomCore::RunCreate() {
  const auto create = [this] {
    room_ = type.kind.make();
    room_->core_ = this;
    return type.kind.create != nullptr ? type.kind.create(*room_) : FlowTask<>();
  };
  const Result<> created = co_await Try("OnCreate", true, Bind(create));
  if (!created) {
    for (const auto& seat : std::vector(seats_)) {
      if (seat->founder) Remove(*seat, created.error().ForClient());
    }
    Close({Code::kRoomGone, "the room could not be created"});
  }
  if (!closing_) host.StartTicks(*this);
  creating_ = false;
  created_.Set();
  Settle();
}

void RoomCore::Tick(Instant deadline) {
  if (closing_) return;
  state.Prefetch();
  host.counters.ticks.Add();
  if (ticking_) {
    host.counters.late_ticks.Add();
    if (host.scene.Now() >= *ticking_) Fail(std::make_exception_ptr(TooSlow()), "OnTick");
    return Flush();
  }
  const double seconds = 1 / type.options.tick_rate;
  if (type.kind.tick_awaits) {
    ticking_ = After(host.scene.Now(), host.config.hook_timeout);
    return StartFlow(Bind([this, seconds] { return type.kind.tick(*room_, seconds); }), deadline);
  }
  try {
    if (type.kind.tick != nullptr) std::ignore = type.kind.tick(*room_, seconds);
  } catch (...) {
    Fail(std::current_exception(), "OnTick");
  }
  EndTick(deadline);
}

void RoomCore::EndTick(Instant deadline) {
  ticking_.reset();
  Flush();
  if (host.scene.Now() > deadline) host.counters.late_ticks.Add();
}

Result<> RoomCore::Run(FlowTask<> task) {
  if (closing_) return RpcError::OfCall({Code::kRoomGone, "the room is closing"});
  StartFlow(std::move(task), std::nullopt);
  return {};
}

void RoomCore::StartFlow(FlowTask<> task, std::optional<Instant> tick_deadline) {
  const uint64_t serial = ++last_flow_;
  Flow& flow = *(flows_[serial] = std::make_unique<Flow>(*this, serial, tick_deadline));
  flow.Start(host.scene.World(), std::move(task), tick_deadline ? "OnTick" : "Run");
  if (closing_ && flows_.contains(serial)) flow.Cancel();  // A Close before its first await could not reach it.
}

void RoomCore::Close(const Status& why) {
  if (closing_) return;
  closing_ = why;
  linger_.reset();
  NoteChange();
  for (auto next = flows_.end(); next != flows_.begin();) {
    const uint64_t serial = (--next)->first;
    next->second->Cancel();
    next = flows_.lower_bound(serial);  // Any of them may have ended.
  }
  for (const auto& seat : std::vector(seats_)) Remove(*seat, why);
  Settle();
}

void RoomCore::Settle() {
  if (!seats_.empty() || creating_) return;
  if (closing_) {
    if (flows_.empty() && !std::exchange(disposing_, true)) host.scene.Background([this] { return Dispose(); });
    return;
  }
  const auto close = [this] { Close({Code::kRoomGone, "the room was empty"}); };
  if (type.options.linger.count() == 0 || host.Draining()) return close();
  linger_ = std::make_unique<Alarm>(host.scene.World(), type.options.linger, close);
}

FlowTask<> RoomCore::Dispose() {
  co_await NextFrame();  // The room's own code may be on the stack.
  if (room_ && type.kind.dispose != nullptr) {
    co_await Try("OnDispose", false, Bind([this] { return type.kind.dispose(*room_); }));
  }
  host.Destroy(*this);
}

void RoomCore::Describe(RoomInfo& info) const {
  info.set_id(id);
  info.set_type(type.name);
  info.set_seats(type.options.seats);
  info.set_taken(seats_.size());
  info.set_locked(locked);
  for (const auto& [name, value] : properties) (*info.mutable_properties())[name] = value;
}

void RoomCore::Describe(mail::Report& report) const {
  Describe(*report.mutable_info());
  report.set_code(code);
  report.set_owner(owner_);
  if (host.Draining()) report.set_reach(mail::Report::BY_ID);
  if (unlisted_) report.set_reach(mail::Report::UNLISTED);
  if (closing_) report.set_reach(mail::Report::CLOSING);
}

void RoomCore::Flush() { host.counters.updates.Add(state.Flush()); }
void RoomCore::NoteChange() { host.reporter.Note(id); }

}  // namespace troupe::rooms
