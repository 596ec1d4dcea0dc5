// Loading, saving and transactions, one case at a time.
#include <troupe/entity/snapshot.pb.h>

#include "fixture.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

FlowTask<> Walk(const Entity& hero) {
  hero.Edit<Steps>().set_count(hero.Get<Steps>().count() + 1);
  return CompletedTask();
}

TEST_F(Persistent, AChangeIsSavedWithinTheIntervalAndAnUnchangedEntityIsNot) {
  Start();
  const uint64_t bobs = world.Stored("bob").version;
  for (int steps = 1; steps <= 3; ++steps) {
    world.With("ann", Walk);
    simulation.RunFor(world.config.save_interval + 100ms);
    EXPECT_EQ(StoredSteps("ann"), steps);
  }
  EXPECT_EQ(world.Stored("bob").version, bobs);
}

TEST_F(Persistent, AnIdleEntityIsUnloadedAndComesBackOnFirstUseWhereItsKindSays) {
  world.config.save_interval = 1h;
  world.keep.place = [this](const StoredEntity& stored) {
    return world.Zone(ComponentOf<Steps>(stored).count() == 1 ? "west" : "east");
  };
  Start();
  simulation.RunFor(30s);
  world.With("ann", Walk);
  simulation.RunFor(50s);
  EXPECT_THAT(world.events, ElementsAre("bob leaves east"));
  simulation.RunFor(11s);
  EXPECT_EQ(StoredSteps("ann"), 1);
  EXPECT_EQ(world.Stored("ann").owner, "");
  EXPECT_EQ(world.LivePurse("ann").gold(), kFirstGold);
  EXPECT_EQ(world.events.back(), "ann arrives in west");
  EXPECT_EQ(world.With("nobody", Walk), Code::kEntityGone);
}

TEST_F(Persistent, ATransferSavesAndTheNewOwnerWrites) {
  world.config.save_interval = 1h;
  Start();
  world.With("ann", [this](const Entity& ann) {
    ann.Transfer(world.Zone("west")).value();
    return Walk(ann);
  });
  simulation.RunFor(1s);
  EXPECT_THAT(world.events, ElementsAre("ann leaves east", "ann arrives in west"));
  EXPECT_EQ(StoredSteps("ann"), 1);
  EXPECT_EQ(AnnPays("bob", 5), Code::kOk);
  EXPECT_EQ(world.StoredPurse("ann").gold(), 95);
}

TEST_F(Persistent, ADestroyedEntityStaysGoneUntilItIsMadeAfresh) {
  Start();
  AnnPays("bob", 5);
  world.With("ann", [](const Entity& ann) {
    ann.Destroy().value();
    return CompletedTask();
  });
  simulation.RunFor(1s);
  EXPECT_FALSE(world.Stored("ann"));
  EXPECT_EQ(world.With("ann", Walk), Code::kEntityGone);
  world.Create({"ann"});
  EXPECT_EQ(world.LivePurse("ann").gold(), kFirstGold);
}

TEST_F(Persistent, ARestartAfterACrashTakesOverAtOnce) {
  Start();
  AnnPays("bob", 5);
  world.Crash();
  world.Start();
  const Duration began = simulation.Elapsed();
  EXPECT_EQ(world.LivePurse("ann").gold(), 95);
  EXPECT_LT(simulation.Elapsed() - began, 100ms);
}

TEST_F(Persistent, ARecordThatDoesNotParseIsAnErrorAndNeverANewEntity) {
  Start();
  world.Stop();
  EntitySnapshot snapshot;
  snapshot.add_components()->set_type("persistence_test.Purse");
  snapshot.mutable_components(0)->set_body("\x12\x7f");
  StoredEntity stored;
  stored.set_snapshot(snapshot.SerializeAsString());
  Overwrite("ann", stored.SerializeAsString());
  Overwrite("bob", "\x0a\x7f");
  world.Start();
  for (const char* key : {"ann", "bob"}) {
    EXPECT_EQ(world.With(key, Walk), Code::kDataLoss);
    EXPECT_EQ(world.Wait([&]() -> FlowTask<> { co_await world.Hero(key).Ensure(); }), Code::kDataLoss);
  }
  world.Stop();
  const SqlResult rows = world.database.Query("SELECT data FROM troupe_records ORDER BY key");
  EXPECT_EQ(rows.rows.at(0).at(0).String(), stored.SerializeAsString());
  EXPECT_EQ(rows.rows.at(1).at(0).String(), "\x0a\x7f");
}

