#include "sessions/world.h"

namespace troupe::test {
namespace {

void TrustTokens(Scene& scene) {
  scene.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
}

TEST(Login, TheHookNamesTheUserBeforeAnyHandlerRuns) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    scene.OnAuthenticate([](const LoginAttempt& login) -> FlowTask<UserId> {
      co_await Delay(1s);
      co_return login.token + "@" + std::to_string(login.client_version);
    });
    scene.On([](Session session, const Ask&) { return Make<Answer>(0, session.User()); });
  });
  Player ada(simulation);
  ASSERT_EQ(ada.Join({.token = "ada", .client_version = 7}).code, Code::kOk);
  EXPECT_GE(simulation.Elapsed(), 1s);
  EXPECT_EQ(ada.client.Wait(ada.session.Call<Answer>(Ask{})).text(), "ada@7");
  EXPECT_THAT(world.seen, ElementsAre("connect ada@7"));
}

TEST(Login, ARefusedClientIsToldWhyAndRunsNoHook) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    scene.OnAuthenticate([](const LoginAttempt& login) -> FlowTask<UserId> {
      if (login.token == "slow") co_await Never();
      if (login.token == "bug") throw std::runtime_error("the password is hunter2");
      throw RpcError(Code::kUnauthenticated, "bad ticket");
    });
  });
  Config patient;
  patient.limits.hello_timeout = 20s;
  Player player(simulation, patient);
  const Status refusal = player.Join({.token = "forged"});
  EXPECT_EQ(refusal.code, Code::kUnauthenticated);
  EXPECT_THAT(refusal.message, HasSubstr("bad ticket"));
  EXPECT_THAT(player.Join({.token = "slow"}).message, HasSubstr("authentication took too long"));
  simulation.ExpectError("hunter2");
  const Status bug = player.Join({.token = "bug"});
  EXPECT_EQ(bug.code, Code::kInternal);
  EXPECT_THAT(bug.message, ::testing::Not(HasSubstr("hunter2")));
  simulation.RunFor(1s);
  EXPECT_THAT(world.seen, IsEmpty());
}

TEST(Login, AnOldClientIsToldToUpdate) {
  Simulation simulation;
  Watched world(simulation);
  world.server.config().min_client_version = 12;
  world.Start();
  Player player(simulation);
  const Status refusal = player.Join({.client_version = 11});
  EXPECT_EQ(refusal.code, Code::kFailedPrecondition);
  EXPECT_THAT(refusal.message, HasSubstr("this is version 11, and 12 or later is needed"));
  EXPECT_EQ(player.Join({.client_version = 12}).code, Code::kOk);
}

TEST(Login, L2ANewerLoginIsWelcomedAtOnceAndRunsAfterTheOlderHasLeft) {
  ForEachSeed(50, {.faults = kSlowness}, [](Simulation& simulation) {
    Watched world(simulation);
    const auto setup = [&world](Scene& scene) {
      TrustTokens(scene);
      scene.On([&world](Session, const Buy&) -> FlowTask<> {
        world.seen.emplace_back("buying");
        co_await Delay(6s);
        world.seen.emplace_back("bought");
      });
      scene.OnDisconnect([&world](Session, const Status&) -> FlowTask<> {
        co_await Delay(1s);
        world.seen.emplace_back("saved");
      });
    };
    if (simulation.Chance(0.5)) world.AddGate("second", setup);
    world.Start(setup);
    Player older(simulation);
    Player newer(simulation);
    older.Join({.token = "ada", .resume = true});
    older.session.Send(Buy{});
    simulation.RunUntil([&] { return world.seen.size() == 2; });
    if (simulation.Chance(0.5)) older.client.machine().Wedge();

    ASSERT_EQ(newer.Join({.token = "ada"}).code, Code::kOk);
    EXPECT_EQ(world.seen.size(), 2U);
    EXPECT_EQ(newer.Echo(1), 1);
    EXPECT_THAT(world.seen, ElementsAre("connect ada", "buying", "bought", "left REPLACED", "saved", "connect ada"));

    simulation.RunFor(3min);
    ASSERT_TRUE(older.ended);
    EXPECT_EQ(older.ended->code, Code::kReplaced);
    EXPECT_EQ(newer.Echo(2), 2);
    EXPECT_EQ(world.seen.size(), 6U);
  });
}

TEST(Login, AChainOfLoginsNeverOverlaps) {
  ForEachSeed(50, {.faults = kSlowness}, [](Simulation& simulation) {
    int inside = 0;
    Watched world(simulation);
    const auto setup = [&](Scene& scene) {
      TrustTokens(scene);
      scene.OnConnect([&](Session) { EXPECT_EQ(++inside, 1); });
      scene.OnDisconnect([&](Session, const Status&) -> FlowTask<> {
        co_await Delay(simulation.Between(0ms, 500ms));
        --inside;
      });
    };
    world.AddGate("second", setup);
    world.Start(setup);
    const auto clients = StartClients(simulation, 8, [&](int) -> FlowTask<> {
      co_await Delay(simulation.Between(0ms, 600ms));
      try {
        co_await Connect(kUrl, {.token = "ada"});
      } catch (const RpcError& error) {
        EXPECT_EQ(error.code(), Code::kReplaced);
      }
    });
    simulation.RunFor(20s);
    EXPECT_EQ(inside, 1);
  });
}

