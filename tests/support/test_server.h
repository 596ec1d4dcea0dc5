// A Server on a loopback port, and the means to watch and pace its handlers from a test's thread.
#pragma once

#include <troupe/net/network.h>
#include <troupe/server/group.h>
#include <troupe/server/server.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "fixture.pb.h"
#include "support/wire_client.h"

namespace spdlog {
class logger;
}

namespace troupe::test {

template <class M>
M Make(int n = 0, std::string text = {}) {
  M message;
  message.set_n(n);
  message.set_text(std::move(text));
  return message;
}

// For what sends no event. Throws std::runtime_error if `holds` is still false after 20 s.
void Eventually(const std::function<bool()>& holds);

// Lines that any thread adds and a test waits for. A wait of over 20 s throws std::runtime_error.
class Events {
 public:
  using Lines = std::vector<std::string>;

  void Add(std::string line);
  void Add(const std::string& word, int64_t number) { Add(word + " " + std::to_string(number)); }
  Lines All() const { return Await(0); }
  // Waits for that many, and returns all.
  Lines Await(size_t count) const;
  // Waits for `count` lines that contain `part`.
  void Await(std::string_view part, size_t count = 1) const;
  size_t Count(std::string_view part) const;

 private:
  void WaitLocked(std::unique_lock<std::mutex>& lock, const std::function<bool()>& done) const;
  size_t CountLocked(std::string_view part) const;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Lines lines_;
};

// While it exists, the log's messages go here. No other thread may log while it is made or destroyed.
class CapturedLog : public Events {
 public:
  CapturedLog();
  ~CapturedLog();

 private:
  std::shared_ptr<spdlog::logger> before_;
};

// In a Scene that TestServer added: waits until the test has opened latch `n` there.
FlowTask<> Latch(int n);

class TestServer {
 public:
  TestServer();

  // The Scene also has latches. Start's also answers Echo with EchoReply, in a lane of its own.
  Address Add(std::string name, SceneSetup setup, SceneOptions options = {});
  // Adds the Scene "gate", and starts.
  void Start(SceneSetup setup = {});

  const std::string& Url() const { return server.Urls().front(); }
  WireClient Join(int receive_buffer = 0) const { return WireClient::Join(Url(), receive_buffer); }
  void Open(int latch, std::string_view scene = "gate") const;

  // Of the first network thread.
  const net::NetStats& Net();
  // Of all Scenes.
  uint64_t DroppedMessages();
  uint64_t UnhandledMessages();

  CapturedLog log;
  Events events;
  Server server;
  Config& config = server.config();
  Limits& limits = config.limits;
};

// Returns once the gate has seen all that the client sent. The next frame must be the answer to this.
void Sync(WireClient& client);

}  // namespace troupe::test
