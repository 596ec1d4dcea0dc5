// Transfers, and the seams that a store uses.
#include "entity/game/game.h"

namespace entitytest {
namespace {

using testing::ElementsAre;

TEST(Transfer, E1_StreamsFromAClientAndOtherScenesSurviveAHundredTransfers) {
  ForEachSeed(2, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim, sim.Seed() % 2 == 0);
    town.Wander(100);
    town.Open().CheckStreamsThroughTransfers("tcp://127.0.0.1:7777", 100);
  });
}

enum class Mishap : uint8_t { kClientDrops, kTargetCloses, kSourceCloses, kLost, kLate, kSecondTransfer, kCount };

// Moves Ann from east to west, and strikes once, when the transfer reaches `point`.
class Ordeal {
 public:
  Ordeal(Simulation& sim, bool stored, std::string point, Mishap mishap)
      : sim_(sim), town_(sim, stored), point_(std::move(point)), mishap_(mishap) {
    town_.end_abandoned = true;
    town_.Watch([this](const std::string& reached) { return Strike(reached); });
    town_.Open();
    ann_.emplace(sim, "ann");
  }

  void Run() {
    ASSERT_EQ(ann_->Enter(east_ = town_.AddressOf("east")), Code::kOk);
    ASSERT_TRUE(ann_->Ask(MakeSpend(30)));
    west_ = town_.AddressOf("west");
    armed_ = true;
    town_.In("gate", [this]() -> FlowTask<> {
      id_.Send(MakeSlowStep("gate", 1, 100));
      co_await Delay(50ms);
    });
    town_.With(id_, [this](Entity entity) { entity.Transfer(west_); });
    Strike("asked");
    town_.Start("gate", [this]() -> FlowTask<> {
      id_.Send(MakeStep("gate", 2));
      co_return;
    });
    sim_.RunFor(60s);
    ASSERT_FALSE(armed_) << "the transfer never came to that point";
    Check();
    town_.server.reset();
  }

 private:
  Fate Strike(const std::string& reached) {
    if (reached != point_ || !std::exchange(armed_, false)) return Fate::kOnTime;
    sim_.After({}, [this] {
      if (mishap_ == Mishap::kClientDrops) ann_->machine().Cut();
      if (mishap_ == Mishap::kTargetCloses) Close(west_);
      if (mishap_ == Mishap::kSourceCloses) Close(east_);
      if (mishap_ == Mishap::kSecondTransfer) AskAgain();
    });
    if (mishap_ == Mishap::kLate) return Fate::kLate;
    return mishap_ == Mishap::kLost ? Fate::kLost : Fate::kOnTime;
  }

  void Close(Address scene) {
    town_.Start("gate", [scene]() -> FlowTask<> {
      CurrentScene().Close(scene);
      co_return;
    });
  }

  void AskAgain() {
    town_.Start("east", [this]() -> FlowTask<> {
      const Go go = MakeGo(town_.AddressOf("north"));
      EXPECT_FALSE(Entities::Of(CurrentScene()).Find(id_).Transfer(Address(go.scene())));
      EXPECT_TRUE(co_await id_.TryCall<Place>(go));
    });
  }

  void Check() {
    if (mishap_ == Mishap::kClientDrops) EXPECT_THAT(town_.live[id_], testing::IsEmpty()) << "an orphan";
    const Result<Place> place = town_.Ask(id_, Where());
    const bool ended_with_target = mishap_ == Mishap::kTargetCloses && town_.Count("west arrive") == 1;
    if (!town_.stored && (mishap_ == Mishap::kClientDrops || ended_with_target)) {
      EXPECT_EQ(place.code(), Code::kEntityGone);
    } else {
      ASSERT_TRUE(place) << place.error().what();
      EXPECT_EQ(place->gold(), 70);
      EXPECT_THAT(town_.live[id_], ElementsAre(place->scene()));
    }
    if (mishap_ == Mishap::kClientDrops || ended_with_target) return;
    EXPECT_EQ(ann_->Ask(Where())->scene(), place->scene());
    EXPECT_EQ(town_.heard["gate"], UpTo(2));
    EXPECT_EQ(place->scene() == "east", mishap_ != Mishap::kSecondTransfer && town_.Count("east failed") == 1);
    EXPECT_EQ(place->scene() == "north", mishap_ == Mishap::kSecondTransfer);
  }

  Simulation& sim_;
  Town town_;
  const std::string point_;
  const Mishap mishap_;
  const EntityId id_ = town_.hero.Id("ann");
  std::optional<Player> ann_;
  Address east_;
  Address west_;
  bool armed_ = false;
};

class E2 : public testing::TestWithParam<const char*> {};

