// Entities within one Scene, their sessions, and events.
#include "entity/game/game.h"

namespace entitytest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Entity, AStaleHandleFailsAndNeverReachesANewerEntityOfTheSameId) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Ensure("ann", "east");
  Entity old;
  town.With(id, [&](Entity entity) { (old = entity).Destroy(); });
  sim.RunFor(1s);
  town.Ensure("ann", "east");
  town.With(id, [&](Entity newer) {
    EXPECT_FALSE(old);
    EXPECT_EQ(old.Id(), id);
    EXPECT_NE(old.Key(), newer.Key());
    EXPECT_TRUE(old.Is(town.hero));
    EXPECT_FALSE(newer.Is(town.pet));
    EXPECT_EQ(old.Find<Purse>(), nullptr);
    EXPECT_EQ(old.Destroy().code(), Code::kEntityGone);
    EXPECT_EQ(old.Run([] { return Never(); }).code(), Code::kEntityGone);
    EXPECT_THROW(old.Edit<Purse>(), RpcError);
  });
  EXPECT_THAT(town.log, ElementsAre("east create", "east arrive created", "east leave destroyed", "east destroy",
                                    "east create", "east arrive created"));
}

TEST(Entity, MessagesTravelAndOtherComponentsStayBehind) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  town.With(id, [&](Entity entity) {
    EXPECT_THROW(entity.Get<std::string>(), FlowMisuse);
    entity.Add<std::string>("mud");
    EXPECT_EQ(entity.Get<std::string>(), "mud");
    const uint64_t revision = Keeper::Revision(entity);
    EXPECT_TRUE(entity.Get<Tally>().last().empty());
    EXPECT_EQ(Keeper::Revision(entity), revision);
    entity.Edit<Purse>().set_gold(7);
    EXPECT_GT(Keeper::Revision(entity), revision);
    entity.Transfer(town.AddressOf("west"));
  });
  EXPECT_EQ(town.Ask(id, Where())->gold(), 7);
  town.With(id, [](Entity entity) { EXPECT_EQ(entity.Find<std::string>(), nullptr); });
}

TEST(Entity, FlowsTimersAndUpdatesEndWithIt) {
  Simulation sim;
  Town town(sim);
  int beats = 0;
  int updates = 0;
  town.more = [&](KindSetup& kind) { kind.OnUpdate([&](Entity, double) { ++updates; }); };
  const EntityId id = town.Open().Create("east");
  town.With(id, [&](Entity entity) {
    entity.Every(100ms, [&](Entity) { ++beats; });
    entity.After(1050ms, [](Entity self) { self.Destroy(); });
    entity.After(2s, [](Entity) { ADD_FAILURE() << "a timer outlived its entity"; });
    entity.Run([&town, entity] {
      return Finally(Never(), [&town, entity]() -> FlowTask<> {
        co_await Delay(200ms);
        town.log.push_back("cleaned " + std::to_string(entity.Get<Purse>().gold()));
      });
    });
  });
  sim.RunFor(5s);
  EXPECT_EQ(beats, 10);
  EXPECT_NEAR(updates, 250, 5);
  EXPECT_THAT(town.log,
              ElementsAre("east create", "east arrive created", "cleaned 100", "east leave destroyed", "east destroy"));
}

TEST(Entity, ChildrenTravelAndEndWithTheirParent) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  EntityId cat;
  town.With(id, [&](Entity entity) {
    town.log.clear();
    cat = entity.AddChild(town.pet, [](Entity child) { child.Edit<Purse>().set_gold(3); }).Id();
    const Entity dog = entity.AddChild(town.pet);
    EXPECT_EQ(dog.Transfer(town.AddressOf("west")).code(), Code::kInvalidArgument);
    dog.Destroy();
    entity.Transfer(town.AddressOf("west"));
  });
  sim.RunFor(1s);
  town.With(id, [&](Entity entity) {
    ASSERT_EQ(entity.Children().size(), 1U);
    const Entity child = entity.Children()[0];
    EXPECT_EQ(child.Id(), cat);
    EXPECT_EQ(child.Get<Purse>().gold(), 3);
    EXPECT_EQ(child.Parent(), entity);
    entity.Destroy();
  });
  sim.RunFor(1s);
  EXPECT_THAT(town.log,
              ElementsAre("east pet arrive created", "east pet arrive created", "east pet leave destroyed",
                          "east pet destroy", "east pet leave transferred", "east leave transferred",
                          "west arrive transferred", "west pet arrive transferred", "west pet leave destroyed",
                          "west pet destroy", "west leave destroyed", "west destroy"));
}

