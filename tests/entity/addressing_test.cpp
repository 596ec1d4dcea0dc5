// Messages by id, and one handler at a time.
#include <google/protobuf/empty.pb.h>

#include "entity/game/game.h"

namespace entitytest {
namespace {

using testing::UnorderedElementsAre;

// Starts the calls together, and gives their codes once all have ended.
std::vector<uint32_t> CallAll(Town& town, const std::vector<std::pair<EntityId, Relay>>& calls) {
  std::vector<uint32_t> codes;
  for (const auto& call : calls) {
    town.Start("gate",
               [&]() -> FlowTask<> { codes.push_back((co_await call.first.TryCall<Place>(call.second)).code()); });
  }
  town.sim.RunUntil([&] { return codes.size() == calls.size(); });
  return codes;
}

TEST(Addressing, R2_AnEntityThatNeverWasOrIsGoneOrLacksTheHandlerGivesAPromptError) {
  ForEachSeed(6, [](Simulation& sim) {
    Town town(sim, sim.Seed() % 2 == 0);
    const EntityId ann = town.Open().Ensure("ann", "east");
    EXPECT_EQ(town.Ask(ann, Enter()).code(), Code::kUnimplemented);
    EXPECT_EQ(town.Ask(ann, MakeStep("wrong response", 1)).code(), Code::kInvalidArgument);
    EXPECT_TRUE(town.heard.empty());
    EXPECT_TRUE(town.Ask(ann, Die()));
    for (const std::string& text : {ann.Text(), std::string("hero/nobody"), std::string("hero/"), std::string(),
                                    std::string("pet#1.1"), std::string("\xff#"), "hero/" + std::string(300, 'x')}) {
      EXPECT_EQ(town.WhereIs(EntityId(text)), "ENTITY_GONE") << text;
    }
    EXPECT_EQ(town.WhereIs(EntityId("dragon/smaug")), "UNAVAILABLE");
    EXPECT_LT(sim.Elapsed(), 1s);
  });
}

TEST(Addressing, AnIdThatNoEntityCouldHaveIsRefusedAtOnce) {
  Simulation sim;
  Town town(sim);
  town.Open().In("gate", [&]() -> FlowTask<> {
    EXPECT_EQ(town.hero.Id(std::string(100'000, 'x')).Send(Where()).code(), Code::kEntityGone);
    co_return;
  });
}

TEST(Addressing, R2_AnEntityWhoseSceneHasClosedIsGone) {
  ForEachSeed(5, [](Simulation& sim) {
    Town town(sim);
    const EntityId id = town.Open().Create("east");
    EXPECT_EQ(town.WhereIs(id), "east");
    town.With(id, [](Entity) { CurrentScene().Close(); });
    EXPECT_EQ(town.WhereIs(id), "ENTITY_GONE");
    EXPECT_EQ(town.Count("east leave closed"), 1U);
    EXPECT_LT(sim.Elapsed(), 1s);
  });
}

TEST(Addressing, AStaleCacheHealsEvenIfTheSceneThatItNamesHasClosed) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim);
    const EntityId id = town.Open().Create("east");
    EXPECT_EQ(town.WhereIs(id), "east");
    town.With(id, [&](Entity entity) {
      entity.Transfer(town.AddressOf("west"));
      CurrentScene().Close();
    });
    EXPECT_EQ(town.WhereIs(id), "west");
  });
}

TEST(Addressing, R6_MessagesToAnEntityThatIsStillBeingFoundAndLoadedArriveInOrder) {
  ForEachSeed(3, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim, true);
    const EntityId id = town.Open().Ensure("ann", "east");
    town.With(id, [](Entity entity) { Keeper::Unload(entity); });
    sim.RunFor(2s);
    town.vault.loss = 0.2;
    for (const char* sender : {"gate", "west"}) {
      town.Start(sender, [&, sender]() -> FlowTask<> {
        for (const int64_t number : UpTo(1000)) {
          id.Send(MakeStep(sender, number)).value();
          if (sim.Chance(0.02)) co_await NextFrame();
        }
      });
    }
    sim.RunFor(50s);
    town.vault.loss = 0;
    EXPECT_EQ(town.heard["gate"], UpTo(1000));
    EXPECT_EQ(town.heard["west"], UpTo(1000));
    EXPECT_EQ(town.Count("arrive loaded"), 1U);
  });
}

