#include "random_flows.h"

#include <troupe/flow.h>

#include <chrono>
#include <map>
#include <optional>
#include <random>
#include <stdexcept>
#include <utility>

namespace troupe {
namespace {

constexpr int kDeepest = 5;
constexpr int kMostFlows = 300;

struct Planted : std::runtime_error {
  explicit Planted(int number) : std::runtime_error("planted"), id(number) {}
  int id;
};

/// Things that must each be closed exactly once: locals destroyed, cleanups run, errors seen, values received.
class Ledger {
 public:
  explicit Ledger(RandomRun& run) : run_(run) {}

  void Note(const std::string& event) { run_.trace += event + '\n'; }
  void Violation(std::string text) { run_.violations.push_back(std::move(text)); }

  int Open(const std::string& what) {
    open_[++last_] = what;
    Note(what + ' ' + std::to_string(last_));
    return last_;
  }
  void Close(int id, const std::string& how) {
    Note(how + ' ' + std::to_string(id));
    if (open_.erase(id) == 0) Violation(how + " twice: " + std::to_string(id));
  }
  void CheckAllClosed() {
    for (const auto& [id, what] : open_) Violation("left over: " + what + ' ' + std::to_string(id));
  }

 private:
  RandomRun& run_;
  std::map<int, std::string> open_;
  int last_ = 0;
};

class Local {
 public:
  explicit Local(Ledger& ledger) : ledger_(&ledger), id_(ledger.Open("local")) {}
  Local(Local&& other) noexcept : ledger_(std::exchange(other.ledger_, nullptr)), id_(other.id_) {}
  ~Local() {
    if (ledger_ != nullptr) ledger_->Close(id_, "destroyed");
  }
  [[nodiscard]] int Id() const { return id_; }

 private:
  Ledger* ledger_;
  int id_;
};

class Stage {
 public:
  Stage(std::uint64_t seed, RandomRun& run) : random_(seed), ledger_(run) {
    world_.OnUnhandledException([this](const FlowReport& report) { See(report); });
    world_.OnWarning([this](const FlowWarning& warning) { ledger_.Note(warning.message); });
  }

  void Play() {
    for (int tick = 1 + Below(40); tick > 0; --tick) {
      if (Below(3) == 0) flows_.push_back(world_.Run(Flow(0), AnyClock()));
      if (Below(4) == 0) world_.Post([this] { Disturb(); });
      if (Below(3) == 0) Disturb();
      ledger_.Note("pass");
      Below(5) == 0 ? world_.Flush() : world_.Tick(Below(20) == 0 ? 11 : 1.0 / 60);
    }
    ledger_.Note(world_.Dump());
    world_.Dispose();
    Audit();
  }

 private:
  int Below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  Clock AnyClock() { return clocks_[Below(clocks_.size())]; }
  [[noreturn]] void Throw() { throw Planted(ledger_.Open("error")); }

  void See(const FlowReport& report) {
    try {
      std::rethrow_exception(report.error);
    } catch (const Planted& error) {
      ledger_.Close(error.id, std::string(ToString(report.kind)) + " in " + report.path);
    } catch (const JoinError&) {
      ledger_.Note("join error undelivered");
    } catch (const FlowMisuse& error) {
      ledger_.Note(error.what());
    }
  }

  void Audit() {
    while (const auto value = values_.TryTake()) ledger_.Close(*value, "unread");
    ledger_.CheckAllClosed();
    if (mutex_.IsLocked()) ledger_.Violation("the mutex stayed locked");
    for (const auto& flow : flows_) {
      ledger_.Note(std::string(ToString(flow.Status())) + ' ' + std::string(ToString(flow.Cause())));
      if (flow.Status() == FlowStatus::kRunning) ledger_.Violation("a flow outlived Dispose");
    }
  }

  /// Something that can be done in or out of a flow.
  void Disturb() {
    switch (Below(5)) {
      case 0:
        if (!flows_.empty())
          FlowHandle<>(flows_[flows_.size() - 1 - Below(std::min<std::size_t>(flows_.size(), 6))]).Cancel();
        break;
      case 1:
        pause_ = Below(2) == 0 ? AnyClock().Pause() : PauseGuard();
        break;
      case 2:
        AnyClock().SetTimeScale(0.7 * Below(4));
        break;
      default:
        signal_.Emit(ledger_.Open("value"));
    }
  }

