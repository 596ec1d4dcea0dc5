#pragma once

#include <troupe/flow/root.h>
#include <troupe/flow/waits.h>
#include <troupe/flow/world.h>

#include <functional>

namespace troupe::rooms {

// Calls `ring` after `delay`, in a later frame, unless it is destroyed first. `ring` may destroy it.
class Alarm final : FlowRoot<> {
 public:
  Alarm(FlowWorld& world, std::chrono::milliseconds delay, std::function<void()> ring)
      : Alarm(world, delay.count() > 0 ? Delay(delay) : NextFrame(), std::move(ring)) {}
  // After `wait`, which must suspend.
  Alarm(FlowWorld& world, FlowTask<> wait, std::function<void()> ring) : ring_(std::move(ring)) {
    Start(world, std::move(wait), "Alarm");
  }

 private:
  void OnValue() override { std::exchange(ring_, nullptr)(); }
  void OnError(std::exception_ptr error, std::string_view /*path*/) override { std::rethrow_exception(error); }
  void OnCanceled() override {}

  std::function<void()> ring_;
};

}  // namespace troupe::rooms
