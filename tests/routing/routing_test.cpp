#include <functional>
#include <numeric>

#include "routing/town.h"

namespace troupe::test {
namespace {

using google::protobuf::Empty;

std::vector<int> UpTo(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

TEST(Routing, MessagesGoWhereTheRouteIsBound) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& simulation) {
    Town town(simulation);
    Visitor ada(simulation, {.token = "ada"});
    EXPECT_EQ(ada.Where(), "UNIMPLEMENTED");
    ASSERT_EQ(ada.Go("east", 7), Code::kOk);
    EXPECT_EQ(ada.Where(), "eastada");
    ASSERT_EQ(ada.Go("west"), Code::kOk);
    EXPECT_EQ(ada.Where(), "westada");
    ASSERT_EQ(ada.Go(""), Code::kOk);
    EXPECT_EQ(ada.Where(), "NOT_BOUND");
    EXPECT_EQ(ada.Go("nowhere"), Code::kNotFound);
    EXPECT_EQ(ada.Go("gate"), Code::kNotFound);
    EXPECT_THAT(town.seen, ElementsAre("east connect", "east left OK", "west connect", "west left OK"));
    EXPECT_THAT(town.unbound, ElementsAre("map OK", "map OK"));
    EXPECT_EQ(town.bindings[0].key, 7);
    EXPECT_EQ(town.bindings[0].note, "hello");
  });
}

TEST(Routing, AGuestCallsItsClientBesideTheGateAndServesTheNestedRequest) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& simulation) {
    const auto ask = [](Session session, int n) -> FlowTask<Receipt> {
      session.Send(Make<Push>(n));
      co_return Make<Receipt>((co_await session.Call<Answer>(Make<Ask>(n))).n());
    };
    Town town(
        simulation,
        [ask](Scene&, Service& zone) { zone.On([ask](Session guest, const Buy& buy) { return ask(guest, buy.n()); }); },
        [ask](Scene& gate) { gate.On([ask](Session session, const Note& note) { return ask(session, note.n()); }); });
    Visitor ada(simulation);
    ada.client.On([&ada](Session session, const Ask& asked) -> FlowTask<Answer> {
      EXPECT_THAT(ada.pushes, ::testing::Contains(asked.n()));
      co_return Make<Answer>(10 * (co_await session.Call<EchoReply>(Make<Echo>(asked.n()))).n());
    });
    ada.Go("east");
    const auto [guests, gates] =
        ada.client.Wait(WhenAll(ada.session.Call<Receipt>(Make<Buy>(1)), ada.session.Call<Receipt>(Make<Note>(2))));
    EXPECT_EQ(guests.n(), 10);
    EXPECT_EQ(gates.n(), 20);
  });
}

TEST(Routing, ASlowRouteDoesNotHoldUpAnother) {
  Simulation simulation;
  Town town(
      simulation, [](Scene& scene, Service&) { scene.On([](Session, const Buy&) { return Delay(5s); }); },
      [](Scene& gate) {
        gate.OnConnect([&gate](Session session) { return session.Bind("shop", {gate.Find("west")}); });
      });
  Visitor ada(simulation);
  bool bought = false;
  ada.client.Start([&]() -> FlowTask<> {
    co_await ada.session.Call<Empty>(Buy{});  // Sent while the connect hook is still binding.
    bought = true;
  });
  ada.Go("west");
  EXPECT_EQ(ada.Where(), "west");
  EXPECT_FALSE(bought);
  simulation.Run();
  EXPECT_TRUE(bought);
}

TEST(Routing, ARefusalReachesTheClientAndLeavesItConnected) {
  Simulation simulation;
  Town town(simulation, [](Scene&, Service& zone) {
    zone.OnConnect([](Session guest) -> FlowTask<> {
      if (guest.Binding()->key == 1) throw RpcError(1000, "members only");
      if (guest.Binding()->key == 2) co_await Delay(15s);
    });
  });
  Visitor ada(simulation);
  EXPECT_EQ(ada.Try(Make<OpenLatch>(1, "east")).error().message(), "members only");
  EXPECT_EQ(ada.Go("east", 2), Code::kDeadlineExceeded);
  EXPECT_EQ(ada.Go("west"), Code::kOk);
  EXPECT_THAT(town.seen, ElementsAre("east connect", "east left 1000", "east connect", "east left OK", "west connect"));
  EXPECT_THAT(town.unbound, IsEmpty());
}

