#include "physics.h"

#include <algorithm>

namespace samples::arena {
namespace {

constexpr double kGrip = 7;  // How fast a velocity nears the wished one, a second.
constexpr double kBounce = 0.7;

Vec Direction(Vec offset) {
  const double length = offset.Length();
  return length > 1e-6 ? offset * (1 / length) : Vec{1, 0};
}

// Moves a body out of something solid, along its normal.
void PushOut(Body& body, Vec normal, double depth) {
  if (depth <= 0) return;
  body.place = body.place + normal * depth;
  body.velocity = body.velocity - normal * ((1 + kBounce) * std::min(0.0, body.velocity.Dot(normal)));
}

}  // namespace

void Advance(Body& body, double seconds) {
  body.velocity = body.velocity + (body.wish * kTopSpeed - body.velocity) * std::min(1.0, kGrip * seconds);
  body.place = body.place + body.velocity * seconds;
}

void Collide(Body& a, Body& b) {
  const double depth = (2 * kRunnerRadius) - (a.place - b.place).Length();
  if (depth <= 0) return;
  const Vec normal = Direction(a.place - b.place);
  const Vec kick = normal * std::max(0.0, (b.velocity - a.velocity).Dot(normal));
  a.place = a.place + normal * (depth / 2);
  b.place = b.place - normal * (depth / 2);
  a.velocity = a.velocity + kick;
  b.velocity = b.velocity - kick;
}

void Confine(Body& body) {
  for (const Circle& pillar : kPillars) {
    const Vec offset = body.place - pillar.centre;
    const double clearance = pillar.radius + kRunnerRadius;
    if (offset.Dot(offset) < clearance * clearance) PushOut(body, Direction(offset), clearance - offset.Length());
  }
  PushOut(body, {1, 0}, kRunnerRadius - body.place.x);
  PushOut(body, {0, 1}, kRunnerRadius - body.place.y);
  PushOut(body, {-1, 0}, body.place.x + kRunnerRadius - kFieldSize.x);
  PushOut(body, {0, -1}, body.place.y + kRunnerRadius - kFieldSize.y);
}

bool IsFree(Vec place) {
  Body body{place};
  Confine(body);
  return (body.place - place).Length() == 0;
}

}  // namespace samples::arena
