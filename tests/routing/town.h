// A gate, and two Scenes whose service "zone" notes what it sees.
#pragma once

#include <google/protobuf/empty.pb.h>

#include "sessions/world.h"

namespace troupe::test {

struct Town {
  using More = std::function<void(Scene&, Service&)>;

  // OpenLatch binds the route "map" to the Scene that it names, or with no name unbinds it.
  explicit Town(Simulation& simulation, const More& more = {}, const std::function<void(Scene&)>& at_gate = {}) {
    for (const char* name : {"gate", "side gate"}) {
      server.AddScene(name, [this, at_gate](Scene& scene) { SetUpGate(scene, at_gate); }, {.gate = true});
    }
    for (const char* name : {"east", "west"}) {
      server.AddScene(name, [this, more](Scene& scene) { SetUpZone(scene, more); });
    }
    server.Start(simulation);
  }

  void SetUpGate(Scene& scene, const std::function<void(Scene&)>& more) {
    scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
    scene.On([&scene](Session session, const OpenLatch& go) {
      if (go.text().empty()) return session.Unbind("map");
      return session.Bind("map", {scene.Find(go.text()), "zone", static_cast<uint64_t>(go.n())}, "hello");
    });
    scene.OnUnbind([this](const Session&, const std::string& route, const Status& why) {
      unbound.push_back(route + " " + CodeName(why.code));
    });
    scene.OnDisconnect([this](Session, const Status&) { seen.emplace_back("gate left"); });
    if (more) more(scene);
  }

  void SetUpZone(Scene& scene, const More& more) {
    Service& zone = scene.AddService("zone");
    const auto note = [this, &scene](const std::string& what) { seen.push_back(scene.Name() + " " + what); };
    zone.OnConnect([this, note](Session guest) {
      bindings.push_back(*guest.Binding());
      note("connect");
    });
    zone.OnDrop([note](Session) { note("drop"); });
    zone.OnResume([note](Session) { note("resume"); });
    zone.OnDisconnect([note](Session, const Status& why) { note("left " + CodeName(why.code)); });
    zone.On(
        [&scene](Session guest, const Echo& echo) { return Make<EchoReply>(echo.n(), scene.Name() + guest.User()); });
    if (more) more(scene, zone);
  }

  std::vector<std::string> seen;
  std::vector<std::string> unbound;
  std::vector<Binding> bindings;
  Server server;
};

struct Visitor : Player {
  explicit Visitor(Simulation& simulation, ConnectOptions options = {}) : Player(simulation) {
    EXPECT_EQ(Join(std::move(options)).code, Code::kOk);
  }

  template <class Response = google::protobuf::Empty, class Request>
  Result<Response> Try(const Request& request) {
    return client.Wait(session.TryCall<Response>(request));
  }

  uint32_t Go(const std::string& scene, int key = 0) { return Try(Make<OpenLatch>(key, scene)).code(); }

  // The Scene that answers, or the error.
  std::string Where() {
    const Result<EchoReply> reply = Try<EchoReply>(fixture::Echo{});
    return reply ? reply->text() : CodeName(reply.code());
  }
};

}  // namespace troupe::test
