// Ways in which connections, and the process round them, go wrong.
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "support/server_test.h"

namespace troupe::test {
namespace {

using Connections = ServerTest;

ptrdiff_t OpenDescriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

TEST_F(Connections, C1_EveryWayOfEndingAtEveryStageLeavesNothingBehind) {
  const auto alive = std::make_shared<int>();
  Start([alive](Scene& scene) {
    scene.OnConnect([&alive](Session session) { session.Data<std::shared_ptr<int>>() = alive; });
    scene.On([](Session session, const Ask& ask) { return session.Call<Answer>(ask); });
  });
  const auto descriptors = OpenDescriptors();
  const auto owners = alive.use_count();
  const std::string script = HelloFrame() + RequestFrame(1, Ask()) + RequestFrame(2, Ask());
  constexpr size_t kConnections = 2100;
  for (size_t i = 0; i < kConnections; ++i) {
    WireClient client(Url());
    const size_t stage = i / 3 % (script.size() + 2);
    client.Send(script.substr(0, stage));
    if (stage > script.size()) {
      client.Read(kWelcome);
      client.Read(kRequest);
    }
    if (i % 3 == 1) client.Reset();
    if (i % 3 != 2) continue;
    client.ShutdownWrite();
    while (client.Next()) {
    }
  }
  WireClient last = Join();
  last.Close();
  Eventually([&] { return Net().connections.Get() == 0 && alive.use_count() == owners; });
  Eventually([&] { return Net().inbound_backlog_bytes.Get() == 0; });
  EXPECT_EQ(OpenDescriptors(), descriptors);
  EXPECT_EQ(Net().outbound_backlog_bytes.Get(), 0);
}

TEST_F(Connections, C2_ThoseWhoNeverReadAreClosedAndReadersLoseNothing) {
  limits.outbound_bytes = 128 << 10;
  limits.outbound_grace = 20ms;
  limits.close_timeout = 20ms;
  Start([this](Scene& scene) {
    auto& room = scene.Emplace<Group>();
    scene.OnConnect([&room](Session session) { room.Add(session); });
    scene.On([&room](Session, const Note& note) { room.Broadcast(note); });
    NoteLeaving(scene);
  });
  std::vector<WireClient> clients;
  clients.reserve(210);
  for (int i = 0; i < 210; ++i) clients.push_back(Join(i < 10 ? 0 : 4096));
  for (int n = 0; events.Count("left 8") < 200; ++n) {
    ASSERT_LT(n, 1000);
    clients[0].Send(MessageFrame(Make<Note>(n, std::string(32 << 10, 'x'))));
    for (int i = 0; i < 10; ++i) ASSERT_EQ(clients[i].Read(kMessage).As<Note>().n(), n);
  }
  Eventually([&] { return Net().connections.Get() == 10 && Net().outbound_backlog_bytes.Get() == 0; });
  EXPECT_EQ(events.All().size(), 200);
}

TEST_F(Connections, C3_FiveThousandMessagesInOneTickArriveInOrder) {
  Start([](Scene& scene) {
    scene.OnConnect([](Session session) {
      for (int n = 0; n < 5000; ++n) session.Send(Make<Push>(n));
    });
  });
  WireClient client = Join();
  for (int n = 0; n < 5000; ++n) ASSERT_EQ(client.Read(kMessage).As<Push>().n(), n);
  Sync(client);
}

TEST_F(Connections, C4_TheCloseOfAKickedClientThatDoesNotReadHasADeadline) {
  limits.close_timeout = 30ms;
  limits.outbound_bytes = 64 << 20;
  Start([](Scene& scene) {
    scene.On([](Session session, const Note&) {
      for (int n = 0; n < 300; ++n) session.Send(Make<Push>(n, std::string(32 << 10, 'x')));
      session.Kick();
    });
  });
  WireClient client = Join(4096);
  client.Send(MessageFrame(Note()));
  Eventually([&] { return Net().connections.Get() == 0; });
  EXPECT_EQ(Net().outbound_backlog_bytes.Get(), 0);
}

// Each of these changes the whole process, so it runs in a child.
void InAChild(void (*test)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [test] {
    test();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::_Exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

void RunOutOfDescriptors() {
  TestServer test;
  test.Start([](Scene& scene) { scene.On([](Session, const Note&) { return Delay(350ms); }); });
  WireClient player = test.Join();
  // UBSan needs a descriptor the first time that it checks each type, so the call is rehearsed while there are some.
  EXPECT_EQ(player.Call(Note()).kind, kResponse);
  const rlimit few{64, 64};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  std::vector<int> hoard;
  for (int spare = dup(2); spare >= 0; spare = dup(2)) hoard.push_back(spare);
  close(hoard.back());
  hoard.pop_back();
  WireClient late(test.Url());
  late.Send(HelloFrame());
  test.log.Await("cannot accept");

  const std::clock_t before = std::clock();
  EXPECT_EQ(player.Call(Note()).kind, kResponse);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10) << "a thread is spinning";
  for (const int spare : hoard) close(spare);
  late.Read(kWelcome);
  EXPECT_EQ(test.log.Count("cannot accept"), 1);
}

TEST(Process, C5_WithNoDescriptorLeftPlayersPlayOnAndAcceptsResume) { InAChild(RunOutOfDescriptors); }

void LogToAPipeThatNobodyReads() {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  dup2(ends[1], STDOUT_FILENO);
  TestServer test;
  const Logging logging({.queue_lines = 16}, CurrentLogContext);
  test.Start([&](Scene& scene) {
    scene.OnTick([&](double) {
      spdlog::info(std::string(8000, 'x'));
      if (DroppedLogLines() != 0) test.events.Add("tick");
    });
  });
  test.events.Await("tick", 50);
  WireClient client = test.Join();
  Sync(client);
  client.Close();
  EXPECT_EQ(test.server.Stop(), 0);
}

TEST(Process, C6_TicksGoOnWhenNobodyReadsTheLog) { InAChild(LogToAPipeThatNobodyReads); }

}  // namespace
}  // namespace troupe::test
