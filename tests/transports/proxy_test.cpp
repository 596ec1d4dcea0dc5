// C9: behind a proxy.
#include <poll.h>

#include <list>
#include <thread>

#include "proxy/trust.h"
#include "raw_socket.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

struct RelayOptions {
  std::string preface;  // Sent first, a byte at a time.
  std::string headers;  // Added after the request line.
  std::chrono::milliseconds idle_timeout = kPatience;
};

// A proxy for one connection.
class Relay {
 public:
  Relay(const std::string& target, RelayOptions options) : url_(net::Url::Parse(target)), server_(target) {
    url_.port = listener_.Listen();
    thread_ = std::jthread([this, options = std::move(options)] { Run(options); });
  }
  ~Relay() { shutdown(server_.Descriptor(), SHUT_RDWR); }

  std::string Url() const { return url_.ToString(); }

 private:
  void Run(RelayOptions options) const {
    const RawSocket client(accept(listener_.Descriptor(), nullptr, nullptr));
    for (const char byte : options.preface) server_.Send({&byte, 1});
    std::array<pollfd, 2> ready{{{client.Descriptor(), POLLIN}, {server_.Descriptor(), POLLIN}}};
    while (poll(ready.data(), ready.size(), static_cast<int>(options.idle_timeout.count())) > 0) {
      const bool inward = ready[0].revents != 0;
      std::string bytes = (inward ? client : server_).Receive(4096, 0);
      if (bytes.starts_with("GET ")) bytes.insert(bytes.find('\n') + 1, std::exchange(options.headers, ""));
      if (bytes.empty() || !(inward ? server_ : client).Send(bytes)) return;
    }
  }

  net::Url url_;
  RawSocket listener_;
  RawSocket server_;
  std::jthread thread_;
};

const std::string kVersion1 = "PROXY TCP4 203.0.113.7 192.0.2.1 50000 7777\r\n";

std::string Version2(const std::string& command_and_family, const std::string& rest) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command_and_family + '\0' + static_cast<char>(rest.size()) + rest;
}

class Proxied : public SchemeTest {
 protected:
  Proxied() { config.proxy.trusted = {"127.0.0.0/8"}; }

  std::string Through(const std::string& url, RelayOptions options) {
    return relays_.emplace_back(url, std::move(options)).Url();
  }
  std::string AddressSeen(const std::string& url, RelayOptions options) {
    return Ask(Dial(Through(url, std::move(options))), transports::WhoAmI())->data();
  }

 private:
  std::list<Relay> relays_;
};
INSTANTIATE_TEST_SUITE_P(Each, Proxied, testing::Values("tcp", "tls", "ws", "wss"), SchemeTest::Name);

class ProxiedWeb : public Proxied {};
INSTANTIATE_TEST_SUITE_P(Each, ProxiedWeb, testing::Values("ws"), SchemeTest::Name);

TEST_P(Proxied, AProxyHeaderOfEitherVersionGivesTheClientsAddress) {
  config.proxy.protocol = true;
  const std::string url = Serve();
  const std::string ports = "\xC3\x50\x1E\x61";
  const std::string ipv6 = "\x20\x01\x0D\xB8"s + std::string(11, '\0') + "\x07";
  EXPECT_EQ(AddressSeen(url, {kVersion1}), "203.0.113.7:50000");
  EXPECT_EQ(AddressSeen(url, {"PROXY TCP6 2001:db8::7 ::1 50000 7777\r\n"}), "[2001:db8::7]:50000");
  EXPECT_EQ(AddressSeen(url, {Version2("\x21\x11", "\xCB\0\x71\x07\xC0\0\x02\x01"s + ports + "\x04\0\x01x"s)}),
            "203.0.113.7:50000");
  EXPECT_EQ(AddressSeen(url, {Version2("\x21\x21", ipv6 + ipv6 + ports)}), "[2001:db8::7]:50000");
  EXPECT_THAT(AddressSeen(url, {"PROXY UNKNOWN\r\n"}), StartsWith("127.0.0.1:"));
  EXPECT_THAT(AddressSeen(url, {Version2("\x20\0"s, "")}), StartsWith("127.0.0.1:"));
}

TEST_P(Proxied, AMissingOrBadProxyHeaderEndsTheConnection) {
  config.proxy.protocol = true;
  const std::string url = Serve();
  for (const std::string& bad : {""s, "PROXY TCP4 nobody 192.0.2.1 1 2\r\n"s, "PROXY TCP4 203.0.113.7\r\n"s,
                                 "PROXY " + std::string(200, 'x'), Version2("\x21\x11", "short"), Version2("1x", "")}) {
    EXPECT_EQ(Refusal(Through(url, {bad})).code, Code::kUnavailable) << bad;
  }
}

TEST_P(Proxied, AProxyHeaderFromAnyoneElseIsNotBelieved) {
  config.proxy = {.trusted = {"192.0.2.0/24"}, .protocol = true};
  const std::string url = Serve();
  EXPECT_NE(Refusal(Through(url, {kVersion1})).code, Code::kOk);
  EXPECT_THAT(AddressSeen(url, {}), StartsWith("127.0.0.1:"));
}

