#include "game.h"

#include <google/protobuf/empty.pb.h>

#include <numeric>

namespace entitytest {
namespace {

constexpr std::array kArrivals = {"created", "loaded", "transferred", "returned"};
constexpr std::array kDepartures = {"destroyed", "transferred", "unloaded", "evicted", "closed"};

// Runs a function when its entity or Scene is destroyed, however that happens.
struct AtEnd {
  explicit AtEnd(std::function<void()> call) : call(std::move(call)) {}
  AtEnd(const AtEnd&) = delete;
  ~AtEnd() { call(); }

  std::function<void()> call;
};

FlowTask<> Pause(int milliseconds) {
  return milliseconds != 0 ? Delay(std::chrono::milliseconds(milliseconds)) : CompletedTask();
}

Place Describe(const Entity& entity, const std::string& user) {
  Place place;
  place.set_scene(CurrentScene().Name());
  *place.mutable_tally() = entity.Get<Tally>();
  place.set_gold(entity.Get<Purse>().gold());
  place.set_user(user);
  return place;
}

FlowTask<Place> PassOn(Relay relay) {
  co_await Pause(relay.milliseconds());
  if (relay.path().empty()) co_return Place();
  const EntityId next(relay.path(0));
  relay.mutable_path()->erase(relay.mutable_path()->begin());
  if (next.Kind() == next.Text()) co_return co_await CurrentScene().Find(next.Text()).Call<Place>(relay);
  co_return co_await next.Call<Place>(relay);
}

// Gives clients and other Scenes the same handler.
template <class Request, class F>
void OnBoth(KindSetup& kind, F handler, HandlerOptions options = {}) {
  kind.On(
      [handler](Entity entity, Session from, const Request& request) { return handler(entity, from.User(), request); },
      options);
  kind.OnInternal(
      [handler](Entity entity, Caller from, const Request& request) { return handler(entity, from.User(), request); },
      options);
}

}  // namespace

std::string NameOfPhase(const testing::TestParamInfo<const char*>& phase) {
  std::string name = phase.param;
  std::ranges::replace(name, ' ', '_');
  return name;
}

Step MakeStep(const std::string& sender, int64_t number) {
  Step step;
  step.set_sender(sender);
  step.set_number(number);
  return step;
}

SlowStep MakeSlowStep(const std::string& sender, int64_t number, int milliseconds) {
  SlowStep slow;
  *slow.mutable_step() = MakeStep(sender, number);
  slow.set_milliseconds(milliseconds);
  return slow;
}

Go MakeGo(Address scene) {
  Go go;
  go.set_scene(scene.Id());
  return go;
}

Spend MakeSpend(int64_t gold, int milliseconds) {
  Spend spend;
  spend.set_gold(gold);
  spend.set_milliseconds(milliseconds);
  return spend;
}

Relay MakeRelay(const std::vector<std::string>& path, int milliseconds) {
  Relay relay;
  relay.mutable_path()->Add(path.begin(), path.end());
  relay.set_milliseconds(milliseconds);
  return relay;
}

std::vector<int64_t> UpTo(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

Game::Game(Simulation& sim, bool stored)
    : sim(sim),
      stored(stored),
      hero("hero",
           [this](KindSetup& kind) {
             if (this->stored) kind.KeepWith(vault.MakeKeeper());
             AddHooks(kind);
             AddHandlers(kind);
             if (more) more(kind);
           }),
      pet("pet", [this](KindSetup& kind) {
        const std::string at = kind.Scene().Name() + " pet ";
        kind.OnArrive([this, at](Entity, Arrival how) { log.push_back(at + "arrive " + kArrivals[size_t(how)]); });
        kind.OnLeave([this, at](Entity, Departure why) { log.push_back(at + "leave " + kDepartures[size_t(why)]); });
        kind.OnDestroy([this, at](Entity) { log.push_back(at + "destroy"); });
      }) {}

void Game::AddHooks(KindSetup& kind) {
  const std::string name = kind.Scene().Name();
  const auto note = [this, name](const std::string& what) {
    log.push_back(name + " " + what);
    sim.Note(log.back());
  };
  kind.OnCreate([note](Entity entity) {
    entity.Edit<Purse>().set_gold(100);
    note("create");
  });
  kind.OnArrive([this, note, name](Entity entity, Arrival how) {
    std::set<std::string>& copies = live[entity.Id()];
    for (const std::string& other : copies) {
      EXPECT_TRUE(may_be_stale && (may_be_stale(other) || may_be_stale(name)))
          << "live in " << other << " and " << name;
    }
    copies.insert(name);
    entity.Add<AtEnd>([&copies, name] { copies.erase(name); });
    note(std::string("arrive ") + kArrivals[size_t(how)]);
    transfers += how == Arrival::kTransferred ? 1 : 0;
    if (transfers < wander_until_) entity.After(sim.Between(0ms, 30ms), [this](Entity self) { Roam(self); });
    if (vault.at) vault.at("arrive");
  });
  kind.OnLeave([this, note](Entity entity, Departure why) {
    if (vault.at) vault.at("leave");
    entity.Remove<AtEnd>();
    note(std::string("leave ") + kDepartures[size_t(why)]);
  });
  kind.OnDestroy([note](Entity) { note("destroy"); });
  kind.OnTransferFailed([note](Entity, const RpcError& error) { note("failed " + CodeName(error.code())); });
  kind.OnAttach([note](Entity, Session) { note("attach"); });
  kind.OnDetach([note](Entity, Session, const Status& why) { note("detach " + CodeName(why.code)); });
  kind.OnAbandoned([this, note](Entity entity) {
    if (!end_abandoned) return;
    note("abandoned");
    stored ? Keeper::Unload(entity) : entity.Destroy();
  });
}

void Game::Roam(Entity entity) {
  const char* zone = kZones[sim.Between(0, kZones.size() - 1)];
  while (zone == CurrentScene().Name()) zone = kZones[sim.Between(0, kZones.size() - 1)];
  entity.Transfer(CurrentScene().Find(zone));
}

FlowTask<Result<>> Game::Intercept(std::string_view type, Next next) {
  const std::string name(type.substr(type.rfind('.') + 1));
  co_await Suffer(vault.at(name));
  const Result<> result = co_await next();
  co_await Suffer(vault.at(name + " done"));
  co_return result;
}

void Game::CheckStreamsThroughTransfers(const std::string& url, size_t count) {
  bool stop = false;
  std::map<std::string, int64_t> sent;
  Player ann(sim, "ann", url);
  ASSERT_EQ(ann.Enter(), Code::kOk);
  vault.loss = 0.03;
  ann.Start(Stream<Session>, std::ref(sim), ann.session, "ann", &stop, &sent["ann"]);
  for (const char* scene : {"gate", "east"}) {
    Start(scene, [&, scene] { return Stream(sim, hero.Id("ann"), scene, &stop, &sent[scene]); });
  }
  sim.RunUntil([&] { return transfers >= count; });
  vault.loss = 0;
  stop = true;
  sim.RunFor(10s);
  const Place place = ann.Ask(Where()).value();
  for (const auto& [sender, last] : sent) {
    EXPECT_EQ(heard[sender], UpTo(last)) << sender;
    EXPECT_EQ(place.tally().last().at(sender), last) << sender;
  }
}

void Game::Hear(Entity entity, const Step& step) {
  (*entity.Edit<Tally>().mutable_last())[step.sender()] = step.number();
  heard[step.sender()].push_back(step.number());
}

void Game::AddHandlers(KindSetup& kind) {
  OnBoth<Step>(kind, [this](Entity entity, UserId, const Step& step) { Hear(entity, step); });
  OnBoth<SlowStep>(kind, [this](Entity entity, UserId, const SlowStep& slow) -> FlowTask<> {
    co_await Pause(slow.milliseconds());
    Hear(entity, slow.step());
  });
  OnBoth<Where>(kind, [](Entity entity, UserId user, const Where&) { return Describe(entity, user); });
  OnBoth<Peek>(kind, [](Entity entity, UserId user, const Peek&) { return Describe(entity, user); }, kConcurrent);
  OnBoth<Go>(kind, [](Entity entity, UserId user, const Go& go) -> Result<Place> {
    if (const Result<> asked = entity.Transfer(Address(go.scene())); !asked) return asked.error();
    return Describe(entity, user);
  });
  OnBoth<Die>(kind, [](Entity entity, UserId user, const Die&) {
    entity.Destroy().value();
    return Describe(entity, user);
  });
  OnBoth<Spend>(kind, [](Entity entity, UserId user, const Spend& spend) -> FlowTask<Place> {
    const int64_t gold = entity.Get<Purse>().gold();
    if (gold < spend.gold()) throw RpcError(kTooPoor, "too poor");
    co_await Pause(spend.milliseconds());
    entity.Edit<Purse>().set_gold(gold - spend.gold());
    co_return Describe(entity, user);
  });
  OnBoth<Relay>(kind, [](Entity, UserId, const Relay& relay) { return PassOn(relay); });
}

void Game::Register(Scene& scene) {
  scenes[scene.Name()] = &scene;
  scene.Emplace<AtEnd>([this, name = scene.Name()] { scenes.erase(name); });
  scene.OnInternal([](Caller, const Relay& relay) { return PassOn(relay); });
}

void Game::SetUpZone(Scene& scene, HostOptions options) {
  Register(scene);
  Entities::Of(scene).Host(hero, options).Host(pet, options);
  if (vault.at)
    scene.UseInternal([this](const Incoming& incoming, Next next) { return Intercept(incoming.type, next); });
}

void Game::SetUpGate(Scene& scene) {
  Register(scene);
  scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
  scene.On([this](Session session, const Enter& enter) {
    return hero.Id(session.User()).Attach(session, Address(enter.place()));
  });
}

void Game::Start(const std::string& scene, std::function<FlowTask<>()> flow) {
  Scene* target = scenes.at(scene);
  target->World().Post([target, flow = std::move(flow)] { target->Run(flow).value(); });
}

void Game::In(const std::string& scene, std::function<FlowTask<>()> flow) {
  bool done = false;
  Start(scene, [&]() -> FlowTask<> {
    AddCleanup([&] { done = true; });
    co_await flow();
  });
  sim.RunUntil([&] { return done; });
}

std::string Game::WhereIs(const EntityId& id, const std::string& from) {
  const Result<Place> place = Ask(id, Where(), from);
  return place ? place->scene() : CodeName(place.code());
}

EntityId Game::Ensure(const std::string& key, const std::string& scene) {
  EntityId id = hero.Id(key);
  In(scene, [&]() -> FlowTask<> { co_await id.Ensure(AddressOf(scene)); });
  return id;
}

EntityId Game::Create(const std::string& scene) {
  EntityId id;
  In(scene, [&]() -> FlowTask<> {
    id = Entities::Of(CurrentScene()).Create(hero).Id();
    co_return;
  });
  return id;
}

void Game::With(const EntityId& id, const std::function<void(Entity)>& act) {
  ASSERT_EQ(live[id].size(), 1U);
  In(*live[id].begin(), [&]() -> FlowTask<> {
    act(Entities::Of(CurrentScene()).Find(id));
    co_return;
  });
}

size_t Game::Count(const std::string& line) const {
  return std::ranges::count_if(log, [&](const std::string& each) { return each.find(line) != std::string::npos; });
}

Town& Town::Open(const std::function<void(Scene&)>& each_zone, const Config& config) {
  server.emplace(config);
  server->AddScene("gate", [this](Scene& scene) { SetUpGate(scene); }, {.tick_rate = 200, .gate = true});
  for (const char* name : {"east", "west", "north"}) {
    const auto setup = [this, each_zone](Scene& scene) {
      SetUpZone(scene);
      if (each_zone) each_zone(scene);
    };
    server->AddScene(name, setup, {.tick_rate = 200});
  }
  server->Start(sim);
  return *this;
}

Player::Player(Simulation& sim, const std::string& user, const std::string& url, bool resume)
    : SimClient(sim), session(Wait(Connect(url, {.token = user, .resume = resume}))) {}

uint32_t Player::Enter(Address place) {
  entitytest::Enter enter;
  enter.set_place(place.Id());
  return Wait(session.TryCall<google::protobuf::Empty>(enter)).code();
}

}  // namespace entitytest
