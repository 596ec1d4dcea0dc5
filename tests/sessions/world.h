// A simulated server whose hooks note what they see.
#pragma once

#include <gmock/gmock.h>
#include <troupe/server.h>
#include <troupe/testing/sim_client.h>
#include <troupe/testing/simulation.h>

#include "support/test_server.h"

namespace troupe::test {

using namespace fixture;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline const std::string kUrl = "tcp://127.0.0.1:7777";

struct Watched {
  explicit Watched(Simulation& simulation) : simulation(simulation) {}

  void AddGate(std::string name, const std::function<void(Scene&)>& more = {}) {
    const auto setup = [this, more](Scene& scene) {
      scene.On([](Session, const Echo& echo) { return Make<EchoReply>(echo.n(), echo.text()); }, kConcurrent);
      scene.OnConnect([this](Session session) {
        latest = session;
        seen.push_back("connect " + session.User());
      });
      scene.OnDrop([this](Session) { seen.emplace_back("drop"); });
      scene.OnResume([this](Session) { seen.emplace_back("resume"); });
      scene.OnDisconnect([this](Session, const Status& why) { seen.push_back("left " + CodeName(why.code)); });
      if (more) more(scene);
    };
    server.AddScene(std::move(name), setup, {.gate = true});
  }

  void Start(const std::function<void(Scene&)>& more = {}) {
    AddGate("gate", more);
    server.Start(simulation);
  }

  Simulation& simulation;
  std::vector<std::string> seen;
  Session latest;
  Server server;
};

// A client with one session, which notes its pushes and why it ended.
struct Player {
  explicit Player(Simulation& simulation, const Config& config = {}) : client(simulation, {}, config) {
    client.On([this](Session, const Push& push) { pushes.push_back(push.n()); });
    client.scene().OnDisconnect([this](Session, const Status& why) { ended = why; });
  }

  // The code and message of a refusal, or code 0.
  Status Join(ConnectOptions options) {
    try {
      session = client.Wait(Connect(kUrl, std::move(options)));
      return {};
    } catch (const RpcError& error) {
      return {error.code(), error.message()};
    }
  }

  int Echo(int n) { return client.Wait(session.Call<EchoReply>(Make<fixture::Echo>(n))).n(); }

  std::vector<int> pushes;
  std::optional<Status> ended;
  Session session;
  SimClient client;
};

}  // namespace troupe::test
