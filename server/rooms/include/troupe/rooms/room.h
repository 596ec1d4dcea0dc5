#pragma once

#include <troupe/flow/bind.h>
#include <troupe/server/group.h>
#include <troupe/server/scene.h>
#include <troupe/server/session.h>
#include <troupe/state/collection.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace troupe {
namespace rooms {
class RoomCore;
struct Seat;

// Throws RpcError with INVALID_ARGUMENT if `bytes` are not such a message.
void ParseOptions(const std::string& bytes, google::protobuf::Message& options);

// A room class hides these with its hooks. So a hook that is private or overloaded can be told from one that is absent.
struct NoHooks {
  struct Absent {};
  static constexpr Absent OnCreate{}, OnAdmit{}, OnJoin{}, OnDrop{}, OnResume{}, OnLeave{}, OnTick{}, OnDispose{};
};

}  // namespace rooms

using Properties = std::map<std::string, std::string>;

// Whether a player left because a server is shutting down, and so has not forfeited. No client can claim this reason.
bool IsShutdown(const Status& why);

// Someone in a room. It stays the same through drops and new logins. It is a small value for the room's thread that may
// be kept: after OnLeave it can still be read, and reaches nobody.
class Player {
 public:
  explicit Player(std::shared_ptr<rooms::Seat> seat) : seat_(std::move(seat)) {}
  bool operator==(const Player&) const = default;

  // From 1, and never used twice in a room. The client is told it.
  uint32_t Id() const;
  const UserId& User() const;
  // In a match from a queue, counting from 0.
  uint32_t Team() const;
  bool IsDropped() const;
  // For Call and the rest. A new login replaces it, so ask each time.
  Session session() const;

  // The audience of this player alone, through new logins too.
  Audience Only() const;

  // What the client sent with its request to join. Throws RpcError with INVALID_ARGUMENT if it does not parse.
  template <ProtoMessage M>
  M Options() const {
    M options;
    rooms::ParseOptions(OptionBytes(), options);
    return options;
  }

  template <ProtoMessage M>
  Result<> Send(const M& message) const {
    return session().Send(message);
  }

  // The player's T, made on first use. It lasts as long as any copy of this Player.
  template <class T>
  T& Data() const {
    T* found = DataMap().Find<T>();
    return found != nullptr ? *found : DataMap().Emplace<T>();
  }

  // Takes the seat away, and leaves the client connected. It is sent no more state. OnLeave follows once the player's
  // handlers have ended.
  void Kick(uint32_t code = Code::kKicked, std::string message = {}) const;

 private:
  const std::string& OptionBytes() const;
  kernel::TypeMap& DataMap() const;

  std::shared_ptr<rooms::Seat> seat_;
};

// The base of a room type. A room lives on one thread, and outlives its hooks, handlers and flows. Its methods work
// from OnCreate on, not in the constructor.
//
// Give the class any of these public hooks. Each returns void or FlowTask<>.
//
//   OnCreate()                            Before anyone joins. Throw RpcError to refuse.
//   OnAdmit(Player)                       The seat is held, and the room does not show yet. Throw RpcError to refuse.
//   OnJoin(Player)                        Before the player's first message. If it throws, the player leaves.
//   OnDrop(Player), OnResume(Player)      The link is lost; it is back, or a new login has the seat. They alternate.
//   OnLeave(Player, const Status& why)    Once for each OnJoin that began, after the player's handlers have ended.
//   OnTick(double seconds)                At RoomOptions::tick_rate. If it throws, the room closes.
//   OnDispose()                           Once for each OnCreate that began, after everything else.
//
// A hook is cancelled after rooms.hook_timeout. So is a handler, counting from when its player left.
class Room : public rooms::NoHooks {
 public:
  Room() = default;
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;
  virtual ~Room() = default;

  const std::string& Id() const;
  // Empty unless the room is private.
  const std::string& JoinCode() const;
  Scene& scene() const;

  // What the client that created the room sent. Throws RpcError with INVALID_ARGUMENT if it does not parse.
  template <ProtoMessage M>
  M Options() const {
    M options;
    rooms::ParseOptions(OptionBytes(), options);
    return options;
  }

  // Oldest first, from the start of OnJoin to the start of OnLeave. Copy it before a loop that awaits.
  const std::vector<Player>& Players() const;

  // Waits until everyone for whom a seat is reserved has ended OnJoin or lost the seat. In a match, Players() then
  // shows who came. Await it in a flow, since joins wait for OnCreate and OnJoin.
  FlowTask<> AllSeated() const;

  // What the players see, as their Replica "room". Changes go out after each tick. For an object that only one player
  // may see, use Player::Only.
  Collection& State() const;

  // Encodes the message once, and sends it to every player but the one whose id is `except`.
  template <ProtoMessage M>
  Result<> Broadcast(const M& message, uint32_t except = 0) const {
    return Listeners().Broadcast(message, SessionOf(except));
  }

  // The creator's filters and what SetProperty has set. The room list shows them.
  const Properties& properties() const;
  // FlowMisuse past 16 properties, or for a bad name or value.
  void SetProperty(const std::string& name, std::string value);
  // A locked room gives out no more seats. Those that are reserved can still be taken.
  void SetLocked(bool locked);

  // Starts a flow that owns copies of its arguments and is cancelled when the room closes. If it throws, the room
  // closes.
  template <class F, class... Args>
  Result<> Run(F&& callable, Args&&... args) {
    return RunTask(Bind(std::forward<F>(callable), std::forward<Args>(args)...));
  }

  // A request: ticks stop, flows are cancelled, every player gets the final state and leaves with this reason, and
  // OnDispose runs.
  void Close(uint32_t code = Code::kRoomGone, std::string message = {});

 private:
  friend class rooms::RoomCore;
  rooms::RoomCore& Core() const;
  const std::string& OptionBytes() const;
  const Group& Listeners() const;
  Session SessionOf(uint32_t player) const;
  Result<> RunTask(FlowTask<> task);

  rooms::RoomCore* core_ = nullptr;
};

}  // namespace troupe
