// What entities cost: a client's message, an update, a call by id and a transfer. Each runs on one core, with real
// threads and loopback TCP. Fails on a missed target.
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <sched.h>
#include <troupe/client.h>
#include <troupe/entity.h>
#include <troupe/server.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <latch>
#include <new>

#include "measure.h"

namespace {
thread_local uint64_t allocations = 0;
}

void* operator new(size_t size) {
  ++allocations;
  if (void* block = std::malloc(std::max<size_t>(size, 1))) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

using namespace troupe;
using namespace std::chrono_literals;

namespace {

using google::protobuf::Empty;
using Number = google::protobuf::UInt64Value;
using Move = google::protobuf::UInt32Value;
using Luggage = google::protobuf::BytesValue;
using Stopwatch = std::chrono::steady_clock;

constexpr int kRounds = 3;
constexpr int kEntities = 2000;
constexpr int kClients = 200;
constexpr int kBurst = 50;
constexpr int kBursts = 100;
constexpr uint64_t kInFlight = 64;
constexpr uint64_t kCallsEach = 4000;
constexpr uint64_t kTransfersEach = 500;
constexpr double kMostPercent = 5;
constexpr double kMostAllocations = 0.1;  // The kernel allocates for each batch.

// What the calling thread has used so far.
struct Usage {
  static Usage Now() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return {(static_cast<double>(time.tv_sec) * 1e9) + static_cast<double>(time.tv_nsec),
            static_cast<double>(allocations)};
  }
  Usage PerItemSince(Usage before, double items) const {
    return {(nanoseconds - before.nanoseconds) / items, (allocated - before.allocated) / items};
  }
  auto operator<=>(const Usage&) const = default;

  double nanoseconds = 0;
  double allocated = 0;
};

void Walk(const Entity& entity, uint64_t steps) {
  entity.Edit<Number>().set_value(entity.Get<Number>().value() + steps);
}

FlowTask<> Burst(Session session) {
  Move move;
  move.set_value(1);
  for (int sent = 0; sent < kBurst; ++sent) session.Send(move).value();
  co_await session.Call<Number>(Number());
}

// The zone's thread, for each message that a client sends through the gate.
Usage ClientMessage() {
  constexpr uint64_t kAll = uint64_t{kClients} * kBurst * kBursts;
  uint64_t heard = 0;
  Usage usage;
  const EntityKind player("player", [&](KindSetup& kind) {
    kind.On([&](Entity entity, Session, const Move& move) {
      Walk(entity, move.value());
      if (++heard == kAll / 2) usage = Usage::Now();
      if (heard == kAll) usage = Usage::Now().PerItemSince(usage, kAll / 2.0);
    });
    kind.On([](Entity entity, Session, const Number&) { return entity.Get<Number>(); });
  });
  Config config{.listen = {"tcp://127.0.0.1:0"}};
  config.limits.frames_per_second = 0;
  Server server(config);
  server.AddScene("gate", [&](Scene& scene) {
    scene.On([&](Session session, const Empty&) { return player.Id(std::to_string(session.Id())).Attach(session); });
  });
  server.AddScene("zone", [&](Scene& scene) { Entities::Of(scene).Host(player); });
  server.Start();
  Client().Wait([&]() -> FlowTask<> {
    std::vector<Session> sessions;
    while (sessions.size() < kClients) {
      sessions.push_back(co_await Connect(server.Urls()[0]));
      co_await sessions.back().Call<Empty>(Empty());
    }
    for (int burst = 0; burst < kBursts; ++burst) {
      std::vector<FlowTask<>> bursts(kClients);
      std::ranges::transform(sessions, bursts.begin(), Burst);
      co_await WhenAll(std::move(bursts));
    }
  });
  server.Stop();
  return usage;
}

Usage Update() {
  constexpr int kTicks = 500;
  std::latch done(1);
  Usage usage;
  const EntityKind wolf("wolf", [](KindSetup& kind) { kind.OnUpdate([](Entity entity, double) { Walk(entity, 1); }); });
  Server server({.listen = {}, .tick_rate = 1000});
  server.AddScene("zone", [&](Scene& scene) {
    Entities& entities = Entities::Of(scene).Host(wolf);
    for (int made = 0; made < kEntities; ++made) entities.Create(wolf);
    scene.Run([&]() -> FlowTask<> {
      const Entity first = entities.All(wolf)[0];
      co_await DelayFrames(2);
      const uint64_t began = first.Get<Number>().value();
      const Usage before = Usage::Now();
      co_await DelayFrames(kTicks);
      usage = Usage::Now().PerItemSince(before, static_cast<double>(first.Get<Number>().value() - began) * kEntities);
      done.count_down();
    });
  });
  server.Start();
  done.wait();
  return usage;
}

double RateOf(Server& server, std::latch& done, uint64_t count) {
  const auto began = Stopwatch::now();
  server.Start();
  done.wait();
  return static_cast<double>(count) / ToSeconds(Stopwatch::now() - began);
}

FlowTask<> CallRepeatedly(EntityId id, std::latch* done) {
  while (CurrentScene().Scenes("entities").All().empty()) co_await NextFrame();
  co_await id.Ensure();
  Number number;
  for (uint64_t call = 0; call < kCallsEach; ++call) {
    number.set_value(call);
    if ((co_await id.Call<Number>(number)).value() != call) std::abort();
  }
  done->count_down();
}

double CallRate() {
  std::latch done(kInFlight);
  const EntityKind echo(
      "echo", [](KindSetup& kind) { kind.OnInternal([](Entity, Caller, const Number& number) { return number; }); });
  Server server({.listen = {}, .tick_rate = 1000});
  server.AddScene("zone", [&](Scene& scene) { Entities::Of(scene).Host(echo); });
  server.AddScene("caller", [&](Scene& scene) {
    for (uint64_t i = 0; i < kInFlight; ++i) scene.Run(CallRepeatedly, echo.Id(std::to_string(i)), &done);
  });
  return RateOf(server, done, kInFlight * kCallsEach);
}

// Each entity carries 1 KiB, and turns round as soon as it arrives.
double TransferRate() {
  std::latch done(kInFlight);
  const EntityKind ball("ball", [&](KindSetup& kind) {
    kind.OnCreate([](Entity entity) { entity.Edit<Luggage>().mutable_value()->resize(1024, 'x'); });
    kind.OnArrive([&, &scene = kind.Scene()](Entity entity, Arrival how) {
      if (how == Arrival::kTransferred) Walk(entity, 1);
      if (entity.Get<Number>().value() == kTransfersEach) return done.count_down();
      entity.Transfer(scene.Find(scene.Name() == "east" ? "west" : "east")).value();
    });
  });
  Server server({.listen = {}});
  server.AddScene("west", [&](Scene& scene) { Entities::Of(scene).Host(ball); });
  server.AddScene("east", [&](Scene& scene) {
    Entities& entities = Entities::Of(scene).Host(ball);
    for (uint64_t i = 0; i < kInFlight; ++i) entities.Create(ball);
  });
  return RateOf(server, done, kInFlight * kTransfersEach);
}

}  // namespace

