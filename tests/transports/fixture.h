#pragma once

#include <gmock/gmock.h>
#include <troupe/client.h>
#include <troupe/server.h>

#include <future>
#include <optional>

#include "support/certificates.h"
#include "transports.pb.h"

namespace troupe {

inline constexpr std::chrono::seconds kPatience(60);

// The Items that one side has received.
struct Tally {
  void Add(const transports::Item& item) { in_order = item.number() == count++ && in_order; }

  uint32_t count = 0;
  bool in_order = true;
};

// Bytes that show a swap or a gap.
std::string Pattern(size_t size);
transports::Blob MakeBlob(std::string data);
transports::Item MakeItem(uint32_t number, size_t padding);

// A real server with the handlers of transports.proto, and a client on the test's thread.
class TransportTest : public testing::Test {
 protected:
  struct Departure {
    Status why;
    Tally items;
  };

  TransportTest();

  // Each uses `config` as it is at the first call. Serve returns the first URL.
  std::string Serve(const std::vector<std::string>& schemes, const std::string& host = "127.0.0.1");
  Client& TheClient();

  Session Dial(const std::string& url) { return TheClient().Wait(Connect(url)); }
  // Why Connect fails, or a Status of 0 if it does not.
  Status Refusal(const std::string& url);
  Result<transports::Blob> Ask(Session session, const auto& request) {
    return TheClient().Wait(session.TryCall<transports::Blob>(request, {.timeout = kPatience}));
  }
  bool Echoes(Session session, size_t size);
  Status WhyClosed(Session session);
  // What the server saw of the first session to end.
  Departure FirstDeparture();

  TestAuthority authority;
  Config config;
  Tally received;  // By the client.

 private:
  void SetUpScene(Scene& scene);

  std::promise<Departure> departure_;
  bool departed_ = false;
  bool released_ = false;

 protected:
  std::optional<Server> server;
  std::optional<Client> client;
};

// The same, for each scheme of a list.
class SchemeTest : public TransportTest, public testing::WithParamInterface<std::string> {
 public:
  static std::string Name(const testing::TestParamInfo<std::string>& info) { return info.param; }

 protected:
  std::string Serve() { return TransportTest::Serve({GetParam()}); }
};

}  // namespace troupe
