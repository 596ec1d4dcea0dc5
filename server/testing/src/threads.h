#pragma once

#include <troupe/net/platform.h>

#include "core.h"

namespace troupe::sim {

// Steps one Actor, a seeded moment after it is woken or due. That moment is never zero, so time passes even while
// threads keep waking each other.
class Stepper final : public Event {
 public:
  Stepper(Machine& machine, std::string name, net::Actor& actor);
  ~Stepper() override { --machine.threads; }

  void Wake() { StepAfter(machine.core.timeline.Now()); }
  // Steps at once, even if it is stalled.
  void Happen() override;
  Instant HeldUntil() const override { return std::max(stalled_until_, machine.HeldUntil()); }
  uint64_t Steps() const { return steps_; }

  Machine& machine;

 private:
  void StepAfter(Instant moment);

  const std::string name_;
  const uint64_t serial_;
  net::Actor& actor_;
  Instant stalled_until_;
  uint64_t steps_ = 0;
  bool woken_ = false;
  bool stepping_ = false;
};

// A thread of its own and a host's are alike here: both are stepped whoever is waiting.
class Thread final : public net::HostThread {
 public:
  Thread(Machine& machine, std::string name, net::Actor& actor) : stepper_(machine, std::move(name), actor) {}

  void Wake() override { stepper_.Wake(); }
  bool RunUntil(const std::function<bool()>& done, Instant deadline) override;

 private:
  Stepper stepper_;
};

class NetThread final : public net::NetThread {
 public:
  NetThread(Machine& machine, std::string name, net::NetActor& actor)
      : actor(actor), stepper(machine, std::move(name), actor) {}
  ~NetThread() override { actor.OnStop(); }

  void Wake() override { stepper.Wake(); }
  std::unique_ptr<net::Dialing> Dial(const net::Url& url, const std::string& source, OnDialed done) override;
  bool LetCatchUp() override {
    stepper.Happen();
    return true;
  }
  // The two are stepped apart, which allows every order that a real thread could give them.
  std::unique_ptr<net::NetThread> Share(net::NetActor& other) override {
    return std::make_unique<NetThread>(stepper.machine, "shared", other);
  }

  net::NetActor& actor;
  Stepper stepper;
};

}  // namespace troupe::sim