TEST(Routing, AReleasedGuestStillAnswersAndWhatWaitedIsRefused) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& simulation) {
    Town town(simulation, [](Scene&, Service& zone) {
      zone.On([](Session guest, const Buy&) -> FlowTask<Receipt> {
        co_await Delay(2s);
        guest.Release({1001, "closed"});
        co_return Make<Receipt>(5);
      });
      zone.OnDisconnect([](Session guest, const Status&) { guest.Send(Make<Push>(9)); });
    });
    Visitor ada(simulation);
    ada.Go("east");
    const auto [receipt, echo] =
        ada.client.Wait(WhenAll(ada.session.Call<Receipt>(Buy{}), ada.session.TryCall<EchoReply>(Echo{})));
    EXPECT_EQ(receipt.n(), 5);
    EXPECT_EQ(echo.code(), 1001);
    simulation.RunFor(2s);
    EXPECT_THAT(ada.pushes, ElementsAre(9));
    EXPECT_THAT(town.unbound, ElementsAre("map 1001"));
    EXPECT_EQ(ada.Where(), "NOT_BOUND");
  });
}

TEST(Routing, AGuestsKickFollowsWhatItSent) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& simulation) {
    Town town(simulation, [](Scene&, Service& zone) {
      zone.On([](Session guest, const Note&) {
        guest.Send(Make<Push>(1));
        guest.Kick(1002, "cheat");
      });
    });
    Visitor ada(simulation);
    ada.Go("east");
    ada.session.Send(Note{});
    simulation.RunFor(3s);
    EXPECT_THAT(ada.pushes, ElementsAre(1));
    EXPECT_EQ(ada.ended.value_or(Status{}).code, 1002);
    EXPECT_THAT(town.seen, ElementsAre("east connect", "east left 1002", "gate left"));
  });
}

TEST(Routing, AGroupOfGuestsReachesTheirClients) {
  Simulation simulation;
  Town town(simulation, [](Scene& scene, Service& zone) {
    auto& group = scene.Emplace<Group>();
    zone.OnConnect([&group](Session guest) { group.Add(guest); });
    zone.On([&group](Session guest, const Note& note) { group.Broadcast(Make<Push>(note.n()), guest); });
  });
  Visitor ada(simulation);
  Visitor bob(simulation);
  ada.Go("east");
  bob.Go("east");
  ASSERT_TRUE(ada.Try(Make<Note>(4)));
  simulation.RunFor(1s);
  EXPECT_THAT(ada.pushes, IsEmpty());
  EXPECT_THAT(bob.pushes, ElementsAre(4));
}

TEST(Routing, AGuestHearsOfDropsAndResumes) {
  Simulation simulation;
  Town town(simulation);
  Visitor ada(simulation, {.resume = true});
  ada.Go("east");
  ada.client.machine().Cut();
  EXPECT_EQ(ada.Where(), "east");
  simulation.RunFor(1s);
  EXPECT_THAT(town.seen, ElementsAre("east connect", "east drop", "east resume"));
}

TEST(Routing, ANewLoginTakesTheBindingsOverAfterTheOldHandlersEnd) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& simulation) {
    bool buying = false;
    Town town(simulation, [&](Scene&, Service& zone) {
      zone.On([&](Session, const Buy&) -> FlowTask<> {
        buying = true;
        co_await Delay(3s);
        buying = false;
      });
      zone.OnConnect([&](Session) { EXPECT_FALSE(buying); });
    });
    Visitor first(simulation, {.token = "ada"});
    first.Go("east", 7);
    first.session.Send(Buy{});
    simulation.RunUntil([&] { return buying; });
    const Visitor second(simulation, {.token = "ada"});
    Visitor third(simulation, {.token = "ada"});
    EXPECT_EQ(third.Where(), "eastada");
    EXPECT_EQ(town.seen[1], "east left REPLACED");
    EXPECT_EQ(town.bindings.back().key, 7);
    EXPECT_EQ(town.bindings.back().cause, Binding::Cause::kTakenOver);
  });
}