TEST(Entity, AChildIsDestroyedOnlyAfterTheHandlerThatMayBeUsingIt) {
  Simulation sim;
  Town town(sim);
  const EntityId id = town.Open().Create("east");
  town.Start("gate", [&]() -> FlowTask<> { co_await id.Call<Place>(MakeSpend(1, 1000)); });
  sim.RunFor(100ms);
  town.With(id, [&](Entity entity) {
    entity.AddChild(town.pet).Destroy();
    EXPECT_THAT(entity.Children(), IsEmpty());
  });
  sim.RunFor(500ms);
  EXPECT_EQ(town.Count("pet destroy"), 0U);
  sim.RunFor(1s);
  EXPECT_EQ(town.Count("pet destroy"), 1U);
}

TEST(Entity, AHookThatThrowsIsLoggedAndTheRestRun) {
  Simulation sim;
  sim.ExpectError("OnArrive threw: out of mana");
  Town town(sim);
  town.more = [&](KindSetup& kind) {
    kind.OnArrive([](Entity, Arrival) { throw std::runtime_error("out of mana"); });
    kind.OnArrive([](Entity entity, Arrival) { entity.Edit<Purse>().set_gold(5); });
  };
  EXPECT_EQ(town.Ask(town.Open().Create("east"), Where())->gold(), 5);
}

TEST(Entity, MisuseIsNamed) {
  EXPECT_THROW(EntityKind("a/b"), FlowMisuse);
  Simulation sim;
  Town town(sim, true);
  town.Open().In("east", [&]() -> FlowTask<> {
    Entities& entities = Entities::Of(CurrentScene());
    EXPECT_THROW(entities.Create(EntityKind("ghost")), FlowMisuse);
    EXPECT_THROW(entities.Create(town.hero), FlowMisuse);
    EXPECT_THROW(entities.Host(town.hero), FlowMisuse);
    const EntityKind laned("laned", [](KindSetup& kind) { kind.On([](Entity, Session, const Where&) {}, Lane("x")); });
    EXPECT_THROW(entities.Host(laned), StartupError);
    co_return;
  });
}

TEST(Sessions, AClientReachesItsEntityAndFollowsIt) {
  Simulation sim;
  Town town(sim);
  town.end_abandoned = true;
  town.Open();
  Player ann(sim, "ann");
  ASSERT_EQ(ann.Enter(town.AddressOf("east")), Code::kOk);
  EXPECT_EQ(ann.Ask(MakeGo(town.AddressOf("west")))->scene(), "east");
  EXPECT_EQ(ann.Ask(Where())->scene(), "west");
  ann.session.Close();
  sim.RunFor(1s);
  EXPECT_THAT(town.log, ElementsAre("east create", "east arrive created", "east attach", "east detach MOVED",
                                    "east leave transferred", "west arrive transferred", "west attach",
                                    "west detach OK", "west abandoned", "west leave destroyed", "west destroy"));
}