TEST(Addressing, ManyWhoEnsureOneKeyAtOnceGetOneEntity) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim, sim.Chance(0.5));
    town.Open();
    std::vector<Address> places;
    for (const char* scene : {"east", "west", "north"}) {
      town.Start(scene, [&, scene]() -> FlowTask<> {
        const Address place = co_await town.hero.Id("ann").Ensure(town.AddressOf(scene));
        places.push_back(place);
      });
    }
    sim.RunUntil([&] { return places.size() == 3; });
    EXPECT_THAT(places, testing::Each(places[0]));
    EXPECT_EQ(town.Count("arrive"), 1U);
  });
}

TEST(Addressing, ACallKeepsItsDeadlineWhileTheEntityIsBeingFound) {
  Simulation sim;
  Town town(sim, true);
  town.Open([](Scene& scene) {
    scene.UseInternal([](const Incoming&, Next next) -> FlowTask<Result<>> {
      co_await Delay(3s);
      co_return co_await next();
    });
  });
  town.In("gate", [&]() -> FlowTask<> {
    EXPECT_EQ((co_await town.hero.Id("ann").TryCall<Place>(Where(), {.timeout = 200ms})).code(),
              Code::kDeadlineExceeded);
  });
  EXPECT_NEAR(ToSeconds(sim.Elapsed()), 0.2, 0.05);
}

TEST(Addressing, WhatWaitsIsBoundedAndTheSenderIsTold) {
  Simulation sim;
  Town town(sim);
  Config config;
  config.limits.mailbox_messages = 100;
  const EntityId id = town.Open({}, config).Create("east");
  int64_t sent = 0;
  town.In("gate", [&]() -> FlowTask<> {
    EXPECT_EQ(id.Send(MakeStep(std::string(config.limits.frame_bytes, 'x'), 0)).code(), Code::kResourceExhausted);
    while (id.Send(MakeStep("gate", sent + 1))) ++sent;
    co_return;
  });
  sim.RunFor(5s);
  EXPECT_EQ(sent, 100);
  EXPECT_EQ(town.heard["gate"], UpTo(100));
}

TEST(Addressing, AHandlersErrorAndTheCallersUserGetThrough) {
  Simulation sim;
  Town town(sim);
  town.more = [](KindSetup& kind) {
    kind.On([](Entity entity, Session, const Tally&) { return entity.Id().Call<Place>(Where()); });
    kind.OnInternal([](Entity, Caller, const Purse&) -> Place { throw RpcError(Code::kNotFound, "no such item"); });
  };
  town.Open();
  Player ann(sim, "ann");
  ann.Enter();
  EXPECT_EQ(ann.Ask(Tally())->user(), "ann");
  EXPECT_EQ(ann.Ask(Purse()).code(), Code::kUnimplemented);
  EXPECT_EQ(town.Ask(town.hero.Id("ann"), Purse()).error().message(), "no such item");
}

TEST(Turns, BuyersCannotInterleaveWhoeverTheyAre) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim);
    town.Open();
    Player ann(sim, "ann");
    ann.Enter();
    const EntityId id = town.hero.Id("ann");
    int bought = 0;
    int ended = 0;
    const auto buy = [&](auto seller) -> FlowTask<> {
      co_await Delay(sim.Between(0ms, 100ms));
      const Result<Place> place = co_await seller.template TryCall<Place>(MakeSpend(10, 20));
      bought += place ? 1 : 0;
      ++ended;
    };
    for (int round = 0; round < 6; ++round) {
      ann.Start([&] { return buy(ann.session); });
      for (const char* scene : {"gate", "east", "west"}) town.Start(scene, [&] { return buy(id); });
    }
    sim.RunUntil([&] { return ended == 24; });
    EXPECT_EQ(bought, 10);
    EXPECT_EQ(ann.Ask(Where())->gold(), 0);
  });
}