// The bytes are what the first release wrote, plus a field at each level and a component that no build knows.
TEST_F(Persistent, AnEntityOfFormatOneLoadsAndKeepsWhatALaterBuildAdded) {
  Start();
  world.Stop();
  Overwrite("ann",
            "\x0a\x36\x0a\x08hero/ann\x12\x0a\x0a\x03"
            "a.B\x12\x03OLD"
            "\x12\x1e\x0a\x16persistence_test.Purse\x12\x04\x08\x2a\x78\x51"
            "\x7a\x05LATER");
  world.Start();
  world.With("ann", [this](const Entity& ann) {
    ann.Transfer(world.Zone(world.events.back().ends_with("east") ? "west" : "east")).value();
    return CompletedTask();
  });
  EXPECT_EQ(AnnPays("bob", 2), Code::kOk);
  const StoredEntity stored = world.Stored("ann").value;
  EXPECT_EQ(ComponentOf<Purse>(stored).SerializeAsString(), "\x08\x28\x78\x51");
  EXPECT_THAT(stored.SerializeAsString(), testing::AllOf(testing::HasSubstr("OLD"), testing::HasSubstr("LATER")));
}

TEST_F(Persistent, AComponentThatCouldNotBeLoadedAgainIsNotStored) {
  Start();
  EXPECT_EQ(AnnDoes([](Transaction& tx) { tx.Edit<Steps>().set_diary("\xff"); }), Code::kInvalidArgument);
  EXPECT_EQ(AnnPays("bob", 1, "\xff"), Code::kInvalidArgument);
  EXPECT_EQ(AnnPays("bob", 1), Code::kOk);
}

TEST_F(Persistent, AFailedTransactionChangesNothing) {
  Start();
  const Table<Steps> board = world.storage.AddTable<Steps>("board");
  EXPECT_EQ(AnnPays("bob", 101), kTooPoor);
  world.database.SetFull(true);
  EXPECT_EQ(AnnPays("bob", 1), Code::kResourceExhausted);
  world.database.SetFull(false);
  EXPECT_EQ(AnnDoes([&](Transaction& tx) {
              Pay(tx, world.Hero("bob"), 1, "gift");
              tx.Records().Save(board, "ann", Steps(), {.epoch = 7});
              tx.OnCommit([](const Entity&) { ADD_FAILURE() << "it did not commit"; });
            }),
            Code::kFenced);
  EXPECT_EQ(world.LivePurse("ann").gold(), kFirstGold);
  EXPECT_THAT(world.Inbox(), IsEmpty());
  EXPECT_THAT(world.events, IsEmpty());
}

TEST_F(Persistent, TransactionsSideBySideInOneHandlerBothCountAndOtherComponentsMayChange) {
  Start();
  world.With("ann", [this](Entity ann) -> FlowTask<> {
    const auto pay = [this](Transaction& tx) { Pay(tx, world.Hero("bob"), 10, "gift"); };
    co_await WhenAll(Transact(ann, pay), Transact(ann, pay), [&]() -> FlowTask<> {
      co_await WaitUntil([this] { return world.StoredPurse("ann").gold() != kFirstGold; });
      co_await Walk(ann);
    });
  });
  EXPECT_EQ(world.LivePurse("ann").gold(), 80);
  world.Stop();
  EXPECT_EQ(StoredSteps("ann"), 1);
}

TEST_F(Persistent, AChangeBesideATransactionIsKeptUnlessBothChangeOneField) {
  Start();
  const auto write_beside_a_walk = [this](const std::function<void(Steps&)>& edit) {
    world.With("ann", [&](Entity ann) -> FlowTask<> {
      co_await WhenAll(Transact(ann, [&](Transaction& tx) { edit(tx.Edit<Steps>()); }), [&] { return Walk(ann); });
    });
    world.With("ann", SaveNow);
  };
  write_beside_a_walk([](Steps& steps) { steps.set_diary("set out"); });
  EXPECT_EQ(ComponentOf<Steps>(world.Stored("ann").value).diary(), "set out");
  EXPECT_EQ(StoredSteps("ann"), 1);
  simulation.ExpectError("Steps.count of hero/ann was changed beside a transaction");
  write_beside_a_walk([](Steps& steps) { steps.set_count(50); });
  EXPECT_EQ(StoredSteps("ann"), 50);
}

TEST_F(Persistent, ALoadThatLosesTheDatabaseIsNotReportedAsAnUnknownOutcome) {
  Start();
  world.Stop();
  world.Start();
  world.database.GoOfflineAfterNextCommit();
  EXPECT_THAT(world.With("ann", Walk), testing::AnyOf(Code::kUnavailable, Code::kDeadlineExceeded));
  world.database.SetOnline(true);
  EXPECT_EQ(world.With("ann", Walk), Code::kOk);
}