TEST(Sessions, ANewLoginTakesOverAtAnyMomentOfATransfer) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim, sim.Chance(0.5));
    town.end_abandoned = true;
    town.Open();
    Player first(sim, "ann");
    ASSERT_EQ(first.Enter(town.AddressOf("east")), Code::kOk);
    ASSERT_TRUE(first.Ask(MakeSpend(30)));
    town.Start("gate", [&]() -> FlowTask<> {
      co_await Delay(sim.Between(0ms, 120ms));
      town.hero.Id("ann").Send(MakeGo(town.AddressOf("west")));
    });
    Player second(sim, "ann");
    sim.RunFor(30s);
    const Result<Place> place = second.Ask(Where());
    ASSERT_TRUE(place) << place.error().what();
    EXPECT_EQ(place->scene(), "west");
    EXPECT_EQ(place->gold(), 70);
    EXPECT_EQ(town.Count("attach"), town.Count("detach") + 1);
    EXPECT_EQ(town.Count("abandoned"), 0U);
  });
}

TEST(Sessions, DestroyingAnEntityEndsTheBindingAndNotTheConnection) {
  Simulation sim;
  Town town(sim);
  town.Open();
  Player ann(sim, "ann");
  ann.Enter();
  ann.session.Send(Die());
  EXPECT_THAT(ann.Ask(Where()).code(), testing::AnyOf(Code::kEntityGone, Code::kNotBound));
  EXPECT_EQ(ann.Enter(), Code::kOk);
  EXPECT_TRUE(ann.Ask(Where()));
  EXPECT_EQ(town.Count("create"), 4U);  // Each is also an "arrive created".
}

TEST(Sessions, AnEntityThatNoSessionReachesIsAbandoned) {
  Simulation sim;
  Town town(sim);
  town.end_abandoned = true;
  const EntityId id = town.Open().Ensure("ann", "east");
  sim.RunFor(9s);
  EXPECT_EQ(town.WhereIs(id), "east");
  sim.RunFor(2s);
  EXPECT_EQ(town.WhereIs(id), "ENTITY_GONE");
}

TEST(Sessions, ADroppedLinkIsReportedAndDetachesNothing) {
  Simulation sim;
  Town town(sim);
  town.more = [&](KindSetup& kind) {
    kind.OnDrop([&](Entity, Session) { town.log.emplace_back("drop"); });
    kind.OnResume([&](Entity, Session) { town.log.emplace_back("resume"); });
  };
  town.Open();
  Player ann(sim, "ann", "tcp://127.0.0.1:7777", true);
  ann.Enter();
  town.log.clear();
  ann.machine().Cut();
  EXPECT_TRUE(ann.Ask(Where()));
  EXPECT_THAT(town.log, ElementsAre("drop", "resume"));
}

struct Died {
  int who;
};

TEST(Events, ListenersHearTheirTypeInOrderAndMayComeAndGoMeanwhile) {
  Events events;
  std::vector<std::string> heard;
  Events::Listener second;
  Events::Listener first = events.Listen<Died>([&](const Died& died) {
    heard.push_back("first " + std::to_string(died.who));
    second = {};
    events.On<Died>([&](const Died& later) { heard.push_back("late " + std::to_string(later.who)); });
    first = {};
  });
  second = events.Listen<Died>([&](const Died&) { heard.emplace_back("second"); });
  events.On<int>([&](int) { heard.emplace_back("int"); });
  events.Emit(Died{1});
  events.Emit(Died{2});
  EXPECT_THAT(heard, ElementsAre("first 1", "late 2"));
}

TEST(Events, NextGivesTheWantedOneOrTimesOut) {
  Simulation sim;
  Town town(sim);
  town.Open().In("east", [&]() -> FlowTask<> {
    Events& events = Events::Of(CurrentScene());
    Spawn([&]() -> FlowTask<> {
      co_await Delay(1s);
      for (const int who : {1, 2, 3}) events.Emit(Died{who});
    });
    EXPECT_EQ((co_await events.Next<Died>(5s, [](const Died& died) { return died.who > 1; }))->who, 2);
    EXPECT_FALSE((co_await events.Next<Died>(5s)).has_value());
  });
  EXPECT_NEAR(ToSeconds(sim.Elapsed()), 6, 0.1);
}

}  // namespace
}  // namespace entitytest
