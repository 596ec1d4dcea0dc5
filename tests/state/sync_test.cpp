#include "stage.h"
#include "support/test_server.h"

namespace troupe::test {
namespace {

uint32_t CodeOf(const std::function<void()>& work) {
  try {
    work();
    return Code::kOk;
  } catch (const RpcError& error) {
    return error.code();
  }
}

TEST(Collection, KeysArePerTypeAndMistakesAreTypedErrors) {
  Collection state("room");
  EXPECT_EQ(state.Name(), "room");
  state.Add<Unit>(1).set_health(5);
  state.Add<Coin>(1).set_worth(7);
  state.Add<Coin>().set_worth(9);
  EXPECT_EQ(state.Get<Unit>(1).health(), 5);
  EXPECT_EQ(state.Get<Coin>().worth(), 9);
  EXPECT_EQ(state.Count<Coin>(), 2);
  EXPECT_EQ(state.Find<Unit>(2), nullptr);
  EXPECT_EQ(CodeOf([&] { state.Add<Unit>(1); }), Code::kAlreadyExists);
  EXPECT_EQ(CodeOf([&] { state.Edit<Unit>(2); }), Code::kNotFound);
  EXPECT_EQ(state.Get<Unit>(1).health(), 5);

  int worth = 0;
  for (const auto& [key, coin] : state.All<Coin>()) {
    EXPECT_TRUE(state.Remove<Coin>(key));
    worth += coin.worth();
  }
  EXPECT_EQ(worth, 16);
  EXPECT_FALSE(state.Remove<Coin>(1));
  EXPECT_EQ(state.Size(), 1);

  state.Add<Left>();
  EXPECT_EQ(state.Find<Right>(), nullptr);
  EXPECT_THROW(state.Add<Right>(1), FlowMisuse);
  EXPECT_THROW(Collection("room", {.window_updates = 0}), std::invalid_argument);
}

TEST(Sync, AViewerGetsASnapshotAndThenEachChange) {
  Simulation sim;
  Stage stage(sim);
  Collection& state = stage.state;
  stage.Do([&] { state.Add<Unit>(1).set_health(10); });
  Onlooker ann(stage, "ann");
  ann.Listen();
  EXPECT_THAT(ann.Heard(), ElementsAre("+1=10"));

  stage.Do([&] {
    state.Edit<Unit>(1).set_health(0);
    state.Add<Unit>(2).set_health(20);
  });
  EXPECT_THAT(ann.Heard(), ElementsAre("1:10>0", "+2=20"));
  stage.Do([&] {
    state.Remove<Unit>(2);
    state.Add<Unit>(2).set_health(21);
    state.Add<Unit>(3);
    state.Remove<Unit>(3);
  });
  EXPECT_THAT(ann.Heard(), ElementsAre("-2=20", "+2=21"));

  const uint64_t updates = ann.room.Updates();
  stage.Do([&] { state.Edit<Unit>(2).set_health(21); });
  sim.RunFor(5s);
  EXPECT_EQ(ann.room.Updates(), updates) << "nothing differed";

  stage.Do([&] { state.RemoveViewer(stage.sessions["ann"]); });
  EXPECT_THAT(ann.Heard(), ElementsAre("-1=0", "-2=21"));
  EXPECT_FALSE(ann.room.IsSynced());
}

TEST(Sync, OnlyItsAudienceIsSentAnObject) {
  Simulation sim;
  Stage stage(sim);
  Collection& state = stage.state;
  Onlooker ann(stage, "ann");
  Onlooker bob(stage, "bob");
  UserId favourite = "bob";
  stage.Do([&] {
    state.Add<Unit>(1, Audience::Owner(stage.sessions["ann"])).set_note("of the session");
    state.Add<Unit>(2, Audience::Owner("ann")).set_note("of the user");
    state.Add<Unit>(3, Audience::Rule([&](Session viewer) { return viewer.User() == favourite; }));
  });
  EXPECT_EQ(ann.room.Size(), 2);
  EXPECT_NE(bob.room.Find<Unit>(3), nullptr);
  EXPECT_THAT(ann.tape, testing::HasSubstr("of the"));
  EXPECT_THAT(bob.tape, testing::Not(testing::HasSubstr("of the")));

  stage.Do([&] {
    favourite = "ann";
    state.Reconsider();
  });
  EXPECT_EQ(ann.room.Size(), 3);
  EXPECT_EQ(bob.room.Size(), 0);

  Onlooker ann_again(stage, "ann");
  EXPECT_EQ(ann_again.room.Find<Unit>(1), nullptr);
  EXPECT_NE(ann_again.room.Find<Unit>(2), nullptr);
  stage.Do([&] { state.SetAudience<Unit>(2, Audience::Owner("bob")); });
  EXPECT_EQ(ann_again.room.Find<Unit>(2), nullptr);
  EXPECT_NE(bob.room.Find<Unit>(2), nullptr);
}

TEST(Sync, AViewerThatLogsInLaterGetsWhatItsUserMaySee) {
  Simulation sim;
  Stage stage(sim);
  Onlooker stranger(stage, "");
  stage.Do([&] {
    stage.state.Add<Unit>(1, Audience::Owner("ann"));
    stage.state.Add<Unit>(2, Audience::Rule([](Session viewer) { return viewer.User() == "ann"; }));
    stage.state.Add<Unit>(3, Audience::Owner("bob"));
  });
  EXPECT_EQ(stranger.room.Size(), 0);

  const Session session = stage.sessions[""];
  stage.Do([&] { session.Run([session] { return session.LogIn("ann"); }).value(); });
  EXPECT_EQ(stranger.room.Size(), 2);
  EXPECT_EQ(stranger.room.Find<Unit>(3), nullptr);
}

TEST(Sync, ARuleMayFlushAnotherCollection) {
  Simulation sim;
  Stage stage(sim);
  Onlooker ann(stage, "ann");
  Collection other("other");
  stage.Do([&] {
    other.Add<Unit>(1);
    other.AddViewer(stage.sessions["ann"]);
    stage.state.Add<Unit>(1).set_health(1);
  });
  stage.Do([&] { other.Flush(); });
  stage.Do([&] {
    stage.state.Edit<Unit>(1).set_health(2);
    other.Edit<Unit>(1).set_health(7);
    stage.state.Add<Unit>(2, Audience::Rule([&](Session) { return other.Flush() == 1; }));
  });
  EXPECT_EQ(ContentsOf<Unit>(ann.room), ContentsOf<Unit>(stage.state));
  ann.client.Wait([&]() -> FlowTask<> {
    EXPECT_EQ(ContentsOf<Unit>(Replica::Of(ann.session, "other")), ContentsOf<Unit>(other));
    co_return;
  });
  stage.Do([&] { other.RemoveViewer(stage.sessions["ann"]); });
}

TEST(Sync, ARuleThatThrowsOrEditsHidesItsObjectOnly) {
  Simulation sim;
  sim.ExpectError("may not change its Collection");
  Stage stage(sim);
  Onlooker ann(stage, "ann");
  stage.Do([&] {
    stage.state.Add<Unit>(1, Audience::Rule([&](Session) { return !stage.state.Remove<Unit>(2); }));
    stage.state.Add<Unit>(2);
  });
  EXPECT_EQ(ann.room.Find<Unit>(1), nullptr);
  EXPECT_NE(ann.room.Find<Unit>(2), nullptr);
}

TEST(Sync, ASnapshotMayBeLargerThanAFrameAndThanTheOutboundLimit) {
  Config config;
  config.limits.frame_bytes = 1024;
  config.limits.outbound_bytes = config.limits.resume_bytes = 64 << 10;
  Simulation sim;
  Stage stage(sim, {.window_bytes = 16 << 10}, config);
  stage.Do([&] {
    stage.state.Add<Unit>().set_blob(std::string(300'000, 'b'));
    for (int key = 1; key < 500; ++key) stage.state.Add<Unit>(key).set_health(key);
  });
  stage.tick = [&] { stage.state.Edit<Unit>(1).set_health(stage.state.Get<Unit>(1).health() + 1); };
  Onlooker ann(stage, "ann", {}, config);
  EXPECT_EQ(ann.room.Size(), 500) << "it appears all at once";
  stage.Do([] {});
  EXPECT_EQ(ContentsOf<Unit>(ann.room), ContentsOf<Unit>(stage.state));
}

class AbsentViewer : public testing::TestWithParam<bool> {};

TEST_P(AbsentViewer, GetsTheNewestStateAndNoBacklog) {
  Simulation sim;
  Stage stage(sim, {.window_updates = 6});
  stage.Do([&] {
    for (int key = 0; key < 3; ++key) stage.state.Add<Unit>(key).set_note("unchanged");
  });
  Onlooker absent(stage, "absent");
  Onlooker present(stage, "present");
  absent.tape.clear();
  absent.Listen();
  absent.Heard();
  const bool dropped = GetParam();
  if (dropped) {
    absent.Drop(stage);
  } else {
    absent.client.machine().Pause(21s);
  }
  int health = 0;
  stage.tick = [&] { stage.state.Edit<Unit>(0).set_health(++health); };
  sim.RunFor(20s);
  stage.Do([&] { stage.state.Remove<Unit>(1); });
  absent.client.machine().SetOnline(true);
  sim.RunFor(20s);

  EXPECT_GE(present.room.Updates(), 400);
  EXPECT_LE(absent.room.Updates(), dropped ? 1 + 1 : 1 + 6 + 1);
  EXPECT_EQ(ContentsOf<Unit>(absent.room), ContentsOf<Unit>(stage.state));
  EXPECT_EQ(absent.tape.find("unchanged"), absent.tape.rfind("unchanged")) << "only the changed Unit is sent again";
  EXPECT_THAT(absent.Heard(), testing::Contains("-1=0"));
}

INSTANTIATE_TEST_SUITE_P(SlowOrDropped, AbsentViewer, testing::Bool());

TEST(Sync, UnlikeAGamesCallItsCheckDoesNotCloseAViewerThatResumesWithABurst) {
  for (const bool game_calls : {false, true}) {
    Simulation sim;
    Stage stage(sim, {}, {.limits = {.frames_per_second = 100, .frame_burst = 100}});
    Onlooker ann(stage, "ann");
    ann.Drop(stage);
    stage.Do([&] {
      const Session session = stage.sessions["ann"];
      EXPECT_TRUE(session.IsDropped());
      stage.state.Add<Unit>();
      if (game_calls) session.Run([session]() -> FlowTask<> { (void)co_await session.TryCall<Coin>(Coin(), {1min}); });
    });
    for (int i = 0; i < 500; ++i) ASSERT_TRUE(ann.session.Send(Coin()));
    ann.client.machine().SetOnline(true);
    sim.RunFor(20s);
    EXPECT_EQ(ann.ended.value_or(Code::kOk), game_calls ? Code::kResourceExhausted : Code::kOk);
    EXPECT_EQ(stage.coins == 500, !game_calls);
    EXPECT_EQ(ann.room.Size(), game_calls ? 0 : 1);
  }
}

TEST(Sync, ACollectionWithNoTickAsksForEachFlush) {
  Simulation sim;
  Stage stage(sim);
  Onlooker ann(stage, "ann");
  Collection other("other", {.window_updates = 2});
  Replica replica;
  ann.client.Wait([&]() -> FlowTask<> {
    replica = Replica::Of(ann.session, "other");
    co_return;
  });
  stage.Do([&] {
    other.OnNeedsFlush([&other, &scene = CurrentScene()] {
      scene.Run([&other]() -> FlowTask<> {
        co_await NextFrame();
        other.Flush();
      });
    });
    other.Add<Coin>();
    other.AddViewer(stage.sessions["ann"]);
  });
  EXPECT_TRUE(replica.IsSynced());
  ann.client.machine().Pause(5s);
  for (int worth = 1; worth <= 5; ++worth) stage.Do([&] { other.Edit<Coin>().set_worth(worth); });
  EXPECT_FALSE(other.NeedsFlush());
  sim.RunFor(6s);
  EXPECT_EQ(replica.Find<Coin>()->worth(), 5);
  EXPECT_EQ(ann.room.Size(), 0) << "each name has its own copy";
}

TEST(Sync, TheNextCollectionOfANameReplacesTheLast) {
  Simulation sim;
  Stage stage(sim);
  Onlooker ann(stage, "ann");
  stage.Do([&] { stage.state.Add<Unit>(1).set_health(1); });
  ann.Listen();
  std::optional<Collection> next(std::in_place, "room");
  next->Add<Unit>(1).set_health(50);
  stage.Do([&] { next->AddViewer(stage.sessions["ann"]); });
  stage.Do([&] { next->Flush(); });
  stage.Do([&] { stage.state.Edit<Unit>(1).set_health(2); });
  stage.Do([&] { stage.state.RemoveViewer(stage.sessions["ann"]); });
  EXPECT_THAT(ann.Heard(), ElementsAre("+1=1", "-1=1", "+1=50"));
  stage.Do([&] { next.reset(); });
  EXPECT_THAT(ann.Heard(), ElementsAre("-1=50"));
}

TEST(Sync, ForgetEmptiesTheReplicaUntilTheNextCollection) {
  Simulation sim;
  Stage stage(sim);
  Onlooker ann(stage, "ann");
  ann.room.OnAdd<Coin>([&](ObjectKey, const Coin&) { ann.room.Forget(); });
  ann.Listen();
  stage.Do([&] {
    stage.state.Add<Coin>();
    stage.state.Add<Unit>(1);
  });
  stage.Do([&] { stage.state.Remove<Coin>(); });
  EXPECT_THAT(ann.Heard(), ElementsAre("+1=0", "-1=0"));
  stage.Do([&] {
    stage.state.RemoveViewer(stage.sessions["ann"]);
    stage.state.AddViewer(stage.sessions["ann"]);
  });
  EXPECT_THAT(ann.Heard(), ElementsAre("+1=0"));
}

TEST(Sync, ABotCountsUpdatesAndAClientWithNoReceiverIsNoViewer) {
  Simulation sim;
  Stage stage(sim, {.window_updates = 4});
  Onlooker bot(stage, "bot", {.count_only = true});
  SimClient deaf(sim);
  deaf.Wait(Connect(stage.server.Urls()[0], {.token = "deaf"}));
  int calls = 0;
  bot.room.OnUpdate([&] { ++calls; });
  for (int key = 0; key < 10; ++key) stage.Do([&] { stage.state.Add<Unit>(key); });
  EXPECT_EQ(calls, 10);
  EXPECT_EQ(bot.room.Updates(), 11);
  EXPECT_EQ(bot.room.Bytes(), bot.tape.size());
  EXPECT_EQ(bot.room.Size(), 0);
  stage.Do([&] {
    EXPECT_TRUE(stage.state.HasViewer(stage.sessions["bot"]));
    EXPECT_FALSE(stage.state.HasViewer(stage.sessions["deaf"]));
    EXPECT_TRUE(stage.sessions["deaf"].IsOpen());
  });
}

TEST(Sync, AClientLeavesAServerThatSendsTooMuchAndKeepsWhatItHad) {
  Simulation sim;
  Stage stage(sim);
  Onlooker ann(stage, "ann", {.most_bytes = 1000});
  stage.Do([&] { stage.state.Add<Coin>().set_worth(3); });
  stage.Do([&] { stage.state.Add<Unit>().set_blob(std::string(900, 'b')); });
  EXPECT_EQ(ann.ended, Code::kResourceExhausted);
  EXPECT_EQ(ann.room.Find<Coin>()->worth(), 3);
  EXPECT_EQ(CodeOf([&] { ann.client.Wait(ann.room.Synced()); }), Code::kUnavailable);
}

TEST(Sync, OneFieldOfOneObjectAmongAThousandTakesUnder32BytesOnTheSocket) {
  TestServer server;
  server.Start([](Scene& scene) {
    auto& state = scene.Emplace<Collection>("room");
    for (ObjectKey key = 1; key <= 1000; ++key) {
      Everything& object = state.Add<Everything>(UINT64_MAX - key);
      object.set_a_string("a name that stays as it is");
      object.set_a_float(1);
    }
    scene.OnConnect([&state](Session session) { state.AddViewer(session); });
    scene.On([&state](Session, const Unit& unit) { state.Edit<Everything>(UINT64_MAX - 1000).set_a_double(unit.x()); });
    scene.OnTick([&state](double) { state.Flush(); });
  });
  WireClient client = server.Join();
  wire::StateOpened opened;
  opened.set_stream(1);
  client.Send(ResponseFrame(client.Read(kRequest).call, opened));
  while (client.Read(kMessage).As<wire::StateUpdate>().more()) {
  }
  Unit unit;
  unit.set_x(0.1F);
  client.Send(MessageFrame(unit));
  const WireFrame frame = client.Read(kMessage);
  EXPECT_LT(8 + frame.body.size(), 32) << "the head and the type take 8";

  wire::StateChanges changes;
  ASSERT_TRUE(changes.ParseFromString(frame.As<wire::StateUpdate>().part()));
  Everything patch;
  ASSERT_TRUE(patch.ParseFromString(changes.objects().at(0).fields()));
  EXPECT_EQ(patch.a_double(), 0.1F);
  Sync(client);
}

}  // namespace
}  // namespace troupe::test
