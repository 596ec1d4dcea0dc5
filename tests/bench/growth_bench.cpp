// Times jobs at a usual size and at ten times that, by the whole process's CPU on one core, clients included. It fails
// if a unit of any job costs over kMostGrowth times as much at the larger size. Arguments name the scenarios to run.
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <sched.h>
#include <sys/resource.h>
#include <troupe/client.h>
#include <troupe/entity.h>
#include <troupe/http.h>
#include <troupe/pubsub.h>
#include <troupe/rooms.h>
#include <troupe/server.h>
#include <troupe/state.h>
#include <troupe/testing/sim_cluster.h>

#include <algorithm>
#include <deque>
#include <future>
#include <latch>

#include "bench/growth.h"
#include "support/certificates.h"
#include "support/http_socket.h"

using namespace troupe;
using namespace troupe::growth;
using namespace std::chrono_literals;

namespace {

using google::protobuf::Empty;
using Number = google::protobuf::UInt64Value;
using Blob = google::protobuf::BytesValue;

const SceneOptions kPooled{.placement = Placement::kPool};

// Runs `step` for every index at once.
FlowTask<> ForAll(size_t count, std::function<FlowTask<>(size_t)> step) {
  std::vector<FlowTask<>> steps;
  for (const size_t index : Shuffled(count)) steps.push_back(step(index));
  co_await WhenAll(std::move(steps));
}

// Waits for a count to be reached, with no polling.
class Tally {
 public:
  void Add() {
    if (++count_ == goal_) reached_.Emit();
  }
  FlowTask<> Reach(size_t goal) {
    goal_ = goal;
    if (count_ < goal) co_await reached_.Next();
  }