// Every tenth message moves the binding, from a handler that may await.
Town::More Wandering(Simulation& simulation, std::vector<int>& ran) {
  return [&](Scene& scene, Service& zone) {
    zone.On([&](Session guest, const Move& move) -> FlowTask<> {
      if (simulation.Chance(0.1)) co_await Delay(20ms);
      EXPECT_EQ(scene.Name(), move.n() / 10 % 2 == 0 ? "east" : "west");
      ran.push_back(move.n());
      if (move.n() % 10 == 9) guest.Rebind({scene.Find(scene.Name() == "east" ? "west" : "east"), "zone"});
    });
  };
}

TEST(Routing, AStreamKeepsItsOrderThroughMovesAndACleanClose) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& simulation) {
    std::vector<int> ran;
    Town town(simulation, Wandering(simulation, ran));
    Visitor ada(simulation);
    ada.Go("east");
    for (int n = 0; n < 200; ++n) {
      ada.session.Send(Make<Move>(n));
      if (simulation.Chance(0.2)) simulation.RunFor(simulation.Between(Duration(), Duration(30ms)));
    }
    ada.session.Close();
    simulation.RunUntil([&] { return town.seen.back() == "gate left"; });
    EXPECT_EQ(ran, UpTo(200));
    EXPECT_EQ(town.bindings.size(), 21);
    EXPECT_EQ(town.bindings.back().cause, Binding::Cause::kMoved);
  });
}

TEST(Routing, EveryGuestThatConnectsLeavesWheneverTheLinkBreaks) {
  ForEachSeed(50, {.faults = kSlowness}, [](Simulation& simulation) {
    std::vector<int> ran;
    Town town(simulation, Wandering(simulation, ran));
    Visitor ada(simulation);
    ada.Go("east");
    for (int n = 0; n < 100; ++n) ada.session.Send(Make<Move>(n));
    simulation.RunFor(simulation.Between(Duration(), Duration(300ms)));
    ada.client.machine().Cut();
    simulation.RunUntil([&] { return town.seen.back() == "gate left"; });
    EXPECT_EQ(ran, UpTo(static_cast<int>(ran.size())));
    EXPECT_EQ(town.seen.size(), (2 * town.bindings.size()) + 1);
  });
}

TEST(Routing, AConnectHookCanSendTheBindOn) {
  Simulation simulation;
  Town town(simulation, [](Scene& scene, Service& zone) {
    if (scene.Name() == "east") zone.OnConnect([&scene](Session guest) { guest.Rebind({scene.Find("west"), "zone"}); });
  });
  Visitor ada(simulation);
  ASSERT_EQ(ada.Go("east"), Code::kOk);
  EXPECT_THAT(town.seen, ElementsAre("east connect", "east left MOVED", "west connect"));
  EXPECT_EQ(town.bindings.back().cause, Binding::Cause::kBound);
}

TEST(Routing, AHoldKeepsMessagesFromStarting) {
  Simulation simulation;
  Town town(simulation, [](Scene&, Service& zone) {
    zone.On([](Session guest, const Note& note) { guest.Hold(static_cast<HoldMode>(note.n())); }, kConcurrent);
  });
  Visitor ada(simulation);
  ada.Go("east");
  ASSERT_TRUE(ada.Try(Make<Note>(static_cast<int>(HoldMode::kExclusive))));
  bool answered = false;
  ada.client.Start([&]() -> FlowTask<> { answered = (co_await ada.session.TryCall<EchoReply>(Echo{})).ok(); });
  simulation.RunFor(5s);
  EXPECT_FALSE(answered);
  ASSERT_TRUE(ada.Try(Make<Note>(static_cast<int>(HoldMode::kNone))));
  simulation.Run();
  EXPECT_TRUE(answered);
}

