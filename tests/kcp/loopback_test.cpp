#include <gmock/gmock.h>
#include <troupe/server.h>

#include <deque>

#include "messages.pb.h"
#include "relay.h"
#include "support/certificates.h"

namespace troupe::net::kcp {
namespace {

using namespace std::chrono_literals;
using namespace kcp_test;
using testing::HasSubstr;

void Echo(Scene& scene) {
  scene.On([](Session, const Blob& blob) { return blob; });
  scene.On([](Session session, const Numbered& message) { (void)session.Send(message); });
  scene.On([](Session session, const Position& position) { (void)session.SendUnreliable(position); });
}

struct LoopbackTest : testing::TestWithParam<std::string> {
  LoopbackTest() {
    config.tls = authority.Issue({.names = "DNS:localhost,IP:127.0.0.1,IP:127.0.0.2"});
    config.limits.frames_per_second = 0;
    config.limits.hello_timeout = config.call_timeout = 60s;
    config.limits.close_timeout = 300ms;
    client.emplace(config);
  }

  uint16_t Serve(const std::string& address = "127.0.0.1:0") {
    config.listen = {GetParam() + "://" + address};
    server.emplace(config);
    server->AddScene("echo", Echo);
    server->Start();
    return Url::Parse(server->Urls().front()).port;
  }

  Session Dial(uint16_t port, const std::string& host = "127.0.0.1", const std::string& scheme = GetParam()) {
    return client->Wait(Connect(Url{scheme, host, port}.ToString()));
  }

  void ExpectEcho(Session session, const std::string& payload = "hello") {
    Blob blob;
    blob.set_payload(payload);
    EXPECT_TRUE(client->Wait([&]() -> FlowTask<Blob> { co_return co_await session.Call<Blob>(blob); }).payload() ==
                payload);
  }

  static auto FailsWith(const std::string& words) { return testing::ThrowsMessage<std::exception>(HasSubstr(words)); }

  TestAuthority authority;
  Config config;
  std::optional<Server> server;
  std::optional<Relay> relay;
  std::optional<Client> client;
};

INSTANTIATE_TEST_SUITE_P(, LoopbackTest, testing::Values("kcp", "kcps"), [](const auto& info) { return info.param; });

constexpr Faults kBadPath{.loss = 0.2, .duplication = 0.1, .jitter = 4ms};

TEST_P(LoopbackTest, OneSessionCarries500KBAnd10000SmallMessagesThroughABadRelayThatRebinds) {
  config.network_threads = 3;
  relay.emplace(Serve(), kBadPath, 1);
  uint32_t received = 0;
  client->On([&](Session, const Numbered& message) { EXPECT_EQ(message.number(), received++); });
  const Session session = Dial(relay->Port());

  Random random;
  relay->Rebind();
  ExpectEcho(session, RandomBytes(random, 500'000));

  Numbered message;
  for (uint32_t number = 0; number < 10'000; ++number) {
    message.set_number(number);
    ASSERT_TRUE(session.Send(message));
    if (number % 4000 == 2000) relay->Rebind();
    if (number % 20 == 0) ASSERT_TRUE(client->PumpUntil([&] { return received + 500 > number; }, 60s));
  }
  EXPECT_TRUE(client->PumpUntil([&] { return received == 10'000; }, 60s));
}

TEST_P(LoopbackTest, UnreliableMessagesAreLostButNeverSwapped) {
  relay.emplace(Serve(), kBadPath, 2);
  std::vector<uint32_t> numbers;
  client->On([&](Session, const Position& position) { numbers.push_back(position.number()); });
  const Session session = Dial(relay->Port());
  Position position;
  while (numbers.size() < 100 && position.number() < 50'000) {
    position.set_number(position.number() + 1);
    ASSERT_TRUE(session.SendUnreliable(position));
    client->PumpUntil([&] { return numbers.size() >= 100; }, 1ms);
  }
  ASSERT_GE(numbers.size(), 100U);
  EXPECT_EQ(std::ranges::adjacent_find(numbers, std::greater_equal()), numbers.end());
  EXPECT_GT(numbers.back(), numbers.size());
}

TEST_P(LoopbackTest, SeveralThreadsShareOnePortThatNoOtherServerCanTake) {
  config.network_threads = 3;
  const uint16_t port = Serve();
  for (int i = 0; i < 30; ++i) ExpectEcho(Dial(port));
  config.listen = server->Urls();
  Server second(config);
  second.AddScene("echo", Echo);
  EXPECT_THAT([&] { second.Start(); }, FailsWith("in use"));
}

// The client's socket is connected, so it hears nothing from 127.0.0.1.
TEST_P(LoopbackTest, AWildcardAnswersFromTheAddressThatWasAsked) { ExpectEcho(Dial(Serve("0.0.0.0:0"), "127.0.0.2")); }

TEST_P(LoopbackTest, AnIpv6WildcardDoesSoForIpv4Too) {
  const int probe = socket(AF_INET6, SOCK_DGRAM, 0);
  if (probe < 0) GTEST_SKIP() << "this host has no IPv6";
  close(probe);
  ExpectEcho(Dial(Serve("[::]:0"), "127.0.0.2"), std::string(100'000, 'x'));
}

TEST_P(LoopbackTest, AHostMayBeNamed) { ExpectEcho(Dial(Serve("localhost:0"), "localhost")); }

TEST_P(LoopbackTest, TheOtherSchemeIsRefusedByName) {
  const uint16_t port = Serve();
  EXPECT_THAT([&] { Dial(port, "127.0.0.1", GetParam() == "kcp" ? "kcps" : "kcp"); },
              FailsWith("expects " + GetParam() + "://"));
}

TEST_P(LoopbackTest, OnlyTheSecuredFormChecksTheCertificate) {
  config.tls = authority.Issue({.names = "DNS:other.example"});
  const uint16_t port = Serve();
  if (GetParam() == "kcp") return ExpectEcho(Dial(port));
  EXPECT_THAT([&] { Dial(port); }, FailsWith("certificate was refused"));
}

// The chain takes several datagrams.
TEST_P(LoopbackTest, HandshakesSurviveABadRelay) {
  std::string names = "IP:127.0.0.1";
  for (int i = 0; i < 60; ++i) names += ",DNS:host-" + std::to_string(i) + ".game.example";
  config.tls = authority.Issue({.names = names});
  const uint16_t port = Serve();
  std::deque<Relay> relays;
  size_t connected = 0;
  const auto connect = [&connected](std::string url) -> FlowTask<> {
    co_await Connect(url);
    ++connected;
  };
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Url url{GetParam(), "127.0.0.1", relays.emplace_back(port, kBadPath, seed).Port()};
    ASSERT_TRUE(client->scene().Run(connect, url.ToString()));
  }
  EXPECT_TRUE(client->PumpUntil([&] { return connected == relays.size(); }, 60s));
}

TEST_P(LoopbackTest, AShutdownTellsClientsWhyAndFreesThePort) {
  const uint16_t port = Serve();
  const Session session = Dial(port);
  EXPECT_EQ(server->Stop(), 0);
  EXPECT_THAT(client->Wait(session.Closed()).message, HasSubstr("shutting down"));
  server.reset();
  EXPECT_THAT([&] { Dial(port); }, FailsWith("refused"));
  ExpectEcho(Dial(Serve("127.0.0.1:" + std::to_string(port))));
}

}  // namespace
}  // namespace troupe::net::kcp
