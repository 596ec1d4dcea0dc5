// Times troupe::flow beside asio::awaitable doing the same work, and exits 1 if a target is missed.
#include <troupe/flow.h>

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {
std::size_t allocations = 0;
std::size_t allocated_bytes = 0;
}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  allocated_bytes += size;
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

namespace troupe {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using Channel = asio::experimental::channel<void(boost::system::error_code, int)>;

constexpr double kTargetRatio = 2;
constexpr int kRounds = 15;
constexpr int kAwaits = 500'000;
constexpr int kExchanges = 30'000;
constexpr int kFlows = 1000;
constexpr int kLaps = 20;
constexpr int kCancelled = 10'000;

/// The thread's processor time, which other programs on the machine disturb less than they do the wall clock.
template <class F>
double Nanoseconds(const F& work) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (static_cast<double>(time.tv_sec) * 1e9) + static_cast<double>(time.tv_nsec);
  };
  const double start = now();
  work();
  return now() - start;
}

/// One round of a case. It adds each operation that completes to `done`, and returns the time taken.
using Round = std::function<double(int& done)>;

struct Figures {
  double best = std::numeric_limits<double>::infinity();  // Nanoseconds per operation.
  std::size_t steady_allocations = 0;                     // In all rounds but the first two.

  void Add(const Round& round, int number, int operations) {
    int done = 0;
    const std::size_t before = allocations;
    best = std::min(best, round(done) / operations);
    if (number >= 2) steady_allocations += allocations - before;
    if (done != operations) throw std::logic_error("a case did not do the work that it was timed for");
  }
};

/// Alternates the two, so that both meet the same conditions.
std::pair<Figures, Figures> Measure(int operations, const Round& first, const Round& second) {
  std::pair<Figures, Figures> figures;
  for (int number = 0; number < kRounds; ++number) {
    figures.first.Add(first, number, operations);
    figures.second.Add(second, number, operations);
  }
  return figures;
}

[[gnu::noinline]] FlowTask<int> FlowChild() { co_return 1; }
[[gnu::noinline]] awaitable<int> AsioChild() { co_return 1; }

[[gnu::noinline]] FlowTask<int> FlowMiddle() { co_return co_await FlowChild(); }
[[gnu::noinline]] awaitable<int> AsioMiddle() { co_return co_await AsioChild(); }

template <auto Child>
FlowTask<> FlowParent(int& done) {
  for (int i = 0; i < kAwaits; ++i) done += co_await Child();
}
template <auto Child>
awaitable<void> AsioParent(int& done) {
  for (int i = 0; i < kAwaits; ++i) done += co_await Child();
}

FlowTask<> FlowPlayer(Signal<int>& in, Signal<int>& out, int& done) {
  for (int i = 0; i < kExchanges / 2; ++i, ++done) out.Emit(co_await in.Next());
}
awaitable<void> AsioPlayer(Channel& in, Channel& out, int& done) {
  for (int i = 0; i < kExchanges / 2; ++i, ++done) {
    out.try_send(boost::system::error_code(), co_await in.async_receive(use_awaitable));
  }
}

// Both sides' timers have different deadlines and are due when next looked at, so neither sleeps.
FlowTask<> FlowSleeper(int number, int& done) {
  for (int i = 0; i < kLaps; ++i, ++done) co_await Delay(std::chrono::nanoseconds(number * 37 % 100));
}
awaitable<void> AsioSleeper(int number, int& done) {
  asio::steady_timer timer(co_await asio::this_coro::executor);
  for (int i = 0; i < kLaps; ++i, ++done) {
    timer.expires_after(std::chrono::nanoseconds(number * 37 % 100));
    co_await timer.async_wait(use_awaitable);
  }
}

FlowTask<> FlowYield() { co_await NextFrame(); }
awaitable<void> AsioYield() { co_await asio::post(co_await asio::this_coro::executor, use_awaitable); }

FlowTask<> FlowYielder(int /*number*/, int& done) {
  for (int i = 0; i < kLaps; ++i, ++done) co_await FlowYield();
}
awaitable<void> AsioYielder(int /*number*/, int& done) {
  for (int i = 0; i < kLaps; ++i, ++done) co_await AsioYield();
}

FlowTask<> FlowRacer(int /*number*/, int& done) {
  for (int i = 0; i < kLaps; ++i) done += (co_await Race(FlowYield(), Delay(1h))).index() == 0 ? 1 : 0;
}
awaitable<void> AsioRacer(int /*number*/, int& done) {
  using asio::experimental::awaitable_operators::operator||;
  asio::steady_timer timer(co_await asio::this_coro::executor);
  for (int i = 0; i < kLaps; ++i) {
    timer.expires_after(1h);
    done += (co_await (AsioYield() || timer.async_wait(asio::as_tuple(use_awaitable)))).index() == 0 ? 1 : 0;
  }
}

FlowTask<> FlowVictim(int& done) {
  const std::unique_ptr<int, decltype([](int* count) { ++*count; })> count_on_exit(&done);
  co_await Delay(1h);
}
/// It takes the cancel as a value, which is Asio's fastest way.
awaitable<void> AsioVictim(int& done) {
  asio::steady_timer timer(co_await asio::this_coro::executor, 1h);
  co_await timer.async_wait(asio::as_tuple(use_awaitable));
  ++done;
}

class Bench {
 public:
  bool RunAll() {
    std::printf("%-24s %10s %10s %8s %12s\n", "ns per operation", "flow", "asio", "ratio", "allocations");
    AwaitChild<FlowChild, AsioChild>("await a child", kTargetRatio);
    AwaitChild<FlowMiddle, AsioMiddle>("  two deep (no target)", 0);
    Crowd("  that suspends", FlowYielder, AsioYielder);
    PingPong();
    Crowd("start and fire a timer", FlowSleeper, AsioSleeper);
    Crowd("Race against a timeout", FlowRacer, AsioRacer);
    CancelMany();
    IdleTicks();
    HostCosts();
    return met_;
  }

