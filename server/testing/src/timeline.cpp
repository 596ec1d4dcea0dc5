#include "timeline.h"

#include <spdlog/fmt/fmt.h>
#include <troupe/testing/simulator.h>

#include <cmath>

namespace troupe::sim {

Event::~Event() { CallOff(); }

void Event::NoLaterThan(Instant due) {
  if (due < timeline_.events_.DueOf(*this)) timeline_.events_.Set(*this, due);
}

void Event::CallOff() { timeline_.events_.Set(*this, kNever); }

bool Timeline::RunUntil(const std::function<bool()>& done, Instant deadline) {
  const Instant end = deadline != kNever ? deadline : In(patience_);
  while (!done()) {
    if (events_.Next() > end || events_.Next() == kNever) {
      if (deadline == kNever) {
        throw SimulationStuck(fmt::format("still waiting after {} s of virtual time", ToSeconds(patience_)));
      }
      now_ = std::max(now_, deadline);
      return false;
    }
    now_ = std::max(now_, events_.Next());
    auto* event = events_.PopDue<Event>(now_);
    const Instant held = event->HeldUntil();
    held > now_ ? event->NoLaterThan(held) : event->Happen();
  }
  return true;
}

bool Timeline::Chance(double probability) {
  return probability > 0 && std::ldexp(static_cast<double>(Random() >> 11U), -53) < probability;
}

int64_t Timeline::Between(int64_t least, int64_t most) {
  if (most < least) throw std::invalid_argument("Between takes the lower bound first");
  const uint64_t choices = static_cast<uint64_t>(most) - static_cast<uint64_t>(least) + 1;
  return static_cast<int64_t>(static_cast<uint64_t>(least) + (choices == 0 ? Random() : Random() % choices));
}

}  // namespace troupe::sim
