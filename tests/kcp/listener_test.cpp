// The listener as a bare UDP socket sees it.
#include <netinet/udp.h>
#include <troupe/net/platform.h>

#include "kcp/handshake.h"
#include "kcp/receiver.h"
#include "kcp/segment.h"
#include "relay.h"

namespace troupe::net::kcp {
namespace {

// Keeps the links that it is given, unread, until it is told to drop them.
class Keeper final : public NetActor {
 public:
  Instant Step() override {
    if (drop) {
      links_.clear();
      drop = false;
      drop.notify_all();
    }
    return kNever;
  }
  void OnAccepted(std::unique_ptr<Link> link) override {
    links_.push_back(std::move(link));
    ++accepted;
  }
  void OnStop() override { links_.clear(); }
  const Limits& OwnLimits() const override { return limits_; }
  const TransportConfig& Transport() const override { return transport_; }

  std::atomic<int> accepted = 0;
  std::atomic<bool> drop = false;

 private:
  std::vector<std::unique_ptr<Link>> links_;
  Limits limits_{.inbound_total_bytes = size_t{128} << 10};
  TransportConfig transport_;
};

Type TypeOf(const std::string& datagram) { return View(datagram).type; }

std::string Knock(Id nonce) { return Pack(Type::kKnock, nonce, kVersion) + std::string(54, '\0'); }

struct ListenerTest : testing::Test {
  Socket NewSocket() const {
    Socket socket = Socket::Connect(address, nullptr);
    const int off = 0;
    setsockopt(socket.Descriptor(), IPPROTO_UDP, UDP_GRO, &off, sizeof off);
    return socket;
  }

