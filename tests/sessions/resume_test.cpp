#include <numeric>

#include "sessions/world.h"

namespace troupe::test {
namespace {

std::vector<int> Counting(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Both ends learn that the link is gone, and no new one can be made.
void GoOffline(Watched& world, Player& player) {
  player.client.machine().Cut();
  world.simulation.RunUntil([&] { return world.seen.size() > 1 && player.session.IsDropped(); });
  player.client.machine().SetOnline(false);
}

// Both sides stream numbered messages and make calls while links are cut, by chance on any write and on purpose.
TEST(Resume, RandomCutsDuringTwoWayTrafficLeaveNoGapDuplicateOrSwap) {
  constexpr int kMessages = 60;
  uint64_t resumes = 0;
  ForEachSeed(1000, [&](Simulation& simulation) {
    Watched world(simulation);
    world.server.config().network_threads = simulation.Between(1, 3);
    world.server.config().call_timeout = 10min;
    world.server.config().limits.resume_grace = 5min;
    const auto pause = [&] { return Delay(simulation.Between(0ms, 80ms)); };
    const auto padding = [&] { return std::string(simulation.Chance(0.05) ? 40'000 : 10, 'x'); };
    std::vector<int> notes;
    std::vector<int> asked;
    bool server_done = false;
    world.Start([&](Scene& scene) {
      auto& everyone = scene.Emplace<Group>();
      scene.On([&](Session, const Note& note) { notes.push_back(note.n()); });
      scene.On([&](Session session, const Buy&) {
        everyone.Add(session);
        session.Run([&, session]() -> FlowTask<> {
          for (int n = 0; n < kMessages; ++n) {
            const auto push = Make<Push>(n, padding());
            n % 2 == 0 ? session.Send(push) : everyone.Broadcast(push);
            if (n % 10 == 0) EXPECT_EQ((co_await session.Call<Answer>(Make<Ask>(n / 10))).n(), n / 10);
            co_await pause();
          }
          server_done = true;
        });
      });
    });
    Player player(simulation, world.server.config());
    player.client.On([&](Session, const Ask& ask) { return Make<Answer>(asked.emplace_back(ask.n())); });
    ASSERT_EQ(player.Join({.resume = true}).code, Code::kOk);

    Faults faults = kSlowness;
    faults.disconnect = 0.05;
    simulation.SetFaults(faults);
    player.client.Wait([&]() -> FlowTask<> {
      player.session.Send(Buy{});
      for (int n = 0; n < kMessages; ++n) {
        player.session.Send(Make<Note>(n, padding()));
        if (simulation.Chance(0.03)) player.client.machine().Cut();
        if (simulation.Chance(0.01)) player.client.machine().Wedge();
        if (simulation.Chance(0.02)) player.session.Reconnect();
        if (n % 10 == 0) EXPECT_EQ((co_await player.session.Call<EchoReply>(Make<Echo>(n))).n(), n);
        co_await pause();
      }
    });
    simulation.RunUntil([&] { return server_done || player.ended; });
    player.Echo(0);
    EXPECT_EQ(notes, Counting(kMessages));
    EXPECT_EQ(player.pushes, Counting(kMessages));
    EXPECT_EQ(asked, Counting(kMessages / 10));
    EXPECT_FALSE(player.ended);
    resumes += std::ranges::count(world.seen, "resume");
    simulation.SetFaults({});
  });
  EXPECT_GT(resumes, 0U);
}

TEST(Resume, L1TheFirstDropsTimerDoesNothingAfterAResume) {
  Simulation simulation;
  Watched world(simulation);
  world.Start();
  Player player(simulation);
  player.Join({.resume = true});
  const Session before = world.latest;
  player.client.machine().Cut();
  EXPECT_EQ(player.Echo(1), 1);
  simulation.RunFor(5min);
  EXPECT_EQ(player.Echo(2), 2);
  EXPECT_EQ(world.latest, before);
  player.session.Close();
  simulation.RunFor(1s);
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop", "resume", "left OK"));
}

TEST(Resume, L2ItSucceedsAtOnceWhileTheOldLinkIsWedged) {
  Simulation simulation;
  Watched world(simulation);
  world.server.config().listen = {kUrl, "kcp://127.0.0.1:7778"};
  world.Start();
  Player player(simulation);
  player.Join({.resume = true});
  player.client.machine().Wedge();
  const Duration before = simulation.Elapsed();
  ASSERT_TRUE(player.session.Reconnect("kcp://127.0.0.1:7778"));
  EXPECT_EQ(player.Echo(1), 1);
  EXPECT_LT(simulation.Elapsed() - before, 100ms);
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop", "resume"));
}

TEST(Resume, DeadlinesRunOnAndTheSessionEndsWithTheGracePeriod) {
  Simulation simulation;
  Watched world(simulation);
  world.Start();
  Player player(simulation);
  player.Join({.resume = true});
  GoOffline(world, player);
  EXPECT_EQ(player.client.Wait(player.session.TryCall<EchoReply>(Echo{})).code(), Code::kDeadlineExceeded);
  EXPECT_TRUE(player.session.IsDropped());
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop"));
  simulation.RunFor(51s);
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop", "left SESSION_GONE"));
  ASSERT_TRUE(player.ended);
  EXPECT_EQ(player.ended->code, Code::kSessionGone);
}

TEST(Resume, AClientThatMissedMoreThanIsKeptIsToldThatTheSessionIsGone) {
  Simulation simulation;
  Watched world(simulation);
  world.server.config().limits.resume_bytes = 10'000;
  world.Start([](Scene& scene) {
    scene.OnDrop([](Session session) {
      for (int n = 0; n < 20; ++n) session.Send(Make<Push>(n, std::string(1000, 'x')));
    });
  });
  Player player(simulation);
  player.Join({.resume = true});
  GoOffline(world, player);
  simulation.RunFor(1s);
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop", "left SESSION_GONE"));
  player.client.machine().SetOnline(true);
  simulation.RunUntil([&] { return player.ended.has_value(); });
  EXPECT_LT(simulation.Elapsed(), 20s);
  EXPECT_EQ(player.ended->code, Code::kSessionGone);
  EXPECT_THAT(player.pushes, IsEmpty());
}

TEST(Resume, AClientKickedWhileAwayGetsWhatItMissedAndTheReason) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    scene.OnDrop([](Session session) {
      session.Send(Make<Push>(7));
      session.Kick(1001, "match over");
    });
  });
  Player player(simulation);
  player.Join({.resume = true});
  GoOffline(world, player);
  simulation.RunFor(5s);
  player.client.machine().SetOnline(true);
  simulation.RunUntil([&] { return player.ended.has_value(); });
  EXPECT_THAT(player.pushes, ElementsAre(7));
  EXPECT_EQ(player.ended->message, "match over");
  EXPECT_THAT(world.seen, ElementsAre("connect ", "drop", "left 1001"));
}

TEST(Resume, AFullServerTakesBackItsOwnAfterAMassCutAndNobodyElse) {
  constexpr size_t kPlayers = 200;
  Simulation simulation;
  Watched world(simulation);
  world.server.config().limits.connections = kPlayers;
  world.Start();
  std::deque<Player> players;
  for (size_t i = 0; i < kPlayers; ++i) players.emplace_back(simulation).Join({.resume = true});
  simulation.Cut();
  simulation.RunFor(20ms);
  EXPECT_LT(std::ranges::count(world.seen, "resume"), kPlayers / 2) << "they come back spread over time";
  EXPECT_EQ(Player(simulation).Join({}).code, Code::kResourceExhausted);
  for (Player& player : players) EXPECT_EQ(player.Echo(1), 1);
  EXPECT_EQ(std::ranges::count(world.seen, "resume"), kPlayers);
}

TEST(Resume, ASessionThatDidNotAskOrWasNotGrantedEndsWithItsLink) {
  for (const bool asks : {false, true}) {
    Simulation simulation;
    Watched world(simulation);
    if (asks) world.server.config().limits.resume_grace = 0s;
    world.Start();
    Player player(simulation);
    player.Join({.resume = asks});
    EXPECT_EQ(player.session.Reconnect().code(), Code::kFailedPrecondition);
    player.client.machine().Cut();
    simulation.RunFor(1s);
    EXPECT_THAT(world.seen, ElementsAre("connect ", "left UNAVAILABLE"));
    EXPECT_TRUE(player.ended);
  }
}

TEST(Resume, AnAttemptThatTimesOutDoesNotEndTheSession) {
  Simulation simulation;
  Watched world(simulation);
  world.Start();
  Player player(simulation);
  player.Join({.resume = true});
  simulation.Pause(15s);
  player.session.Reconnect();
  simulation.RunFor(20s);
  EXPECT_EQ(player.Echo(1), 1);
}

TEST(Resume, UnreliableMessagesAreNotKeptForAClientThatIsAway) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) {
    scene.OnDrop([](Session session) {
      session.SendUnreliable(Make<Push>(1));
      session.Send(Make<Push>(2));
    });
  });
  Player player(simulation);
  player.Join({.resume = true});
  GoOffline(world, player);
  simulation.RunFor(1s);
  player.client.machine().SetOnline(true);
  player.Echo(1);
  EXPECT_THAT(player.pushes, ElementsAre(2));
}

