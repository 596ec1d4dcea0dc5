#include <troupe/rooms/mail.pb.h>

#include <set>

#include "catalog.h"
#include "world.h"

namespace troupe::test {
namespace {

std::string IdOf(const Person& person) { return person.rooms.Current().value().room().id(); }

TEST(Matchmaking, M3AHundredAtOnceThroughTwoGatesFillExactlyTwentyFiveRooms) {
  ForEachSeed(2, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim);
    game.script.acts["create"] = game.script.acts["join"] = [&](Room&, auto) { return Delay(sim.Between(0s, 1s)); };
    game.Start();
    std::deque<Person> people;
    EXPECT_EQ(
        Rush(sim, game.server.Urls(), people, 100, [](RoomClient rooms) { return rooms.JoinOrCreate("table"); })[0],
        100);
    EXPECT_EQ(game.script.Count("create"), 25);
    EXPECT_EQ(game.script.most_players, 4);
  });
}

TEST(Matchmaking, OneCreatorsBadOptionsDoNotFailThoseWhoWereSentToItsRoom) {
  ForEachSeed(4, [](Simulation& sim) {
    Game game(sim);
    game.script.acts["create"] = [&](Room&, auto) -> FlowTask<> {
      co_await Delay(100ms);
      if (game.script.Count("create") == 1) throw RpcError(1000);
    };
    game.Start();
    std::deque<Person> people;
    EXPECT_EQ(Rush(sim, game.server.Urls(), people, 4, [](RoomClient rooms) { return rooms.JoinOrCreate("table"); }),
              (std::map<uint32_t, int>{{Code::kOk, 3}, {1000, 1}}));
  });
}

TEST(Matchmaking, FiltersPickAndListRoomsAndFollowTheirProperties) {
  Simulation sim;
  Game game(sim);
  game.script.acts["poke"] = Do([](Room& room, auto) {
    room.SetProperty("mode", "b");
    room.SetProperty("title", "late game");
    room.SetLocked(true);
  });
  game.Start();
  std::deque<Person> people;
  const auto join = [&](const Properties& filters) {
    Person& person = people.emplace_back(game, "u" + std::to_string(people.size()));
    return person.Wait(person.rooms.JoinOrCreate("table", {.filters = filters})).room().id();
  };
  const auto list = [&](const Properties& filters) { return people[0].Wait(people[0].rooms.List("table", filters)); };
  const std::string ice = join({{"mode", "a"}, {"map", "ice"}});
  const std::string sand = join({{"mode", "a"}, {"map", "sand"}});
  EXPECT_NE(ice, sand);
  EXPECT_EQ(join({{"map", "sand"}}), sand);
  EXPECT_EQ(join({}), sand) << "the fullest comes first";
  EXPECT_EQ(list({{"mode", "a"}}).rooms_size(), 2);
  EXPECT_EQ(list({{"mode", "b"}}).rooms_size(), 0);

  people[0].Poke(0);
  sim.RunFor(10ms);
  const rooms::RoomList moved = list({{"mode", "b"}});
  ASSERT_EQ(moved.rooms_size(), 1);
  EXPECT_EQ(moved.rooms(0).properties().at("title"), "late game");
  EXPECT_TRUE(moved.rooms(0).locked());
  EXPECT_NE(join({{"map", "ice"}}), ice);
  Person late(game, "late");
  EXPECT_EQ(late.CodeOf(late.rooms.Join(ice)), Code::kRoomLocked);
}

TEST(Matchmaking, TheListComesInPagesThatMissNoRoom) {
  Simulation sim;
  Game game(sim, {.linger = 1h}, {.per_user = 1000});
  game.Start();
  Person ann(game, "ann");
  std::vector<std::string> made;
  for (int i = 0; i < 130; ++i) {
    made.push_back(ann.Wait(ann.rooms.Create("table")).room().id());
    ann.Wait(ann.rooms.Leave());
  }
  std::vector<std::string> listed;
  const auto first = ann.Wait(ann.rooms.List("table"));
  const auto second = ann.Wait(ann.rooms.List("table", {}, first.next()));
  for (const auto* page : {&first, &second}) {
    for (const auto& room : page->rooms()) listed.push_back(room.id());
  }
  EXPECT_EQ(first.rooms_size(), 100);
  EXPECT_EQ(second.next(), 0);
  EXPECT_EQ(listed, made);
}