 private:
  const char* Verdict(bool met) {
    met_ &= met;
    return met ? "" : "  MISSED";
  }

  void Compare(const char* name, int operations, const Round& flow, const Round& rival,
               double least_ratio = kTargetRatio) {
    const auto [ours, theirs] = Measure(operations, flow, rival);
    const double ratio = theirs.best / ours.best;
    std::printf("%-24s %10.1f %10.1f %7.1fx %12zu%s\n", name, ours.best, theirs.best, ratio, ours.steady_allocations,
                Verdict(ratio >= least_ratio && ours.steady_allocations == 0));
  }

  void Launch(awaitable<void> coroutine) { asio::co_spawn(io_, std::move(coroutine), asio::detached); }
  double TimeAsio() {
    io_.restart();
    return Nanoseconds([&] { io_.run(); });
  }

  template <auto Ours, auto Theirs>
  void AwaitChild(const char* name, double least_ratio) {
    const auto flow = [&](int& done) { return Nanoseconds([&] { world_.Run(FlowParent<Ours>(done)); }); };
    const auto rival = [&](int& done) {
      Launch(AsioParent<Theirs>(done));
      return TimeAsio();
    };
    Compare(name, kAwaits, flow, rival, least_ratio);
  }

  void PingPong() {
    Signal<int> ping;
    Signal<int> pong;
    const auto flow = [&](int& done) {
      world_.Run(FlowPlayer(ping, pong, done));
      world_.Run(FlowPlayer(pong, ping, done));
      ping.Emit(1);
      return Nanoseconds([&] { world_.Flush(); });
    };
    Compare("signal ping-pong", kExchanges, flow, [&](int& done) {
      Channel there(io_, 1);
      Channel back(io_, 1);
      Launch(AsioPlayer(there, back, done));
      Launch(AsioPlayer(back, there, done));
      there.try_send(boost::system::error_code(), 1);
      return TimeAsio();
    });
  }

  void Crowd(const char* name, FlowTask<> (*ours)(int, int&), awaitable<void> (*theirs)(int, int&)) {
    const auto flow = [&](int& done) {
      return Nanoseconds([&] {
        for (int i = 0; i < kFlows; ++i) world_.Run(ours(i, done));
        for (int lap = 0; lap < kLaps; ++lap) world_.Tick(0.001);
      });
    };
    const auto rival = [&](int& done) {
      for (int i = 0; i < kFlows; ++i) Launch(theirs(i, done));
      return TimeAsio();
    };
    Compare(name, kFlows * kLaps, flow, rival);
  }

  void CancelMany() {
    std::vector<FlowHandle<>> handles(kCancelled);
    const auto flow = [&](int& done) {
      for (auto& handle : handles) handle = world_.Run(FlowVictim(done));
      return Nanoseconds([&] {
        for (const auto& handle : handles) handle.Cancel();
        world_.Flush();
      });
    };
    Compare("cancel 10,000 flows", kCancelled, flow, [&](int& done) {
      std::vector<asio::cancellation_signal> signals(kCancelled);
      for (auto& signal : signals) {
        asio::co_spawn(io_, AsioVictim(done), asio::bind_cancellation_slot(signal.slot(), asio::detached));
      }
      io_.restart();
      io_.poll();
      return Nanoseconds([&] {
        for (auto& signal : signals) signal.emit(asio::cancellation_type::terminal);
        io_.run();
      });
    });
  }

  static constexpr int kRepeats = 100'000;

  template <class F>
  static Round Repeated(F step) {
    return [step](int& done) {
      return Nanoseconds([&] {
        for (; done < kRepeats; ++done) step();
      });
    };
  }

  void IdleTicks() {
    int ended = 0;
    FlowWorld few;
    FlowWorld many;
    for (int i = 0; i < 100; ++i) few.Run(FlowVictim(ended));
    for (int i = 0; i < 100'000; ++i) many.Run(FlowVictim(ended));
    const auto [small, large] =
        Measure(kRepeats, Repeated([&] { few.Tick(1e-6); }), Repeated([&] { many.Tick(1e-6); }));
    std::printf("\nTick with 100,000 sleeping flows: %.1f ns, %.2f times one with 100%s\n", large.best,
                large.best / small.best, Verdict(large.best <= 2 * small.best && ended == 0));
  }

  void HostCosts() {
    struct Root final : FlowRoot<int> {
      void OnValue(int&& /*value*/) override {}
      void OnError(std::exception_ptr error, std::string_view /*path*/) override { std::rethrow_exception(error); }
      void OnCanceled() override {}
    } root;
    const auto [start, flush] = Measure(kRepeats, Repeated([&] { root.Start(world_, FlowChild(), "handler"); }),
                                        Repeated([&] { world_.Flush(); }));
    std::printf("FlowRoot start and completion: %.1f ns, %zu allocations%s\nEmpty Flush: %.1f ns\n", start.best,
                start.steady_allocations, Verdict(start.steady_allocations == 0), flush.best);
    const std::size_t before = allocated_bytes;
    FlowWorld idle;
    idle.Tick(1);
    const std::size_t size = allocated_bytes - before;
    std::printf("Idle World: %zu bytes%s\n", size, Verdict(size < 2048));
  }

  FlowWorld world_;
  asio::io_context io_{1};
  bool met_ = true;
};

}  // namespace
}  // namespace troupe

int main() { return troupe::Bench().RunAll() ? EXIT_SUCCESS : EXIT_FAILURE; }
