// Where Scenes run, and how they and their Server start and stop.
#include <csignal>
#include <thread>

#include "support/server_test.h"

namespace troupe::test {
namespace {

class Scenes : public ServerTest {
 protected:
  std::string StartError() {
    try {
      server.Start();
    } catch (const StartupError& error) {
      return error.what();
    }
    return "it started";
  }

  // Returns the exit status.
  int StopWhile(const std::function<void()>& meanwhile) {
    const std::jthread thread(meanwhile);
    return server.Stop();
  }
};

TEST_F(Scenes, EachPlacementKeepsToItsThread) {
  config.pool_threads = 1;
  const std::array placements = {Placement::kHost, Placement::kOwnThread, Placement::kPool, Placement::kPool};
  std::array<std::thread::id, 4> threads;
  for (size_t i = 0; i < threads.size(); ++i) {
    const auto setup = [&, i](Scene& scene) {
      threads[i] = std::this_thread::get_id();
      scene.OnInternal([](Caller, const Buy&) { return Receipt(); });
      scene.Run([&, i]() -> FlowTask<> {
        co_await scene.Find(std::to_string((i + 1) % threads.size())).Call<Receipt>(Buy());
        co_await Delay(1ms);
        events.Add(threads[i] == std::this_thread::get_id() ? "stayed" : "moved");
      });
    };
    Add(std::to_string(i), setup, {placements[i]});
  }
  server.Start();
  Eventually([&] {
    server.Pump();
    return events.All().size() == 4;
  });
  EXPECT_EQ(events.Count("stayed"), 4);
  EXPECT_EQ(threads[0], std::this_thread::get_id());
  EXPECT_EQ(threads[2], threads[3]);
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 3);
}

TEST_F(Scenes, AReplyDoesNotWaitForATick) {
  config.tick_rate = 0.001;
  Start([](Scene& scene) { scene.OnTick([](double) { ADD_FAILURE(); }); });
  EXPECT_EQ(Join().Call(Echo()).kind, kResponse);
}

TEST_F(Scenes, GatesTakeClientsInTurnUntilOneCloses) {
  config.network_threads = 2;
  for (const char* name : {"a", "b"}) {
    const auto setup = [](Scene& scene) {
      scene.On([&scene](Session, const Ask&) { return Make<Answer>(0, scene.Name()); });
      scene.On([&scene](Session, const Note&) { scene.Close(); });
    };
    Add(name, setup, {.gate = true});
  }
  server.Start();
  const auto next_gate = [&] { return Join().Call(Ask()).As<Answer>().text(); };
  for (const char* name : {"a", "b", "a", "b"}) EXPECT_EQ(next_gate(), name);
  WireClient client = Join();
  client.Send(MessageFrame(Note()));
  EXPECT_EQ(client.ReadToClose().code, 14);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(next_gate(), "b");
}

TEST_F(Scenes, ASubSceneSharesItsParentsSessionsAndClosesFirst) {
  Start([this](Scene& scene) {
    scene.OnStop([this] { events.Add("parent stopped"); });
    scene.On([&](Session session, const Buy&) {
      const Address room = scene.AddSubScene("room", [this, session](Scene& sub) {
        sub.OnInternal([session](Caller, const Ask& ask) { return session.Call<Answer>(ask); });
        sub.OnStop([this]() -> FlowTask<> {
          co_await NextFrame();
          events.Add("child stopped");
        });
      });
      EXPECT_THROW(scene.AddSubScene("room", [](Scene&) {}), RpcError);
      return room.Call<Answer>(Ask());
    });
    scene.On([&scene](Session, const Note&) { scene.Close(); });
  });
  WireClient client = Join();
  client.Send(RequestFrame(1, Buy()));
  client.Send(ResponseFrame(client.Read(kRequest).call, Make<Answer>(6)));
  EXPECT_EQ(client.Read(kResponse).As<Answer>().n(), 6);
  client.Send(MessageFrame(Note()));
  EXPECT_THAT(events.Await(2), ElementsAre("child stopped", "parent stopped"));
  EXPECT_FALSE(server.Find("room"));
}

TEST_F(Scenes, ClosingCancelsRunAwaitsTheRestRunsHooksAndThenDestroys) {
  Start([this](Scene& scene) {
    scene.Emplace<std::shared_ptr<void>>(nullptr, [this](void*) { events.Add("destroyed"); });
    scene.OnStop([this] { events.Add("stopped"); });
    scene.Run([this]() -> FlowTask<> {
      NoteEnd("cancelled");
      co_await Never();
    });
    scene.On([&](Session, const Buy&) -> FlowTask<Receipt> {
      scene.Close();
      co_await DelayFrames(2);
      EXPECT_EQ(scene.Run([] { return Never(); }).code(), Code::kUnavailable);
      scene.Background([this]() -> FlowTask<> {
        co_await DelayFrames(2);
        events.Add("saved");
      });
      co_return Receipt();
    });
  });
  EXPECT_EQ(Join().Call(Buy()).kind, kResponse);
  EXPECT_THAT(events.Await(4), ElementsAre("cancelled", "saved", "stopped", "destroyed"));
}

TEST_F(Scenes, ACallerLearnsThatItsCalleeWasCutOff) {
  config.shutdown_timeout = 40ms;
  const Address shop = Add("shop", [](Scene& scene) {
    scene.OnInternal([&scene](Caller, const Buy&) {
      scene.Close();
      return Never();
    });
  });
  Start([shop](Scene& scene) { scene.On([shop](Session, const Buy& buy) { return shop.Call<Receipt>(buy); }); });
  EXPECT_EQ(Join().Call(Buy()).code, 14);
  EXPECT_EQ(log.Count("fixture.Buy ended with UNAVAILABLE"), 1);
}

TEST_F(Scenes, ASetupThatThrowsAtRunTimeCostsOnlyItsScene) {
  Start();
  const Address broken = Add("broken", [](Scene&) { throw std::runtime_error("no map"); }, {Placement::kPool});
  log.Await("no map");
  Eventually([&] { return !broken; });
  EXPECT_EQ(Join().Call(Echo()).kind, kResponse);
}

TEST_F(Scenes, APortInUseStopsTheStart) {
  const WireListener occupant;
  config.listen = {occupant.Url()};
  EXPECT_THAT(StartError(), testing::AllOf(HasSubstr(occupant.Url()), HasSubstr("in use")));
}

TEST_F(Scenes, ABadUrlStopsTheStart) {
  config.listen = {"tcp://127.0.0.1:99999"};
  EXPECT_THAT(StartError(), testing::AllOf(HasSubstr(config.listen[0]), HasSubstr("port")));
}

TEST_F(Scenes, TwoTypesWithOneIdStopTheStart) {
  Add("a", [](Scene& scene) { scene.On([](Session, const Renamed&) {}); });
  Add("b", [](Scene& scene) { scene.OnInternal([](Caller, const Buy&) { return Twin(); }); });
  EXPECT_THAT(StartError(), testing::AllOf(HasSubstr("fixture.Renamed"), HasSubstr("fixture.Twin")));
}

TEST_F(Scenes, TwoHandlersForOneTypeStopTheStart) {
  Add("a", [](Scene& scene) {
    for (int i = 0; i < 2; ++i) scene.On([](Session, const Buy&) {});
  });
  EXPECT_THAT(StartError(), HasSubstr("fixture.Buy has two handlers"));
}

TEST_F(Scenes, TwoScenesWithOneNameStopTheStart) {
  for (int i = 0; i < 2; ++i) Add("twin", {});
  EXPECT_THAT(StartError(), HasSubstr("'twin'"));
}

TEST_F(Scenes, ShutdownRefusesNewWorkAndLetsHandlersAndSavesFinish) {
  const Address store = Add("store", [this](Scene& scene) {
    scene.OnInternal(Latched<Buy, Caller>());
    scene.OnStop([this] { events.Add("store stopped"); });
  });
  Start([store](Scene& scene) {
    scene.On([store](Session, const Buy& buy) { return store.Call<Receipt>(buy); });
    scene.OnDisconnect([store](Session, const Status&) -> FlowTask<> { co_await store.Call<Receipt>(Buy()); });
    scene.Run([] { return Never(); });
  });
  WireClient client = Join();
  client.Send(RequestFrame(1, Make<Buy>(1)) + RequestFrame(2, Buy()));
  events.Await("start 1");
  EXPECT_TRUE(server.Ready());
  const auto meanwhile = [&] {
    EXPECT_EQ(client.Read(kError).code, 14);
    EXPECT_FALSE(server.Ready());
    EXPECT_EQ(client.Call(Echo()).code, 14);
    Open(1, "store");
    EXPECT_EQ(client.Read(kResponse).call, 1);
    EXPECT_EQ(client.ReadToClose().code, 14);
    client.Close();
  };
  EXPECT_EQ(StopWhile(meanwhile), 0);
  EXPECT_THAT(events.All(), ElementsAre("start 1", "end 1", "start 0", "end 0", "store stopped"));
}

TEST_F(Scenes, AtTheDeadlineShutdownNamesWhatStillRunsAndFails) {
  config.shutdown_timeout = 800ms;
  Start([this](Scene& scene) {
    scene.On(Latched<Buy>());
    scene.OnStop([] { return Named("hung hook", Never()); });
    scene.OnStop([this] { events.Add("saved"); });
  });
  WireClient client = Join();
  client.Send(MessageFrame(Make<Buy>(1)));
  events.Await("start 1");
  EXPECT_EQ(server.Stop(), 1);
  EXPECT_EQ(client.ReadToClose().code, 14);
  EXPECT_EQ(events.Count("saved"), 1);
  EXPECT_THAT(log.All(), testing::Contains(HasSubstr("fixture.Buy")));
  EXPECT_THAT(log.All(), testing::Contains(HasSubstr("OnStop")));
}

TEST_F(Scenes, AShutdownThatHadNoTimeForTheStopHooksFails) {
  config.shutdown_timeout = 8ms;
  const Address witness = Add("witness", {});
  Start([&](Scene& scene) {
    scene.OnInternal([this, witness](Caller, const Note&) {
      events.Add("blocking");
      Eventually([witness] { return !witness; });
    });
  });
  server.Find("gate").Send(Note());
  events.Await("blocking");
  EXPECT_EQ(server.Stop(), 1);
  log.Await("skipping the stop hooks");
}

[[noreturn]] void ServeUntil(int signal, bool stuck) {
  Server server({.listen = {"tcp://127.0.0.1:0"}, .shutdown_timeout = stuck ? 10ms : 20s});
  server.AddScene("gate", [=](Scene& scene) {
    scene.Background([=]() -> FlowTask<> {
      co_await NextFrame();
      std::raise(signal);
      if (stuck) std::this_thread::sleep_for(1h);
      co_await DelayFrames(2);
      std::fputs("saved", stderr);
    });
  });
  const char* name = "server";
  std::_Exit(server.Main(1, &name));
}

TEST(Signals, MainExitsWithZeroOnceTheSavesAreDone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ServeUntil(SIGTERM, false), testing::ExitedWithCode(0), "saved");
  EXPECT_EXIT(ServeUntil(SIGINT, false), testing::ExitedWithCode(0), "saved");
}

TEST(Signals, MainExitsWithOneEvenIfAThreadNeverReturns) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ServeUntil(SIGTERM, true), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace troupe::test
