#include "run.h"

#include <pthread.h>
#include <spdlog/fmt/fmt.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "cpu_meter.h"
#include "cpus.h"
#include "crew.h"
#include "process.h"
#include "wording.h"

namespace troupe::loadtest {
namespace {

using namespace std::chrono_literals;

// Each crew keeps a network thread busy as well as its own.
size_t Crews(const Plan& plan) { return plan.threads != 0 ? plan.threads : std::max<size_t>(1, UsableCpus() / 2); }

// The main thread's part in a run: it reads the gauges and shows the progress.
class Monitor {
 public:
  Monitor(const Plan& plan, Board& board, bool progress) : plan_(plan), board_(board), progress_(progress) {}
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() {
    if (progress_ && on_terminal_) std::fputs("\r\033[K", stderr);
  }

  void Look() {
    const Instant now = Now();
    const Span span = board_.Times();
    if (now - read_at_ >= 200ms) {
      read_at_ = now;
      busy_ = meter_.Read();
      if (now > span.start + plan_.ramp_up && now < span.end) {
        busy_total_ += busy_;
        ++readings_;
      }
    }
    if (now < span.end) board_.Sample(now, busy_);
    // Half a slice after the crews publish, so that each line covers a whole second.
    const auto second = std::chrono::floor<std::chrono::seconds>(now - span.start - 125ms);
    if (progress_ && std::exchange(second_, second) != second && second != 0s) Show(now, span);
  }

  double MeanBusy() const { return readings_ != 0 ? busy_total_ / readings_ : 0; }

 private:
  void Show(Instant now, Span span) {
    std::string line = "connecting";
    if (now >= span.start) {
      const Point recent = board_.TakeRecent();
      errors_ += recent.errors;
      line = fmt::format("{} of {:.0f} s  {} calls/s  p50 {}  p99 {}  {} errors", second_.count(),
                         ToSeconds(plan_.Length()), Grouped(recent.calls.Count()),
                         InMilliseconds(recent.calls.Quantile(0.5)), InMilliseconds(recent.calls.Quantile(0.99)),
                         Grouped(errors_));
    }
    line += fmt::format("  {} connected", Grouped(board_.connections));
    std::fputs((on_terminal_ ? "\r\033[K" + line : line + "\n").c_str(), stderr);
  }

  const Plan& plan_;
  Board& board_;
  const bool progress_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  CpuMeter meter_;
  Instant read_at_ = Now();
  double busy_ = 0;
  double busy_total_ = 0;
  int readings_ = 0;
  std::chrono::seconds second_ = std::chrono::floor<std::chrono::seconds>(Now() - board_.Times().start - 125ms);
  uint64_t errors_ = 0;
};

uint64_t PeakBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

}  // namespace

uint64_t MostBots(const Plan& plan) {
  const uint64_t limit = RaiseDescriptorLimit();
  const uint64_t others = 32 + (8 * Crews(plan));
  return limit - std::min(limit, others);
}

std::set<std::string> Diagnose(const Generator& generator) {
  std::set<std::string> warnings;
  if (generator.busy >= 0.9) {
    warnings.insert(
        fmt::format("The generator was the limit: it was {:.0f}% busy. Give it more --threads, CPUs or machines.",
                    generator.busy * 100));
  }
  if (generator.lateness.Quantile(0.99) > 10ms || generator.lateness.Max() > 100ms) {
    warnings.insert(fmt::format("The generator fell behind: it woke up to {} late, and the latencies include that.",
                                InMilliseconds(generator.lateness.Max())));
  }
  return warnings;
}

Report Run(const Plan& plan, const RunControl& control) {
  if (const uint64_t room = MostBots(plan); plan.bots > room) {
    throw StartupError(fmt::format("the limit of {} open files has room for {} bots, not {}: raise it with ulimit -n",
                                   RaiseDescriptorLimit(), room, plan.bots));
  }
  const size_t count = std::min<uint64_t>(Crews(plan), plan.bots);
  const std::vector<size_t> casting = plan.Casting();
  Board board(plan, count);
  Monitor monitor(plan, board, control.progress);
  std::vector<std::future<void>> crews(count);
  for (size_t i = 0; i < count; ++i) {
    crews[i] = std::async(std::launch::async, [&, i] {
      pthread_setname_np(pthread_self(), "bots");
      try {
        Crew(plan, casting, board, i, count).Run();
      } catch (...) {
        board.Abort(ErrorMessage(std::current_exception()));
      }
    });
  }
  for (const std::future<void>& crew : crews) {
    while (crew.wait_for(kGlance) != std::future_status::ready) {
      if (control.stop) board.End();
      monitor.Look();
    }
  }
  board.End();  // The bots may all have returned early.

  Report report = board.Finish();
  report.interrupted = control.stop;
  report.generator += {.processes = 1, .threads = count, .peak_bytes = PeakBytes(), .busy = monitor.MeanBusy()};
  report.generator.warnings = Diagnose(report.generator);
  return report;
}

}  // namespace troupe::loadtest