TEST(Matchmaking, ReportsAndPagesFitInASmallFrame) {
  Simulation sim;
  Script script;
  std::vector<Room*> made;
  script.acts["create"] = Do([&](Room& room, auto) { made.push_back(&room); });
  script.acts["poke"] = Do([&](Room&, auto) {
    for (Room* room : made) room->SetProperty("map", std::string(128, 'x'));
  });
  Config config;
  config.limits.frame_bytes = 2048;
  Server server(config);
  AddGame(server, script, {}, {.hosts = 1});
  server.Start(sim);
  std::deque<Person> people;
  Rush(sim, server.Urls(), people, 16, [](RoomClient rooms) { return rooms.Create("table"); });
  people[0].Poke(1);
  sim.RunFor(1s);
  std::set<std::string> listed;
  uint64_t after = 0;
  do {
    const auto page = people[0].Wait(people[0].rooms.List("table", {{"map", std::string(128, 'x')}}, after));
    for (const auto& room : page.rooms()) listed.insert(room.id());
    after = page.next();
  } while (after != 0);
  EXPECT_EQ(listed.size(), 16);
}

TEST(Matchmaking, APrivateRoomTakesOnlyItsCodeAndGuessesAreLimited) {
  Simulation sim;
  Game game(sim, {}, {.wrong_codes_per_minute = 3});
  game.Start();
  Person ann(game, "ann");
  Person bob(game, "bob");
  std::string known_to_room;
  game.script.acts["join"] = Do([&](Room& joined, const Player*) { known_to_room = joined.JoinCode(); });
  const auto room = ann.Wait(ann.rooms.CreatePrivate("table"));
  EXPECT_EQ(room.code().size(), 10);
  EXPECT_EQ(known_to_room, room.code());
  EXPECT_EQ(bob.Wait(bob.rooms.List("table")).rooms_size(), 0);
  EXPECT_EQ(bob.CodeOf(bob.rooms.Join(room.room().id())), Code::kRoomGone);
  EXPECT_NE(bob.Wait(bob.rooms.JoinOrCreate("table")).room().id(), room.room().id());
  EXPECT_EQ(known_to_room, "");
  bob.Wait(bob.rooms.Leave());

  for (int guess = 0; guess < 2; ++guess) EXPECT_EQ(bob.CodeOf(bob.rooms.JoinByCode("AAAAAAAAAA")), Code::kRoomGone);
  EXPECT_EQ(bob.CodeOf(bob.rooms.JoinParty("AAAAAAAAAA")), Code::kNotFound);
  Person again(game, "bob");
  EXPECT_EQ(again.CodeOf(again.rooms.JoinByCode(room.code())), Code::kResourceExhausted);
  sim.RunFor(1min);
  std::string typed = room.code();
  for (char& letter : typed) letter = static_cast<char>(std::tolower(letter));
  EXPECT_EQ(again.Wait(again.rooms.JoinByCode(typed)).room().id(), room.room().id());
}

