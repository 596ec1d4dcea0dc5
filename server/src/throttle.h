#pragma once

#include <spdlog/spdlog.h>
#include <troupe/net/time.h>

#include <utility>

namespace troupe::kernel {

// Keeps a warning that a peer can provoke to one line a second. Each line says how many were held back before it.
class Throttle {
 public:
  template <class... Args>
  void Warn(Instant now, fmt::format_string<Args...> format, Args&&... args) {
    if (now < quiet_until_) {
      ++held_back_;
      return;
    }
    quiet_until_ = now + std::chrono::seconds(1);
    const std::string line = fmt::format(format, std::forward<Args>(args)...);
    if (held_back_ == 0) return spdlog::warn("{}", line);
    spdlog::warn("{} ({} such lines were held back)", line, std::exchange(held_back_, 0));
  }

 private:
  Instant quiet_until_ = Instant::min();
  size_t held_back_ = 0;
};

}  // namespace troupe::kernel
