#include <cstddef>
#include <cstdio>
#include <limits>
#include <utility>

#include "scheduler.h"

namespace troupe::detail {
namespace {

void KeepForEndStep(Scheduler& world, FlowReport report) {
  world.unheard.push_back(std::move(report));
  if (world.depth == 0) world.WakeHost();
}

/// Gives what one error hook threw to the others. What they throw in turn is kept for the end step, so it cannot loop.
void ReportHookError(Scheduler& world, std::size_t thrower, const FlowReport& report) {
  bool heard = false;
  for (std::size_t i = 0; i < world.error_hooks.size(); ++i) {
    if (i == thrower) continue;
    try {
      (*world.error_hooks[i])(report);
      heard = true;
    } catch (...) {
      KeepForEndStep(world, {FlowReport::Kind::kUnhandled, std::current_exception(), {}});
    }
  }
  if (!heard) KeepForEndStep(world, report);
}

}  // namespace

// Hooks are reached by index because one may add another.
void Report(Scheduler& world, FlowReport::Kind kind, Failure failure) noexcept {
  FlowReport report{kind, std::move(failure.error), std::move(failure.path)};
  std::vector<std::pair<std::size_t, std::exception_ptr>> thrown;
  const std::size_t count = world.error_hooks.size();
  for (std::size_t i = 0; i < count; ++i) {
    const HookCall call(world);
    try {
      (*world.error_hooks[i])(report);
    } catch (...) {
      thrown.emplace_back(i, std::current_exception());
    }
  }
  if (thrown.size() == count) KeepForEndStep(world, std::move(report));
  for (auto& [thrower, error] : thrown) {
    const HookCall call(world);
    ReportHookError(world, thrower, {FlowReport::Kind::kUnhandled, std::move(error), {}});
  }
}

void Warn(Scheduler& world, FlowWarning::Kind kind, std::string message) noexcept {
  const FlowWarning warning{kind, std::move(message)};
  const std::size_t count = world.warning_hooks.size();
  if (count == 0) std::fprintf(stderr, "troupe: %s\n", warning.message.c_str());
  for (std::size_t i = 0; i < count; ++i) {
    const HookCall call(world);
    CallReporting(world, FlowReport::Kind::kUnhandled, nullptr, [&] { (*world.warning_hooks[i])(warning); });
  }
}

void WatchLingering(Node& node) {
  Scheduler& world = *node.scheduler;
  if (!world.Alive() || std::exchange(ExtrasOf(node).watched, true)) return;
  node.extras->lingering_since = world.clocks.StartTime(*world.clocks.Unscaled());
  world.lingering.PushBack(*node.extras);
  world.WakeHost();
}

void WarnOfLongCleanups(Scheduler& world) {
  while (Extras* oldest = world.lingering.Front()) {
    if (world.clocks.Now() < oldest->lingering_since + kLongCleanupSeconds) return;
    oldest->Unlink();
    const Node& node = oldest->owner;
    Warn(world, FlowWarning::Kind::kLongCleanup,
         "cleanup or shielded work has held up the end of a flow for " +
             std::to_string(static_cast<int>(kLongCleanupSeconds)) +
             " s: " + PathOf(node.newest_child != nullptr ? node.newest_child : &node));
  }
}

}  // namespace troupe::detail
