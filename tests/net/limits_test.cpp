// What happens at each limit on a connection.
#include "support/server_test.h"

namespace troupe::test {
namespace {

class Limit : public ServerTest {
 protected:
  // Buy waits for its latch; Ask waits for its latch and then calls the client; Move asks for n pushes of 32 KiB.
  void StartGate() {
    Start([this](Scene& scene) {
      scene.On(Latched<Buy>(), kCancelWithCaller);
      scene.On([](Session session, const Ask& ask) -> FlowTask<Answer> {
        if (ask.n() != 0) co_await Latch(ask.n());
        co_return co_await session.Call<Answer>(ask);
      });
      scene.On([](Session session, const Move& move) {
        for (int n = 0; n < move.n(); ++n) session.Send(Make<Push>(n, std::string(32 << 10, 'p')));
      });
      NoteLeaving(scene);
    });
  }

  // `count` requests of 1 KiB.
  std::string Buys(size_t count) {
    std::string frames;
    while (count-- > 0) frames += RequestFrame(++last_call_, Make<Buy>(0, std::string(1024, 'x')));
    return frames;
  }

  // The same, behind one that waits for latch 1.
  std::string Jam(size_t count) { return RequestFrame(1, Make<Buy>(1)) + Buys(count); }

 private:
  uint32_t last_call_ = 100;
};

TEST_F(Limit, TheDefaultsAreTheDocumentedOnes) {
  const Config defaults;
  EXPECT_THAT(defaults.listen, ElementsAre("tcp://127.0.0.1:7777"));
  EXPECT_EQ(defaults.call_timeout, 10s);
  EXPECT_EQ(defaults.shutdown_timeout, 8s);
  const Limits& most = defaults.limits;
  EXPECT_THAT((std::array{most.hello_timeout, most.ping_after, most.silence_timeout}), ElementsAre(10s, 10s, 30s));
  EXPECT_THAT((std::array{most.frame_bytes, most.hello_bytes, most.inbound_bytes, most.outbound_bytes}),
              ElementsAre(1 << 20, 16 << 10, 1 << 20, 8 << 20));
  EXPECT_EQ(most.frames_per_second, 1000);
  EXPECT_EQ(most.running_handlers, 256);
}

TEST_F(Limit, AnUnfinishedHelloTimesOut) {
  limits.hello_timeout = 30ms;
  StartGate();
  WireClient client(Url());
  client.Send(Head(kHello, 2));
  EXPECT_EQ(client.ReadToClose().code, 4);
}

TEST_F(Limit, ASilentClientIsPingedAndThenDroppedWhileOneThatAnswersStays) {
  limits.ping_after = 20ms;
  limits.silence_timeout = 700ms;
  StartGate();
  WireClient alive = Join();
  WireClient silent = Join();
  while (events.All().empty()) alive.Send(Framed(kPong, alive.Read(kPing).body));
  Sync(alive);
  silent.Read(kPing);
  EXPECT_EQ(silent.ReadToClose().code, 4);
  EXPECT_THAT(events.All(), ElementsAre("left 4"));
}

TEST_F(Limit, FramesOverTheRateAreDelayedAndNotLost) {
  limits.frames_per_second = 500;
  limits.frame_burst = 10;
  StartGate();
  WireClient client = Join();
  const auto began = std::chrono::steady_clock::now();
  for (int n = 0; n < 60; ++n) client.Send(RequestFrame(n, Echo()));
  for (int n = 0; n < 60; ++n) ASSERT_EQ(client.Read(kResponse).call, n);
  EXPECT_GE(std::chrono::steady_clock::now() - began, 100ms);
}

TEST_F(Limit, AFullBacklogStopsReadingWhichIsNotSilence) {
  limits.inbound_bytes = 8 << 10;
  limits.ping_after = 20ms;
  limits.silence_timeout = 700ms;
  StartGate();
  WireClient client = Join();
  client.Send(Jam(50));
  for (int pings = 0; pings < 40; ++pings) client.Read(kPing);
  EXPECT_LT(Net().inbound_backlog_bytes.Get(), 10 << 10);
  Open(1);
  for (int n = 0; n < 51; ++n) client.Read(kResponse);
}

TEST_F(Limit, AClientThatDiesWhileItIsNotReadIsStillNoticed) {
  limits.inbound_bytes = 8 << 10;
  limits.ping_after = 20ms;
  limits.silence_timeout = 300ms;
  StartGate();
  WireClient client(Url());
  client.Send(HelloFrame() + Jam(50));
  events.Await("start 1");
  client.Reset();
  events.Await("left");
  Eventually([&] { return Net().connections.Get() == 0 && Net().inbound_backlog_bytes.Get() == 0; });
}

TEST_F(Limit, TheProcessBudgetHoldsBackOnlyThoseWithABacklog) {
  limits.inbound_total_bytes = 8 << 10;
  StartGate();
  WireClient greedy = Join();
  greedy.Send(Jam(20));
  Eventually([&] { return Net().inbound_backlog_bytes.Get() >= limits.inbound_total_bytes; });
  const uint64_t held = Net().inbound_backlog_bytes.Get();
  greedy.Send(Buys(20));
  WireClient modest = Join();
  Sync(modest);
  EXPECT_LT(Net().inbound_backlog_bytes.Get(), held + 1024);
  Open(1);
  for (int n = 0; n < 41; ++n) greedy.Read(kResponse);
}

TEST_F(Limit, HalfSentFramesCountAgainstTheProcessBudget) {
  limits.inbound_total_bytes = 1;  // Two of the largest frames always fit.
  StartGate();
  std::vector<WireClient> clients;
  while (clients.size() < 4) clients.push_back(Join());
  const uint64_t before = Net().received_bytes.Get();
  for (const WireClient& client : clients) client.Send(Head(kMessage, 1 << 20));
  Eventually([&] { return Net().received_bytes.Get() == before + 16; });
  for (const WireClient& client : clients) client.Send(std::string(1'000'000, 'x'));
  events.Await("left 8");
}

TEST_F(Limit, AnAwaitedAnswerIsReadPastAFullBacklogAtTheCostOfTheExcess) {
  limits.inbound_bytes = 8 << 10;
  StartGate();
  WireClient client = Join();
  client.Send(RequestFrame(9, Make<Ask>(1)) + Buys(30));
  Eventually([&] { return Net().inbound_backlog_bytes.Get() >= limits.inbound_bytes; });
  Open(1);
  std::map<uint32_t, int> by_code;
  for (int answers = 0; answers < 31;) {
    const WireFrame frame = client.Next().value();
    if (frame.kind == kRequest) {
      client.Send(ResponseFrame(frame.call, Answer()));
      continue;
    }
    ++answers;
    ++by_code[frame.code];
    if (frame.call == 9) EXPECT_EQ(frame.kind, kResponse);
  }
  EXPECT_GE(by_code[0], 9);
  EXPECT_GT(by_code[8], 0);
  EXPECT_EQ(by_code.size(), 2);
}

TEST_F(Limit, AnExcessMessageClosesAClientWhoseAnswerIsAwaited) {
  limits.inbound_bytes = 8 << 10;
  StartGate();
  WireClient client = Join();
  client.Send(RequestFrame(1, Ask()));
  client.Read(kRequest);
  client.Send(Repeated(MessageFrame(Make<Buy>(0, std::string(1024, 'x'))), 30));
  EXPECT_EQ(client.ReadToClose().code, 8);
}

TEST_F(Limit, HandlersOverTheLimitWaitForOneToEnd) {
  limits.running_handlers = 2;
  Start([this](Scene& scene) { scene.On(Latched<Buy>(), kConcurrent); });
  WireClient client = Join();
  client.Send(MessageFrame(Make<Buy>(1)) + MessageFrame(Make<Buy>(2)) + MessageFrame(Make<Buy>(3)));
  events.Await("start 2");
  Open(2);
  EXPECT_THAT(events.Await(4), ElementsAre("start 1", "start 2", "end 2", "start 3"));
  Open(1);
  Open(3);
}

TEST_F(Limit, AClientThatStaysOverItsOutboundLimitIsClosedAfterAWholeFrame) {
  limits.outbound_bytes = 64 << 10;
  limits.outbound_grace = 20ms;
  limits.close_timeout = 20s;
  StartGate();
  WireClient client = Join(64 << 10);
  client.Send(MessageFrame(Make<Move>(300)));
  events.Await("left 8");
  EXPECT_EQ(client.ReadToClose().code, 8);
}

TEST_F(Limit, ABurstOverTheOutboundLimitReachesAClientThatReads) {
  limits.outbound_bytes = 64 << 10;
  StartGate();
  WireClient client = Join();
  client.Send(MessageFrame(Make<Move>(300)));
  for (int n = 0; n < 300; ++n) ASSERT_EQ(client.Read(kMessage).As<Push>().n(), n);
  Sync(client);
}

TEST_F(Limit, TheOutboundBudgetClosesTheWorstReader) {
  limits.outbound_total_bytes = 2 << 20;
  limits.outbound_grace = 1h;
  StartGate();
  WireClient slow = Join(4096);
  WireClient worst = Join(4096);
  slow.Send(MessageFrame(Make<Move>(4)));
  worst.Send(MessageFrame(Make<Move>(300)));
  EXPECT_THAT(events.Await(1), ElementsAre("left 8"));
  for (int n = 0; n < 4; ++n) slow.Read(kMessage);
  Sync(slow);
}

TEST_F(Limit, AFullServerSaysSoUntilSomeoneLeaves) {
  limits.connections = 2;
  StartGate();
  WireClient first = Join();
  const WireClient second = Join();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(WireClient(Url()).ReadToClose().code, 8);
  EXPECT_EQ(log.Count("refusing clients"), 1);
  first.Close();
  Eventually([&] {
    WireClient next(Url());
    next.Send(HelloFrame());
    return next.Next().value().kind == kWelcome;
  });
}

}  // namespace
}  // namespace troupe::test