TEST_P(E2, NoMishapAtThisPhaseLeavesTwoCopiesOrAnOrphan) {
  for (const bool stored : {true, false}) {
    for (int mishap = 0; mishap < static_cast<int>(Mishap::kCount) && (stored || !NeedsStore(GetParam())); ++mishap) {
      SCOPED_TRACE(fmt::format("stored: {}, mishap: {}", stored, mishap));
      ForEachSeed(2, [&](Simulation& sim) { Ordeal(sim, stored, GetParam(), static_cast<Mishap>(mishap)).Run(); });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Transfer, E2, testing::ValuesIn(kPhases), NameOfPhase);

TEST(Transfer, ItWaitsForTheRunningHandlerAndCancelsTheFlows) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  town.Start("gate", [&]() -> FlowTask<> { co_await id.Call<Place>(MakeSpend(40, 1000)); });
  sim.RunFor(100ms);
  town.With(id, [&](Entity entity) {
    entity.After(3s, [](Entity) { ADD_FAILURE() << "a timer outlived the stay"; });
    EXPECT_TRUE(entity.Transfer(town.AddressOf("west")));
    EXPECT_EQ(entity.Transfer(town.AddressOf("north")).code(), Code::kTransferring);
  });
  const Place place = town.Ask(id, Peek()).value();
  EXPECT_EQ(place.scene(), "west");
  EXPECT_EQ(place.gold(), 60);
  sim.RunFor(5s);
}

TEST(Transfer, ADungeonThatClosesBehindItsPlayersLosesNoneOfTheirMessages) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim);
    Address dungeon;
    town.Open().In("east", [&]() -> FlowTask<> {
      dungeon = CurrentScene().AddSubScene("dungeon", [&](Scene& scene) { town.SetUpZone(scene); });
      co_return;
    });
    Player ann(sim, "ann");
    ASSERT_EQ(ann.Enter(dungeon), Code::kOk);
    bool stop = false;
    std::map<std::string, int64_t> sent;
    ann.Start(Stream<Session>, std::ref(sim), ann.session, "ann", &stop, &sent["ann"]);
    town.Start("west", [&] { return Stream(sim, town.hero.Id("ann"), "west", &stop, &sent["west"]); });
    sim.RunFor(sim.Between(100ms, 300ms));
    town.With(town.hero.Id("ann"), [&](Entity entity) {
      entity.Transfer(town.AddressOf("east"));
      CurrentScene().Close();
    });
    sim.RunFor(1s);
    stop = true;
    sim.RunFor(2s);
    EXPECT_FALSE(dungeon);
    EXPECT_EQ(ann.Ask(Where())->scene(), "east");
    for (const auto& [sender, count] : sent) EXPECT_EQ(town.heard[sender], UpTo(count)) << sender;
  });
}

TEST(Transfer, ALateAnswerFromTheDirectoryDoesNotAbandonThePlayer) {
  Simulation sim;
  Town town(sim, true);
  town.end_abandoned = true;
  town.Watch([first = true](const std::string& phase) mutable {
    return phase == "HandOver done" && std::exchange(first, false) ? Fate::kLate : Fate::kOnTime;
  });
  town.Open();
  Player ann(sim, "ann");
  ann.Enter(town.AddressOf("east"));
  ann.session.Send(MakeGo(town.AddressOf("west")));
  EXPECT_EQ(ann.Ask(Where())->scene(), "west");
  sim.RunFor(1min);
  EXPECT_EQ(town.Count("abandoned"), 0U);
}

TEST(Transfer, ASourceThatLosesTheDirectoryAtTheCommitHandsOverItsPlayerOnceItHearsFromTheTarget) {
  for (const bool target_is_heard : {true, false}) {
    Simulation sim;
    bool cut_off = false;
    Town town(sim, true);
    town.end_abandoned = true;
    town.Watch([&, once = true](const std::string& phase) mutable {
      if (phase == "HandOver done" && std::exchange(once, false)) cut_off = true;
      const bool lost = phase.starts_with("HandOver") || (phase == "Landing" && !target_is_heard);
      return cut_off && lost && CurrentScene().Name() == "east" ? Fate::kLost : Fate::kOnTime;
    });
    town.Open();
    Player ann(sim, "ann");
    ann.Enter(town.AddressOf("east"));
    ann.session.Send(MakeGo(town.AddressOf("west")));
    sim.RunFor(1min);
    EXPECT_EQ(town.Count("west attach"), target_is_heard ? 1U : 0U);
    cut_off = false;
    EXPECT_EQ(ann.Ask(Where())->scene(), "west");
    EXPECT_EQ(town.Count("abandoned"), 0U);
  }
}