TEST_F(Persistent, AnUnknownOutcomeIsSettledBeforeTheEntityDoesAnythingElse) {
  Start();
  world.database.GoOfflineAfterNextCommit();
  std::vector<int64_t> seen;
  const auto look = [&](const Entity& ann) {
    seen.push_back(ann.Get<Purse>().gold());
    return CompletedTask();
  };
  world.Begin([&]() -> FlowTask<> {
    co_await WhenAll(world.Ask("ann",
                               [&](Entity ann) -> FlowTask<> {
                                 co_await Transact(ann,
                                                   [&](Transaction& tx) { Pay(tx, world.Hero("bob"), 30, "gift"); });
                               }),
                     world.Ask("ann", look));
  });
  simulation.RunFor(5s);
  EXPECT_THAT(seen, IsEmpty());
  world.database.SetOnline(true);
  simulation.RunFor(1s);
  EXPECT_THAT(seen, ElementsAre(70));
}

TEST_F(Persistent, ARepeatedKeyGivesTheFirstReplyUntilItIsPruned) {
  world.config.key_lifetime = 1min;
  Start();
  int64_t left = 0;
  const auto buy = [&](Entity ann) -> FlowTask<> {
    const auto body = [&](Transaction& tx) {
      Pay(tx, world.Hero("bob"), 60, "price");
      return tx.Get<Purse>();
    };
    left = (co_await Transact(ann, body, {"order-1"})).gold();
  };
  EXPECT_EQ(world.With("ann", buy), Code::kOk);
  AnnPays("bob", 1);
  world.Crash();
  world.Start();
  left = 0;
  EXPECT_EQ(world.With("ann", buy), Code::kOk);
  EXPECT_EQ(left, 40);
  EXPECT_EQ(world.LivePurse("ann").gold(), 39);
  EXPECT_EQ(AnnDoes([](Transaction&) {}, "order-1"), Code::kInvalidArgument);
  simulation.RunFor(65s);
  EXPECT_THAT(world.database.All<UsedKey>(kUsedKeysTable), IsEmpty());
  EXPECT_EQ(world.With("ann", buy), kTooPoor);
}

TEST_F(Persistent, ChangesOutlastADatabaseThatIsAwayAtTheAutosaveTheUnloadAndTheStop) {
  Start();
  world.With("ann", Walk);
  world.database.SetOnline(false);
  simulation.RunFor(90s);
  world.database.SetOnline(true);
  simulation.RunFor(12s);
  EXPECT_EQ(StoredSteps("ann"), 1);

  world.With("ann", Walk);
  world.database.SetOnline(false);
  simulation.After(300ms, [this] { world.database.SetOnline(true); });
  EXPECT_EQ(world.Stop(), 0);
  EXPECT_EQ(StoredSteps("ann"), 2);
}

TEST_F(Persistent, AStopThatCouldNotSaveSaysSo) {
  Start();
  simulation.ExpectError("out of time to close");
  world.With("ann", Walk);
  world.database.SetFull(true);
  EXPECT_EQ(world.Stop(), 1);
}

TEST_F(Persistent, AStopThatLeftAnEntityUnfitToStoreSaysSo) {
  world.config.save_interval = 1h;
  Start();
  simulation.ExpectError("hero/ann was not saved");
  world.With("ann", [](const Entity& ann) {
    ann.Edit<Steps>().set_diary("\xff");
    return CompletedTask();
  });
  EXPECT_EQ(world.Stop(), 1);
}

TEST_F(Persistent, AHandlerThatIsCutOffByItsSceneClosingAloneDoesNotSpoilALaterStop) {
  Start();
  EXPECT_EQ(world.With("ann", [](Entity) -> FlowTask<> { co_await Never(); }), Code::kDeadlineExceeded);
  world.Wait([&] {
    CurrentScene().Close(world.Zone("east"));
    return CompletedTask();
  });
  simulation.RunUntil([&] { return simulation.CountLogged("cancelling what still runs in hero/ann") == 1; });
  simulation.RunFor(1s);
  EXPECT_EQ(world.Stop(), 0);
}

TEST_F(Persistent, ACopyThatWasTakenOverIsFencedAndEvicted) {
  Start();
  const std::string bobs = world.Stored("bob").value.SerializeAsString();
  AnnPays("bob", 30);
  world.RunUntilDelivered();
  Overwrite("ann", bobs);  // As a successor would, which has since unloaded it.
  world.database.Query("UPDATE troupe_records SET epoch = epoch + 2, owner = $1 WHERE key = $2", {Blob{}, Blob{"ann"}});
  EXPECT_EQ(AnnPays("bob", 1), Code::kFenced);
  EXPECT_EQ(world.LivePurse("ann").gold(), kFirstGold);
  EXPECT_EQ(world.evictions, 1);
  EXPECT_THAT(world.Inbox(), IsEmpty());
}

}  // namespace
}  // namespace troupe
