// Every call ends once, and one client's messages are handled in order, whatever the seed.
#include <gmock/gmock.h>

#include <numeric>

#include "runtime.h"
#include "support.h"

namespace simtest {
namespace {

enum class Kind : uint8_t { kClientToServer, kServerToClient, kNested, kSceneToScene, kServerToServer };
enum class Fate : uint8_t { kSilent, kThrows, kDestroyed, kLinkCut, kLinkWedged };
using Case = std::tuple<Kind, Fate>;

constexpr const char* kFarUrl = "tcp://127.0.0.1:8888";
constexpr std::chrono::milliseconds kDeadline = 6s;

// A client and two servers, any of which can be the caller or the callee of one Ask.
class OneCall {
 public:
  OneCall(Simulation& sim, Kind kind, Fate fate) : sim_(sim), kind_(kind), fate_(fate) {
    server_.AddScene("gate", [this](Scene& scene) {
      scene.On([this](Session, const Ask&) { return Serve(); });
      scene.On([this](Session session, const Buy&) { return CallFromTheGate(session); });
    });
    server_.AddScene("shop",
                     [this](Scene& scene) { scene.OnInternal([this](Caller, const Ask&) { return Serve(); }); });
    server_.Start(machine_);
    client_.On([this](Session, const Ask&) { return Serve(); });
    client_.On([this](Session session, const Relay&) -> FlowTask<Answer> {
      co_await Call(session);
      co_return Answer();
    });
    client_.Start([this]() -> FlowTask<> {
      const Session session = co_await Connect(kUrl);
      if (kind_ == Kind::kClientToServer) co_return co_await Call(session);
      session.Send(Buy()).value();
    });
  }

  uint64_t PendingCalls() {
    uint64_t pending = 0;
    for (const auto& scene : server_.Runtime().Scenes()) pending += scene->stats.pending_calls.Get();
    return pending + client_mailbox_->stats.pending_calls.Get();
  }

  std::vector<uint32_t> codes;
  Duration took{};
  int served = 0;

 private:
  // Its answer, if it gives one, is too late.
  FlowTask<Answer> Serve() {
    ++served;
    co_await Delay(sim_.Between(0ms, 100ms));
    if (fate_ == Fate::kThrows) throw std::runtime_error("the callee broke");
    if (fate_ == Fate::kDestroyed) CurrentScene().Close();
    if (fate_ == Fate::kLinkCut) machine_.Cut();
    if (fate_ == Fate::kLinkWedged) machine_.Wedge();
    co_await Delay(kDeadline + 2s);
    co_return Answer();
  }

  FlowTask<> Call(auto callee) {
    const Instant began = sim_.Now();
    const Result<Answer> answer = co_await callee.template TryCall<Answer>(Ask(), {.timeout = kDeadline});
    codes.push_back(answer.code());
    took = sim_.Now() - began;
  }

  FlowTask<> CallFromTheGate(Session session) {
    if (kind_ == Kind::kServerToClient) co_await Call(session);
    if (kind_ == Kind::kNested) std::ignore = co_await session.TryCall<Answer>(Relay());
    if (kind_ == Kind::kSceneToScene) co_await Call(CurrentScene().Find("shop"));
    if (kind_ == Kind::kServerToServer) co_await Call(co_await Connect(kFarUrl));
  }

