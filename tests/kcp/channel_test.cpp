#include "kcp/channel.h"

#include <troupe/proto/frame.h>

#include "support/certificates.h"
#include "wire.h"

namespace troupe::net::kcp {
namespace {

using namespace std::chrono_literals;

constexpr Faults kBadPath{.loss = 0.2, .duplication = 0.1, .delay = 20ms, .jitter = 30ms};
constexpr uint64_t kChallenge = 42;

std::string Message(TypeId type, std::string_view body) { return OutFrame({.type = type}, body).ToString(); }

struct End final : LinkEvents {
  End(Role role, const Ticket& ticket, tls::Ssl ssl, Outlet& out) : channel(role, ticket, std::move(ssl), out) {
    channel.Start(*this);
  }

  void OnBytes(std::string_view bytes) override { got += bytes; }
  void OnUnreliable(std::string_view frame) override { unreliable.emplace_back(frame); }
  void OnWritable() override {
    ++writables;
    unsent.erase(0, channel.Write(unsent));
  }
  void OnEnd(bool clean) override { EXPECT_FALSE(std::exchange(ended, clean).has_value()); }

  void Write(const std::string& bytes) { unsent = bytes.substr(channel.Write(bytes)); }

  Channel channel;
  std::string unsent;
  std::string got;
  std::vector<std::string> unreliable;
  int writables = 0;
  std::optional<bool> ended;
};

struct Contexts {
  TestAuthority authority;
  TlsConfig config = authority.Issue();
  tls::ServerContext server{config, tls::Protocol::kDtls};
  tls::ClientContext client{config, tls::Protocol::kDtls};
};

// Two ends that have shaken hands over a clean path.
struct Pair {
  Pair(Random& random, const Contexts* tls, Faults faults = {})
      : ticket{random(), RandomKey()},
        up(now, random),
        down(now, random),
        elsewhere(now, random),
        client(Role::kClient, ticket, tls != nullptr ? tls->client.NewSsl("localhost") : nullptr, up),
        server(Role::kServer, ticket, tls != nullptr ? tls->server.NewSsl() : nullptr, down) {
    EXPECT_TRUE(Run());
    up.faults = down.faults = faults;
  }

  // True if both were idle by then.
  bool Run(Duration limit = 10min) {
    for (const Instant end = now + limit;;) {
      up.Deliver([&](const std::string& datagram) { server.channel.Receive(View(datagram), now); });
      down.Deliver([&](const std::string& datagram) { client.channel.Receive(View(datagram), now); });
      const Instant due = std::min(client.channel.Flush(now), server.channel.Flush(now));
      const Instant next = std::min({due, up.Due(), down.Due()});
      if (next == kNever) return true;
      now = std::min(next, end);
      if (next > end) return false;
    }
  }

  bool FromElsewhere(const std::string& datagram, uint64_t challenge) {
    const size_t before = elsewhere.sent.size();
    const bool moved = server.channel.ReceiveFromElsewhere(View(datagram), challenge, elsewhere, now);
    EXPECT_LE(elsewhere.sent.size(), before + 1);
    EXPECT_LE(elsewhere.sent.size() == before ? 0 : elsewhere.sent.back().size(), datagram.size());
    return moved;
  }

  // The client's proof, after it has written from a new address. The server has not seen it.
  std::string Prove() {
    up.faults.loss = 1;
    client.Write("moved");
    client.channel.Flush(now);
    EXPECT_FALSE(FromElsewhere(up.sent.back(), kChallenge));
    client.channel.Receive(View(elsewhere.sent.back()), now);
    up.faults.loss = 0;
    return up.sent.back();
  }

  void ExpectAlive() {
    client.got = server.got = "";
    client.Write("ping");
    server.Write("pong");
    EXPECT_TRUE(Run());
    EXPECT_EQ(server.got + client.got, "pingpong");
    EXPECT_FALSE(client.ended || server.ended);
  }

