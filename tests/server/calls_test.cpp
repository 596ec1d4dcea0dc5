// Calls to clients and between Scenes: how each ends, and who learns what.
#include <random>
#include <thread>

#include "support/server_test.h"

namespace troupe::test {
namespace {

class Calls : public ServerTest {
 protected:
  // Ask calls the client, with a timeout of n ms if n is not 0, and adds "code N".
  WireClient JoinAsker() {
    Start([this](Scene& scene) {
      scene.On([this](Session session, const Ask& ask) -> FlowTask<> {
        CallOptions options;
        if (ask.n() != 0) options.timeout = ask.n() * 1ms;
        events.Add("code", (co_await session.TryCall<Answer>(ask, options)).code());
      });
    });
    return Join();
  }

  // Runs `flow` in a Scene of its own, to its end.
  void Drive(UniqueFunction<FlowTask<>(Scene&)> flow) {
    Add("driver", [&](Scene& scene) {
      scene.Run([&]() -> FlowTask<> {
        co_await flow(scene);
        driven_.Add("done");
      });
    });
    server.Start();
    driven_.Await("done");
    EXPECT_EQ(server.Stop(), 0);
  }

 private:
  Events driven_;
};

FlowTask<Receipt> Fail(int how) {
  co_await NextFrame();
  if (how == 1) throw RpcError(1001, "sold out");
  throw std::runtime_error("the password is wrong");
}

TEST_F(Calls, ACallToAClientEndsOnceHoweverItIsAnswered) {
  WireClient client = JoinAsker();
  WireClient stranger = Join();
  const auto ask = [&] {
    client.Send(MessageFrame(Ask()));
    return client.Read(kRequest).call;
  };
  client.Send(Repeated(ResponseFrame(ask(), Answer()), 2));
  const uint32_t refused = ask();
  stranger.Send(ResponseFrame(refused, Answer()));
  Sync(stranger);
  client.Send(Framed(kError, U32(refused) + StatusBody(1002)));
  client.Send(Framed(kError, U32(ask()) + StatusBody(0)));
  client.Send(ResponseFrame(ask(), Receipt()));
  client.Send(Framed(kResponse, U32(Fnv1a("fixture.Answer")) + U32(ask()) + "\xff"));
  ask();
  client.Close();
  EXPECT_THAT(events.Await(6), ElementsAre("code 0", "code 1002", "code 2", "code 13", "code 13", "code 14"));
}

TEST_F(Calls, AnUnansweredCallEndsAtTheDefaultDeadlineAndIsCancelled) {
  config.call_timeout = 20ms;
  WireClient client = JoinAsker();
  client.Send(MessageFrame(Ask()));
  const uint32_t call = client.Read(kRequest).call;
  EXPECT_EQ(client.Read(kCancel).call, call);
  client.Send(ResponseFrame(call, Answer()));
  Sync(client);
  EXPECT_THAT(events.All(), ElementsAre("code 4"));
}

TEST_F(Calls, EachCallHasItsOwnDeadline) {
  config.call_timeout = 1h;
  WireClient patient = JoinAsker();
  WireClient hurried = Join();
  patient.Send(MessageFrame(Ask()));
  const uint32_t call = patient.Read(kRequest).call;
  hurried.Send(MessageFrame(Make<Ask>(10)));
  events.Await("code 4");
  patient.Send(ResponseFrame(call, Answer()));
  EXPECT_THAT(events.Await(2), ElementsAre("code 4", "code 0"));
}

TEST_F(Calls, AGamesErrorReachesTheClientAndAnyOtherExceptionOnlyTheLog) {
  Start([](Scene& scene) {
    scene.On([](Session, const Buy& buy) { return Fail(buy.n()); });
    scene.On([](Session, const Move&) -> Result<Receipt> { return RpcError(1002, "too far"); });
    scene.On([](Session, const Note&) { throw 7; });
  });
  WireClient client = Join();
  const WireFrame thrown = client.Call(Make<Buy>(1));
  EXPECT_EQ(thrown.code, 1001);
  EXPECT_EQ(thrown.text, "sold out");
  EXPECT_EQ(client.Call(Move()).text, "too far");
  EXPECT_EQ(client.Call(Note()).code, 13);
  const WireFrame hidden = client.Call(Make<Buy>(2));
  EXPECT_EQ(hidden.code, 13);
  EXPECT_EQ(hidden.text, "internal error");
  EXPECT_THAT(log.All(), testing::Contains(testing::AllOf(HasSubstr("fixture.Buy"), HasSubstr("password"))));
}

TEST_F(Calls, ANestedFailurePassesOnItsCodeAndNoText) {
  const Address shop = Add("shop", [](Scene& scene) { scene.OnInternal([](Caller, const Buy&) { return Fail(1); }); });
  Start([shop](Scene& scene) {
    scene.On([shop](Session, const Buy& buy) { return shop.Call<Receipt>(buy); });
    scene.On([shop](Session, const Move&) { return shop.TryCall<Receipt>(Buy()); });
  });
  WireClient client = Join();
  for (const WireFrame& error : {client.Call(Buy()), client.Call(Move())}) {
    EXPECT_EQ(error.code, 1001);
    EXPECT_EQ(error.text, "");
  }
}

TEST_F(Calls, ClientsAndScenesCannotReachEachOthersHandlers) {
  Start([](Scene& scene) {
    scene.OnInternal([](Caller, const Secret&) { return Receipt(); });
    scene.On([&scene](Session, const Ask&) { return scene.Self().Call<EchoReply>(Echo()); });
  });
  WireClient client = Join();
  EXPECT_EQ(client.Call(Secret()).code, 12);
  EXPECT_EQ(client.Call(Ask()).code, 12);
}

TEST_F(Calls, AChainOfCallsMayComeBackAndCarriesTheUser) {
  const Address shop = Add("shop", [](Scene& scene) {
    scene.OnInternal([](Caller caller, const Buy&) { return caller.From().Call<Answer>(Ask()); });
  });
  Start([shop](Scene& scene) {
    scene.OnConnect([](Session session) { return session.LogIn("ada"); });
    scene.On([shop](Session, const Buy& buy) { return shop.Call<Answer>(buy); });
    scene.OnInternal([](Caller caller, const Ask&) { return Make<Answer>(0, caller.User()); });
  });
  EXPECT_EQ(Join().Call(Buy()).As<Answer>().text(), "ada");
}

TEST_F(Calls, WhatIsOverTheFrameLimitFailsAtItsSender) {
  limits.frame_bytes = 1024;
  Start([this](Scene& scene) {
    scene.On([&](Session session, const Buy&) -> FlowTask<Note> {
      const auto large = Make<Note>(0, std::string(1024, 'x'));
      Group group;
      group.Add(session);
      for (const Result<>& sent : {session.Send(large), group.Broadcast(large), scene.Self().Send(large)}) {
        events.Add("code", sent.code());
      }
      events.Add("code", (co_await session.TryCall<Answer>(large)).code());
      co_return large;
    });
  });
  EXPECT_EQ(Join().Call(Buy()).code, 8);
  EXPECT_EQ(events.Count("code 8"), 4);
}

TEST_F(Calls, MailStartsInOrderAndInterleaves) {
  const Address shop = Add("shop", [this](Scene& scene) { scene.OnInternal(Latched<Buy, Caller>()); });
  Drive([shop](Scene&) -> FlowTask<> {
    shop.Send(Make<Buy>(1));
    shop.Send(Make<Buy>(2));
    co_await shop.Call<Receipt>(Buy());
    shop.Send(Make<OpenLatch>(2));
    shop.Send(Make<OpenLatch>(1));
  });
  EXPECT_THAT(events.All(), ElementsAre("start 1", "start 2", "start 0", "end 0", "end 2", "end 1"));
}

class FullMailbox : public Calls, public testing::WithParamInterface<Limits> {};

INSTANTIATE_TEST_SUITE_P(By, FullMailbox, testing::Values(Limits{.mailbox_messages = 3}, Limits{.mailbox_bytes = 3000}),
                         [](const auto& limit) { return limit.index == 0 ? "Messages" : "Bytes"; });

TEST_P(FullMailbox, RefusesWorkButNotAnswersAndRecovers) {
  limits = GetParam();
  const Address shop = Add("shop", [](Scene& scene) {
    scene.OnInternal([](Caller caller, const Buy&) { return caller.From().Call<Answer>(Ask()); });
  });
  Drive([this, shop](Scene& scene) -> FlowTask<> {
    Once<> answer;
    scene.OnInternal([&](Caller, const Ask&) -> FlowTask<Answer> {
      co_await answer.Wait();
      co_return Answer();
    });
    const auto buy = Make<Buy>(0, std::string(1000, 'x'));
    auto held = Spawn(WhenAll(shop.Call<Answer>(buy), shop.Call<Answer>(buy), shop.Call<Answer>(buy)));
    events.Add("code", shop.Send(buy).code());
    events.Add("code", (co_await shop.TryCall<Answer>(buy)).code());
    answer.Set();
    co_await held.Join();
    events.Add("code", (co_await shop.TryCall<Answer>(buy)).code());
  });
  EXPECT_THAT(events.All(), ElementsAre("code 8", "code 8", "code 0"));
}

TEST_F(Calls, CancelWithCallerFollowsAScenesDeadlineAndCancel) {
  const Address shop = Add("shop", [this](Scene& scene) {
    scene.OnInternal(
        [this](Caller, const Buy&) -> FlowTask<Receipt> {
          NoteEnd("cancelled");
          co_await Never();
          co_return Receipt();
        },
        kCancelWithCaller);
  });
  Drive([shop](Scene&) -> FlowTask<> {
    EXPECT_EQ((co_await shop.TryCall<Receipt>(Buy(), {5ms})).code(), Code::kDeadlineExceeded);
    EXPECT_FALSE(co_await Timeout(5ms, shop.Call<Receipt>(Buy())));
  });
  EXPECT_EQ(events.Count("cancelled"), 2);
}

TEST_F(Calls, R2_AnAddressThatNeverWasOrIsGoneFailsAtOnceAndNeverReachesItsSuccessor) {
  config.call_timeout = 1h;
  Drive([](Scene& scene) -> FlowTask<> {
    const auto shop = [](Scene& added) { added.OnInternal([](Caller, const Buy&) { return Receipt(); }); };
    EXPECT_EQ((co_await Address().TryCall<Receipt>(Buy())).code(), Code::kNotFound);
    EXPECT_EQ((co_await scene.Find("shop").TryCall<Receipt>(Buy())).code(), Code::kNotFound);
    const Address old = scene.AddScene("shop", shop);
    co_await old.Call<Receipt>(Buy());
    scene.Close(old);
    const Address successor = scene.AddScene("shop", shop);
    EXPECT_THAT((co_await old.TryCall<Receipt>(Buy())).code(), testing::AnyOf(Code::kUnavailable, Code::kNotFound));
    co_await WaitUntil([old] { return !old; });
    EXPECT_EQ((co_await old.TryCall<Receipt>(Buy())).code(), Code::kNotFound);
    EXPECT_EQ(old.Send(Buy()).code(), Code::kNotFound);
    EXPECT_EQ(scene.Find("shop"), successor);
    EXPECT_TRUE(co_await successor.TryCall<Receipt>(Buy()));
  });
}

void ServeSlowly(Scene& scene, HandlerOptions options) {
  scene.OnInternal(
      [](Caller, const Buy& buy) -> FlowTask<Receipt> {
        co_await DelayFrames(buy.n());
        co_return Make<Receipt>(buy.n());
      },
      options);
}

// One call that its reply, its deadline or a cancel may end. A lost answer shows as a call that never does.
FlowTask<> Contend(Address callee, uint32_t dice, std::map<uint32_t, int>& by_code) {
  const std::thread::id thread = std::this_thread::get_id();
  const auto buy = Make<Buy>(static_cast<int>(dice % 3));
  const CallOptions options{dice / 3 % 2 == 0 ? 1h : dice / 6 % 3 * 1ms};
  const auto outcome = co_await Race(callee.TryCall<Receipt>(buy, options), dice % 5 == 0 ? NextFrame() : Never());
  EXPECT_EQ(std::this_thread::get_id(), thread);
  const auto* result = std::get_if<0>(&outcome);
  if (result != nullptr && result->ok()) EXPECT_EQ((*result)->n(), buy.n());
  ++by_code[result != nullptr ? result->code() : Code::kCancelled];
}

TEST_F(Calls, R5_RepliesDeadlinesCancelsAndClosingScenesRace) {
  config.pool_threads = 2;
  config.tick_rate = 1000;
  std::map<uint32_t, int> by_code;
  Drive([&](Scene& scene) -> FlowTask<> {
    std::mt19937 random(1);
    for (int round = 0; round < 150; ++round) {
      const HandlerOptions options{.cancel_with_caller = round % 2 == 0};
      const Address callee =
          scene.AddScene("callee" + std::to_string(round), [=](Scene& added) { ServeSlowly(added, options); });
      // A caller that closes with its calls still pending.
      scene.AddScene("quitter" + std::to_string(round), [callee, frames = random() % 3](Scene& added) {
        for (int n = 0; n < 3; ++n)
          added.Run([=]() -> FlowTask<> { (void)co_await callee.TryCall<Receipt>(Make<Buy>(n)); });
        added.Run([&added, frames]() -> FlowTask<> {
          co_await DelayFrames(static_cast<int64_t>(frames));
          added.Close();
        });
      });
      std::vector<FlowHandle<>> calls;
      for (int i = 0; i < 20; ++i) {
        if (i == round % 20) scene.Close(callee);
        if (random() % 16 == 0) co_await NextFrame();
        calls.push_back(Spawn(Contend(callee, random(), by_code)));
      }
      for (const auto& call : calls) co_await call.Join();
    }
  });
  int ended = 0;
  for (const auto& [code, count] : by_code) {
    EXPECT_THAT(code, testing::AnyOf(0, 1, 4, 5, 14));
    ended += count;
  }
  EXPECT_EQ(ended, 3000);
  EXPECT_GE(by_code.size(), 4);
}

}  // namespace
}  // namespace troupe::test
