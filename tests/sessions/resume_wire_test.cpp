// Resume as a client in another language sees it, on real sockets and with several network threads.
#include <troupe/wire.pb.h>

#include "support/server_test.h"

namespace troupe::test {
namespace {

constexpr int kAck = 12;

std::string Ack(uint64_t position) { return Framed(kAck, U32(position) + U32(position >> 32U)); }

class ResumeWire : public ServerTest {
 protected:
  void SetUp() override {
    config.network_threads = 3;
    Start([this](Scene& scene) {
      NoteLeaving(scene);
      scene.On([](Session session, const Secret&) { session.Kick(); });
      scene.On([this](Session session, const Note& note) {
        events.Add("note", note.n());
        session.Send(Make<Push>(note.n(), note.text()));
      });
    });
  }

  WireClient Greet(wire::Hello hello) {
    hello.set_version(1);
    WireClient client(Url());
    client.Send(Framed(kHello, hello.SerializeAsString()));
    return client;
  }

  WireClient Begin() {
    wire::Hello hello;
    hello.set_resumable(true);
    WireClient client = Greet(hello);
    ReadWelcome(client);
    return client;
  }

  WireClient Resume(const std::string& token, uint64_t received, uint32_t attempt = 0) {
    wire::Hello hello;
    hello.mutable_resume()->set_token(token);
    hello.mutable_resume()->set_received(received);
    hello.mutable_resume()->set_attempt(attempt);
    return Greet(hello);
  }

  void ReadWelcome(WireClient& client) { ASSERT_TRUE(welcome.ParseFromString(client.Read(kWelcome).body)); }

  static int NextPush(WireClient& client) {
    WireFrame frame = client.Next().value();
    while (frame.kind == kAck) frame = client.Next().value();
    return frame.As<Push>().n();
  }

  wire::Welcome welcome;
};

TEST_F(ResumeWire, EachSideLearnsWhatTheOtherHasAndTheOldLinkIsToldWhy) {
  WireClient old = Begin();
  EXPECT_EQ(welcome.resume_grace_ms(), 60'000U);
  const std::string notes = MessageFrame(Make<Note>(1)) + MessageFrame(Make<Note>(2));
  old.Send(notes);
  EXPECT_EQ(NextPush(old), 1);
  events.Await("note 2");

  WireClient fresh = Resume(welcome.resume_token(), MessageFrame(Make<Push>(1)).size());
  ReadWelcome(fresh);
  EXPECT_EQ(welcome.received(), notes.size());
  EXPECT_EQ(NextPush(fresh), 2);
  EXPECT_EQ(old.ReadToClose().code, Code::kReplaced);
  EXPECT_THAT(events.All(), ElementsAre("note 1", "note 2"));
}

TEST_F(ResumeWire, ItWorksWhicheverThreadAcceptsTheNewLink) {
  std::optional<WireClient> client(Begin());
  uint64_t received = 0;
  for (int round = 0; round < 6; ++round) {
    client->Reset();
    client.emplace(Resume(welcome.resume_token(), received));
    ReadWelcome(*client);
    client->Send(Ack(received));
    const std::string text(300'000, 'x');
    for (int n = 1; n <= 3; ++n) client->Send(MessageFrame(Make<Note>(n, text)));
    for (int n = 1; n <= 3; ++n) {
      EXPECT_EQ(NextPush(*client), n);
      received += MessageFrame(Make<Push>(n, text)).size();
    }
    if (round == 2) WireClient::Join(Url());
  }
  client->Send(Framed(kClose, StatusBody(1002)));
  EXPECT_EQ(client->ReadToClose().code, Code::kOk);
  events.Await("left 1002");
}

TEST_F(ResumeWire, ALostWelcomeDoesNotLockThePlayerOutAndAConfirmedOneRetiresTheToken) {
  Begin().Reset();
  const std::string first = welcome.resume_token();
  for (int lost = 0; lost < 3; ++lost) Resume(first, 0).Read(kWelcome);

  WireClient client = Resume(first, 0);
  ReadWelcome(client);
  EXPECT_NE(welcome.resume_token(), first);
  client.Send(Ack(0) + MessageFrame(Make<Note>(1)));
  EXPECT_EQ(NextPush(client), 1);
  EXPECT_EQ(Resume(first, 0).Read(kClose).code, Code::kSessionGone);
  client.Send(MessageFrame(Make<Note>(2)));
  EXPECT_EQ(NextPush(client), 2);
}

TEST_F(ResumeWire, AWrongTokenOrALateAttemptLeavesTheSessionAlone) {
  Begin().Reset();
  const std::string token = welcome.resume_token();
  WireClient client = Resume(token, 0, 2);
  ReadWelcome(client);
  EXPECT_EQ(Resume(token, 0, 1).Read(kClose).code, Code::kAborted);
  for (size_t byte = 0; byte < token.size(); ++byte) {
    std::string wrong = welcome.resume_token();
    wrong[byte] ^= 1;
    EXPECT_EQ(Resume(wrong, 0, 3).Read(kClose).code, Code::kSessionGone) << byte;
  }
  EXPECT_EQ(Resume("", 0, 3).Read(kClose).code, Code::kSessionGone);
  client.Send(MessageFrame(Make<Note>(1)));
  EXPECT_EQ(NextPush(client), 1);
}

TEST_F(ResumeWire, AnAckThatNamesNoNewFrameEndIsAFault) {
  const uint64_t size = MessageFrame(Make<Push>(1)).size();
  for (const std::string& acks : {Ack(0), Ack(size - 1), Ack(size + 1), Ack(UINT64_MAX), Ack(size) + Ack(size)}) {
    WireClient client = Begin();
    client.Send(MessageFrame(Make<Note>(1)));
    NextPush(client);
    client.Send(acks);
    EXPECT_EQ(client.ReadToClose().code, Code::kInvalidArgument);
  }
  WireClient plain = Join();
  plain.Send(Ack(0));
  EXPECT_EQ(plain.ReadToClose().code, Code::kInvalidArgument);
}

class ShortGrace : public ResumeWire {
 protected:
  ShortGrace() { limits.resume_grace = 300ms; }
};

TEST_F(ShortGrace, ResumingDoesNotKeepAClosedSessionAlive) {
  WireClient kicked = Begin();
  kicked.Send(MessageFrame(Secret()));
  EXPECT_EQ(kicked.ReadToClose().code, Code::kKicked);
  kicked.Close();
  Eventually([&] { return Resume(welcome.resume_token(), 0).ReadToClose().code == Code::kSessionGone; });
}

}  // namespace
}  // namespace troupe::test