TEST(Transfer, ARefusalLeavesItWhereItWasWithItsSession) {
  Simulation sim;
  Town town(sim);
  town.Open();
  Player ann(sim, "ann");
  ann.Enter(town.AddressOf("east"));
  for (const auto& [target, code] : {std::pair(town.AddressOf("gate"), "UNIMPLEMENTED"), {Address(), "NOT_FOUND"}}) {
    town.log.clear();
    ann.session.Send(MakeGo(target));
    EXPECT_EQ(ann.Ask(Where())->scene(), "east");
    EXPECT_THAT(town.log, ElementsAre("east detach MOVED", "east leave transferred", "east arrive returned",
                                      "east attach", std::string("east failed ") + code));
  }
}

TEST(Transfer, AnEntityLargerThanAFrameStaysWhole) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  const std::string large(Config().limits.frame_bytes, 'x');
  town.With(id, [&](Entity entity) {
    (*entity.Edit<Tally>().mutable_last())[large] = 1;
    entity.Transfer(town.AddressOf("west"));
  });
  sim.RunFor(1s);
  EXPECT_EQ(town.log.back(), "east failed RESOURCE_EXHAUSTED");
  bool whole = false;
  town.With(id, [&](Entity entity) { whole = entity.Find<Tally>()->last().contains(large); });
  EXPECT_TRUE(whole);
}

TEST(Transfer, AHandlerThatNeverEndsFailsItAndDoesNotHoldUpAShutdownsSave) {
  Simulation sim;
  Town town(sim, true);
  const EntityId id = town.Open().Ensure("ann", "east");
  town.In("gate", [&]() -> FlowTask<> {
    id.Send(MakeSlowStep("gate", 1, 3'600'000));
    co_await Delay(1s);
  });
  town.With(id, [&](Entity entity) { entity.Transfer(town.AddressOf("west")); });
  sim.RunFor(21s);
  EXPECT_EQ(town.log.back(), "east failed DEADLINE_EXCEEDED");
  town.server->Stop();
  EXPECT_TRUE(town.vault.rows[id].snapshot.has_value());
  EXPECT_EQ(town.vault.rows[id].entry.owner, Address());
}

TEST(Transfer, DestroyOverridesOneThatHasNotBegun) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  town.With(id, [&](Entity entity) {
    EXPECT_TRUE(entity.Transfer(town.AddressOf("west")));
    EXPECT_TRUE(entity.Destroy());
  });
  EXPECT_EQ(town.WhereIs(id), "ENTITY_GONE");
  EXPECT_EQ(town.Count("west"), 0U);
}

TEST(Keeper, UnknownComponentsSurviveAndADamagedOneIsAnErrorNotAFreshEntity) {
  Simulation sim;
  Town town(sim, true);
  const EntityId id = town.Open().Ensure("ann", "east");
  const auto unload = [&] {
    town.With(id, [](Entity entity) { Keeper::Unload(entity); });
    sim.RunFor(1s);
  };
  unload();
  EntitySnapshot& stored = *town.vault.rows[id].snapshot;
  stored.add_components()->set_type("next.version.Mount");
  town.Ensure("ann", "east");
  town.Ask(id, MakeGo(town.AddressOf("west"))).value();
  sim.RunFor(1s);
  unload();
  ASSERT_EQ(stored.components_size(), 2);
  EXPECT_EQ(stored.components(1).type(), "next.version.Mount");
  stored.mutable_components(0)->set_body("\xff");
  EXPECT_EQ(town.WhereIs(id), "DATA_LOSS");
  EXPECT_EQ(Player(sim, "ann").Enter(), Code::kDataLoss);
}

TEST(Keeper, AnEntityWhoseSaveFailsStaysLoaded) {
  Simulation sim;
  Town town(sim, true);
  const EntityId id = town.Open().Ensure("ann", "east");
  town.vault.down = true;
  town.With(id, [](Entity entity) { Keeper::Unload(entity); });
  EXPECT_EQ(town.WhereIs(id), "east");
  EXPECT_EQ(town.log.back(), "east arrive returned");
  town.vault.down = false;
}

TEST(Keeper, AFencedCopyIsDroppedUnsavedAndItsSessionFollowsTheEntity) {
  Simulation sim;
  Town town(sim, true);
  const EntityId id = town.Open().Ensure("ann", "east");
  town.With(id, [](Entity entity) { Keeper::Unload(entity); });
  sim.RunFor(1s);
  Player ann(sim, "ann");
  ann.Enter(town.AddressOf("east"));
  ASSERT_EQ(ann.Ask(MakeSpend(30))->gold(), 70);
  town.may_be_stale = [](const std::string& scene) { return scene == "east"; };
  town.vault.rows[id].entry = {Address(), 50};
  town.Ensure("ann", "west");
  ann.session.Send(MakeGo(town.AddressOf("north")));
  const Place place = ann.Ask(Where()).value();
  EXPECT_EQ(place.scene(), "west");
  EXPECT_EQ(place.gold(), 100);
  EXPECT_THAT(town.live[id], ElementsAre("west"));
}

}  // namespace
}  // namespace entitytest