  Instant now{1h};
  Ticket ticket;
  Wire up, down, elsewhere;
  End client, server;
};

struct ChannelTest : testing::TestWithParam<bool> {
  std::unique_ptr<Contexts> contexts = GetParam() ? std::make_unique<Contexts>() : nullptr;
  Random random;
  Pair pair{random, contexts.get()};
};

INSTANTIATE_TEST_SUITE_P(, ChannelTest, testing::Bool(), [](const auto& info) { return info.param ? "kcps" : "kcp"; });

TEST(Dtls, ARecordTooShortToBeAuthenticNeverReachesOpenSsl) {
  const auto record = [](char version, char epoch, char size) {
    return std::string{23, '\xfe', version, 0, epoch, 0, 0, 0, 0, 0, 9, 0, size} + std::string(size, 'x');
  };
  const std::string good = record('\xfd', 1, 24);
  EXPECT_TRUE(Dtls::WellFormed(record('\xfd', 0, 1) + good));
  for (const std::string& bad : {record('\xfd', 1, 23), record('\xff', 1, 24), good.substr(0, 36), std::string("x")}) {
    EXPECT_FALSE(Dtls::WellFormed(bad));
    EXPECT_FALSE(Dtls::WellFormed(good + bad));
  }
}

TEST_P(ChannelTest, OverBudgetItHoldsLittleMoreAndLosesNothing) {
  ForSeeds(5, [&](Random& random) {
    Pair pair(random, contexts.get(), kBadPath);
    Budget budget(1 << 20);
    Budget::Share others(budget), sending(budget), receiving(budget);
    const std::string text = RandomBytes(random, 300'000);
    others.Set(2 << 20);
    pair.client.channel.Charge(sending, receiving);
    pair.server.channel.Charge(sending, receiving);
    pair.client.Write(text);
    EXPECT_EQ(text.size() - pair.client.unsent.size(), Sender::kFrugalBytes);
    for (int turn = 0; turn < 10'000 && pair.server.got.size() < text.size(); ++turn) {
      others.Set(random() % (2 << 20));
      pair.client.channel.Charge(sending, receiving);
      pair.server.channel.Charge(sending, receiving);
      pair.server.channel.SetReading(random() % 4 != 0);
      pair.Run(100ms);
    }
    EXPECT_TRUE(pair.server.got == text);
  });
}

TEST_P(ChannelTest, EachDirectionEndsCleanlyAfterItsLastByteOnABadPath) {
  ForSeeds(15, [&](Random& random) {
    Pair pair(random, contexts.get(), kBadPath);
    for (const auto& [from, to] : {std::pair(&pair.client, &pair.server), std::pair(&pair.server, &pair.client)}) {
      const std::string text = RandomBytes(random, random() % 3 * 20'000);
      from->Write(text);
      from->channel.ShutdownWrite();
      ASSERT_FALSE(from->channel.Flushed());
      ASSERT_TRUE(pair.Run());
      EXPECT_TRUE(to->got == text);
      EXPECT_EQ(to->ended, true);
      EXPECT_EQ(from->writables, 1);
      EXPECT_TRUE(from->channel.Flushed());
    }
  });
}

TEST_P(ChannelTest, HoldsTheWriterAndTheEndWhileReadingIsOff) {
  const std::string text = RandomBytes(random, 1'000'000);
  pair.server.channel.SetReading(false);
  pair.client.Write(text);
  pair.client.channel.WriteUnreliable(Message(1, "x"));
  pair.Run(10s);
  EXPECT_GT(pair.client.unsent.size(), 500'000U);
  pair.server.channel.SetReading(true);
  ASSERT_TRUE(pair.Run());
  EXPECT_TRUE(pair.server.got == text);
  EXPECT_TRUE(pair.server.unreliable.empty());

  pair.server.channel.SetReading(false);
  pair.client.Write("!");
  pair.client.channel.Close(pair.now);
  pair.Run();
  EXPECT_FALSE(pair.server.ended);
  pair.server.channel.SetReading(true);
  pair.Run();
  EXPECT_TRUE(pair.server.got == text + "!");
  EXPECT_EQ(pair.server.ended, true);
}

TEST_P(ChannelTest, ACloseThatCutsTheStreamIsNotClean) {
  pair.client.Write(std::string(200'000, 'x'));
  pair.client.channel.Close(pair.now);
  pair.Run();
  EXPECT_EQ(pair.server.ended, false);
  EXPECT_EQ(pair.server.channel.Write(std::string(1'000'000, 'x')), 1'000'000U);
  EXPECT_TRUE(pair.server.channel.Flushed());
}

TEST_P(ChannelTest, AnUnreliableMessageNeverFollowsANewerOneOfItsType) {
  pair.up.faults = kBadPath;
  for (int i = 0; i < 3000; ++i) {
    ASSERT_TRUE(pair.client.channel.WriteUnreliable(Message(i % 3, std::to_string(i))));
    if (i % 2 == 0) pair.Run(10ms);
  }
  ASSERT_TRUE(pair.Run());
  std::array last = {-1, -1, -1};
  for (const std::string& bytes : pair.server.unreliable) {
    const Frame frame(bytes.data());
    const int number = std::stoi(std::string(frame.body));
    ASSERT_GT(number, std::exchange(last.at(frame.type), number));
  }
  EXPECT_GT(pair.server.unreliable.size(), 1500U);
  EXPECT_LT(pair.server.unreliable.size(), 3000U);
}

TEST_P(ChannelTest, UnreliableMessagesShareDatagramsUpToTheLargestThatFits) {
  const size_t largest = GetParam() ? 1137 : 1175;
  EXPECT_FALSE(pair.client.channel.WriteUnreliable(Message(1, std::string(largest + 1, 'x'))));
  std::vector frames(200, Message(1, "12"));
  frames.push_back(Message(1, std::string(largest, 'x')));
  pair.up.sent.clear();
  for (const std::string& frame : frames) EXPECT_TRUE(pair.client.channel.WriteUnreliable(frame));
  pair.Run();
  EXPECT_EQ(pair.server.unreliable, frames);
  EXPECT_EQ(pair.up.sent.size(), 3U);
}

TEST_P(ChannelTest, MovesOnlyForTheProofOfThatChallenge) {
  EXPECT_FALSE(pair.FromElsewhere(pair.Prove(), kChallenge + 1));
  EXPECT_TRUE(pair.FromElsewhere(pair.Prove(), kChallenge));
  ASSERT_TRUE(pair.Run());
  EXPECT_EQ(pair.server.got, "movedmoved");
}

TEST_P(ChannelTest, ReplayedOrReflectedDatagramsNeitherMoveNorCloseIt) {
  ASSERT_TRUE(pair.FromElsewhere(pair.Prove(), kChallenge));
  pair.client.channel.WriteUnreliable(Message(1, "once"));
  pair.server.Write(std::string(5000, 'x'));
  pair.Run();
  for (const std::string& datagram : std::vector(pair.up.sent)) {
    EXPECT_FALSE(pair.FromElsewhere(datagram, kChallenge + 1));
    pair.server.channel.Receive(View(datagram), pair.now);
  }
  for (const std::string& datagram : std::vector(pair.down.sent)) pair.client.channel.Receive(View(datagram), pair.now);
  EXPECT_EQ(pair.server.got, "moved");
  EXPECT_EQ(pair.server.unreliable.size(), 1U);
  pair.ExpectAlive();

  pair.down.faults.loss = 1;
  pair.server.channel.ShutdownWrite();
  pair.server.channel.Flush(pair.now);
  pair.server.channel.Receive(View(pair.down.sent.back()), pair.now);
  pair.Run(1s);
  EXPECT_FALSE(pair.server.ended);
}

// Who knows only the id may use any address for anything but the stream of an unsecured connection.
TEST_P(ChannelTest, ForgedDatagramsNeitherMoveNorCloseIt) {
  for (int i = 0; i < 5000; ++i) {
    const auto type = static_cast<Type>(random() % 25);
    std::string body = random() % 2 == 0 ? Pack(kChallenge) : "";
    if (type == Type::kSecured) {  // A DTLS record of any kind, in the first epochs.
      const auto size = static_cast<uint8_t>(random() % 60);
      body = Pack(static_cast<uint8_t>(20 + (random() % 4)), uint16_t{0xfdfe}, uint8_t{0},
                  static_cast<uint8_t>(random() % 3), uint32_t{0}, static_cast<uint16_t>(random()), uint8_t{0}, size);
      body += RandomBytes(random, size);
    }
    const std::string datagram =
        Pack(type, pair.ticket.id) + body + RandomBytes(random, random() % 2 * (random() % 40));
    ASSERT_FALSE(pair.FromElsewhere(datagram, kChallenge));
    if (!GetParam() && (type == Type::kStream || type == Type::kUnreliable)) continue;
    pair.server.channel.Receive(View(datagram), pair.now);
    pair.client.channel.Receive(View(datagram), pair.now);
    pair.Run();
  }
  pair.ExpectAlive();
}

TEST_P(ChannelTest, UnknownEndsItOnlyIfTheServerThenStaysSilent) {
  const std::string unknown = Pack(Type::kUnknown, pair.ticket.id);
  pair.client.channel.Receive(View(unknown), pair.now);
  EXPECT_TRUE(pair.Run());
  pair.ExpectAlive();

  pair.up.faults.loss = 1;
  pair.client.channel.Receive(View(unknown), pair.now);
  EXPECT_TRUE(pair.Run(1s));
  EXPECT_EQ(pair.client.ended, false);
}

TEST_P(ChannelTest, IsBrokenWhileThePeerIsSilentButNotWhileItIsOnlyFull) {
  pair.client.channel.SetReading(false);
  pair.server.Write(std::string(200'000, 'x'));
  pair.Run(5min);
  EXPECT_FALSE(pair.server.channel.Broken());
  pair.up.faults.loss = 1;
  pair.Run(1min);
  EXPECT_TRUE(pair.server.channel.Broken());
}

TEST_P(ChannelTest, OnlyTheSecuredFormHidesWhatIsSaid) {
  pair.client.Write("a secret");
  pair.client.channel.WriteUnreliable(Message(1, "a secret"));
  pair.Run();
  const auto shows = [](const std::string& datagram) { return datagram.find("secret") != std::string::npos; };
  EXPECT_EQ(std::ranges::count_if(pair.up.sent, shows), GetParam() ? 0 : 2);
  EXPECT_EQ(pair.server.got, "a secret");
}

TEST(SecuredChannel, TakesNothingInTheClearThoughItIsSignedWithTheKey) {
  Random random;
  const Contexts contexts;
  Pair pair(random, &contexts);
  Wire recorded(pair.now, random);
  End eavesdropper(Role::kClient, pair.ticket, nullptr, recorded);
  eavesdropper.Write("text");
  eavesdropper.channel.Receive(View(Pack(Type::kChallenge, pair.ticket.id, kChallenge)), pair.now);
  eavesdropper.channel.Close(pair.now);
  ASSERT_EQ(recorded.sent.size(), 3U);
  for (const std::string& datagram : recorded.sent) {
    EXPECT_FALSE(pair.FromElsewhere(datagram, kChallenge));
    pair.server.channel.Receive(View(datagram), pair.now);
  }
  EXPECT_EQ(pair.server.got, "");
  pair.ExpectAlive();
}

}  // namespace
}  // namespace troupe::net::kcp
