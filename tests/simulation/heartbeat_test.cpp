// The deadlines of a connection, at their default lengths.
#include <gmock/gmock.h>

#include "support.h"
#include "support/raw_peer.h"

namespace simtest {
namespace {

using test::RawPeer;

using ::testing::ElementsAre;

constexpr SimulationOptions kSplitReads{.faults = {.split = 0.5}};

auto JustAfter(Duration time) { return ::testing::AllOf(::testing::Ge(time), ::testing::Lt(time + 50ms)); }

TEST(Heartbeat, ASilentClientIsPingedAtTenSecondsAndDroppedAtThirty) {
  ForEachSeed(50, kSplitReads, [](Simulation& sim) {
    const OneScene server(sim, Echo);
    RawPeer peer(sim);
    peer.Write(RawPeer::Hello());
    EXPECT_EQ(peer.AwaitClose().code, Code::kDeadlineExceeded);
    EXPECT_THAT(peer.TimesOf(FrameKind::kPing), ElementsAre(JustAfter(10s), JustAfter(20s)));
    EXPECT_THAT(peer.TimesOf(FrameKind::kClose), ElementsAre(JustAfter(30s)));
  });
}

TEST(Heartbeat, AnyFrameCountsAsLife) {
  ForEachSeed(20, kSplitReads, [](Simulation& sim) {
    const OneScene server(sim, Echo);
    RawPeer peer(sim);
    peer.Write(RawPeer::Hello());
    sim.RunFor(29s);
    peer.Write(OutFrame({FrameKind::kMessage, TypeIdOf<Ask>()}).ToString());
    peer.AwaitClose();
    EXPECT_THAT(peer.TimesOf(FrameKind::kClose), ElementsAre(JustAfter(59s)));
  });
}

TEST(Heartbeat, NoSilenceIsCountedWhileTheServerIsNotReading) {
  ForEachSeed(20, kSplitReads, [](Simulation& sim) {
    int handled = 0;
    Config config;
    config.limits.inbound_bytes = 1000;
    const auto setup = [&](Scene& scene) {
      scene.On([&](Session, const Buy&) { return ++handled == 1 ? Delay(100s) : CompletedTask(); });
    };
    const OneScene server(sim, setup, config);
    RawPeer peer(sim);
    peer.Write(RawPeer::Hello());
    for (int i = 0; i < 500; ++i) peer.Write(OutFrame({FrameKind::kMessage, TypeIdOf<Buy>()}).ToString());
    EXPECT_EQ(peer.AwaitClose().code, Code::kDeadlineExceeded);
    EXPECT_EQ(handled, 500);
    EXPECT_NEAR(ToSeconds(sim.Elapsed()), 130, 0.1);
    EXPECT_GE(peer.TimesOf(FrameKind::kPing).size(), 11) << "or the client would find the server silent";
  });
}

TEST(Heartbeat, AServerThatWasPausedDoesNotBlameAClientThatKeptTalking) {
  ForEachSeed(50, kSplitReads, [](Simulation& sim) {
    const OneScene server(sim, Echo);
    RawPeer peer(sim);
    peer.Write(RawPeer::Hello());
    sim.RunFor(1s);
    sim.Pause(1min);
    while (sim.Elapsed() < 70s) {
      peer.Write(OutFrame({FrameKind::kPing}).ToString());
      sim.RunFor(10s);
    }
    EXPECT_FALSE(peer.ended);
    EXPECT_EQ(peer.TimesOf(FrameKind::kPong).size(), 7);
  });
}

TEST(Heartbeat, BothEndsGiveUpAWedgedLink) {
  ForEachSeed(20, [](Simulation& sim) {
    std::vector<Duration> left;
    const OneScene server(
        sim, [&](Scene& scene) { scene.OnDisconnect([&](Session, const Status&) { left.push_back(sim.Elapsed()); }); });
    Player player(sim);
    player.machine().Wedge();
    EXPECT_EQ(player.Wait(player.session.Closed()).code, Code::kDeadlineExceeded);
    EXPECT_THAT(sim.Elapsed(), JustAfter(30s));
    sim.RunFor(1s);
    EXPECT_THAT(left, ElementsAre(JustAfter(30s)));
  });
}

TEST(Hello, MustBeFinishedInTenSecondsHoweverItTrickles) {
  ForEachSeed(50, kSplitReads, [](Simulation& sim) {
    int connected = 0;
    const OneScene server(sim, [&](Scene& scene) { scene.OnConnect([&](Session) { ++connected; }); });
    RawPeer peer(sim);
    const std::string hello = RawPeer::Hello();
    for (const char byte : hello.substr(0, sim.Between(0, static_cast<int64_t>(hello.size()) - 1))) {
      sim.RunFor(1500ms);
      peer.Write({&byte, 1});
    }
    EXPECT_EQ(peer.AwaitClose().code, Code::kDeadlineExceeded);
    EXPECT_THAT(peer.TimesOf(FrameKind::kClose), ElementsAre(JustAfter(10s)));
    EXPECT_EQ(connected, 0);
  });
}

TEST(Hello, AClientGivesUpOnAServerThatDoesNotAnswerIt) {
  Simulation sim;
  const OneScene server(sim, Echo);
  SimClient client(sim);
  sim.Pause(1min);
  EXPECT_THAT([&] { client.Wait(Connect(kUrl)); }, ::testing::ThrowsMessage<RpcError>(::testing::HasSubstr("Welcome")));
  EXPECT_THAT(sim.Elapsed(), JustAfter(10s));
  sim.RunFor(1min);  // A server that is stopped while paused runs out of time.
}

}  // namespace
}  // namespace simtest
