// What a tick of state sync costs its Scene: the edits, the grid, the diffs and handing each update to the network
// thread. The sessions are simulated, so no socket is in the figures. Fails on a missed target.
#include <troupe/server.h>
#include <troupe/state.h>
#include <troupe/testing/sim_client.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <numbers>
#include <random>

#include "measure.h"
#include "state_bench.pb.h"
#include "support/heap.h"

using namespace troupe;
using namespace std::chrono_literals;
using bench::Avatar;

namespace {

constexpr int kTicks = 60;
constexpr float kRadius = 30;
constexpr float kStep = 0.25;  // Five units a second.

class Game {
 public:
  virtual ~Game() = default;
  virtual void Join(Session session) = 0;
  virtual void Tick() = 0;
};

// Everyone moves on every tick.
class Rooms final : public Game {
 public:
  void Join(Session session) override {
    if (players_ % kSeats == 0) rooms_.emplace_back("state");
    rooms_.back().Add<Avatar>(players_++ % kSeats).set_name("a player");
    rooms_.back().AddViewer(session);
  }

  void Tick() override {
    time_ += kStep;
    for (Collection& room : rooms_) {
      for (ObjectKey key = 0, count = room.Size(); key < count; ++key) {
        Avatar& avatar = room.Edit<Avatar>(key);
        avatar.set_x(time_);
        avatar.set_y(-time_);
      }
      room.Flush();
    }
  }

 private:
  static constexpr int kSeats = 4;

  std::deque<Collection> rooms_;
  int players_ = 0;
  float time_ = 0;
};

// Everyone walks straight on, and turns back at the edge of a square.
class Zone final : public Game {
 public:
  explicit Zone(float side) : side_(side), grid_(state_, {.max = {side, side}, .radius = kRadius, .margin = 3}) {}

  // The side that puts 50 within the radius on average. A small map has more of its players near an edge.
  static float SideFor(int players) {
    const auto share_in_view = [](double r) { return r * r * (std::numbers::pi - (8 * r / 3) + (r * r / 2)); };
    float side = kRadius;
    while (players * share_in_view(kRadius / side) > 50) side += 0.1F;
    return side;
  }

  void Join(Session session) override {
    std::uniform_real_distribution<float> unit;
    const float angle = unit(random_) * 2 * std::numbers::pi_v<float>;
    const Walker walker{
        {unit(random_) * side_, unit(random_) * side_}, kStep * std::cos(angle), kStep * std::sin(angle)};
    state_.Add<Avatar>(walkers_.size()).set_name("a player");
    grid_.Place<Avatar>(walkers_.size(), walker.at).value();
    grid_.Watch<Avatar>(walkers_.size(), session).value();
    walkers_.push_back(walker);
  }

  void Tick() override {
    for (ObjectKey key = 0; key < walkers_.size(); ++key) {
      Walker& walker = walkers_[key];
      Walk(walker.at.x, walker.dx);
      Walk(walker.at.y, walker.dy);
      Avatar& avatar = state_.Edit<Avatar>(key);
      avatar.set_x(walker.at.x);
      avatar.set_y(walker.at.y);
      grid_.Place<Avatar>(key, walker.at).value();
    }
    state_.Flush();
  }

 private:
  struct Walker {
    GridPoint at;
    float dx;
    float dy;
  };

  void Walk(float& place, float& step) const {
    if (place + step < 0 || place + step > side_) step = -step;
    place += step;
  }

  float side_;
  Collection state_{"state"};
  Grid grid_;
  std::vector<Walker> walkers_;
  std::mt19937 random_;
};

// One object among many changes on each tick.
class Still final : public Game {
 public:
  explicit Still(int objects) {
    for (int key = 0; key < objects; ++key) state_.Add<Avatar>(key).set_name("a statue");
  }
  void Join(Session session) override { state_.AddViewer(session); }
  void Tick() override {
    state_.Edit<Avatar>(7).set_health(++health_);
    state_.Flush();
  }