 private:
  size_t count_ = 0;
  size_t goal_ = 0;
  Signal<> reached_;
};

Config ConfigFor(const std::string& scheme = "tcp") {
  static TestAuthority authority;
  static const TlsConfig kTls = authority.Issue();
  Config config{.listen = {scheme + "://127.0.0.1:0"}};
  config.tls = kTls;
  config.call_timeout = config.limits.hello_timeout = 60s;
  config.limits.frames_per_second = 0;
  return config;
}

// Runs a flow to its end, in a new Scene of a running Server.
void Drive(Server& server, const std::function<FlowTask<>(Scene&)>& body) {
  const auto done = std::make_shared<std::promise<void>>();
  const auto run = [&body, done](Scene* scene) -> FlowTask<> {
    try {
      co_await body(*scene);
      done->set_value();
    } catch (...) {
      done->set_exception(std::current_exception());
    }
  };
  server.AddScene("driver", [run](Scene& scene) { scene.Run(run, &scene); }, kPooled);
  done->get_future().get();
}

std::vector<Session> ConnectAll(Client& client, const Server& server, size_t count) {
  std::vector<Session> sessions(count);
  client.Wait(ForAll(count, [&](size_t i) -> FlowTask<> { sessions[i] = co_await Connect(server.Urls()[0]); }));
  return sessions;
}

void Connections(Laps& laps, const std::string& scheme) {
  constexpr size_t kBroadcasts = 5;
  Server server(ConfigFor(scheme));
  server.AddScene("gate", [](Scene& scene) {
    Group& everyone = scene.Emplace<Group>();
    scene.OnConnect([&everyone](Session session) { everyone.Add(session); });
    scene.On([&everyone](Session, const Number& number) { everyone.Broadcast(number).value(); });
  });
  server.Start();
  size_t heard = 0;
  size_t closed = 0;
  Client client(ConfigFor());
  client.On([&](Session, const Number&) { ++heard; });
  client.scene().OnDisconnect([&](Session, const Status&) { ++closed; });
  laps.Begin();
  const std::vector<Session> sessions = ConnectAll(client, server, laps.size);
  laps.End(scheme + ": connect, all at once");
  for (size_t round = 1; round <= kBroadcasts; ++round) {
    sessions[0].Send(Number()).value();
    Require(client.PumpUntil([&] { return heard == round * laps.size; }, 30s), "a broadcast was lost");
  }
  laps.End(scheme + ": hear a Group's broadcast", kBroadcasts * laps.size);
  Require(server.Stop() == 0 && client.PumpUntil([&] { return closed == laps.size; }, 40s), "a client was left");
  laps.End(scheme + ": be closed by a shutdown");
}

void Echo(Server& server) {
  server.AddScene("gate", [](Scene& scene) { scene.On([](Session, const Blob& blob) { return blob; }); });
  server.Start();
}

FlowTask<> CallWith(Session session, size_t bytes) {
  Blob blob;
  blob.mutable_value()->resize(bytes, 'x');
  Require((co_await session.Call<Blob>(blob)).value() == blob.value(), "an echo differs");
}

void LargeMessages(Laps& laps) {
  constexpr size_t kCalls = 10;
  for (const std::string scheme : {"tcp", "tls", "ws", "wss", "kcp", "kcps"}) {
    Server server(ConfigFor(scheme));
    Echo(server);
    Client client(ConfigFor());
    const Session session = ConnectAll(client, server, 1)[0];
    laps.Begin();
    for (size_t call = 0; call < kCalls; ++call) client.Wait(CallWith(session, laps.size * 1000));
    laps.End(scheme + ": echo a KB of one message", kCalls * laps.size);
  }
}

void CallsInFlight(Laps& laps) {
  Server server(ConfigFor());
  Echo(server);
  Client client;
  const Session session = ConnectAll(client, server, 1)[0];
  laps.Begin();
  client.Wait(ForAll(laps.size, [&](size_t i) { return CallWith(session, i % 100); }));
  laps.End("C++ client: a call, all in flight");
}

void Replicas(Laps& laps) {
  Server server(ConfigFor());
  server.AddScene("gate", [order = Shuffled(laps.size)](Scene& scene) {
    Collection& things = scene.Emplace<Collection>("things");
    scene.On([&things, order](Session session, const Number& step) {
      things.AddViewer(session);
      for (const size_t key : order) {
        if (step.value() == 1) things.Add<Number>(key * 7919);
        if (step.value() == 2) things.Edit<Number>(key * 7919).set_value(key + 1);
        if (step.value() == 3) things.Remove<Number>(key * 7919);
      }
      things.Flush();
    });
    scene.OnTick([&things](double) { things.Flush(); });
  });
  server.Start();
  size_t heard = 0;
  Client client;
  ReceiveState(client.scene());
  const Session session = ConnectAll(client, server, 1)[0];
  const Replica things = Replica::Of(session, "things");
  things.OnAdd<Number>([&](ObjectKey, const Number&) { ++heard; });
  things.OnChange<Number>([&](ObjectKey, const Number&, const Number&) { ++heard; });
  things.OnRemove<Number>([&](ObjectKey, const Number&) { ++heard; });
  Number step;
  laps.Begin();
  for (const std::string verb : {"add", "change", "remove"}) {
    step.set_value(step.value() + 1);
    session.Send(step).value();
    Require(client.PumpUntil([&] { return heard == step.value() * laps.size; }, 30s), "a change was lost");
    laps.End("state: " + verb + " an object, as far as the C++ replica");
  }
}

// Like the arena, it has a clock of its own.
struct Table : Room {
  void OnCreate() {
    Run([]() -> FlowTask<> { co_await Delay(1h, CreateClock("game")); });
  }
};

void RoomsAndQueues(Laps& laps) {
  Server server(ConfigFor());
  Rooms& rooms = EnableRooms(server, {.per_address = laps.size});
  rooms.Define<Table>("table", {.seats = 2, .filters = {{"mode", {}}}});
  rooms.Define<Table>("hall", {.seats = static_cast<uint32_t>(laps.size)});
  const auto rating = [](Session) { return FromResult(static_cast<double>(CurrentScene().Random() % 3000)); };
  rooms.AddQueue("duel", {.room_type = "table", .rule = RatingRule{.window = 3000}, .rating = rating});
  server.AddScene("gate", [&](Scene& scene) { rooms.Serve(scene); }, {.gate = true});
  server.Start();
  Client client(ConfigFor());
  RoomClient::SetUp(client.scene());
  const std::vector<Session> sessions = ConnectAll(client, server, laps.size);
  const auto each = [&](const char* job, const std::function<FlowTask<>(RoomClient, size_t)>& step) {
    client.Wait(ForAll(laps.size, [&](size_t i) { return step(RoomClient(sessions[i]), i); }));
    laps.End(job);
  };
  const auto leave = [&](RoomClient player, size_t) -> FlowTask<> {
    co_await player.Leave();
    while (rooms.Stats().rooms != 0 && rooms.Stats().players == 0) co_await Delay(40ms);
  };
  laps.Begin();
  each("rooms: create one", [](RoomClient player, size_t i) -> FlowTask<> {
    co_await player.Create("table", {.filters = {{"mode", std::to_string(i % 37)}}});
  });
  each("rooms: list a page of ten", [&](RoomClient player, size_t i) -> FlowTask<> {
    rooms::ListRooms request;
    request.set_type("table");
    request.set_limit(10);
    request.set_after(i / 2);
    Require((co_await sessions[i].Call<rooms::RoomList>(request)).rooms_size() == 10, "a page is short");
    Require(player.Current().has_value(), "a seat was lost");
  });
  each("rooms: leave and close one", leave);
  each("rooms: queue, be matched and sit", [](RoomClient player, size_t) -> FlowTask<> {
    co_await player.Enqueue("duel");
    co_await player.Matched();
  });
  each("rooms: leave a match", leave);
  each("rooms: join one room for all",
       [](RoomClient player, size_t) -> FlowTask<> { co_await player.JoinOrCreate("hall"); });
  each("rooms: leave that room", leave);
}

void Topics(Laps& laps) {
  Server server({.listen = {}});
  EnableTopics(server);
  server.Start();
  Drive(server, [&](Scene& scene) -> FlowTask<> {
    for (const size_t topics : {laps.size, size_t{1}}) {
      const std::string what = topics == 1 ? ", all to one topic" : ", a topic each";
      const auto topic = [&](size_t i) { return Topic<Number>("guild-" + std::to_string(i % topics)); };
      Tally heard;
      std::vector<TopicSubscription> subscriptions;
      laps.Begin();
      while (subscriptions.size() < laps.size) {
        subscriptions.push_back(topic(subscriptions.size()).Subscribe(scene, [&](const Number&) { heard.Add(); }));
      }
      for (const size_t i : Shuffled(topics)) topic(i).Publish(scene, Number()).value();
      co_await heard.Reach(laps.size);
      laps.End("topics: subscribe and hear" + what);
      for (const size_t i : Shuffled(laps.size)) subscriptions[i].Cancel();
      // The broker has dealt with those once it has passed this on.
      const Topic<Number> last("last");
      const TopicSubscription probe = last.Subscribe(scene, [&](const Number&) { heard.Add(); });
      last.Publish(scene, Number()).value();
      co_await heard.Reach(laps.size + 1);
      probe.Cancel();
      laps.End("topics: cancel" + what);
    }
  });
}

void Timers(Laps& laps) {
  FlowWorld world;
  size_t fired = 0;
  const auto sleep = [&](size_t i) -> FlowTask<> {
    co_await Delay(std::chrono::microseconds(i * 1'000'000 / laps.size));
    ++fired;
  };
  std::vector<FlowHandle<>> flows;
  for (const size_t i : Shuffled(laps.size)) flows.push_back(world.Run(sleep, i));
  while (fired < laps.size) world.Tick(1.0 / 30);
  laps.End("timers: start and fire one");
}

void Clocks(Laps& laps) {
  FlowWorld world;
  std::vector<Clock> clocks;
  const auto game = [&]() -> FlowTask<> { co_await Delay(1h, clocks.emplace_back(CreateClock("game"))); };
  std::vector<FlowHandle<>> flows;
  while (flows.size() < laps.size) flows.push_back(world.Run(game));
  for (const size_t i : Shuffled(laps.size)) clocks.at(i).Pause().Release();
  for (const size_t i : Shuffled(laps.size)) flows[i].Cancel();
  world.Flush();
  laps.End("clocks: make, pause and end one");
}

// Each Scene is like a dungeon: it hosts entities, subscribes to a topic, and looks for a Scene that may be missing.
void Scenes(Laps& laps) {
  const EntityKind wolf("wolf", [](KindSetup&) {});
  std::latch heard(2 * static_cast<ptrdiff_t>(laps.size));
  const auto dungeon = [&](Scene& scene) {
    Entities::Of(scene).Host(wolf).Create(wolf);
    Topic<Number>().Subscribe(scene, [&](const Number&) { heard.count_down(); });
    scene.OnInternal([](Caller, const Empty&) { return Empty(); });
    Require(!scene.Find(scene.Name() + "-cellar"), "a Scene came from nowhere");
  };
  Server server({.listen = {}});
  EnableTopics(server);
  for (size_t i = 0; i < laps.size; ++i) server.AddScene("zone-" + std::to_string(i), dungeon, kPooled);
  server.Start();
  laps.End("Scenes: start with the server");
  Drive(server, [&](Scene& scene) -> FlowTask<> {
    for (size_t i = 0; i < laps.size; ++i) {
      co_await scene.AddScene("dungeon-" + std::to_string(i), dungeon).Call<Empty>(Empty());
    }
    laps.End("Scenes: add one to those that run");
    Topic<Number>().Publish(scene, Number()).value();
  });
  heard.wait();
  laps.End("Scenes: hear a topic", 2 * laps.size);
  Require(server.Stop() == 0, "the Scenes did not stop");
  laps.End("Scenes: stop with the server", 2 * laps.size);
}

void ManyEntities(Laps& laps) {
  std::latch arrived(static_cast<ptrdiff_t>(laps.size));
  const EntityKind wolf("wolf", [&](KindSetup& kind) {
    kind.OnInternal([](Entity, Caller, const Number& number) { return number; });
    kind.OnArrive([&](Entity, Arrival how) { arrived.count_down(how == Arrival::kTransferred ? 1 : 0); });
  });
  Server server({.listen = {}});
  const Address west = server.AddScene("west", [&](Scene& scene) { Entities::Of(scene).Host(wolf); });
  server.Start();
  Drive(server, [&](Scene& scene) -> FlowTask<> {
    Entities& entities = Entities::Of(scene).Host(wolf);
    const auto id = [&](size_t i) { return wolf.Id(std::to_string(i)); };
    laps.Begin();
    co_await ForAll(laps.size, [&](size_t i) -> FlowTask<> { co_await id(i).Ensure(scene.Self()); });
    laps.End("entities: make one by key");
    co_await ForAll(laps.size, [&](size_t i) -> FlowTask<> { co_await id(i).Call<Number>(Number()); });
    laps.End("entities: call each, all at once");
    co_await ForAll(laps.size, [&](size_t) -> FlowTask<> { co_await id(0).Call<Number>(Number()); });
    laps.End("entities: call one, all at once");
    for (const size_t i : Shuffled(laps.size)) entities.Find(id(i)).Transfer(west).value();
  });
  arrived.wait();
  laps.End("entities: transfer, all at once");
  Require(server.Stop() == 0, "the entities did not stop");
  laps.End("entities: stop with the server");
}

// In the simulation, which has an etcd.
void Drain(Laps& laps) {
  size_t arrived = 0;
  const EntityKind wolf("wolf", [&](KindSetup& kind) {
    kind.OnArrive([&](Entity, Arrival how) { arrived += how == Arrival::kTransferred ? 1 : 0; });
  });
  Simulator simulator(1, {}, [](const std::string& failure) { spdlog::critical("{}", failure); });
  SimCluster cluster(simulator, [&](Server& server, SimMachine& machine) {
    server.AddScene("zone", [&, count = machine.Name() == "old" ? laps.size : 0](Scene& scene) {
      Entities& entities = Entities::Of(scene).Host(wolf);
      for (size_t made = 0; made < count; ++made) entities.Create(wolf);
    });
  });
  SimNode& old = cluster.Add("old");
  cluster.Add("new");
  cluster.Settle();
  laps.Begin();
  Require(old.Drain() == 0 && arrived == laps.size, "the drain left an entity behind");
  laps.End("entities: drain to another node");
}

void Http(Laps& laps) {
  constexpr size_t kRequests = 2000;
  const auto path = [](size_t i) { return fmt::format("/api/v1/thing{}/", i); };
  Server server({.listen = {}});
  HttpRoutes& routes = EnableHttp(server, {.listen = "127.0.0.1:0", .connections = 1024, .running_handlers = 1024});
  server.AddScene("web", [&](Scene& scene) {
    const auto echo = [](const HttpRequest& request) { return HttpResponse::Text(200, request.body); };
    laps.Begin();
    for (size_t i = 0; i < laps.size; ++i) routes.On(scene, "POST " + path(i) + "{id}", echo);
    laps.End("HTTP: add a route");
  });
  server.Start();
  laps.Begin();
  std::deque<HttpSocket> sockets;
  for (size_t i = 0; i < laps.size; ++i) sockets.emplace_back(routes.Url()).Send("POST " + path(0) + "7");
  for (HttpSocket& socket : sockets) Require(socket.Receive().status == 200, "a connection was not served");
  laps.End("HTTP: connect and ask, all at once");
  for (size_t i = 0; i < kRequests; ++i) {
    Require(sockets[0].Ask("POST " + path(i * 7919 % laps.size) + "7").status == 200, "a route was not found");
  }
  laps.End("HTTP: a request, among so many routes", kRequests);
  const std::string body(laps.size * 1000, 'x');
  for (int i = 0; i < 10; ++i)
    Require(sockets[0].Ask("POST " + path(0) + "7", {}, body).body == body, "a body differs");
  laps.End("HTTP: echo a KB of one body", 10 * laps.size);
}

}  // namespace

