// A simulated server with one collection, and clients that view it.
#pragma once

#include <gmock/gmock.h>
#include <troupe/server.h>
#include <troupe/state.h>
#include <troupe/state.pb.h>
#include <troupe/testing/sim_client.h>
#include <troupe/testing/simulation.h>

#include <map>

#include "things.pb.h"

namespace troupe::test {

using namespace things;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// Encoded objects of one type, by key.
using Contents = std::map<ObjectKey, std::string>;

template <class T>
Contents ContentsOf(const auto& objects) {
  Contents contents;
  for (const auto& [key, value] : objects.template All<T>()) contents[key] = value.SerializeAsString();
  return contents;
}

// A client's token is its user id. The collection is flushed on every tick.
struct Stage {
  explicit Stage(Simulation& sim, CollectionOptions options = {}, const Config& config = {})
      : sim(sim), state("room", options), server(config) {
    const auto setup = [this](Scene& scene) {
      scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
      scene.OnConnect([this](Session session) {
        sessions[session.User()] = session;
        state.AddViewer(session);
      });
      scene.On([this](Session, const Coin&) { ++coins; });
      scene.OnDrop([this](Session) { ++drops; });
      scene.OnTick([this](double) {
        if (tick) tick();
        state.Flush();
      });
    };
    server.AddScene("stage", setup, {.tick_rate = 20, .gate = true});
    server.Start(sim);
  }

  // Runs `work` in the next tick, and then lets its effects reach the clients.
  void Do(const std::function<void()>& work) {
    bool done = false;
    tick = [&] {
      if (!std::exchange(done, true)) work();
    };
    sim.RunUntil([&] { return done; });
    tick = nullptr;
    sim.RunFor(200ms);
  }

  Simulation& sim;
  Collection state;
  std::map<UserId, Session> sessions;
  std::function<void()> tick;
  int drops = 0;
  int coins = 0;  // Received from clients.
  Server server;
};

// It keeps every byte of state that reaches it, whether or not the Replica uses it.
struct Onlooker {
  Onlooker(Stage& stage, UserId user, ReceiveOptions options = {}, const Config& config = {})
      : user(std::move(user)), client(stage.sim, {}, config) {
    ReceiveState(client.scene(), options);
    client.scene().Use([this](const Incoming& incoming, Next next) {
      if (const auto* update = dynamic_cast<const wire::StateUpdate*>(&incoming.message)) tape += update->part();
      return next();
    });
    client.scene().OnDisconnect([this](Session, const Status& why) { ended = why.code; });
    Join(stage);
  }

  void Join(Stage& stage) {
    client.Wait([&]() -> FlowTask<> {
      session = co_await Connect(stage.server.Urls()[0], {.token = user, .resume = true});
      room = Replica::Of(session, "room");
      co_await room.Synced();
    });
  }

  // It stays away until its machine is set online. Going offline first would keep the news from the server.
  void Drop(Stage& stage) {
    client.machine().Cut();
    stage.sim.RunUntil([&stage, before = stage.drops] { return stage.drops > before; });
    client.machine().SetOnline(false);
  }

  // Notes each callback for a Unit, with its health.
  void Listen() {
    room.OnAdd<Unit>(
        [this](ObjectKey key, const Unit& unit) { log.push_back(fmt::format("+{}={}", key, unit.health())); });
    room.OnChange<Unit>([this](ObjectKey key, const Unit& now, const Unit& before) {
      log.push_back(fmt::format("{}:{}>{}", key, before.health(), now.health()));
    });
    room.OnRemove<Unit>(
        [this](ObjectKey key, const Unit& last) { log.push_back(fmt::format("-{}={}", key, last.health())); });
  }
  std::vector<std::string> Heard() { return std::exchange(log, {}); }

  UserId user;
  std::string tape;
  std::vector<std::string> log;
  std::optional<uint32_t> ended;
  Session session;
  Replica room;
  SimClient client;
};

}  // namespace troupe::test
