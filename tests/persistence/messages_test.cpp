// Durable messages, one case at a time.
#include <spdlog/fmt/fmt.h>

#include "fixture.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Persistent, APostedKeyCountsOnceAndNoTransactionCanUseItUp) {
  Start();
  AnnDoes([](Transaction&) {}, "order-1");
  std::vector<bool> sent;
  for (const char* key : {"order-1", "order-1", "order-2"}) {
    world.Wait([&]() -> FlowTask<> {
      sent.push_back(co_await world.persistence.Post(world.Hero("ann"), MakeParcel(5, key), key));
    });
  }
  world.RunUntilDelivered();
  EXPECT_THAT(sent, ElementsAre(true, false, true));
  EXPECT_THAT(world.StoredPurse("ann").received(), ElementsAre("order-1", "order-2"));
}

TEST_F(Persistent, AGiftCostsTwoCommitsAndABacklogFewAndInOrder) {
  Start();
  uint64_t before = world.database.Transactions();
  AnnPays("bob", 1);
  simulation.RunFor(50ms);
  EXPECT_EQ(world.StoredPurse("bob").gold(), kFirstGold + 1);
  EXPECT_EQ(world.database.Transactions(), before + 2);

  before = world.database.Transactions();
  std::vector<std::string> notes = {"gift"};
  AnnDoes([&](Transaction& tx) {
    for (int i = 0; i < 96; ++i) Pay(tx, world.Hero("bob"), 1, notes.emplace_back(std::to_string(i)));
  });
  world.RunUntilDelivered();
  EXPECT_THAT(world.StoredPurse("bob").received(), testing::ElementsAreArray(notes));
  EXPECT_EQ(world.database.Transactions(), before + 4);
}

TEST_F(Persistent, AMessageWaitsForAReceiverThatDoesNotExistYet) {
  Start();
  AnnPays("cy", 5);
  simulation.RunFor(5min);
  EXPECT_FALSE(world.Stored("cy"));
  EXPECT_LT(world.Inbox().at(0).value.misses(), 12U);
  world.Create({"cy"});
  simulation.RunFor(1s);
  EXPECT_EQ(world.StoredPurse("cy").gold(), kFirstGold + 5);
}

TEST_F(Persistent, AnAuditFindsTheGoldThatLeftARecordInTheInbox) {
  Start();
  AnnPays("cy", 5);
  int64_t kept = 0;
  int64_t waiting = 0;
  const auto audit = [&]() -> FlowTask<> {
    kept = ComponentOf<Purse>((co_await world.persistence.Records("hero").Load("ann")).value).gold();
    const Page<DurableMessage> page = co_await world.persistence.Inbox().List({});
    for (const auto& record : page.records) waiting += BodyOf<Parcel>(record.value).value_or(Parcel()).gold();
  };
  EXPECT_EQ(world.Wait(audit), Code::kOk);
  EXPECT_EQ(kept, kFirstGold - 5);
  EXPECT_EQ(waiting, 5);
}

TEST_F(Persistent, AMessageWhoseHandlerFailsIsKeptDoesNotSpinAndHoldsUpNoOther) {
  Start();
  simulation.ExpectError("no room");
  int tries = 0;
  world.on_parcel = [&](Transaction&, const Parcel& parcel) {
    if (parcel.note() != "bad") return;
    ++tries;
    throw std::runtime_error("no room");
  };
  AnnDoes([&](Transaction& tx) {
    for (const char* note : {"first", "bad", "last"}) Pay(tx, world.Hero("bob"), 1, note);
  });
  simulation.RunFor(5min);
  EXPECT_THAT(world.StoredPurse("bob").received(), ElementsAre("first", "last"));
  EXPECT_THAT(tries, testing::AllOf(testing::Ge(8), testing::Le(11)));
  EXPECT_EQ(world.Inbox().at(0).value.last_error(), "no room");
  world.on_parcel = {};
  simulation.RunFor(5min);
  EXPECT_THAT(world.StoredPurse("bob").received(), ElementsAre("first", "last", "bad"));
}