  Simulation& sim_;
  const Kind kind_;
  const Fate fate_;
  SimMachine& machine_ = sim_.AddMachine("server");
  OneScene far_{sim_.AddMachine("far"),
                [this](Scene& scene) { scene.On([this](Session, const Ask&) { return Serve(); }); },
                {.listen = {kFarUrl}, .shutdown_timeout = 3s}};
  Server server_{{.shutdown_timeout = 3s}};
  SimClient client_{sim_, "client", {.shutdown_timeout = 3s}};
  const std::shared_ptr<kernel::Mailbox> client_mailbox_ = client_.scene().Core().mailbox;
};

uint32_t CodeFor(Fate fate) {
  if (fate == Fate::kThrows) return Code::kInternal;
  return fate == Fate::kSilent || fate == Fate::kLinkWedged ? Code::kDeadlineExceeded : Code::kUnavailable;
}

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (const Kind kind :
       {Kind::kClientToServer, Kind::kServerToClient, Kind::kNested, Kind::kSceneToScene, Kind::kServerToServer}) {
    for (const Fate fate : {Fate::kSilent, Fate::kThrows, Fate::kDestroyed, Fate::kLinkCut, Fate::kLinkWedged}) {
      if (kind != Kind::kSceneToScene || fate < Fate::kLinkCut) cases.emplace_back(kind, fate);
    }
  }
  return cases;
}

std::string NameOf(const ::testing::TestParamInfo<Case>& info) {
  constexpr std::array kKinds = {"ClientToServer", "ServerToClient", "Nested", "SceneToScene", "ServerToServer"};
  constexpr std::array kFates = {"Silent", "Throws", "Destroyed", "LinkCut", "LinkWedged"};
  const auto [kind, fate] = info.param;
  return std::string(kKinds.at(static_cast<size_t>(kind))) + kFates.at(static_cast<size_t>(fate));
}

using FailingCallee = ::testing::TestWithParam<Case>;

TEST_P(FailingCallee, GivesOneResultByTheDeadlineAndLeavesNothingPending) {
  ForEachSeed(40, {.faults = kSlowness}, [](Simulation& sim) {
    const auto [kind, fate] = GetParam();
    if (fate == Fate::kThrows) sim.ExpectError("the callee broke");
    if (fate == Fate::kDestroyed) sim.ExpectError("out of time to close");
    OneCall call(sim, kind, fate);
    sim.RunFor(1min);
    EXPECT_EQ(call.served, 1);
    EXPECT_THAT(call.codes, ::testing::ElementsAre(CodeFor(fate)));
    EXPECT_EQ(call.took >= kDeadline, CodeFor(fate) == Code::kDeadlineExceeded);
    EXPECT_LE(call.took, kDeadline + kSlowness.longest_stall);
    EXPECT_EQ(call.PendingCalls(), 0);
  });
}

INSTANTIATE_TEST_SUITE_P(Calls, FailingCallee, ::testing::ValuesIn(Cases()), NameOf);

TEST(Order, AThousandPipelinedRequestsTakeEffectInOrderAndHoldUpNobodyElse) {
  ForEachSeed(20, {.faults = kSlowness}, [](Simulation& sim) {
    std::vector<int64_t> effects;
    const OneScene server(sim, [&](Scene& scene) {
      scene.On([&](Session, const Ask& ask) -> FlowTask<Answer> {
        co_await Delay(sim.Between(0ms, 100ms));
        if (ask.number() >= 0) effects.push_back(ask.number());
        co_return Numbered<Answer>(ask.number());
      });
    });
    Player busy(sim, {.call_timeout = 10min});
    Player other(sim);
    busy.Start([&]() -> FlowTask<> {
      std::vector<FlowTask<Answer>> calls;
      calls.reserve(1000);
      for (int number = 0; number < 1000; ++number) calls.push_back(busy.session.Call<Answer>(Numbered<Ask>(number)));
      const std::vector<Answer> answers = co_await WhenAll(std::move(calls));
      for (int number = 0; number < 1000; ++number) EXPECT_EQ(answers.at(number).number(), number);
    });
    sim.RunUntil([&] { return !effects.empty(); });
    EXPECT_TRUE(other.Call(-1));
    EXPECT_LT(effects.size(), 50);
    sim.Run();
    std::vector<int64_t> in_order(1000);
    std::iota(in_order.begin(), in_order.end(), 0);
    EXPECT_EQ(effects, in_order);
  });
}

TEST(Order, OneSessionCannotStarveTheOthersOrTheTicks) {
  ForEachSeed(20, [](Simulation& sim) {
    int handled = 0;
    const OneScene server(sim, [&](Scene& scene) {
      Echo(scene);
      scene.OnTick([](double) {});
      scene.On([&](Session, const Buy&) {
        sim.Spend(2ms);
        ++handled;
      });
    });
    const Player greedy(sim);
    Player other(sim);
    for (int i = 0; i < 5000; ++i) greedy.session.Send(Buy()).value();
    for (int i = 0; i < 100; ++i) {
      const Duration before = sim.Elapsed();
      EXPECT_TRUE(other.Call(i));
      EXPECT_LT(sim.Elapsed() - before, 30ms);
    }
    EXPECT_LT(handled, 5000) << "the flood must outlast the calls";
    sim.RunUntil([&] { return handled == 5000; });
    EXPECT_EQ(sim.CountLogged("skipping"), 0);
  });
}

}  // namespace
}  // namespace simtest
