#pragma once

#include <stdexcept>

namespace troupe {

// The server cannot start as configured. what() names the cause, in words meant for the operator.
class StartupError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace troupe