TEST(Turns, OnlyAConcurrentHandlerPassesALockThatAFlowHolds) {
  Simulation sim;
  Town town(sim);
  town.Open();
  Player ann(sim, "ann");
  ann.Enter();
  const EntityId id = town.hero.Id("ann");
  town.With(id, [](Entity entity) {
    entity.Run([entity]() -> FlowTask<> {
      const EntityLock lock = co_await entity.Lock();
      const EntityLock again = co_await entity.Lock();
      co_await Delay(5s);
      entity.Edit<Purse>().set_gold(1);
    });
  });
  EXPECT_EQ(ann.Ask(Peek())->gold(), 100);
  EXPECT_EQ(town.Ask(id, Peek())->gold(), 100);
  EXPECT_EQ(ann.Ask(Where())->gold(), 1);
}

TEST(Turns, NeitherClientsNorOtherScenesStarveEachOther) {
  Simulation sim;
  Town town(sim);
  town.Open();
  Player ann(sim, "ann");
  ann.Enter();
  for (const int64_t number : UpTo(100)) ann.session.Send(MakeSlowStep("ann", number, 20));
  town.In("gate", [&]() -> FlowTask<> {
    for (const int64_t number : UpTo(100)) town.hero.Id("ann").Send(MakeSlowStep("gate", number, 20));
    co_return;
  });
  sim.RunFor(2s);
  EXPECT_GT(town.heard["ann"].size(), 30U);
  EXPECT_GT(town.heard["gate"].size(), 30U);
}

TEST(Turns, AClientMayAskWhileItServesTheHandlersCall) {
  Simulation sim;
  Town town(sim);
  town.more = [](KindSetup& kind) {
    kind.On([](Entity, Session session, const Tally&) { return session.Call<Place>(Peek()); });
  };
  town.Open();
  Player ann(sim, "ann");
  ann.On([](Session session, const Peek&) { return session.Call<Place>(MakeSpend(1, 10)); });
  ann.Enter();
  EXPECT_EQ(ann.Ask(Tally())->gold(), 99);
}

TEST(Turns, R4_AChainThatComesBackIsLetIn) {
  ForEachSeed(10, {.faults = kSlowness}, [](Simulation& sim) {
    Town town(sim);
    town.Open();
    Player ann(sim, "ann");
    ann.Enter();
    const std::string a = "hero/ann";
    const std::string b = town.Create("west").Text();
    EXPECT_TRUE(ann.Ask(MakeRelay({a})));
    EXPECT_TRUE(ann.Ask(MakeRelay({b, a, b, a}, 5)));
    EXPECT_TRUE(ann.Ask(MakeRelay({"north", b, "gate", a})));
    EXPECT_EQ(ann.Ask(MakeRelay(std::vector<std::string>(70, a))).code(), Code::kResourceExhausted);
  });
}

TEST(Turns, ASendIsNoPartOfTheChain) {
  Simulation sim;
  Town town(sim);
  town.more = [&](KindSetup& kind) {
    kind.OnInternal([&](Entity entity, Caller, const Tally&) -> FlowTask<Place> {
      entity.Id().Send(MakeStep("self", 1));
      town.AddressOf("north").Send(MakeRelay({entity.Id().Text(), "hero/other"}));
      co_await Delay(1s);
      EXPECT_TRUE(town.heard.empty());
      EXPECT_EQ(sim.CountLogged("ENTITY_GONE"), 0U);
      co_return Place();
    });
  };
  EXPECT_TRUE(town.Ask(town.Open().Create("east"), Tally()));
  sim.RunFor(1s);
  EXPECT_EQ(town.heard["self"], UpTo(1));
  EXPECT_EQ(sim.CountLogged("ENTITY_GONE"), 1U);
}

TEST(Turns, R4_OfEntitiesThatCallEachOtherAtOnceOneGetsDeadlockAndTheRestFinish) {
  ForEachSeed(20, [](Simulation& sim) {
    Town town(sim);
    town.Open();
    const auto anywhere = [&] { return town.Create(sim.Chance(0.5) ? "east" : "west"); };
    const EntityId a = anywhere();
    const EntityId b = anywhere();
    const EntityId c = anywhere();
    EXPECT_THAT(CallAll(town, {{a, MakeRelay({b.Text()}, 50)}, {b, MakeRelay({a.Text()}, 50)}}),
                UnorderedElementsAre(Code::kOk, Code::kDeadlock));
    EXPECT_THAT(CallAll(town, {{a, MakeRelay({b.Text()}, 50)},
                               {b, MakeRelay({"north", c.Text()}, 50)},
                               {c, MakeRelay({a.Text()}, 50)}}),
                UnorderedElementsAre(Code::kOk, Code::kOk, Code::kDeadlock));
    EXPECT_LT(sim.Elapsed(), 2s);
  });
}