TEST(Resume, ThoseWhoKeepTheMostPayWhenTheBudgetIsSpent) {
  Simulation simulation;
  Watched world(simulation);
  world.server.config().limits.outbound_total_bytes = 1 << 20;
  world.server.config().limits.outbound_bytes = 1 << 20;
  world.server.config().network_threads = 1;
  world.Start([](Scene& scene) {
    scene.OnDrop([](Session session) {
      for (int n = 0; n < std::stoi(session.Token()); ++n) session.Send(Make<Push>(n, std::string(10'000, 'x')));
    });
  });
  Player greedy(simulation);
  Player modest(simulation);
  greedy.Join({.token = "100", .resume = true});
  modest.Join({.token = "20", .resume = true});
  for (Player* player : {&greedy, &modest}) {
    GoOffline(world, *player);
    simulation.RunFor(1s);
  }
  for (Player* player : {&greedy, &modest}) player->client.machine().SetOnline(true);
  simulation.RunFor(20s);
  EXPECT_EQ(modest.pushes, Counting(20));
  ASSERT_TRUE(greedy.ended);
  EXPECT_EQ(greedy.ended->code, Code::kSessionGone);
}

TEST(Resume, DropAndResumeHooksWaitForTheConnectHooksAndStayFewUnderAFlood) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([&](Scene& scene) {
    scene.OnConnect([&](Session) -> FlowTask<> {
      co_await Delay(5s);
      world.seen.emplace_back("loaded");
    });
  });
  Player player(simulation);
  int resumes = 0;
  player.client.scene().OnResume([&](Session session) {
    if (++resumes < 14) session.Reconnect();
  });
  player.Join({.resume = true});
  player.session.Reconnect();
  simulation.RunFor(900ms);
  EXPECT_EQ(resumes, 11);
  simulation.RunFor(20s);
  EXPECT_EQ(resumes, 14);
  ASSERT_GE(world.seen.size(), 4U);
  EXPECT_LT(world.seen.size(), 12U);
  EXPECT_EQ(world.seen[1], "loaded");
  for (size_t i = 2; i < world.seen.size(); ++i) EXPECT_EQ(world.seen[i], i % 2 == 0 ? "drop" : "resume");
  EXPECT_EQ(world.seen.back(), "resume");
}

TEST(Resume, AKickThatCrossesALinksEndStillArrives) {
  ForEachSeed(50, {.faults = {.delay = 20ms}}, [](Simulation& simulation) {
    Watched world(simulation);
    world.Start([](Scene& scene) { scene.On([](Session session, const Note&) { session.Kick(1001); }); });
    Player player(simulation);
    player.Join({.resume = true});
    player.session.Send(Note{});
    simulation.RunFor(simulation.Between(0ms, 30ms));
    player.session.Reconnect();
    simulation.RunUntil([&] { return player.ended.has_value(); });
    EXPECT_EQ(player.ended->code, 1001U);
  });
}

TEST(Clock, AClientKnowsTheRoundTripAndTheServersTime) {
  ForEachSeed(20, {.faults = {.delay = 40ms}}, [](Simulation& simulation) {
    Watched world(simulation);
    world.Start([](Scene& scene) {
      scene.OnAuthenticate([](const LoginAttempt&) -> FlowTask<UserId> {
        co_await Delay(3s);
        co_return "ada";
      });
    });
    Player player(simulation);
    player.Join({});
    simulation.RunFor(1min);
    EXPECT_GT(player.session.RoundTrip(), 0ms);
    EXPECT_LT(player.session.RoundTrip(), 90ms);
    EXPECT_LT(std::chrono::abs(player.session.ServerNow() - simulation.Now()), 25ms);
  });
}

}  // namespace
}  // namespace troupe::test