TEST(Matchmaking, ABadNameFilterOrOptionGetsATypedErrorAndMakesNothing) {
  Simulation sim;
  Game game(sim);
  game.rooms.AddQueue("duel", {.room_type = "table"});
  game.rooms.Define<Room>("ranked", {.queue_only = true});
  game.Start();
  Person ann(game, "ann");
  const std::vector<JoinOptions> bad = {{.filters = {{"colour", "red"}}},
                                        {.filters = {{"mode", "c"}}},
                                        {.filters = {{"map", "a\nmode=b"}}},
                                        {.filters = {{"map", std::string(129, 'x')}}},
                                        {.options = std::string(4097, 'x')}};
  for (const JoinOptions& options : bad) {
    EXPECT_EQ(ann.CodeOf(ann.rooms.JoinOrCreate("table", options)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.Create("table", options)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.Enqueue("duel", options)), Code::kInvalidArgument);
  }
  for (const std::string& name : {std::string(), std::string("no such room!"), std::string(100'000, 'x')}) {
    EXPECT_EQ(ann.CodeOf(ann.rooms.JoinOrCreate(name)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.List(name)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.Enqueue(name)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.Join(name)), Code::kInvalidArgument);
    EXPECT_EQ(ann.CodeOf(ann.rooms.JoinByCode(name)), Code::kInvalidArgument);
  }
  EXPECT_EQ(ann.CodeOf(ann.rooms.List("table", {{"colour", "red"}})), Code::kInvalidArgument);
  EXPECT_EQ(ann.CodeOf(ann.rooms.JoinOrCreate("ranked")), Code::kPermissionDenied);
  EXPECT_EQ(ann.CodeOf(ann.session.Call<rooms::mail::Grant>(rooms::mail::WantSeat())), Code::kUnimplemented);
  EXPECT_THAT(game.script.events, IsEmpty());
}

TEST(Matchmaking, ABadDefinitionIsRefusedWhereItIsMade) {
  struct Ticking : Room {
    void OnTick(double /*seconds*/) {}
  };
  Simulation sim;
  Game game(sim);
  EXPECT_THROW(game.rooms.Define<Room>("table"), FlowMisuse);
  EXPECT_THROW(game.rooms.Define<Room>("two words"), FlowMisuse);
  EXPECT_THROW(game.rooms.Define<Room>("empty", {.seats = 0}), FlowMisuse);
  EXPECT_THROW(game.rooms.Define<Room>("fast", {.tick_rate = 1000}), FlowMisuse);
  EXPECT_THROW(game.rooms.Define<Ticking>("still"), FlowMisuse);
  EXPECT_THROW(game.rooms.AddQueue("lost", {.room_type = "nothing"}), FlowMisuse);
  EXPECT_THROW(game.rooms.AddQueue("crowd", {.room_type = "table", .rule = RatingRule{.team_size = 3}}), FlowMisuse);
  game.Start();
  EXPECT_THROW(game.rooms.Define<Room>("late"), FlowMisuse);
}

TEST(Matchmaking, RoomsAreBoundedForAUserAnAnonymousAddressAndTheProcess) {
  Simulation sim;
  Game game(sim, {.linger = 30s}, {.hosts = 2, .per_process = 7, .per_user = 2, .per_address = 3});
  game.Start();
  // Each try is on a new connection.
  const auto count_made = [&](Person& person, const UserId& user) {
    for (int made = 0;; ++made) {
      const RoomClient rooms(person.Wait(Connect(game.server.Urls()[0], {.token = user})));
      const uint32_t code =
          person.CodeOf(rooms.JoinOrCreate("table", {.filters = {{"map", user + std::to_string(made)}}}));
      person.Wait(rooms.Leave());
      if (code != Code::kOk || made > 10) return code == Code::kResourceExhausted ? made : -1;
    }
  };
  Person person(game, "");
  EXPECT_EQ(count_made(person, "ann"), 2);
  EXPECT_EQ(count_made(person, ""), 3);
  EXPECT_EQ(count_made(person, "bob"), 2);
  EXPECT_EQ(count_made(person, "cat"), 0);
  game.ExpectToEmpty();
  sim.RunFor(10ms);
  EXPECT_EQ(count_made(person, "ann"), 2);
}

TEST(Matchmaking, AnIpv6NetworkCountsAsOneAddress) {
  EXPECT_EQ(rooms::NetworkOf("[2001:db8:1:2::1]:5"), rooms::NetworkOf("[2001:db8:1:2:ffff::9]:6"));
  EXPECT_NE(rooms::NetworkOf("[2001:db8:1:2::1]:5"), rooms::NetworkOf("[2001:db8:1:3::1]:5"));
  EXPECT_EQ(rooms::NetworkOf("[::ffff:203.0.113.7]:5"), rooms::NetworkOf("203.0.113.7:6"));
  EXPECT_NE(rooms::NetworkOf("203.0.113.7:5"), rooms::NetworkOf("203.0.113.8:5"));
}

// The gate here gets a seat as a real one does, and is slow to bind to it.
TEST(Matchmaking, M4AReservedSeatIsCountedAndItsFailuresAreDistinct) {
  for (const bool closes : {false, true}) {
    Simulation sim;
    Game game(sim, {.seats = 2}, {.seat_timeout = 3s});
    game.script.acts["poke"] = Do([](Room& room, auto) { room.Close(); });
    game.server.AddScene("slow-gate",
                         [closes](Scene& scene) {
                           scene.OnAuthenticate([](const LoginAttempt&) { return UserId(); });
                           scene.On([&scene, closes](Session session, const Wish& wish) -> FlowTask<Wish> {
                             rooms::mail::WantSeat want;
                             want.mutable_by_id()->set_id(wish.text());
                             const auto grant = co_await scene.Find("matchmaker").Call<rooms::mail::Grant>(want);
                             co_await Delay(closes ? 2s : 4s);
                             co_await session.Bind("room", {Address(grant.host()), grant.type(), grant.seat()});
                             co_return wish;
                           });
                         },
                         {.gate = true});
    game.Start();
    Person ann(game, "ann");
    Person bob(game, "bob");
    Person slow(game, "slow");  // The gates take clients in turn.
    Wish wish;
    wish.set_text(ann.Wait(ann.rooms.Create("table")).room().id());
    uint32_t code = 0;
    slow.Start([&]() -> FlowTask<> { code = (co_await slow.session.TryCall<Wish>(wish)).code(); });
    sim.RunFor(1s);
    EXPECT_EQ(bob.CodeOf(bob.rooms.Join(wish.text())), Code::kRoomFull);
    if (closes) ann.Poke(0);
    sim.Run();
    EXPECT_EQ(code, closes ? Code::kRoomGone : Code::kSeatExpired);
    EXPECT_EQ(bob.CodeOf(bob.rooms.Join(wish.text())), closes ? Code::kRoomGone : Code::kOk);
  }
}

TEST(Matchmaking, ADrainingServerMakesNoRoomAndWaitsForThoseThatItHas) {
  Simulation sim;
  Game game(sim, {.linger = 1h});
  game.Start();
  Person ann(game, "ann");
  Person bob(game, "bob");
  ann.Wait(ann.rooms.Create("field"));
  game.server.RequestDrain();
  sim.RunFor(30s);
  EXPECT_EQ(bob.CodeOf(bob.rooms.JoinOrCreate("field")), Code::kUnavailable);
  EXPECT_EQ(bob.Wait(bob.rooms.List("field")).rooms_size(), 0);
  EXPECT_EQ(ann.Poke(1), Code::kOk);
  EXPECT_FALSE(game.server.Drained());
  ann.CodeOf(ann.rooms.Leave());
  EXPECT_TRUE(sim.RunUntil([&] { return game.server.Drained(); }, 30s));
}

// A user "x1500" has that rating.
QueueOptions Rated(RatingRule rule = {}) {
  return {.room_type = "table",
          .rule = rule,
          .rating = [](Session session) { return FromResult(std::stod(session.User().substr(1))); },
          .largest_party = rule.team_size};
}

TEST(Queue, M5PlayersWhoQueueALongTimeApartMatch) {
  ForEachSeed(4, {.faults = kSlowness}, [](Simulation& sim) {
    Game game(sim);
    game.rooms.AddQueue("duel", Rated());
    game.Start();
    Person early(game, "a1500");
    early.Wait(early.rooms.Enqueue("duel"));
    sim.RunFor(sim.Between(1min, 5min));
    Person late(game, "b1520");
    late.Wait(late.rooms.Enqueue("duel"));
    const Instant queued = sim.Now();
    const auto first = early.Wait(early.rooms.Matched());
    const auto second = late.Wait(late.rooms.Matched());
    EXPECT_LT(sim.Now() - queued, 4s);
    EXPECT_EQ(first.room().id(), second.room().id());
    EXPECT_EQ(first.team() + second.team(), 1);
    EXPECT_EQ(late.Wait(late.rooms.List("table")).rooms_size(), 0);
  });
}

TEST(Queue, TheWindowWidensAndFiltersKeepTicketsApart) {
  Simulation sim;
  Game game(sim);
  QueueOptions queue = Rated();
  queue.longest_wait = 1min;
  game.rooms.AddQueue("duel", queue);
  game.Start();
  Person weak(game, "a1000");
  Person strong(game, "b1350");
  Person other(game, "c1000");
  for (Person* person : {&weak, &strong}) person->Wait(person->rooms.Enqueue("duel", {.filters = {{"mode", "a"}}}));
  other.Wait(other.rooms.Enqueue("duel", {.filters = {{"mode", "b"}}}));
  const Instant queued = sim.Now();
  EXPECT_EQ(weak.Wait(weak.rooms.Matched()).room().properties().at("mode"), "a");
  EXPECT_NEAR(ToSeconds(sim.Now() - queued), 30.2, 0.3);
  EXPECT_EQ(other.CodeOf(other.rooms.Matched()), Code::kDeadlineExceeded);
}

TEST(Queue, ACancelOrADisconnectEitherEndsTheTicketOrLosesToTheMatch) {
  std::set<uint32_t> outcomes;
  ForEachSeed(2, [&](Simulation& sim) {
    Game game(sim);
    game.rooms.AddQueue("duel", Rated());
    game.Start();
    Person gone(game, "g1");
    gone.Wait(gone.rooms.Enqueue("duel"));
    gone.machine().Cut();
    Person ann(game, "a1");
    Person bob(game, "b1");
    for (int round = 0; round < 10; ++round) {
      sim.RunFor(1s);
      const std::string ticket = ann.Wait(ann.rooms.Enqueue("duel"));
      const std::string others = bob.Wait(bob.rooms.Enqueue("duel"));
      EXPECT_EQ(ann.CodeOf(ann.rooms.Cancel(others)), Code::kNotFound);
      EXPECT_EQ(ann.CodeOf(ann.rooms.Enqueue("duel")), Code::kAlreadyJoined);
      EXPECT_EQ(ann.CodeOf(ann.rooms.JoinOrCreate("table")), Code::kAlreadyJoined);
      sim.RunFor(sim.Between(round * 40ms, (round + 1) * 40ms));
      const uint32_t cancel = ann.CodeOf(ann.rooms.Cancel(ticket));
      outcomes.insert(cancel);
      EXPECT_EQ(ann.CodeOf(ann.rooms.Matched()), cancel == Code::kOk ? Code::kCancelled : Code::kOk);
      EXPECT_EQ(bob.CodeOf(bob.rooms.Cancel(others)), cancel);
      bob.CodeOf(bob.rooms.Matched());
      for (Person* person : {&ann, &bob}) person->Wait(person->rooms.Leave());
    }
    game.ExpectToEmpty();
  });
  EXPECT_THAT(outcomes, ElementsAre(Code::kOk, Code::kNotFound));
}

TEST(Queue, APartyQueuesAsOneAndPlaysOnOneTeam) {
  ForEachSeed(3, {.faults = {.delay = 20ms}}, [](Simulation& sim) {
    Game game(sim);
    game.rooms.AddQueue("pairs", Rated({.team_size = 2}));
    game.rooms.AddQueue("duel", Rated());
    game.Start();
    Person leader(game, "a900");
    Person mate(game, "b1100");
    Person cat(game, "c1000");
    Person dan(game, "d1000");
    const std::string code = leader.Wait(leader.rooms.CreateParty()).code();
    EXPECT_THAT(mate.Wait(mate.rooms.JoinParty(code)).users(), ElementsAre("a900", "b1100"));
    EXPECT_EQ(cat.CodeOf(cat.rooms.JoinParty(code)), Code::kRoomFull);
    EXPECT_EQ(mate.CodeOf(mate.rooms.Enqueue("pairs")), Code::kPermissionDenied);
    EXPECT_EQ(leader.CodeOf(leader.rooms.Enqueue("duel")), Code::kFailedPrecondition);
    mate.Wait(mate.rooms.Create("table"));
    EXPECT_EQ(leader.CodeOf(leader.rooms.Enqueue("pairs")), Code::kAlreadyJoined);
    mate.Wait(mate.rooms.Leave());

    const std::string ticket = leader.Wait(leader.rooms.Enqueue("pairs"));
    sim.RunFor(1s);
    EXPECT_EQ(mate.rooms.CurrentTicket(), ticket);
    mate.Wait(mate.rooms.LeaveParty());
    EXPECT_EQ(leader.CodeOf(leader.rooms.Matched()), Code::kCancelled);
    EXPECT_EQ(leader.rooms.CurrentTicket(), "");
    mate.Wait(mate.rooms.JoinParty(code));
    sim.RunFor(1min);
    std::map<UserId, uint32_t> teams;
    game.script.acts["join"] = Do([&](Room&, const Player* player) { teams[player->User()] = player->Team(); });
    for (Person* person : {&cat, &leader, &dan}) person->Wait(person->rooms.Enqueue("pairs"));
    sim.RunFor(1s);
    for (Person* person : {&mate, &cat, &dan}) EXPECT_EQ(IdOf(*person), IdOf(leader));
    EXPECT_EQ(mate.rooms.Current()->team(), leader.rooms.Current()->team());
    EXPECT_NE(cat.rooms.Current()->team(), leader.rooms.Current()->team());
    EXPECT_EQ(teams.at("b1100"), mate.rooms.Current()->team());
    EXPECT_EQ(teams.at("c1000"), cat.rooms.Current()->team());

    leader.machine().Cut();
    sim.RunFor(1s);
    EXPECT_TRUE(mate.rooms.CurrentParty().leading());
  });
}

TEST(Queue, AGamesOwnRuleIsObeyedUnlessItThrowsOrErrs) {
  Simulation sim;
  sim.ExpectError("a bad pass");
  sim.ExpectError("made 3 matches that are empty, too large or reuse a ticket");
  int passes = 0;
  Game game(sim);
  const auto rule = [&](std::span<const Ticket> tickets) -> std::vector<Match> {
    if (++passes == 1) throw std::runtime_error("a bad pass");
    if (passes == 2) return {{}, {{0, 0}}, {{9}}};
    return tickets[0].players[0].options == "solo" ? std::vector<Match>{{{}, {0}}} : std::vector<Match>();
  };
  game.rooms.AddQueue("own", {.room_type = "table", .rule = rule});
  game.Start();
  Person ann(game, "ann");
  ann.Wait(ann.rooms.Enqueue("own", {.options = "solo"}));
  EXPECT_EQ(ann.Wait(ann.rooms.Matched()).team(), 1);
  EXPECT_EQ(passes, 3);
}

TEST(RatingRule, FillsEqualTeamsWithinEveryWindowAndUsesEachTicketOnce) {
  ForEachSeed(20, [](Simulation& sim) {
    const RatingRule rule{.teams = static_cast<size_t>(sim.Between(1, 3)),
                          .team_size = static_cast<size_t>(sim.Between(1, 4))};
    std::vector<Ticket> tickets(400);
    for (Ticket& ticket : tickets) {
      ticket = {std::vector<Entrant>(sim.Between(1, std::min<int64_t>(2, rule.team_size))),
                static_cast<double>(sim.Between(0, 1000)), sim.Between(0s, 20s)};
    }
    std::set<size_t> used;
    for (const Match& match : rule(tickets)) {
      ASSERT_EQ(match.size(), rule.teams);
      std::multiset<double> ratings;
      Duration shortest = Duration::max();
      for (const auto& team : match) {
        size_t players = 0;
        for (const size_t i : team) {
          EXPECT_TRUE(used.insert(i).second);
          players += tickets[i].players.size();
          ratings.insert(tickets[i].rating);
          shortest = std::min(shortest, tickets[i].waited);
        }
        EXPECT_EQ(players, rule.team_size);
      }
      EXPECT_LE(*ratings.rbegin() - *ratings.begin(), 50 + (10 * ToSeconds(shortest)));
    }
    EXPECT_GT(used.size(), 250);
  });
}

TEST(RatingRule, EvensOutTheTeams) {
  std::vector<Ticket> tickets;
  for (const double rating : {10, 20, 30, 40}) tickets.push_back({std::vector<Entrant>(1), rating});
  EXPECT_THAT(RatingRule{.team_size = 2}(tickets), ElementsAre(Match{{3, 0}, {2, 1}}));
}

}  // namespace
}  // namespace troupe::test