TEST_F(Persistent, MessagesKeepTheirOrderAmongPagesOfOnesThatFail) {
  Start();
  simulation.ExpectError("no room");
  world.on_parcel = [](Transaction&, const Parcel& parcel) {
    if (parcel.note() == "bad") throw std::runtime_error("no room");
  };
  constexpr uint64_t kOrderOfBad = 1000;
  const auto insert = [&](uint64_t order, const std::string& note, uint32_t failures) {
    DurableMessage message;
    message.set_to("hero/bob");
    message.set_type("persistence_test.Parcel");
    message.set_body(MakeParcel(0, note).SerializeAsString());
    message.set_failures(failures);
    world.database.Query("INSERT INTO troupe_records VALUES ($1, $2, 1, 0, $3, $4)",
                         {kInboxTable, Blob{fmt::format("8:hero/bob:{:016x}{:016x}", order, 0)}, Blob{},
                          Blob{message.SerializeAsString()}});
  };
  for (uint64_t i = 0; i < 70; ++i) insert(kOrderOfBad + i, "bad", 20);
  const auto wake = [&] {
    world.Wait([&]() -> FlowTask<> { co_await world.Hero("bob").Call<CheckInbox>(CheckInbox()); });
  };
  wake();
  simulation.RunFor(5s);

  // At each moment of a walk through the pages, one message arrives with an earlier order and one with a later.
  std::vector<std::string> notes;
  for (uint64_t round = 0; round < 8; ++round) {
    wake();
    simulation.RunFor(StorageFaults().delay * static_cast<int>(round) / 2);
    insert(round, notes.emplace_back(fmt::format("first {}", round)), 0);
    insert(kOrderOfBad + 100 + round, notes.emplace_back(fmt::format("second {}", round)), 0);
    wake();
    simulation.RunFor(200ms);
  }
  EXPECT_THAT(world.StoredPurse("bob").received(), testing::ElementsAreArray(notes));
  EXPECT_EQ(world.Inbox().size(), 70U);
}

TEST_F(Persistent, AMessageThatCouldNeverBeDeliveredOrPutOffIsRefused) {
  Start();
  EXPECT_EQ(AnnPays(std::string(257, 'k'), 5), Code::kInvalidArgument);
  EXPECT_EQ(AnnPays("bob", 5, std::string(kMostRecordBytes - 200, 'x')), Code::kInvalidArgument);
  EXPECT_EQ(world.LivePurse("ann").gold(), kFirstGold);
}

TEST_F(Persistent, ADamagedMessageOrKeyIsSetAsideAndHoldsUpNoOther) {
  world.config.key_lifetime = 1min;
  Start();
  simulation.ExpectError("does not parse, and has been moved");
  const auto damage_first = [this](const char* table) {
    world.database.Query(
        "UPDATE troupe_records SET data = $2 WHERE tbl = $1 AND key = (SELECT min(key) FROM troupe_records WHERE tbl = "
        "$1)",
        {table, Blob{"\x0a\x7f"}});
  };
  const auto post = [this](const char* note) {
    world.Wait([&]() -> FlowTask<> { co_await world.persistence.Post(world.Hero("cy"), MakeParcel(1, note), note); });
  };
  for (const char* note : {"1", "2", "3"}) post(note);
  damage_first(kInboxTable);
  damage_first(kUsedKeysTable);
  simulation.RunFor(70s);
  EXPECT_THAT(world.database.All<UsedKey>(kUsedKeysTable), IsEmpty());
  EXPECT_GT(world.Inbox().at(0).value.misses(), 0U) << "the sweep has not reached it";

  damage_first(kInboxTable);
  world.Create({"cy"});
  simulation.RunFor(1s);
  EXPECT_THAT(world.StoredPurse("cy").received(), ElementsAre("3"));
  EXPECT_EQ(world.database.Query("SELECT key FROM troupe_records WHERE tbl = 'troupe.inbox.damaged'").rows.size(), 2U);
}

}  // namespace
}  // namespace troupe
