#pragma once

#include <troupe/flow/once.h>
#include <troupe/flow/signal.h>
#include <troupe/rooms/mail.pb.h>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "alarm.h"
#include "catalog.h"

namespace troupe::rooms {

class Host;

// A place in a room, from its reservation until its leave hook has ended.
struct Seat : std::enable_shared_from_this<Seat> {
  uint64_t key = 0;          // What a gate binds to.
  RoomCore* room = nullptr;  // Null once it no longer counts there.
  uint32_t id = 0;
  uint32_t team = 0;
  UserId user;
  std::string options;
  Session guest;
  bool founder = false;   // It was reserved with the room, so it is told why the room could not be created.
  bool attended = false;  // A guest's connect hook has begun and its disconnect hook has not ended. That one frees it.
  bool joined = false;    // OnJoin has begun.
  bool settled = false;   // It has ended well.
  bool dropped = false;
  std::optional<Status> ending;
  std::unique_ptr<Alarm> alarm;     // For a player who has not come, or not come back.
  std::unique_ptr<Alarm> overstay;  // For handlers that go on after the guest has ended.
  kernel::TypeMap data;
};

// The inside of a Room: its seats, flows and life. Its Host destroys it once nothing of it is running.
class RoomCore {
 public:
  RoomCore(Host& host, const Type& type, const mail::Report& plan, std::string options);
  RoomCore(const RoomCore&) = delete;
  RoomCore& operator=(const RoomCore&) = delete;
  ~RoomCore();

  // room_core.cpp
  void Create();
  void Tick(Instant deadline);
  Result<> Run(FlowTask<> task);
  void Close(const Status& why);
  void Describe(mail::Report& report) const;
  void Describe(RoomInfo& info) const;
  void NoteChange();
  void Flush();
  // Closes the room if it is empty, and disposes of it if it is closing and idle.
  void Settle();

  // seats.cpp

  // Reserves all the seats or none, and returns the code.
  uint32_t Reserve(const mail::Reserve& request, mail::Reserved& answer);
  // The guest's hooks. Enter throws RpcError to refuse.
  FlowTask<> Enter(std::shared_ptr<Seat> seat);
  FlowTask<> Drop(std::shared_ptr<Seat> seat);
  FlowTask<> Resume(std::shared_ptr<Seat> seat);
  FlowTask<> Exit(std::shared_ptr<Seat> seat, Status why);
  void Describe(const Seat& seat, RoomJoined& joined) const;
  FlowTask<> AllSeated();
  // A request. It runs no hook before it returns.
  void Remove(Seat& seat, const Status& why);

  Host& host;
  const Type& type;
  const std::string id;
  const std::string code;
  const std::string options;
  Properties properties;
  bool locked = false;
  std::vector<Player> players;
  Group listeners;
  Collection state{kRoute};
  size_t tick_phase = SIZE_MAX;  // For the Beat.
  size_t tick_position = 0;

 private:
  class Flow;

  // Each logs a failure and returns it. An RpcError from a hook that `may_refuse` is no failure.
  FlowTask<Result<>> Try(const char* name, bool may_refuse, FlowTask<> hook);
  FlowTask<Result<>> Try(const char* name, bool may_refuse, Kind::PlayerHook hook, const std::shared_ptr<Seat>& seat);
  void LogFailure(const std::exception_ptr& error, std::string_view where);
  void Fail(const std::exception_ptr& error, std::string_view where);

  FlowTask<> RunCreate();
  void StartFlow(FlowTask<> task, std::optional<Instant> tick_deadline);
  void EndTick(Instant deadline);
  FlowTask<> Dispose();

  void Expect(Seat& seat, std::chrono::milliseconds within, Status otherwise);
  void LimitOverstay(Seat& seat);
  void Greet(Seat& seat);
  void Hide(Seat& seat);
  void Check(Seat& seat, const Result<>& step = {});
  FlowTask<> Leave(std::shared_ptr<Seat> seat);
  void Free(Seat& seat);

  const std::string owner_;
  const bool unlisted_;
  bool creating_ = true;
  std::optional<Instant> ticking_;  // When a tick that awaits, and has not ended, is given up.
  bool disposing_ = false;
  std::optional<Status> closing_;
  uint32_t last_player_ = 0;
  uint64_t last_flow_ = 0;
  Once<> created_;
  Signal<> seating_;  // A seat has been settled or freed.
  std::vector<std::shared_ptr<Seat>> seats_;
  std::vector<std::weak_ptr<Seat>> departed_;  // Their data may hold each other, so the room clears it in the end.
  std::map<uint64_t, std::unique_ptr<Flow>> flows_;
  std::unique_ptr<Alarm> linger_;
  std::unique_ptr<Room> room_;  // Last, so that its destructor can use the rest.
};

}  // namespace troupe::rooms
