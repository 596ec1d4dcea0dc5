// The C++ client, against a Server and against a test that plays one.
#include <thread>

#include "support/server_test.h"

namespace troupe::test {
namespace {

using Clients = ServerTest;

RpcError ConnectError(const std::string& url, const Config& config = {}) {
  try {
    Client(config).Wait(Connect(url));
  } catch (const RpcError& error) {
    return error;
  }
  return RpcError(Code::kUnknown, "it connected");
}

RpcError ConnectErrorAfter(const std::string& reply) {
  const WireListener listener;
  const std::jthread server([&] {
    WireClient peer = listener.Accept();
    peer.Read(kHello);
    peer.Send(reply);
  });
  return ConnectError(listener.Url());
}

TEST_F(Clients, AClientCallsWhileItServesTheServersCall) {
  config.listen = {"tcp://127.0.0.1:0", "tcp://[::1]:0"};
  Start([](Scene& scene) {
    scene.On([](Session session, const Ask& ask) { return session.Call<Receipt>(ask); });
    scene.On([](Session session, const Buy&) { return Make<Receipt>(0, session.Token()); });
  });
  Client client;
  client.On([](Session session, const Ask&) { return session.Call<Receipt>(Buy()); });
  for (const std::string& url : server.Urls()) {
    const Session session = client.Wait(Connect(url, {.token = "key"}));
    EXPECT_EQ(client.Wait(session.Call<Receipt>(Ask())).text(), "key");
    EXPECT_THROW(client.Wait(session.Call<Receipt>(Secret())), RpcError);
  }
}

TEST_F(Clients, PushesAndRepliesKeepTheirOrderHoweverSlowTheHandlers) {
  const WireListener listener;
  const std::jthread played([&] {
    WireClient peer = listener.Accept();
    peer.Read(kHello);
    peer.Send(Framed(kWelcome));
    peer.Send(MessageFrame(Make<Push>(1)) + MessageFrame(Make<Push>(2)) +
              ResponseFrame(peer.Read(kRequest).call, Receipt()) + MessageFrame(Make<Push>(3)));
    peer.ReadToClose();
  });
  Client client;
  client.On([this](Session, const Push& push) {
    std::this_thread::sleep_for(3ms);  // Work that outlasts a session's turn.
    events.Add("push", push.n());
  });
  client.Wait([&]() -> FlowTask<> {
    const Session session = co_await Connect(listener.Url());
    co_await session.Call<Receipt>(Buy());
    events.Add("reply");
  });
  client.PumpUntil([&] { return events.All().size() == 4; }, 20s);
  EXPECT_THAT(events.All(), ElementsAre("push 1", "push 2", "reply", "push 3"));
}

TEST_F(Clients, AKickFailsPendingCallsAndSaysWhy) {
  Start([](Scene& scene) { scene.On([](Session session, const Buy&) { session.Kick(1007, "cheating"); }); });
  Client client;
  const Session session = client.Wait(Connect(Url()));
  const auto [why, result] = client.Wait(WhenAll(session.Closed(), session.TryCall<Receipt>(Buy())));
  EXPECT_EQ(why.code, 1007);
  EXPECT_EQ(why.message, "cheating");
  EXPECT_EQ(result.code(), Code::kUnavailable);
  EXPECT_FALSE(session.IsOpen());
}

TEST_F(Clients, WhatWasSentBeforeTheClientIsDestroyedArrives) {
  Start([this](Scene& scene) {
    scene.On([this](Session, const Note&) { events.Add("note"); });
    NoteLeaving(scene);
  });
  {
    Client client;
    const Session session = client.Wait(Connect(Url()));
    for (int i = 0; i < 500; ++i) session.Send(Note());
  }
  events.Await("left 0");
  EXPECT_EQ(events.Count("note"), 500);
}

TEST_F(Clients, AFrameThatArrivesWhileTheSceneClosesDoesNotCostItsLastWords) {
  // Destroyed once the Scene takes no more frames, and before its Close has left its thread.
  struct Interruption {
    explicit Interruption(Events& events) : events(events) {}
    ~Interruption() {
      events.Add("closing");
      events.Await("interrupted");
    }
    Events& events;
  };
  const WireListener listener;
  const std::jthread played([&] {
    WireClient peer = listener.Accept();
    peer.Read(kHello);
    peer.Send(Framed(kWelcome));
    events.Await("closing");
    peer.Read(kMessage).As<Note>();
    peer.Send(MessageFrame(Push()) + Framed(kPing));
    peer.Read(kPong);
    peer.Send(Framed(kPing));  // Answered in a later step than the one that found the Scene gone.
    EXPECT_EQ(peer.Next().value().kind, kPong);
    events.Add("interrupted");
    EXPECT_EQ(peer.ReadToClose().code, 0);
  });
  Client client;
  client.scene().Emplace<Interruption>(events);
  client.Wait([&]() -> FlowTask<> {
    (co_await Connect(listener.Url())).Send(Note());
    CurrentScene().Close();
  });
}

TEST_F(Clients, WaitingInsideAFlowIsMisuse) {
  Client client;
  const auto blocks = [&]() -> FlowTask<> {
    client.Wait(NextFrame());
    co_return;
  };
  EXPECT_THROW(client.Wait(blocks), FlowMisuse);
}

TEST_F(Clients, ConnectNamesABadUrlOrAClosedPort) {
  EXPECT_EQ(ConnectError("127.0.0.1:7777").code(), Code::kInvalidArgument);
  const WireListener closed(false);
  const RpcError error = ConnectError(closed.Url());
  EXPECT_EQ(error.code(), Code::kUnavailable);
  EXPECT_THAT(error.message(), testing::AllOf(HasSubstr(closed.Url()), HasSubstr("refused")));
}

TEST_F(Clients, ConnectGivesUpOnASilentServer) {
  const WireListener silent;
  EXPECT_EQ(ConnectError(silent.Url(), {.limits = {.hello_timeout = 30ms}}).code(), Code::kDeadlineExceeded);
}

TEST_F(Clients, ConnectReportsWhatCameInsteadOfWelcome) {
  const RpcError refused = ConnectErrorAfter(Framed(kClose, StatusBody(8, "the server is full")));
  EXPECT_EQ(refused.code(), 8);
  EXPECT_THAT(refused.message(), HasSubstr("the server is full"));
  EXPECT_EQ(ConnectErrorAfter("HTTP/1.1 400 Bad Request\r\n").code(), Code::kInvalidArgument);
  EXPECT_EQ(ConnectErrorAfter("").code(), Code::kUnavailable);
}

TEST_F(Clients, ACancelledConnectIsClosedIfItSucceedsLater) {
  const WireListener listener;
  Client client;
  EXPECT_FALSE(client.Wait(Timeout(1ms, Connect(listener.Url()))));
  WireClient peer = listener.Accept();
  peer.Send(Framed(kWelcome));
  const std::jthread reader([&] { events.Add("closed", peer.ReadToClose().code); });
  Eventually([&] {
    client.Pump();
    return events.Count("closed 1") == 1;
  });
  peer.Close();
}

TEST_F(Clients, APendingConnectDoesNotHoldUpTheClientsEnd) {
  const WireListener listener;
  const std::jthread player([&] {
    Client client({.shutdown_timeout = 1min, .limits = {.hello_timeout = 1min}});
    client.Wait(Timeout(1ms, Connect(listener.Url())));
    events.Await("greeted");
  });
  WireClient peer = listener.Accept();
  peer.Read(kHello);
  events.Add("greeted");
  EXPECT_FALSE(peer.Next());
}

}  // namespace
}  // namespace troupe::test