TEST(Routing, EveryRequestEndsPromptlyWhenTheGuestsSceneCloses) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& simulation) {
    Town town(simulation,
              [](Scene& scene, Service& zone) { zone.On([&scene](Session, const Note&) { scene.Close(); }); });
    Visitor ada(simulation);
    ada.Go("east");
    ada.session.Send(Note{});
    for (int n = 0; n < 30; ++n) {
      ada.client.Start([&]() -> FlowTask<> {
        EXPECT_NE((co_await ada.session.TryCall<EchoReply>(Echo{})).code(), Code::kDeadlineExceeded);
      });
      simulation.RunFor(1ms);
    }
    simulation.Run();
    simulation.RunUntil([&] { return !town.unbound.empty(); });
    EXPECT_THAT(town.unbound, ElementsAre("map UNAVAILABLE"));
    EXPECT_EQ(ada.Go("west"), Code::kOk);
  });
}

TEST(Routing, AShutdownLetsAGuestsHandlerAnswer) {
  ForEachSeed(10, [](Simulation& simulation) {
    Town town(simulation, [](Scene&, Service& zone) { zone.On([](Session, const Buy&) { return Delay(2s); }); });
    Visitor ada(simulation);
    ada.Go("east");
    ada.client.Start([&]() -> FlowTask<> { co_await ada.session.Call<Empty>(Buy{}); });
    simulation.RunFor(1s);
    EXPECT_EQ(town.server.Stop(), 0);
    simulation.Run();
    EXPECT_THAT(town.seen, ElementsAre("east connect", "east left UNAVAILABLE", "gate left"));
  });
}

TEST(Routing, ForwardedAndRefusedFramesAreAllCredited) {
  Simulation simulation;
  Town town(simulation);
  Visitor ada(simulation);
  const std::string large(200'000, 'x');
  for (const char* scene : {"east", "", "west"}) {
    ada.Go(scene);
    for (int n = 0; n < 20; ++n) EXPECT_NE(ada.Try<EchoReply>(Make<Echo>(n, large)).code(), Code::kDeadlineExceeded);
  }
}

// A Buy takes five seconds, unless its caller cancels. A Move goes west.
void AddSlowPurchase(int& bought, Scene& scene, Service& zone) {
  const auto buy = [&bought](Session, const Buy&) -> FlowTask<> {
    co_await Delay(5s);
    ++bought;
  };
  zone.On(buy, kCancelWithCaller);
  zone.On([&scene](Session guest, const Move& move) -> FlowTask<> {
    co_await Delay(std::chrono::milliseconds(move.n()));
    guest.Rebind({scene.Find("west"), "zone"});
    co_await Delay(1s);
  });
}

TEST(Routing, ACancelDoesNotOvertakeARequestThatWaitsAtTheGate) {
  Simulation simulation;
  int bought = 0;
  Town town(simulation, std::bind_front(AddSlowPurchase, std::ref(bought)), [](Scene& gate) {
    gate.OnConnect([&gate](Session session) -> FlowTask<> {
      co_await Delay(1s);
      co_await session.Bind("map", {gate.Find("east"), "zone"});
    });
  });
  Visitor ada(simulation);
  EXPECT_EQ(ada.client.Wait(ada.session.TryCall<Empty>(Buy{}, {.timeout = 100ms})).code(), Code::kDeadlineExceeded);
  EXPECT_TRUE(ada.Try(Buy{}));
  simulation.RunFor(10s);
  EXPECT_EQ(bought, 1);
}

TEST(Routing, ACancelFollowsItsRequestThroughAMove) {
  // Before the move begins, and while the request is back at the gate.
  for (const auto timeout : {100ms, 1000ms}) {
    Simulation simulation;
    int bought = 0;
    Town town(simulation, std::bind_front(AddSlowPurchase, std::ref(bought)));
    Visitor ada(simulation);
    ada.Go("east");
    ada.session.Send(Make<Move>(500));
    EXPECT_EQ(ada.client.Wait(ada.session.TryCall<Empty>(Buy{}, {.timeout = timeout})).code(), Code::kDeadlineExceeded);
    EXPECT_TRUE(ada.Try(Buy{}));
    simulation.RunFor(10s);
    EXPECT_EQ(bought, 1) << timeout.count();
    EXPECT_EQ(ada.Where(), "west");
  }
}

}  // namespace
}  // namespace troupe::test