int main(int argc, char** argv) {
  spdlog::set_level(spdlog::level::err);
  PinTo(sched_getcpu());
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  Require(files.rlim_max > 16'500 && setrlimit(RLIMIT_NOFILE, &files) == 0, "it needs 16,500 open files");

  const std::vector<Scenario> scenarios = {{"tcp", 800, [](Laps& laps) { Connections(laps, "tcp"); }},
                                           {"ws", 800, [](Laps& laps) { Connections(laps, "ws"); }},
                                           {"kcp", 800, [](Laps& laps) { Connections(laps, "kcp"); }},
                                           {"large", 100, LargeMessages},
                                           {"calls", 5000, CallsInFlight},
                                           {"replicas", 5000, Replicas},
                                           {"rooms", 800, RoomsAndQueues},
                                           {"topics", 1500, Topics},
                                           {"timers", 50'000, Timers},
                                           {"clocks", 1000, Clocks},
                                           {"scenes", 100, Scenes},
                                           {"entities", 2000, ManyEntities},
                                           {"drain", 2000, Drain},
                                           {"http", 100, Http}};
  const std::vector<std::string_view> chosen(argv + 1, argv + argc);
  fmt::print("{:<52}{:>7}{:>10}{:>10}{:>8}\n", "CPU microseconds for each unit", "N", "at N", "at 10 N", "growth");
  size_t passed = 0;
  for (const Scenario& scenario : scenarios) {
    if (chosen.empty() || std::ranges::count(chosen, scenario.name) != 0) passed += Report(scenario) ? 1 : 0;
  }
  return passed == (chosen.empty() ? scenarios.size() : chosen.size()) ? 0 : 1;
}
