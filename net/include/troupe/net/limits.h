#pragma once

#include <chrono>
#include <cstddef>

namespace troupe {

// What a peer may cost. docs/settings.md says what happens at each limit.
struct Limits {
  size_t frame_bytes = size_t{1} << 20;  // After the head. The format allows 2^24 - 1.
  size_t hello_bytes = size_t{16} << 10;
  std::chrono::milliseconds hello_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds ping_after = std::chrono::seconds(10);
  std::chrono::milliseconds silence_timeout = std::chrono::seconds(30);
  std::chrono::milliseconds close_timeout = std::chrono::seconds(2);  // For a peer to take its last frames.

  size_t frames_per_second = 1000;  // 0 lifts the limit.
  size_t frame_burst = 2000;
  size_t inbound_bytes = size_t{1} << 20;  // Received from one session and not yet started.
  size_t inbound_total_bytes = size_t{256} << 20;
  size_t running_handlers = 256;

  size_t outbound_bytes = size_t{8} << 20;
  std::chrono::milliseconds outbound_grace = std::chrono::seconds(2);  // How long a burst may stay above that.
  size_t outbound_total_bytes = size_t{256} << 20;

  size_t connections = 0;                // 0 takes it from the descriptor limit.
  size_t connections_per_address = 256;  // Loopback is exempt; 0 lifts the limit.

  size_t mailbox_messages = 65536;  // Scene-to-scene messages waiting or running in one Scene.
  size_t mailbox_bytes = size_t{64} << 20;

  // 0 turns resume off. It should exceed silence_timeout, which is how long a client may take to notice a lost link.
  std::chrono::milliseconds resume_grace = std::chrono::seconds(60);
  size_t resume_bytes = size_t{2} << 20;
};

}  // namespace troupe
