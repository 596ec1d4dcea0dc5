// What a peer sends and what it gets, as docs/wire.md lists them.
#include <thread>

#include "support/server_test.h"

namespace troupe::test {
namespace {

class Wire : public ServerTest, public testing::WithParamInterface<const char*> {
 protected:
  Wire() {
    config.listen = {GetParam()};
    limits.frame_bytes = 4096;
    limits.hello_bytes = 64;
    Start([this](Scene& scene) {
      scene.On(Latched<Buy>());
      scene.On([](Session session, const Ask&) { return Make<Answer>(0, session.Token() + session.RemoteAddress()); });
      NoteLeaving(scene);
    });
  }

  WireFrame CloseFor(const std::string& bytes) {
    WireClient client(Url());
    client.Send(bytes);
    return client.ReadToClose();
  }

  const std::string hello_ = HelloFrame();
};

INSTANTIATE_TEST_SUITE_P(Ip, Wire, testing::Values("tcp://127.0.0.1:0", "tcp://[::1]:0"),
                         [](const auto& family) { return family.index == 0 ? "V4" : "V6"; });

TEST_P(Wire, ARequestNeedNotWaitForWelcome) {
  WireClient client(Url());
  client.Send(HelloFrame(1, "key@") + RequestFrame(7, Ask()));
  client.Read(kWelcome);
  const WireFrame answer = client.Read(kResponse);
  EXPECT_EQ(answer.call, 7);
  EXPECT_THAT(answer.As<Answer>().text(), testing::StartsWith("key@" + Url().substr(6, Url().rfind(':') - 5)));
}

TEST_P(Wire, AnUnservableRequestGetsAnErrorAndTheSessionGoesOn) {
  WireClient client = Join();
  EXPECT_EQ(client.Call(Secret()).code, 12);
  client.Send(Framed(kRequest, U32(Fnv1a("fixture.Echo")) + U32(5) + "\xff"));
  const WireFrame error = client.Read(kError);
  EXPECT_EQ(error.call, 5);
  EXPECT_EQ(error.code, 3);
  Sync(client);
}

TEST_P(Wire, AnUnservableMessageIsCountedAndSeldomLogged) {
  WireClient client = Join();
  client.Send(Repeated(MessageFrame(Secret()) + Framed(kMessage, U32(Fnv1a("fixture.Echo")) + "\xff"), 100));
  Sync(client);
  EXPECT_EQ(UnhandledMessages(), 200);
  EXPECT_THAT(log.Count("refused a message"), testing::AllOf(testing::Ge(1), testing::Lt(20)));
}

TEST_P(Wire, AnAnswerOrCancelForNoCallIsIgnored) {
  WireClient client = Join();
  client.Send(ResponseFrame(1, Answer()) + Framed(kError, U32(1) + StatusBody(5)) + Framed(kCancel, U32(1)));
  EXPECT_EQ(client.Call(Make<Echo>(3)).As<EchoReply>().n(), 3);
}

TEST_P(Wire, APingComesBackAsAPong) {
  WireClient client = Join();
  client.Send(Framed(kPing, "sixteen bytes..."));
  EXPECT_EQ(client.Read(kPong).body, "sixteen bytes...");
}

TEST_P(Wire, RequestsBeforeAFinAreAnswered) {
  WireClient client(Url());
  client.Send(hello_ + RequestFrame(1, Make<Buy>(1)) + RequestFrame(2, Buy()));
  client.ShutdownWrite();
  events.Await("start 1");
  Open(1);
  client.Read(kWelcome);
  EXPECT_EQ(client.Read(kResponse).call, 1);
  EXPECT_EQ(client.Read(kResponse).call, 2);
  EXPECT_EQ(client.ReadToClose().code, 0);
}

TEST_P(Wire, AClientsCloseGivesItsReasonToTheGame) {
  CloseFor(hello_ + Framed(kClose, StatusBody(1005, "bored")));
  EXPECT_THAT(events.Await(1), ElementsAre("left 1005"));
}

TEST_P(Wire, AFrameMayReachItsLimitAndIsRefusedByItsHeadAbove) {
  WireClient client(Url());
  const std::string hello = HelloFrame(1, std::string(60, 't'));
  const std::string request = RequestFrame(1, Make<Echo>(0, std::string(4085, 'x')));
  ASSERT_EQ(hello.size(), 4 + 64);
  ASSERT_EQ(request.size(), 4 + 4096);
  client.Send(hello + request);
  client.Read(kWelcome);
  EXPECT_EQ(client.Read(kResponse).As<EchoReply>().text().size(), 4085);
  EXPECT_EQ(CloseFor(hello_ + Head(kRequest, 4097)).code, 8);
  EXPECT_EQ(CloseFor(Head(kHello, 65)).code, 8);
}

TEST_P(Wire, ABrokenRuleClosesOnlyThatConnection) {
  WireClient bystander = Join();
  std::vector<std::string> faults = {hello_ + Framed(0),
                                     hello_ + Framed(255),
                                     hello_ + hello_,
                                     hello_ + Framed(kWelcome),
                                     hello_ + Framed(kPing, std::string(17, 'p')),
                                     Framed(kPing),
                                     RequestFrame(1, Echo()),
                                     Framed(kHello, "\xff"),
                                     "GET / HTTP/1.1\r\n\r\n"};
  for (const auto& [kind, least] :
       {std::pair{kMessage, 4}, {kRequest, 8}, {kResponse, 8}, {kError, 4}, {kCancel, 4}, {kNested, 12}}) {
    faults.push_back(hello_ + Framed(kind, std::string(least - 1, '\0')));
  }
  for (const std::string& bytes : faults) EXPECT_EQ(CloseFor(bytes).code, 3) << testing::PrintToString(bytes);
  Sync(bystander);
}

TEST_P(Wire, WhatCameBeforeAFaultIsAnswered) {
  WireClient client = Join();
  client.Send(RequestFrame(1, Echo()) + Framed(200));
  EXPECT_EQ(client.Read(kResponse).call, 1);
  EXPECT_EQ(client.Read(kClose).code, 3);
}

TEST_P(Wire, AnotherVersionIsToldWhichIsSpoken) {
  const WireFrame close = CloseFor(HelloFrame(2));
  EXPECT_EQ(close.code, 9);
  EXPECT_THAT(close.text, HasSubstr("version 1"));
}

TEST_P(Wire, ShutdownTellsClientsBeforeAndAfterHello) {
  WireClient greeting(Url());
  WireClient joined = Join();
  std::jthread reader([&] {
    for (WireClient* client : {&greeting, &joined}) {
      EXPECT_EQ(client->ReadToClose().code, 14);
      client->Close();
    }
  });
  EXPECT_EQ(server.Stop(), 0);
}

TEST_P(Wire, C7_HowFramesAreSplitMakesNoDifference) {
  std::string stream = hello_;
  for (int n = 0; n < 300; ++n) stream += RequestFrame(n, Make<Echo>(n, std::string(n % 7, 'x')));
  for (const size_t piece : {size_t{1}, size_t{13}, stream.size()}) {
    WireClient client(Url());
    const uint64_t before = Net().received_bytes.Get();
    for (size_t at = 0; at < stream.size(); at += piece) {
      // Waiting keeps the first pieces from being joined on the way.
      if (at < 60) Eventually([&] { return Net().received_bytes.Get() == before + at; });
      client.Send(stream.substr(at, piece));
    }
    client.Read(kWelcome);
    for (int n = 0; n < 300; ++n) ASSERT_EQ(client.Read(kResponse).As<EchoReply>().n(), n);
  }
}

}  // namespace
}  // namespace troupe::test
