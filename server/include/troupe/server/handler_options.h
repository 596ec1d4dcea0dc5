#pragma once

#include <string_view>

namespace troupe {

// How a handler runs. Combine the values below with |.
struct HandlerOptions {
  friend constexpr HandlerOptions operator|(HandlerOptions a, HandlerOptions b) {
    return {b.lane.empty() ? a.lane : b.lane, a.concurrent || b.concurrent,
            a.cancel_with_caller || b.cancel_with_caller};
  }

  std::string_view lane;
  bool concurrent = false;
  bool cancel_with_caller = false;
};

// A client's messages run one at a time within a lane, and lanes do not wait for each other.
constexpr HandlerOptions Lane(std::string_view name) { return {.lane = name}; }

// The handler waits for no other, so another message may change what it has checked while it awaits.
inline constexpr HandlerOptions kConcurrent{.concurrent = true};

// The handler of a request is cancelled when its caller cancels, times out or disconnects.
inline constexpr HandlerOptions kCancelWithCaller{.cancel_with_caller = true};

}  // namespace troupe