TEST(Login, LoginsDoNotPileUpBehindAHookThatHangs) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    TrustTokens(scene);
    scene.OnDisconnect([](Session, const Status& why) { return Delay(why.code == Code::kReplaced ? 1min : 0min); });
  });
  Player player(simulation);
  for (int login = 0; login < 8; ++login) ASSERT_EQ(player.Join({.token = "ada"}).code, Code::kOk);
  EXPECT_EQ(player.Join({.token = "ada"}).code, Code::kUnavailable);
  EXPECT_EQ(simulation.CountLogged("ada cannot log in"), 1U);
  simulation.RunFor(61s);
  EXPECT_EQ(player.Echo(1), 1);
}

TEST(Login, L3ADisconnectAtAnyAwaitOfASlowAuthenticationLeavesNoGhost) {
  constexpr int kAwaits = 5;
  for (int cut_at = 0; cut_at < kAwaits; ++cut_at) {
    ForEachSeed(10, [cut_at](Simulation& simulation) {
      Watched world(simulation);
      int reached = -1;
      world.Start([&](Scene& scene) {
        scene.OnAuthenticate([&](const LoginAttempt& login) -> FlowTask<UserId> {
          for (int step = 0; login.token == "slow" && step < kAwaits; ++step) {
            reached = step;
            co_await Delay(1s);
          }
          co_return "ada";
        });
      });
      Player first(simulation);
      first.client.scene().Run([]() -> FlowTask<> {
        try {
          co_await Connect(kUrl, {.token = "slow"});
        } catch (const RpcError&) {
          // It is cut off.
        }
      });
      simulation.RunUntil([&] { return reached == cut_at; });
      simulation.Chance(0.5) ? first.client.machine().Cut() : first.client.machine().Wedge();

      Player second(simulation);
      ASSERT_EQ(second.Join({.token = "quick"}).code, Code::kOk);
      simulation.RunFor(2min);
      EXPECT_EQ(second.Echo(1), 1);
      EXPECT_THAT(world.seen, ElementsAre("connect ada"));
    });
  }
}

TEST(Login, LoggingInByAMessageWaitsForTheOlderSession) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([&](Scene& scene) {
    scene.On([&](Session session, const Ask& ask) -> FlowTask<Answer> {
      co_await session.LogIn(ask.text());
      world.seen.push_back("in " + session.User());
      co_return Answer{};
    });
  });
  Player older(simulation);
  Player newer(simulation);
  older.Join({});
  newer.Join({});
  older.client.Wait(older.session.Call<Answer>(Make<Ask>(0, "ada")));
  newer.client.Wait(newer.session.Call<Answer>(Make<Ask>(0, "ada")));
  EXPECT_THAT(world.seen, ElementsAre("connect ", "connect ", "in ada", "left REPLACED", "in ada"));
  EXPECT_EQ(newer.client.Wait(newer.session.TryCall<Answer>(Make<Ask>(0, "bob"))).code(), Code::kFailedPrecondition);
}

TEST(Users, AnySceneFindsPushesToAndKicksAUser) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& simulation) {
    Watched world(simulation);
    world.server.config().several_logins_per_user = true;
    const Address moderator = world.server.AddScene("moderator", [](Scene& scene) {
      scene.OnInternal([&scene](Caller, const Note&) {
        const Users users = scene.Users();
        EXPECT_TRUE(users.IsOnline("ada"));
        EXPECT_FALSE(users.IsOnline("bob"));
        EXPECT_EQ(users.Find("ada"), Session());
        EXPECT_EQ(users.Send("bob", Push{}).code(), Code::kNotFound);
        EXPECT_FALSE(users.Kick("bob"));
        EXPECT_TRUE(users.Send("ada", Make<Push>(5)));
        EXPECT_TRUE(users.Kick("ada", 1001, "banned"));
      });
    });
    world.Start([](Scene& scene) {
      TrustTokens(scene);
      scene.OnConnect([&scene](Session session) { EXPECT_EQ(scene.Users().Find("ada"), session); });
      scene.OnDisconnect([&scene](Session session, const Status&) { EXPECT_NE(scene.Users().Find("ada"), session); });
    });
    Player phone(simulation);
    Player desktop(simulation);
    phone.Join({.token = "ada"});
    desktop.Join({.token = "ada"});
    moderator.Send(Note{});
    simulation.RunUntil([&] { return phone.ended && desktop.ended; });
    for (const Player* player : {&phone, &desktop}) {
      EXPECT_THAT(player->pushes, ElementsAre(5));
      EXPECT_EQ(player->ended->message, "banned");
    }
  });
}

TEST(Login, AServerDoesNotStartIfOnlySomeOfItsGatesAuthenticate) {
  Simulation simulation;
  Watched world(simulation);
  world.AddGate("back door");
  EXPECT_THAT([&] { world.Start(TrustTokens); }, ::testing::ThrowsMessage<StartupError>(HasSubstr("'back door'")));
}

TEST(Login, TheTextOfAHooksFailedCallGoesToTheLogAndNotToTheClient) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    scene.OnInternal([](Caller, const Ask&) -> Result<Answer> { return RpcError(Code::kDataLoss, "table 7 is torn"); });
    scene.OnAuthenticate([&scene](const LoginAttempt&) -> FlowTask<UserId> {
      co_return (co_await scene.Find("gate").Call<Answer>(Ask{})).text();
    });
  });
  const Status refusal = Player(simulation).Join({});
  EXPECT_EQ(refusal.code, Code::kDataLoss);
  EXPECT_THAT(refusal.message, ::testing::Not(HasSubstr("torn")));
  EXPECT_EQ(simulation.CountLogged("table 7 is torn"), 1);
}

}  // namespace
}  // namespace troupe::test
