// What runs, and what callers learn, while a Client or a Scene goes.
#include "sessions/world.h"

namespace troupe::test {
namespace {

TEST(Closing, AClientRunsNoHandlerHookOrFlowInItsDestructor) {
  ForEachSeed(10, [](Simulation& simulation) {
    Watched world(simulation);
    world.Start();
    std::optional<Player> ada(std::in_place, simulation);
    ada->Join({});
    std::vector<std::string> ran;
    std::vector<Completer<int>> completers;
    const auto wait = [&](const char* name) -> FlowTask<> {
      co_await FromCallback<int>([&](const Completer<int>& completer) { completers.push_back(completer); });
      ran.emplace_back(name);
    };
    Scene& scene = ada->client.scene();
    ada->client.On([&](Session, const Note&) { ran.emplace_back("handler"); });
    scene.OnDisconnect([&](Session, const Status&) { ran.emplace_back("hook"); });
    scene.Run(wait, "flow");
    scene.Run([&] { return NonCancelable(wait("shielded flow")); });
    simulation.RunFor(1s);
    ASSERT_EQ(completers.size(), 2);

    for (const Completer<int>& completer : completers) completer.Complete(1);
    world.latest.Send(Note{});
    world.latest.Kick();
    ada.reset();
    EXPECT_THAT(ran, IsEmpty());
  });
}

TEST(Closing, OnlyTheScenesOwnRefusalSaysThatTheRequestDidNotRun) {
  Simulation simulation;
  Watched world(simulation);
  const Address leaving = world.server.AddScene("leaving", [](Scene& scene) {
    scene.OnInternal([&scene](Caller, const Note&) {
      scene.Background([] { return Delay(3s); });
      scene.Close();
    });
  });
  const Address relay = world.server.AddScene("relay", [leaving](Scene& scene) {
    scene.OnInternal([leaving](Caller, const Ask& ask) { return leaving.Call<Answer>(ask); });
  });
  std::vector<RpcError> errors;
  world.Start([&](Scene& scene) {
    scene.On([&](Session, const Ask& ask) -> FlowTask<Answer> {
      leaving.Send(Note{});
      co_await Delay(1s);
      for (const Address to : {leaving, relay}) errors.push_back((co_await to.TryCall<Answer>(ask)).error());
      throw RpcError(errors.front());
    });
  });
  Player ada(simulation);
  ada.Join({});
  errors.push_back(ada.client.Wait(ada.session.TryCall<Answer>(Ask{})).error());

  ASSERT_EQ(errors.size(), 3);
  for (const RpcError& error : errors) EXPECT_EQ(error.code(), Code::kUnavailable);
  EXPECT_EQ(errors[0].cause(), Status::Cause::kSceneClosing);
  EXPECT_EQ(errors[1].message(), errors[0].message());
  EXPECT_EQ(errors[1].cause(), Status::Cause::kOther);
  EXPECT_EQ(errors[2].cause(), Status::Cause::kOther);
}

}  // namespace
}  // namespace troupe::test