 private:
  Collection state_{"state"};
  uint32_t health_ = 0;
};

struct Cost {
  double tick_seconds = 0;  // The median.
  double update_bytes = 0;  // The mean, without its frame.
};

Cost Measure(Game&& game, int players) {
  Simulator sim(1, {}, [](const std::string& failure) { Require(false, failure); });
  std::vector<double> ticks;
  bool playing = false;
  Server server({.limits = {.connections_per_address = 0}});
  const auto setup = [&](Scene& scene) {
    scene.OnConnect([&](Session session) { game.Join(session); });
    scene.OnTick([&](double) {
      const double began = CpuSeconds();
      if (playing) game.Tick();
      ticks.push_back(CpuSeconds() - began);
    });
  };
  server.AddScene("game", setup, {.tick_rate = 20, .gate = true});
  server.Start(sim);

  std::vector<Replica> replicas;
  SimClient bots(sim);
  ReceiveState(bots.scene(), {.count_only = true});
  for (int i = 0; i < players; ++i) {
    bots.Start([&]() -> FlowTask<> { replicas.push_back(Replica::Of(co_await Connect(server.Urls()[0]), "state")); });
  }
  sim.Run();
  const auto total = [&](uint64_t (Replica::*count)() const) {
    double sum = 0;
    for (const Replica& replica : replicas) sum += static_cast<double>((replica.*count)());
    return sum;
  };
  playing = true;
  sim.RunFor(500ms);
  ticks.clear();
  const double updates_before = total(&Replica::Updates);
  const double bytes_before = total(&Replica::Bytes);
  sim.RunFor(kTicks * 50ms);
  playing = false;
  const double updates = total(&Replica::Updates) - updates_before;
  Require(updates >= players * (kTicks - 1), "a viewer missed updates");
  std::ranges::sort(ticks);
  return {ticks[ticks.size() / 2], (total(&Replica::Bytes) - bytes_before) / updates};
}

double EmptyCollectionBytes() {
  constexpr int kCount = 1000;
  const size_t before = test::HeapBytes();
  std::deque<Collection> collections;
  for (int i = 0; i < kCount; ++i) collections.emplace_back("room");
  return static_cast<double>(test::HeapBytes() - before) / kCount;
}

bool Report(std::string_view what, double value, std::string_view unit, double most) {
  fmt::print("{}: {:.2f} {} (target at most {}) {}\n", what, value, unit, most, value <= most ? "ok" : "MISSED");
  return value <= most;
}

}  // namespace

int main() {
  const double empty = EmptyCollectionBytes();
  const Cost rooms = Measure(Rooms(), 4000);
  const Cost few = Measure(Still(100), 200);
  const Cost many = Measure(Still(10'000), 200);
  const Cost village = Measure(Zone(Zone::SideFor(200)), 200);
  const Cost zone = Measure(Zone(Zone::SideFor(2000)), 2000);
  const Cost world = Measure(Zone(Zone::SideFor(20'000)), 20'000);
  const Cost crowd = Measure(Zone(10), 500);
  fmt::print("bytes in an update: {:.0f} in a room; {:.0f}, {:.0f} and {:.0f} in the zones; {:.0f} in the crowd\n",
             rooms.update_bytes, village.update_bytes, zone.update_bytes, world.update_bytes, crowd.update_bytes);
  const std::array met = {
      Report("an empty collection", empty, "bytes", 1024),
      Report("1,000 rooms of 4, for each update", rooms.tick_seconds / 4000 * 1e6, "us", 1),
      Report("one change among 10,000 objects", many.tick_seconds / few.tick_seconds, "times that among 100", 2),
      Report("2,000 players, 50 in view", zone.tick_seconds * 1e3, "ms a tick", 10),
      Report("2,000 against 200 at that density", zone.tick_seconds / village.tick_seconds, "times", 12),
      Report("20,000 against 2,000", world.tick_seconds / zone.tick_seconds, "times", 12),
      Report("500 on one spot, cap 100", crowd.tick_seconds * 1e3, "ms a tick", 10),
  };
  return std::ranges::count(met, false) == 0 ? 0 : 1;
}