  FlowTask<> Wait() {
    switch (Below(5)) {
      case 0:
        return DelayFrames(Below(3));
      case 1: {
        const double seconds = Below(7) / 60.0;
        return WaitForSeconds(seconds, AnyClock());
      }
      case 2:
        return WaitUntil([this] {
          if (Below(6) == 0) Disturb();
          if (Below(20) == 0) Throw();
          return Below(2) == 0;
        });
      case 3:
        return Below(4) == 0 ? Never() : CompletedTask();
      default:
        return NextFrame(world_.UnscaledClock());
    }
  }

  // Each random choice is a statement of its own, because the order in which arguments are evaluated is unspecified.
  FlowTask<> Child(int depth) {
    if (depth >= kDeepest || flows_started_ >= kMostFlows || Below(4) == 0) return Wait();
    switch (Below(8)) {
      case 0:
        return NonCancelable(Child(depth + 1));
      case 1: {
        auto body = Child(depth + 1);
        return Finally(std::move(body), [this, depth] { return Child(depth + 1); });
      }
      case 2: {
        const Clock clock = AnyClock();
        return WithClock(clock, Flow(depth + 1));
      }
      default:
        return Flow(depth + 1);
    }
  }

  FlowTask<> Flow(int depth) { return Body(depth, Local(ledger_)); }

  FlowTask<> Body(int depth, Local parameter) {
    ++flows_started_;
    const Local local(ledger_);
    for (int steps = Below(6); steps > 0; --steps) {
      auto child = Child(depth);
      switch (Below(10)) {
        case 0:
          co_await std::move(child);
          break;
        case 1:
        case 2:
          flows_.push_back(Spawn(std::move(child)));
          break;
        case 3:
          ledger_.Note("won by " + std::to_string((co_await Race(child, Child(depth), Never())).index()));
          break;
        case 4:
          co_await WhenAll(std::move(child), Child(depth));
          break;
        case 5:
          co_await Guarded(std::move(child));
          break;
        case 6:
          co_await Rarer(std::move(child));
          break;
        case 7:
          DeferRandomWork();
          break;
        default:
          Below(5) == 0 ? Throw() : Disturb();
      }
      ledger_.Note("step in " + std::to_string(parameter.Id()));
    }
  }

  void DeferRandomWork() {
    Own(Local(ledger_));
    AddCleanup([this, id = ledger_.Open("cleanup")] {
      ledger_.Close(id, "cleaned");
      if (Below(3) == 0) Disturb();
      if (Below(5) == 0) Throw();
    });
  }

  FlowTask<> Guarded(FlowTask<> child) {
    try {
      co_await Timeout(std::chrono::milliseconds(100), std::move(child));
    } catch (const Planted& error) {
      ledger_.Close(error.id, "caught");
    }
  }

  FlowTask<> Rarer(FlowTask<> child) {
    const int choice = Below(5);
    if (choice == 0) {
      const auto outcome = co_await Race(WhenAll(values_.Next(), values_.Next()), std::move(child));
      if (const auto* both = std::get_if<0>(&outcome)) {
        ledger_.Close(std::get<0>(*both), "received");
        ledger_.Close(std::get<1>(*both), "received");
      }
    } else if (choice == 1) {
      const FlowLock lock = co_await mutex_.Lock();
      if (const auto other = holder_.lock()) ledger_.Violation("two flows held the mutex");
      const auto mine = std::make_shared<int>();
      holder_ = mine;
      co_await child;
    } else if (choice == 2) {
      const PauseGuard pause = AnyClock().Pause();
      co_await child;
    } else if (choice == 3) {
      flows_.push_back(world_.Run(std::move(child), CreateClock("scoped")));
      co_await Wait();
    } else {
      const FlowHandle<> flow = flows_.emplace_back(Spawn(std::move(child)));
      co_await flow.Join();
    }
  }

  std::mt19937_64 random_;
  Ledger ledger_;
  int flows_started_ = 0;
  std::vector<FlowHandle<>> flows_;
  std::weak_ptr<int> holder_;
  FlowWorld world_;
  Signal<int> signal_{world_};
  Subscription<int> values_ = signal_.Subscribe(Buffer::Fail(1'000'000));
  FlowMutex mutex_;
  PauseGuard pause_;
  std::vector<Clock> clocks_{world_.DefaultClock(), world_.CreateClock("a"), world_.CreateClock("b")};
};

}  // namespace

RandomRun RunRandomFlows(std::uint64_t seed) {
  RandomRun run;
  Stage(seed, run).Play();
  return run;
}

}  // namespace troupe
