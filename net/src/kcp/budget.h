#pragma once

#include <cstddef>
#include <utility>

namespace troupe::net::kcp {

// Counts what the connections of one thread hold in one direction. It must outlive its shares.
class Budget {
 public:
  // One connection's part.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Set(0); }

    void Set(size_t bytes) { budget_.held_ += bytes - std::exchange(bytes_, bytes); }
    // Whether all the shares together are over the budget.
    bool Short() const { return budget_.held_ > budget_.most_; }

   private:
    Budget& budget_;
    size_t bytes_ = 0;
  };

  explicit Budget(size_t most) : most_(most) {}

 private:
  size_t most_;
  size_t held_ = 0;
};

}  // namespace troupe::net::kcp
