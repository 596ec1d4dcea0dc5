#include "kcp/handshake.h"

#include "kcp/newest.h"
#include "wire.h"

namespace troupe::net::kcp {
namespace {

using namespace std::chrono_literals;

struct Handshake : testing::Test {
  // What the client says next.
  std::string Say() {
    now = std::max(now, greeting.Due());
    greeting.Flush(now, out);
    return out.sent.back();
  }

  std::string Connect() {
    greeting.Receive(View(doorman.Answer(View(Say()), home, true, now)));
    return Say();
  }

  Random random;
  Instant now{1h};
  Wire out{now, random};
  Doorman doorman{RandomKey(), false, now};
  Greeting greeting{77, false};
  Path home{Peer::Loopback()};
};

TEST_F(Handshake, GivesBothEndsOneTicket) {
  const Ticket ticket = doorman.Admit(View(Connect()), home, now).value();
  EXPECT_FALSE(greeting.Accepted());
  greeting.Receive(View(Pack(Type::kAccept, ticket.id)));
  EXPECT_EQ(greeting.Accepted().value().key, ticket.key);
  EXPECT_EQ(greeting.Due(), kNever);
}

TEST_F(Handshake, ACookieServesOnlyItsAddressItsServerAndItsTime) {
  const std::string connect = Connect();
  Path other = home;
  ++other.remote.port;
  EXPECT_FALSE(doorman.Admit(View(connect), other, now));
  EXPECT_FALSE(Doorman(RandomKey(), false, now).Admit(View(connect), home, now));
  EXPECT_TRUE(doorman.Admit(View(connect), home, now + Doorman::kCookieLife - 1s));
  EXPECT_FALSE(doorman.Admit(View(connect), home, now + Doorman::kCookieLife));
  for (size_t i = 1; i < connect.size(); ++i) {
    std::string changed = connect;
    changed[i] ^= 1;
    EXPECT_FALSE(doorman.Admit(View(changed), home, now)) << i;
  }
}

TEST_F(Handshake, BeginsAgainWhenItsCookieIsNotKnown) {
  const std::string connect = Connect();
  EXPECT_EQ(Say(), connect);
  greeting.Receive(View(Pack(Type::kUnknown, View(connect).id)));
  EXPECT_EQ(View(Say()).type, Type::kKnock);
}

TEST_F(Handshake, IgnoresAnswersToOthers) {
  const std::string knock = Say();
  greeting.Receive(View(Pack(Type::kRefuse, Id{78}, Refusal::kNotListening)));
  greeting.Receive(View(Pack(Type::kCookie, Id{78}, Id{1}, uint32_t{0}, Key{})));
  greeting.Receive(View(Pack(Type::kAccept, Id{77})));
  EXPECT_EQ(greeting.Failure(), "");
  EXPECT_EQ(Say(), knock);
}

TEST_F(Handshake, NamesAnotherVersion) {
  std::string knock = Say();
  knock[kPrefixBytes] = 2;
  greeting.Receive(View(doorman.Answer(View(knock), home, true, now)));
  EXPECT_NE(greeting.Failure().find("version"), std::string::npos);
}

TEST_F(Handshake, AChallengeServesOneAddressAndOneMove) {
  Path other = home;
  ++other.remote.port;
  EXPECT_NE(doorman.Challenge(1, 0, home), doorman.Challenge(1, 0, other));
  EXPECT_NE(doorman.Challenge(1, 0, home), doorman.Challenge(1, 2, home));
  EXPECT_NE(doorman.Challenge(1, 0, home), doorman.Challenge(2, 0, home));
}

TEST(Newest, NeverAdmitsAnOlderMessageAndRefusesANewerOneOnlyPastItsBound) {
  ForSeeds(40, [](Random& random) {
    const size_t types = 1 + (random() % (3 * Newest::kMostTypes));
    Newest newest;
    std::map<uint32_t, uint64_t> admitted;
    for (uint64_t time = 1; time < 3000; ++time) {
      const uint32_t type = random() % types;
      const uint64_t number = time + (random() % 300);
      const bool newer = number > admitted[type];
      if (newest.Admit(type, number)) {
        ASSERT_TRUE(newer);
        admitted[type] = number;
      } else {
        ASSERT_TRUE(!newer || types > Newest::kMostTypes);
      }
    }
    EXPECT_TRUE(newest.Admit(random(), 4000));
  });
}

}  // namespace
}  // namespace troupe::net::kcp
