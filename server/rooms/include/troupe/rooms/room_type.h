#pragma once

#include <troupe/rooms/room.h>
#include <troupe/server/service.h>

#include <chrono>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

struct RoomOptions {
  uint32_t seats = 16;
  double tick_rate = 0;  // Up to 120. With 0 the room has no tick, and a change to its state is sent at once.
  // Up to four properties that clients may choose and search by, each with its allowed values. An empty list allows
  // any.
  std::map<std::string, std::vector<std::string>> filters;
  // How long a dropped player keeps the seat. The default is limits.resume_grace, and a longer one stops the
  // start.
  std::optional<std::chrono::milliseconds> grace;
  std::chrono::milliseconds linger{0};  // How long the room stays once its last player has left.
  bool queue_only = false;              // Clients cannot create one.
};

namespace rooms {

// A room class with its type erased. A hook that the class lacks is null.
struct Kind {
  using RoomHook = FlowTask<> (*)(Room&);
  using PlayerHook = FlowTask<> (*)(Room&, const Player&);

  std::function<std::unique_ptr<Room>()> make;
  RoomHook create = nullptr;
  PlayerHook admit = nullptr;
  PlayerHook join = nullptr;
  PlayerHook drop = nullptr;
  PlayerHook resume = nullptr;
  FlowTask<> (*leave)(Room&, const Player&, const Status&) = nullptr;
  FlowTask<> (*tick)(Room&, double) = nullptr;
  bool tick_awaits = false;
  RoomHook dispose = nullptr;
  std::vector<std::function<void(Service&)>> handlers;
  bool handlers_await = false;
};

struct Type {
  std::string name;
  RoomOptions options;
  Kind kind;
};

template <class R, auto kMethod, class... Args>
FlowTask<> CallHook(Room& room, Args... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<decltype(kMethod), R&, Args...>>) {
    (static_cast<R&>(room).*kMethod)(args...);
    return {};
  } else {
    return (static_cast<R&>(room).*kMethod)(args...);
  }
}

template <class Out>
concept HookResult = std::is_void_v<Out> || std::same_as<Out, FlowTask<>>;

template <class Method, class R, class... Args>
concept HookTaking = HookResult<std::invoke_result_t<Method, R&, Args...>>;

// A macro, because only text can name a member.
#define TROUPE_FIND_HOOK(slot, Name, parameters, ...)                                                    \
  if constexpr (requires { requires HookTaking<decltype(&R::Name), R __VA_OPT__(, ) __VA_ARGS__>; }) {   \
    kind.slot = CallHook<R, &R::Name __VA_OPT__(, ) __VA_ARGS__>;                                        \
  } else {                                                                                               \
    static_assert(                                                                                       \
        requires { requires std::same_as<decltype(&R::Name), const NoHooks::Absent*>; },                 \
        "a room's hook must be one public method " #Name parameters " that returns void or FlowTask<>"); \
  }

template <class R, class... Args>
Kind KindOf(Args... args) {
  static_assert(std::constructible_from<R, const Args&...>,
                "Define's arguments after the options must fit a public constructor of the room");
  Kind kind{.make = [... args = std::move(args)] { return std::unique_ptr<Room>(std::make_unique<R>(args...)); }};
  TROUPE_FIND_HOOK(create, OnCreate, "()", )
  TROUPE_FIND_HOOK(admit, OnAdmit, "(Player)", const Player&)
  TROUPE_FIND_HOOK(join, OnJoin, "(Player)", const Player&)
  TROUPE_FIND_HOOK(drop, OnDrop, "(Player)", const Player&)
  TROUPE_FIND_HOOK(resume, OnResume, "(Player)", const Player&)
  TROUPE_FIND_HOOK(leave, OnLeave, "(Player, const Status&)", const Player&, const Status&)
  TROUPE_FIND_HOOK(tick, OnTick, "(double)", double)
  TROUPE_FIND_HOOK(dispose, OnDispose, "()", )
  kind.tick_awaits = requires { requires kIsFlowTask<std::invoke_result_t<decltype(&R::OnTick), R&, double>>; };
  return kind;
}
#undef TROUPE_FIND_HOOK

// Whom a guest's handler serves. Both outlast the handler.
struct Occupant {
  Room* room = nullptr;
  std::optional<Player> player;
};

template <class Method>
struct MessageOf {
  static_assert(sizeof(Method) == 0, "a room's handler is a method that takes (Player, const Request&)");
};
template <class Out, class R, std::convertible_to<Player> From, class Message, bool kNoexcept>
struct MessageOf<Out (R::*)(From, Message) noexcept(kNoexcept)> : std::remove_cvref<Message> {};
template <class Out, class R, std::convertible_to<Player> From, class Message, bool kNoexcept>
struct MessageOf<Out (R::*)(From, Message) const noexcept(kNoexcept)> : std::remove_cvref<Message> {};

}  // namespace rooms

// What Rooms::Define returns. Use it before the Server starts.
template <class R>
class RoomType {
 public:
  explicit RoomType(rooms::Type& type) : type_(type) {}

  // They last as long as the Server, so that a game can add them to its settings.
  RoomOptions& options() const { return type_.options; }

  // Serves the room's players with the method `(Player, const Request&)`, which returns what a Scene's handler may.
  template <class Method>
  RoomType& On(Method method, HandlerOptions options = {}) {
    using Request = typename rooms::MessageOf<Method>::type;
    if (kIsFlowTask<std::invoke_result_t<Method, R&, Player&, const Request&>>) type_.kind.handlers_await = true;
    type_.kind.handlers.push_back([method, options](Service& service) {
      const auto handler = [method](const Session& guest, const Request& request) {
        const auto& occupant = guest.Data<rooms::Occupant>();
        return (static_cast<R*>(occupant.room)->*method)(*occupant.player, request);
      };
      service.On(handler, options);
    });
    return *this;
  }

 private:
  rooms::Type& type_;
};

}  // namespace troupe
