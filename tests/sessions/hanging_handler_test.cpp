#include "sessions/world.h"

namespace troupe::test {
namespace {

TEST(Wake, AHandlerThatSleepsDoesNotMakeItsSceneDeaf) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) { scene.On([](Session, const Buy&) { return Delay(5s); }); });
  Player player(simulation);
  player.Join({});
  player.session.Send(Buy{});
  simulation.RunFor(100ms);
  EXPECT_EQ(player.Echo(1), 1);
  EXPECT_LT(simulation.Elapsed(), 200ms);
}

TEST(Shutdown, AHandlerThatHangsIsNamedAndItsPlayerIsStillSaved) {
  Simulation simulation;
  Watched world(simulation);
  world.Start([](Scene& scene) { scene.On([](Session, const Buy&) { return Never(); }); });
  Player player(simulation);
  player.Join({});
  player.session.Send(Buy{});
  player.Echo(1);
  simulation.ExpectError("fixture.Buy");
  EXPECT_EQ(world.server.Stop(), 1);
  EXPECT_THAT(world.seen, ElementsAre("connect ", "left UNAVAILABLE"));
}

}  // namespace
}  // namespace troupe::test
