#pragma once

#include <cstdint>
#include <string>

namespace troupe {

// What a client says in Hello, and where it says it from.
struct LoginAttempt {
  std::string token;
  uint32_t client_version = 0;
  std::string address;
};

}  // namespace troupe