int main() {
  spdlog::set_level(spdlog::level::err);
  PinTo(sched_getcpu());

  const Usage message = Median(kRounds, [](int) { return ClientMessage(); });
  const Usage update = Median(kRounds, [](int) { return Update(); });
  fmt::print("a client's message, in its zone: {:.0f} ns, {:.3f} allocations\n", message.nanoseconds,
             message.allocated);
  fmt::print("an update: {:.0f} ns, {:.3f} allocations\n", update.nanoseconds, update.allocated);
  const double percent = ((20'000 * message.nanoseconds) + (20.0 * kEntities * update.nanoseconds)) / 1e7;
  const bool met = percent < kMostPercent && std::max(message.allocated, update.allocated) < kMostAllocations;
  fmt::print(
      "20,000 messages and 40,000 updates a second: {:.2f}% of a core (target under {}%, and under {} allocations "
      "each) {}\n",
      percent, kMostPercent, kMostAllocations, met ? "ok" : "MISSED");
  fmt::print("calls by id between two Scenes: {:.0f} a second\n", Median(kRounds, [](int) { return CallRate(); }));
  fmt::print("transfers of 1 KiB between two Scenes: {:.0f} a second\n",
             Median(kRounds, [](int) { return TransferRate(); }));
  return met ? 0 : 1;
}
