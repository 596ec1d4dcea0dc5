#include "watchdog.h"

#include "runtime.h"
#include "whereabouts.h"

namespace troupe::kernel {

Watchdog::Watchdog(Runtime& runtime) : runtime_(runtime) {
  if (runtime.IsClient() || runtime.platform.Simulated() || runtime.config.stuck_after.count() == 0) return;
  thread_ = runtime.platform.StartThread("watchdog", *this);
  watching_ = false;
}

void Watchdog::Alert() {
  alerted_ = true;
  thread_->Wake();
}

// After an Alert it watches for a whole period even if no Scene is running by now, so that Workers wake it at most
// about once a period.
Instant Watchdog::Step() {
  const Instant now = runtime_.platform.Now();
  const Instant period_end = After(now, runtime_.config.stuck_after);
  Instant next = alerted_.exchange(false) ? period_end : kNever;
  watching_ = false;  // Before looking, so that a Worker either is seen or alerts.
  for (const Worker* worker : runtime_.Workers()) {
    const std::optional<Worker::Progress> progress = worker->Running();
    if (!progress) continue;
    const Instant due = After(progress->since, runtime_.config.stuck_after);
    next = std::min({next, period_end, due > now ? due : kNever});
    if (due <= now && std::exchange(reported_[worker], progress->since) != progress->since) Report(*worker, *progress);
  }
  watching_ = next != kNever || period_end == kNever;
  return next;
}

void Watchdog::Report(const Worker& worker, const Worker::Progress& progress) {
  const double seconds = ToSeconds(runtime_.platform.Now() - progress.since);
  std::string where = DescribeThread(progress.thread);
  if (where.empty() || worker.Running() != progress) {
    where = fmt::format("thread '{}'", worker.name);
    for (const auto& scene : runtime_.Scenes()) {
      if (scene->id == progress.scene) where = fmt::format("Scene '{}'", scene->name);
    }
  }
  spdlog::error("stuck for {:.1f} s: {}", seconds, where);
}

}  // namespace troupe::kernel
