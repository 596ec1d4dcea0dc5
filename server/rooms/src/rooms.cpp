#include <spdlog/spdlog.h>
#include <troupe/rooms/rooms.h>
#include <troupe/server/settings.h>
#include <troupe/server/startup_error.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "gate.h"
#include "host.h"
#include "lobby.h"
#include "runtime.h"

namespace troupe {
namespace rooms {
namespace {

SceneOptions HostOptions() { return {.placement = Placement::kPool, .tick_rate = kHostFrameRate, .group = kHostsName}; }

// The seat would go with the session, sooner than the game has said. With resume off, no session is ever dropped.
void CheckGrace(const Type& type, std::chrono::milliseconds resume_grace) {
  if (resume_grace.count() == 0 || type.options.grace <= resume_grace) return;
  throw StartupError(fmt::format("the room type '{}' has a grace of {} ms: raise limits.resume_grace, which is {} ms",
                                 type.name, type.options.grace->count(), resume_grace.count()));
}

class Feature final : public Rooms, public Extension {
 public:
  Feature(Server& server, const RoomsConfig& config) {
    catalog_.config = config;
    AddSettings(server.settings());
    AddMetrics(server);
    server.AddScene(kMatchmakerName,
                    [this](Scene& scene) {
                      const Catalog& catalog = Freeze();
                      scene.Emplace<Lobby>(scene, catalog, scene.Emplace<Matchmaker>(scene, catalog));
                    },
                    {.placement = Placement::kPool, .exactly_one = true});
    server.AddScene(kHostsName, [this](Scene& scene) { StartHosts(scene); }, HostOptions());
  }

  void AddQueue(std::string name, QueueOptions options) override {
    Open().AddQueue(std::move(name), std::move(options));
  }
  void Serve(Scene& gate) override {
    gate.Emplace<Gate>(gate, Freeze());
    served_ = true;
  }

  RoomStats Stats() const override {
    const std::scoped_lock lock(mutex_);
    RoomStats stats;
    for (const HostCounters& host : counters_) {
      stats.rooms += host.rooms.Get();
      stats.players += host.players.Get();
      stats.ticks += host.ticks.Get();
      stats.late_ticks += host.late_ticks.Get();
      stats.updates += host.updates.Get();
      stats.failures += host.failures.Get();
    }
    return stats;
  }

 private:
  void OnStart(Server& /*server*/) override {
    Freeze();
    if (alone_ && !served_) spdlog::warn("no client can reach a room: call Rooms::Serve in each gate's setup");
  }

  Type& Add(Type type) override { return Open().AddType(std::move(type)); }

  Catalog& Open() {
    if (frozen_) throw FlowMisuse("define room types and queues before the Server starts");
    return catalog_;
  }
  const Catalog& Freeze() {
    frozen_ = true;
    return catalog_;
  }

  void AddSettings(Settings& settings) {
    RoomsConfig& config = catalog_.config;
    const auto add = [&settings]<class T>(const char* key, T& value, const char* help) {
      settings.Add(key, value, help).Require([&value] { return value > T{}; }, "be more than 0");
    };
    settings.Add("rooms.hosts", config.hosts, "Scenes that share this process's rooms; 0 is one for each pool thread")
        .Require([&config] { return config.hosts <= 1024; }, "be at most 1024");
    add("rooms.per_process", config.per_process, "Open rooms in this process");
    add("rooms.per_user", config.per_user, "Open rooms that one user has created");
    add("rooms.per_address", config.per_address, "Open rooms that the anonymous clients of one address have created");
    add("rooms.options_bytes", config.options_bytes, "The size of a client's options for a room");
    add("rooms.queued_players", config.queued_players, "Players in queues and parties");
    add("rooms.wrong_codes_per_minute", config.wrong_codes_per_minute, "Wrong room and party codes from one user");
    add("rooms.seat_timeout", config.seat_timeout, "How long a reserved seat waits for its player");
    add("rooms.hook_timeout", config.hook_timeout,
        "When a room's hook, or the handler of a player who has left, is cancelled");
  }

  void AddMetrics(Server& server) const {
    const auto add = [&](const char* name, uint64_t RoomStats::* figure, const char* help) {
      server.AddMetric({name, help, [this, figure] { return static_cast<double>(Stats().*figure); }});
    };
    add("troupe_rooms", &RoomStats::rooms, "Open rooms.");
    add("troupe_room_players", &RoomStats::players, "Players in rooms, dropped ones included.");
    add("troupe_room_ticks_total", &RoomStats::ticks, "Room ticks that fell due.");
    add("troupe_room_late_ticks_total", &RoomStats::late_ticks,
        "Room ticks that were skipped or overran their period.");
    add("troupe_room_updates_total", &RoomStats::updates, "State updates that rooms sent to players.");
    add("troupe_room_failures_total", &RoomStats::failures, "Room hooks and flows that threw or timed out.");
  }

  // This Scene is the first host. How many more there are depends on settings, which are read after EnableRooms.
  void StartHosts(Scene& first) {
    const RoomsConfig& config = Freeze().config;
    kernel::Runtime& runtime = first.Core().runtime;
    alone_ = runtime.remote == nullptr;
    for (const auto& [name, type] : catalog_.types) {
      Catalog::Check(type);
      CheckGrace(type, runtime.config.limits.resume_grace);
    }
    const size_t count = config.hosts != 0 ? config.hosts : runtime.config.pool_threads;
    for (size_t i = 0; i < count; ++i) {
      const size_t capacity = (config.per_process / count) + (i < config.per_process % count ? 1 : 0);
      const auto set_up = [this, capacity](Scene& scene) {
        scene.Emplace<Host>(scene, catalog_, NewCounters(), capacity);
      };
      if (i == 0) {
        set_up(first);
      } else {
        runtime.AddPooledScene({runtime.ids.Next(), fmt::format("{}-{}", kHostsName, i + 1), set_up, HostOptions()});
      }
    }
  }

  HostCounters& NewCounters() {
    const std::scoped_lock lock(mutex_);
    return counters_.emplace_back();
  }

  Catalog catalog_;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> served_ = false;
  std::atomic<bool> alone_ = false;  // Known to be in no cluster, where the gates may be on other nodes.
  mutable std::mutex mutex_;
  std::deque<HostCounters> counters_;
};

}  // namespace
}  // namespace rooms

Rooms& EnableRooms(Server& server, RoomsConfig config) {
  return server.Extend(std::make_unique<rooms::Feature>(server, config));
}

}  // namespace troupe
