#pragma once

#include <troupe/server.h>
#include <troupe/testing/sim_client.h>
#include <troupe/testing/simulation.h>

#include <cstdlib>

#include "simulation.pb.h"

namespace simtest {

using namespace troupe;
using namespace std::chrono_literals;

inline constexpr const char* kUrl = "tcp://127.0.0.1:7777";

template <class Message>
Message Numbered(int64_t number) {
  Message message;
  message.set_number(number);
  return message;
}

inline void Echo(Scene& scene) {
  scene.On([](Session, const Ask& ask) { return Numbered<Answer>(ask.number()); });
}

// Sets an environment variable for as long as it exists.
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs meanwhile.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { setenv(name_, before_.c_str(), 1); }

 private:
  const char* name_;
  std::string before_;
};
// NOLINTEND(concurrency-mt-unsafe)

// A started Server with one Scene.
struct OneScene : Server {
  OneScene(net::Platform& platform, SceneSetup setup, const Config& config = {}, SceneOptions options = {})
      : Server(config) {
    AddScene("gate", std::move(setup), options);
    Start(platform);
  }
};

// A client that has connected.
struct Player : SimClient {
  explicit Player(Simulation& sim, const Config& config = {}) : SimClient(sim, {}, config) {}

  Result<Answer> Call(int64_t number) { return Wait(session.TryCall<Answer>(Numbered<Ask>(number))); }

  Session session = Wait(Connect(kUrl));
};

}  // namespace simtest