TEST(Turns, ACycleOfAnyLengthIsFound) {
  Simulation sim;
  Town town(sim);
  std::vector<EntityId> ring(80);
  town.Open();
  for (EntityId& id : ring) id = town.Create("east");
  std::vector<std::pair<EntityId, Relay>> calls;
  calls.reserve(ring.size());
  for (size_t i = 0; i < ring.size(); ++i)
    calls.emplace_back(ring[i], MakeRelay({ring[(i + 1) % ring.size()].Text()}, 50));
  const std::vector<uint32_t> codes = CallAll(town, calls);
  EXPECT_EQ(std::ranges::count(codes, Code::kDeadlock), 1);
  EXPECT_EQ(std::ranges::count(codes, Code::kOk), 79);
}

// Each hero of a row makes several calls to the next, so the ways back from the last are that many to a power.
TEST(Turns, AProbeIsPassedOnOnceHoweverManyWaysLeadToATurn) {
  constexpr size_t kCalls = 4;
  Simulation sim;
  std::vector<EntityId> row(7);
  size_t probes = 0;
  Town town(sim);
  town.Watch([&](const std::string& message) {
    probes += message == "Probe" ? 1 : 0;
    return Fate::kOnTime;
  });
  town.more = [&](KindSetup& kind) {
    kind.OnInternal([&](Entity, Caller, const Enter& enter) -> FlowTask<> {
      const size_t next = enter.place() + 1;
      co_await Delay(next == row.size() ? 1s : 5ms * next);
      std::vector<FlowTask<Place>> calls;
      while (calls.size() < kCalls && next != row.size()) calls.push_back(row[next].Call<Place>(Where()));
      co_await WhenAll(std::move(calls));
    });
  };
  town.Open();
  for (EntityId& id : row) id = town.Create("east");
  town.In("gate", [&]() -> FlowTask<> {
    Enter enter;
    for (; enter.place() < row.size(); enter.set_place(enter.place() + 1)) row[enter.place()].Send(enter).value();
    co_return;
  });
  sim.RunFor(140ms);  // Each call has looked once or twice.
  const size_t calls = kCalls * (row.size() - 1);
  EXPECT_GT(probes, 4 * calls);
  EXPECT_LE(probes, calls * calls);
  sim.RunFor(2s);
}

TEST(Turns, ALongWaitIsNotADeadlock) {
  Simulation sim;
  Town town(sim);
  const EntityId a = town.Open().Create("east");
  const EntityId b = town.Create("west");
  EXPECT_THAT(CallAll(town, {{b, MakeRelay({}, 5000)}, {a, MakeRelay({b.Text()}, 10)}, {a, MakeRelay({b.Text()})}}),
              testing::Each(Code::kOk));
}

TEST(Turns, R4_AnyTangleOfCallsEndsWithoutATimeout) {
  ForEachSeed(20, [](Simulation& sim) {
    Town town(sim);
    town.Open();
    std::vector<EntityId> ids;
    for (const char* scene : {"east", "east", "west", "west", "north"}) ids.push_back(town.Create(scene));
    const auto any = [&] { return ids[sim.Between(0, 4)]; };
    std::vector<std::pair<EntityId, Relay>> calls;
    while (calls.size() < 8) calls.emplace_back(any(), MakeRelay({any().Text(), any().Text()}, 10));
    town.Start("gate", [&]() -> FlowTask<> {
      co_await Delay(sim.Between(0ms, 50ms));
      town.Start("east", [&]() -> FlowTask<> {
        Entities::Of(CurrentScene()).Find(ids[0]).Transfer(town.AddressOf("north"));
        co_return;
      });
    });
    EXPECT_THAT(CallAll(town, calls), testing::Each(testing::AnyOf(Code::kOk, Code::kDeadlock)));
    sim.RunFor(1s);
    EXPECT_EQ(town.WhereIs(ids[0]), "north");
  });
}

}  // namespace
}  // namespace entitytest