  static std::string Next(const Socket& socket) {
    pollfd ready{socket.Descriptor(), POLLIN};
    std::array<char, kMostBytesIn> buffer;
    const ssize_t size = poll(&ready, 1, 60'000) == 1 ? recv(ready.fd, buffer.data(), buffer.size(), 0) : -1;
    if (size < 0) throw std::runtime_error("the listener does not answer");
    return {buffer.data(), static_cast<size_t>(size)};
  }

  // Every answer to a datagram, joined. The answer to a second one marks their end.
  static std::string Ask(const Socket& socket, const std::string& datagram) {
    constexpr Id kMarker = 0x6d61726b6572;
    Send(socket, datagram);
    Send(socket, Pack(Type::kStream, kMarker));
    std::string answers;
    for (std::string next; (next = Next(socket)) != Pack(Type::kUnknown, kMarker);) answers += next;
    return answers;
  }

  // Makes a connection from `home`, and returns its CONNECT.
  std::string Open(Id nonce = 1) {
    const std::string cookie = Ask(home, Knock(nonce));
    std::string_view body = View(cookie).body;
    uint32_t issued = 0;
    EXPECT_TRUE(Unpack(body, ticket.id, issued, ticket.key));
    std::string connect = Pack(Type::kConnect, ticket.id, nonce, issued, ticket.key);
    EXPECT_EQ(Ask(home, connect), Pack(Type::kAccept, ticket.id));
    return connect;
  }

  std::string AskWindow() const {
    return Pack(Type::kStream, ticket.id, Header{.conv = static_cast<uint32_t>(ticket.id), .cmd = Command::kAskWindow});
  }

  std::string ProofFor(const Socket& socket) const {
    const std::string challenge = Ask(socket, AskWindow());
    EXPECT_EQ(TypeOf(challenge), Type::kChallenge);
    const std::string value = challenge.substr(kPrefixBytes);
    return Pack(Type::kProof, ticket.id) + value + Pack(Tag(ticket.key, Pack(Type::kProof, uint8_t{0}) + value));
  }

  void ExpectSessionAt(const Socket& socket) const {
    Send(socket, AskWindow());
    EXPECT_EQ(TypeOf(Next(socket)), Type::kStream);
  }

  void DropLinks() {
    keeper.drop = true;
    thread->Wake();
    keeper.drop.wait(true);
  }

  std::unique_ptr<Listener> Listen() {
    auto made = SystemPlatform().Listen(Url::Parse("kcp://127.0.0.1:0"), std::array{thread.get()});
    made->Start();
    return made;
  }

  Keeper keeper;
  std::unique_ptr<NetThread> thread = SystemPlatform().StartNetThread("net", keeper);
  std::unique_ptr<Listener> listener = Listen();
  Address address = Loopback(listener->Bound().port);
  Socket home = NewSocket();
  Ticket ticket;
};

TEST_F(ListenerTest, UnreadSegmentsOfAllConnectionsShareABudget) {
  // Pushes until the window closes, and returns how many segments were taken.
  const auto fill = [&](Id nonce) {
    Open(nonce);
    Header answer{.conv = static_cast<uint32_t>(ticket.id), .wnd = 1};
    while (answer.wnd != 0) {
      const Header push{.conv = answer.conv, .sn = answer.una, .len = 1};
      Send(home, Pack(Type::kStream, ticket.id, push, 'x', Header{.conv = push.conv, .cmd = Command::kAskWindow}));
      const std::string datagram = Next(home);
      std::string_view segments = View(datagram).body;
      answer = TakeSegment(segments).value();
    }
    return answer.una;
  };
  const uint32_t first = fill(1);
  EXPECT_GT(first, Receiver::kFrugalWindow);
  EXPECT_LT(first, kWindow / 2);
  EXPECT_EQ(fill(2), Receiver::kFrugalWindow);
  DropLinks();
  for (int closes = 0; closes < 2;) closes += TypeOf(Next(home)) == Type::kClose ? 1 : 0;
  EXPECT_EQ(fill(3), first);
}

TEST_F(ListenerTest, AnUnprovedAddressGetsNoMoreBytesThanItSentAndLeavesNoState) {
  Open();
  Random random;
  const Socket stranger = NewSocket();
  size_t answered = 0;
  for (uint8_t type = 0; type < 26; ++type) {
    for (const size_t size : {0, 1, 8, 9, 10, 16, 17, 33, 36, 37, 63, 64, 65, 1500, 1501}) {
      for (const Id id : {ticket.id, Id{random()}}) {
        const std::string datagram = (Pack(type, id, kVersion, uint8_t{0}) + RandomBytes(random, size)).substr(0, size);
        const size_t answer = Ask(stranger, datagram).size();
        ASSERT_LE(answer, size) << "type " << int{type};
        answered += answer != 0 ? 1 : 0;
      }
    }
  }
  for (Id nonce = 0; nonce < 1000; ++nonce) ASSERT_EQ(TypeOf(Ask(stranger, Knock(nonce))), Type::kCookie);
  EXPECT_GT(answered, 0U);
  EXPECT_EQ(keeper.accepted, 1);
  ExpectSessionAt(home);
}

TEST_F(ListenerTest, TakesDatagramsOfUpTo1500Bytes) {
  EXPECT_NE(Ask(home, Knock(1) + std::string(1500 - kKnockBytes, '\0')), "");
  EXPECT_EQ(Ask(home, Knock(1) + std::string(1501 - kKnockBytes, '\0')), "");
}

TEST_F(ListenerTest, NeverAnswersItsOwnAnswers) {
  for (const Type type : {Type::kCookie, Type::kAccept, Type::kRefuse, Type::kUnknown}) {
    EXPECT_EQ(Ask(home, Pack(type, Id{1}) + std::string(100, '\0')), "");
  }
}

TEST_F(ListenerTest, ACookieOpensOneConnectionEvenAfterThatHasClosed) {
  const std::string connect = Open();
  EXPECT_EQ(TypeOf(Ask(home, connect)), Type::kAccept);
  EXPECT_EQ(TypeOf(Ask(NewSocket(), connect)), Type::kUnknown);
  DropLinks();
  EXPECT_EQ(TypeOf(Next(home)), Type::kClose);
  EXPECT_EQ(TypeOf(Ask(home, connect)), Type::kUnknown);
  EXPECT_EQ(Ask(home, AskWindow()), Pack(Type::kUnknown, ticket.id));
  EXPECT_EQ(keeper.accepted, 1);
}

TEST_F(ListenerTest, AProofMovesTheSessionOnceAndOnlyToWhereItWasAsked) {
  Open();
  const Socket away = NewSocket();
  const std::string proof = ProofFor(away);
  EXPECT_EQ(TypeOf(Ask(NewSocket(), proof)), Type::kChallenge);
  ExpectSessionAt(home);
  Send(away, proof);
  ExpectSessionAt(away);
  Send(home, ProofFor(home));
  EXPECT_EQ(TypeOf(Ask(away, proof)), Type::kChallenge);
  ExpectSessionAt(home);
}

TEST_F(ListenerTest, LinksOutliveTheListenerWhichTakesNoMore) {
  Open();
  listener.reset();
  ExpectSessionAt(home);
  EXPECT_EQ(Ask(home, Knock(2)), Pack(Type::kRefuse, Id{2}, Refusal::kNotListening));
}

}  // namespace
}  // namespace troupe::net::kcp
