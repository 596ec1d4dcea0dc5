// The order of one client's messages, and what a client can and cannot do to a running handler.
#include "support/server_test.h"

namespace troupe::test {
namespace {

class Lanes : public ServerTest {
 protected:
  // Ask calls the client. Buy shares its lane, Move has its own, and Note is concurrent.
  WireClient JoinShop(HandlerOptions buy = {}) {
    Start([this, buy](Scene& scene) {
      scene.On(Latched<Buy>(), buy);
      scene.On(Latched<Move>(), Lane("move"));
      scene.On(Latched<Note>(), kConcurrent);
      scene.On([](Session session, const Ask& ask) { return session.Call<Answer>(ask); });
      scene.On([](Session session, const Push&) { return session.Call<Answer>(Ask()); }, Lane("other"));
      scene.On([](Session session, const Secret&) { session.Kick(); }, Lane("kick"));
      NoteLeaving(scene);
    });
    return Join();
  }

  // Returns the number of the call that the server makes.
  static uint32_t Provoke(WireClient& client, const auto& message) {
    client.Send(MessageFrame(message));
    return client.Read(kRequest).call;
  }
};

TEST_F(Lanes, OneLaneRunsOneMessageAtATimeInOrder) {
  WireClient client = JoinShop();
  client.Send(MessageFrame(Make<Buy>(1)) + MessageFrame(Make<Buy>(2)) + MessageFrame(Buy()));
  Sync(client);
  Open(2);
  Open(1);
  EXPECT_THAT(events.Await(6), ElementsAre("start 1", "end 1", "start 2", "end 2", "start 0", "end 0"));
}

TEST_F(Lanes, NeitherAnotherLaneNorAnotherClientWaits) {
  WireClient client = JoinShop();
  client.Send(MessageFrame(Make<Buy>(1)));
  EXPECT_EQ(client.Call(Move()).kind, kResponse);
  EXPECT_EQ(Join().Call(Buy()).kind, kResponse);
  EXPECT_EQ(events.Count("end 1"), 0);
  Open(1);
}

TEST_F(Lanes, ConcurrentHandlersOverlap) {
  WireClient client = JoinShop();
  client.Send(RequestFrame(1, Make<Note>(1)) + RequestFrame(2, Note()));
  EXPECT_EQ(client.Read(kResponse).call, 2);
  Open(1);
  EXPECT_EQ(client.Read(kResponse).call, 1);
}

TEST_F(Lanes, AnAnswerAndANestedRequestPassTheQueue) {
  WireClient client = JoinShop();
  const uint32_t call = Provoke(client, Ask());
  client.Send(RequestFrame(1, Buy()) + NestedFrame(2, call, Buy()));
  EXPECT_EQ(client.Read(kResponse).call, 2);
  client.Send(ResponseFrame(call, Answer()));
  EXPECT_EQ(client.Read(kResponse).call, 1);
}

TEST_F(Lanes, NestedRequestsOfOneLaneDoNotOverlapEvenAfterTheirParentEnds) {
  WireClient client = JoinShop();
  const uint32_t call = Provoke(client, Ask());
  client.Send(NestedFrame(1, call, Make<Buy>(1)) + NestedFrame(2, call, Make<Buy>(2)) + ResponseFrame(call, Answer()) +
              MessageFrame(Buy()));
  Sync(client);
  Open(2);
  Open(1);
  EXPECT_THAT(events.Await(6), ElementsAre("start 1", "end 1", "start 2", "end 2", "start 0", "end 0"));
}

TEST_F(Lanes, NamingAnUnrelatedOrUnknownCallPassesNoHandler) {
  WireClient client = JoinShop();
  WireClient accomplice = Join();
  client.Send(MessageFrame(Make<Buy>(1)));
  events.Await("start 1");
  for (const uint32_t parent : {Provoke(client, Push()), Provoke(accomplice, Ask()), 12345U}) {
    client.Send(NestedFrame(parent, parent, Buy()));
  }
  Sync(client);
  EXPECT_THAT(events.All(), ElementsAre("start 1"));
  Open(1);
  events.Await("end 0", 3);
}

TEST_F(Lanes, NestingMayGoDeeperButNotWithoutBound) {
  limits.running_handlers = 2;
  WireClient client = JoinShop();
  uint32_t call = Provoke(client, Ask());
  for (int depth = 1; depth < 4; ++depth) {
    client.Send(NestedFrame(depth, call, Ask()));
    call = client.Read(kRequest).call;
  }
  client.Send(NestedFrame(4, call, Ask()));
  EXPECT_EQ(client.Read(kError).code, 8);
}

TEST_F(Lanes, ANestedRequestCannotPassAConnectHook) {
  Start([this](Scene& scene) {
    scene.On(Latched<Buy>());
    scene.OnConnect([](Session session) -> FlowTask<> {
      if ((co_await session.Call<Answer>(Ask())).text() != "password") throw RpcError(Code::kUnauthenticated);
    });
  });
  WireClient client = Join();
  const uint32_t call = client.Read(kRequest).call;
  client.Send(NestedFrame(1, call, Buy()) + NestedFrame(2, 12345, Buy()) + ResponseFrame(call, Answer()));
  EXPECT_EQ(client.Read(kError).code, 9);
  EXPECT_EQ(client.Read(kClose).code, 16);
  EXPECT_THAT(events.All(), IsEmpty());
}

TEST_F(Lanes, APushAReplyAndAPushArriveInThatOrder) {
  Start([](Scene& scene) {
    auto& room = scene.Emplace<Group>();
    scene.On([&room](Session session, const Buy&) {
      room.Add(session);
      session.Send(Make<Push>(1));
      room.Broadcast(Make<Push>(2));
      session.Send(Make<Push>(3));
      return Receipt();
    });
    scene.On([](Session session, const Note&) { session.Send(Make<Push>(4)); });
  });
  WireClient client = Join();
  client.Send(RequestFrame(1, Buy()) + MessageFrame(Note()));
  for (const int n : {1, 2, 3}) EXPECT_EQ(client.Read(kMessage).As<Push>().n(), n);
  client.Read(kResponse);
  EXPECT_EQ(client.Read(kMessage).As<Push>().n(), 4);
}

TEST_F(Lanes, ACancelDoesNotAbortAHandler) {
  WireClient client = JoinShop();
  client.Send(RequestFrame(1, Make<Buy>(1)) + Framed(kCancel, U32(1)));
  Sync(client);
  Open(1);
  EXPECT_EQ(client.Read(kResponse).call, 1);
}

TEST_F(Lanes, AfterADisconnectReceivedMessagesRunAndThenTheHook) {
  WireClient client = JoinShop();
  client.Send(MessageFrame(Make<Buy>(1)) + MessageFrame(Buy()));
  Sync(client);
  client.Reset();
  Eventually([&] { return Net().connections.Get() == 0; });
  Open(1);
  EXPECT_THAT(events.Await(5), ElementsAre("start 1", "end 1", "start 0", "end 0", "left 14"));
}

TEST_F(Lanes, AfterAKickTheRunningHandlerEndsAndTheRestAreDroppedAndCounted) {
  WireClient client = JoinShop();
  client.Send(MessageFrame(Make<Buy>(1)));
  events.Await("start 1");
  client.Send(Repeated(MessageFrame(Buy()), 3) + MessageFrame(Secret()));
  EXPECT_EQ(client.ReadToClose().code, 100);
  Open(1);
  EXPECT_THAT(events.Await(3), ElementsAre("start 1", "end 1", "left 100"));
  EXPECT_EQ(DroppedMessages(), 3);
}

TEST_F(Lanes, CancelWithCallerEndsARunningOrWaitingRequest) {
  WireClient client = JoinShop(kCancelWithCaller);
  client.Send(RequestFrame(1, Make<Buy>(1)) + RequestFrame(2, Make<Buy>(2)) + RequestFrame(3, Buy()));
  events.Await("start 1");
  client.Send(Framed(kCancel, U32(2)) + Framed(kCancel, U32(1)));
  EXPECT_EQ(client.Read(kError).code, 1);
  EXPECT_EQ(client.Read(kError).code, 1);
  EXPECT_EQ(client.Read(kResponse).call, 3);
  EXPECT_THAT(events.All(), ElementsAre("start 1", "start 0", "end 0"));
}

TEST_F(Lanes, CancelWithCallerEndsWithTheConnection) {
  WireClient client = JoinShop(kCancelWithCaller);
  client.Send(RequestFrame(1, Make<Buy>(1)));
  events.Await("start 1");
  client.Close();
  EXPECT_THAT(events.Await(2), ElementsAre("start 1", "left 0"));
}

}  // namespace
}  // namespace troupe::test
