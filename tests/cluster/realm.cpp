#include "realm.h"

namespace troupe::test {

Realm::Realm(Simulation& simulation)
    : simulation(simulation), cluster(simulation, [this](Server& server, SimMachine& machine) {
        const auto add = [&](const std::string& name, SceneOptions options, auto setup) {
          const auto whole = [this, setup, node = machine.Name()](Scene& scene) {
            scenes[node + "/" + scene.Name()] = &scene;
            scene.OnInternal(
                [node](Caller caller, const Echo& echo) { return Make<EchoReply>(echo.n(), node + caller.User()); });
            setup(scene, node);
            if (more) more(scene);
          };
          server.AddScene(name, whole, std::move(options));
        };
        add("gate", {.gate = true}, [this](Scene& scene, const std::string&) { SetUpGate(scene); });
        for (const char* zone : {"east", "west"}) {
          add(zone, {.group = "zones"}, [this](Scene& scene, const std::string& node) { SetUpZone(scene, node); });
        }
        add("matchmaker", {.exactly_one = true}, [this](Scene& scene, const std::string& node) {
          matchmakers.insert(node);
          scene.Emplace<std::shared_ptr<void>>(nullptr, [this, node](void*) { matchmakers.erase(node); });
        });
      }) {}

void Realm::SetUpGate(Scene& scene) {
  scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
  scene.On(
      [&scene](Session session, const OpenLatch& go) { return session.Bind("map", {scene.Find(go.text()), "zone"}); });
  scene.OnUnbind([this](const Session&, const std::string&, const Status& why) {
    seen.push_back("unbound " + CodeName(why.code));
  });
}

// A Buy takes as many milliseconds as it says. A Move is broadcast to the zone's guests.
void Realm::SetUpZone(Scene& scene, const std::string& node) {
  const auto slowly = [](int milliseconds) -> FlowTask<Receipt> {
    co_await Delay(std::chrono::milliseconds(milliseconds));
    co_return Make<Receipt>(milliseconds);
  };
  scene.OnInternal([this](Caller, const Note& note) { notes.push_back(note.n()); });
  scene.OnInternal([slowly](Caller, const Buy& buy) { return slowly(buy.n()); });
  Service& zone = scene.AddService("zone");
  Group& guests = scene.Emplace<Group>();
  zone.OnConnect([this, &guests](Session guest) {
    guests.Add(guest);
    seen.emplace_back(guest.Binding()->cause == Binding::Cause::kTakenOver ? "taken over" : "connect");
  });
  zone.OnDisconnect([this](Session, const Status& why) { seen.push_back("left " + CodeName(why.code)); });
  zone.On([node](Session guest, const Echo& echo) { return Make<EchoReply>(echo.n(), node + " " + guest.User()); });
  zone.On([this, slowly](Session, const Buy& buy) -> FlowTask<Receipt> {
    const Receipt receipt = co_await slowly(buy.n());
    seen.emplace_back("bought");
    co_return receipt;
  });
  zone.On([this](Session, const Note& note) { notes.push_back(note.n()); });
  zone.On([&guests](Session, const Move& move) { guests.Broadcast(Make<Push>(move.n())); });
  zone.On([](Session guest, const Secret& secret) { return guest.Call<Answer>(Make<fixture::Ask>(secret.n())); });
}

std::string Realm::Ask(SimNode& from, const std::string& to) {
  const Result<EchoReply> reply =
      In(from, "gate", [to](Scene& scene) { return scene.Find(to).TryCall<EchoReply>(Echo()); });
  return reply ? reply->text() : CodeName(reply.code());
}

Player::Player(Simulation& simulation, const std::string& url, const std::string& user) : client(simulation) {
  client.On([this](Session, const Push& push) { pushes.push_back(push.n()); });
  client.On([](Session, const Ask& ask) { return Make<Answer>(ask.n() + 1); });
  client.scene().OnDisconnect([this](Session, const Status& why) { ended = why; });
  session = client.Wait(Connect(url, {.token = user}));
}

Status Player::Closed() {
  client.PumpUntil([this] { return ended.has_value(); });
  return *ended;
}

uint32_t Player::Go(const std::string& zone) {
  return client.Wait(session.TryCall<google::protobuf::Empty>(Make<OpenLatch>(0, zone))).code();
}

std::string Player::Where() {
  const Result<EchoReply> reply = client.Wait(session.TryCall<EchoReply>(Echo()));
  return reply ? reply->text() : CodeName(reply.code());
}

}  // namespace troupe::test
