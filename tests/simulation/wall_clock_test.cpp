// A step of the wall clock cannot disturb what never reads it. These definitions replace the C library's in this whole
// program, and count.
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "support.h"

namespace {
std::atomic<int> wall_clock_reads = 0;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI) ++wall_clock_reads;
  return static_cast<int>(syscall(SYS_clock_gettime, clock, now));
}

extern "C" int gettimeofday(timeval* now, void* zone) noexcept {
  ++wall_clock_reads;
  return static_cast<int>(syscall(SYS_gettimeofday, now, zone));
}

extern "C" time_t time(time_t* out) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (out != nullptr) *out = now.tv_sec;
  return now.tv_sec;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace simtest {
namespace {

TEST(RealPlatform, TicksTimersDeadlinesAndHeartbeatsNeverReadTheWallClock) {
  Config config{.listen = {"tcp://127.0.0.1:0"}, .tick_rate = 100};
  config.limits.ping_after = 10ms;
  const auto setup = [](Scene& scene) {
    scene.OnTick([](double) {});
    scene.On([](Session, const Ask& ask) -> FlowTask<Answer> {
      co_await Delay(std::chrono::milliseconds(ask.number()));
      co_return co_await Offload([] { return Answer(); });
    });
  };
  const OneScene server(net::SystemPlatform(), setup, config);
  const spdlog::level::level_enum level = spdlog::get_level();
  spdlog::set_level(spdlog::level::off);  // A line is stamped with the wall clock.
  wall_clock_reads = 0;
  {
    Client client(config);
    const Session session = client.Wait(Connect(server.Urls().at(0)));
    EXPECT_TRUE(client.Wait(session.TryCall<Answer>(Numbered<Ask>(50))));
    EXPECT_FALSE(client.Wait(session.TryCall<Answer>(Numbered<Ask>(200), {.timeout = 1ms})));
  }
  EXPECT_EQ(wall_clock_reads, 0);
  std::ignore = std::chrono::system_clock::now();
  EXPECT_EQ(wall_clock_reads, 1) << "the count must be able to see a read";
  spdlog::set_level(level);
}

}  // namespace
}  // namespace simtest