TEST_P(Proxied, TheCapPerAddressCountsClientsAndNotTheProxy) {
  config.proxy.protocol = true;
  config.limits.connections_per_address = 1;
  const std::string url = Serve();
  EXPECT_EQ(Refusal(Through(url, {kVersion1})).code, Code::kOk);
  EXPECT_EQ(Refusal(Through(url, {"PROXY TCP4 203.0.113.8 192.0.2.1 50000 7777\r\n"})).code, Code::kOk);
  EXPECT_EQ(Refusal(Through(url, {kVersion1})).code, Code::kResourceExhausted);
}

TEST_P(ProxiedWeb, PingsOutlastAnIdleTimeoutUnderAPathPrefix) {
  TheClient();
  const Session unpinged = Dial(Through(Serve(), {.idle_timeout = 1s}));
  EXPECT_EQ(WhyClosed(unpinged).code, Code::kUnavailable);
  config.limits.ping_after = 20ms;
  const Session session = Dial(Through(Serve(), {.idle_timeout = 1s}) + "/games/eu/socket");
  EXPECT_FALSE(client->PumpUntil([&] { return !session.IsOpen(); }, 1500ms));
  EXPECT_TRUE(Echoes(session, 1));
}

TEST_P(ProxiedWeb, OnlyTheConfiguredHeaderFromATrustedProxyIsBelieved) {
  const std::string headers =
      "X-Forwarded-For: 198.51.100.1\r\nForwarded: for=203.0.113.9\r\nx-forwarded-for: 203.0.113.7, 127.0.0.2\r\n";
  EXPECT_EQ(AddressSeen(Serve(), {.headers = headers}), "203.0.113.7:0");
  config.proxy.header = "forwarded";
  EXPECT_EQ(AddressSeen(Serve(), {.headers = headers}), "203.0.113.9:0");
  config.proxy.trusted = {"192.0.2.1"};
  EXPECT_THAT(AddressSeen(Serve(), {.headers = headers}), StartsWith("127.0.0.1:"));
}

TEST_P(ProxiedWeb, AClientBehindAProxyHeaderCannotNameItself) {
  config.proxy.protocol = true;
  EXPECT_EQ(AddressSeen(Serve(), {kVersion1, "X-Forwarded-For: 198.51.100.1\r\n"}), "203.0.113.7:50000");
}

TEST_F(TransportTest, ABadRangeStopsTheStart) {
  for (const char* bad : {"", "proxy.example", "10.0.0.0/33", "10.0.0.0/", "10.1.2.3/8", "10.0.0", "::/129", "1"}) {
    config.proxy.trusted = {"::1", bad};
    EXPECT_THAT([&] { Serve({"tcp"}); }, testing::ThrowsMessage<StartupError>(HasSubstr("proxy.trusted"))) << bad;
  }
}

TEST(ProxyTrust, RangesEndAtTheirPrefix) {
  const net::ProxyTrust trust({.trusted = {"172.16.0.0/12", "2001:db8::/33", "192.0.2.1"}});
  for (const char* inside : {"172.16.0.0", "172.31.255.255", "2001:db8:7fff::1", "192.0.2.1", "::ffff:192.0.2.1"}) {
    EXPECT_TRUE(trust.Trusts(*net::ParsePeer(inside))) << inside;
  }
  for (const char* outside : {"172.15.255.255", "172.32.0.0", "2001:db8:8000::", "192.0.2.2", "::192.0.2.1"}) {
    EXPECT_FALSE(trust.Trusts(*net::ParsePeer(outside))) << outside;
  }
}

TEST(ProxyTrust, WhatTheClientWroteOnTheLeftChangesNothing) {
  const auto client = [](const char* header, const char* hops) {
    return net::ProxyTrust({.trusted = {"10.0.0.0/8"}, .header = header}).Client(*net::ParsePeer("10.0.0.1:1"), hops);
  };
  EXPECT_EQ(client("x-forwarded-for", "10.9.9.9, 203.0.113.7:5, 10.0.0.2").ToString(), "203.0.113.7:5");
  EXPECT_EQ(client("x-forwarded-for", "\"junk, 2001:db8::7").ToString(), "[2001:db8::7]:0");
  EXPECT_EQ(client("x-forwarded-for", "198.51.100.1, unknown").ToString(), "10.0.0.1:1");
  EXPECT_EQ(client("forwarded", R"(for="x, For="[2001:db8::7]:5";proto=https)").ToString(), "[2001:db8::7]:5");
  EXPECT_EQ(client("forwarded", R"(for=203.0.113.7;host="a\",for=198.51.100.1;b=")").ToString(), "203.0.113.7:0");
  EXPECT_EQ(client("forwarded", "for=198.51.100.1, by=10.0.0.1").ToString(), "10.0.0.1:1");
}

}  // namespace
}  // namespace troupe
