#pragma once

#include <gtest/gtest.h>
#include <troupe/net/time.h>

#include <map>
#include <random>
#include <string>

#include "kcp/packet.h"

namespace troupe::net::kcp {

using Random = std::mt19937_64;

inline std::string RandomBytes(Random& random, size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

inline Packet View(const std::string& datagram) { return Packet::Parse(datagram).value(); }

// Runs `test` with each seed, or only with the one in TROUPE_SEED.
inline void ForSeeds(uint64_t count, const auto& test) {
  const char* chosen = std::getenv("TROUPE_SEED");
  const uint64_t first = chosen != nullptr ? std::stoull(chosen) : 1;
  for (uint64_t seed = first; seed < first + (chosen != nullptr ? 1 : count) && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("TROUPE_SEED=" + std::to_string(seed));
    Random random(seed);
    test(random);
  }
}

struct Faults {
  double loss = 0;
  double duplication = 0;
  Duration delay{};
  Duration jitter{};  // It reorders.
};

// One direction of a network path. `now` is a clock that the test moves.
class Wire final : public Outlet {
 public:
  Wire(const Instant& now, Random& random, Faults faults = {}) : faults(faults), now_(now), random_(random) {}

  void Send(std::string_view datagram) override {
    EXPECT_LE(datagram.size(), kMostBytesOut);
    sent.emplace_back(datagram);
    if (Chance(faults.loss)) return;
    for (int copies = Chance(faults.duplication) ? 2 : 1; copies > 0; --copies) {
      on_the_way_.emplace(now_ + faults.delay + Duration(random_() % (faults.jitter.count() + 1)), datagram);
    }
  }

  Instant Due() const { return on_the_way_.empty() ? kNever : on_the_way_.begin()->first; }

  void Deliver(const auto& to) {
    while (Due() <= now_) to(on_the_way_.extract(on_the_way_.begin()).mapped());
  }

  Faults faults;
  std::vector<std::string> sent;

 private:
  bool Chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  const Instant& now_;
  Random& random_;
  std::multimap<Instant, std::string> on_the_way_;
};

}  // namespace troupe::net::kcp
