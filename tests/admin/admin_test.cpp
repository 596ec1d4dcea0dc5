#include <gmock/gmock.h>
#include <google/protobuf/empty.pb.h>
#include <troupe/admin.h>
#include <troupe/client.h>
#include <troupe/server.h>

#include <future>
#include <semaphore>

#include "support/http_socket.h"
#include "town.pb.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

const std::string kToken = "0123456789abcdef";
const std::vector<std::string> kGuarded = {"/", "/metrics", "/dashboard.js", "/api/overview", "/api/scene", "/other"};

class AdminListener : public ::testing::Test {
 protected:
  void Start(AdminConfig config = {.listen = "127.0.0.1:0"}) {
    admin_ = &EnableAdmin(server_, config);
    gate_ = server_.AddScene("gate", [this](Scene& scene) {
      scene.On([](Session session, const town::Login& login) { return session.LogIn(login.name()); });
      scene.On([](Session, const town::Buy& buy) -> Result<town::Buy> {
        if (buy.price() != 0) return RpcError(buy.price());
        return buy;
      });
      scene.On([&scene](Session, const town::OpenRoom& room) { scene.AddSubScene(room.name(), [](Scene&) {}); });
      scene.OnInternal([this](Caller, const town::Freeze&) {
        frozen_.release();
        thaw_.acquire();
      });
    });
    server_.Start();
  }

  HttpResponse Get(const std::string& path, HttpFields headers = {}) {
    return HttpSocket(admin_->Url()).Ask("GET " + path, std::move(headers));
  }
  std::string GatePath() const { return "/api/scene?id=" + std::to_string(gate_.Id()); }

  void Freeze() {
    gate_.Send(town::Freeze());
    frozen_.acquire();
  }

  Session Join(Client& client, const std::string& name) {
    Session session = client.Wait(Connect(server_.Urls()[0], {.token = "secret-of-" + name}));
    town::Login login;
    login.set_name(name);
    session.Send(login);
    client.Wait(session.Call<town::Buy>(town::Buy()));
    return session;
  }

  std::binary_semaphore frozen_{0};
  std::binary_semaphore thaw_{0};
  Server server_{{.listen = {"tcp://127.0.0.1:0"}}};
  Admin* admin_ = nullptr;
  Address gate_;
};

TEST_F(AdminListener, NothingListensUnlessAskedTo) {
  Start({});
  EXPECT_EQ(admin_->Url(), "");
}

TEST_F(AdminListener, ItIsUnreadyFromTheRequestToStopAndAliveUntilTheScenesHaveClosed) {
  Start();
  EXPECT_EQ(Get("/readyz").status, 200);
  Freeze();
  server_.RequestStop();
  EXPECT_EQ(Get("/readyz").status, 503);
  auto alive = std::async(std::launch::async, [&] {
    const int status = Get("/healthz").status;
    thaw_.release();
    return status;
  });
  EXPECT_EQ(server_.Stop(), 0);
  EXPECT_EQ(alive.get(), 200);
  EXPECT_THROW(Get("/healthz"), std::runtime_error);
}

TEST_F(AdminListener, ItAnswersWhileASceneIsStuckAndSaysSo) {
  Start();
  Freeze();
  for (int i = 0; i < 6; ++i) EXPECT_EQ(Get(GatePath()).status, 504);
  EXPECT_THAT(Get("/api/overview").body, ContainsRegex(R"("name":"gate","running":[1-9])"));
  EXPECT_THAT(Get("/metrics").body, ContainsRegex("troupe_running_seconds.thread=.gate.. [1-9]"));
  thaw_.release();
  while (Get(GatePath()).status != 200) {
  }
  EXPECT_EQ(Get("/api/scene?id=0").status, 404);
  EXPECT_EQ(Get("/api/scene?id=%").status, 404);
}

TEST_F(AdminListener, SessionsAreListedAndFilteredWithoutTheirTokens) {
  Start();
  Client client;
  Join(client, "ann");
  Join(client, "b\"ob");
  EXPECT_THAT(Get(GatePath()).body,
              AllOf(HasSubstr(R"("user":"ann")"), HasSubstr(R"("user":"b\"ob")"), Not(HasSubstr("secret"))));
  EXPECT_THAT(Get(GatePath() + "&filter=b%22").body, AllOf(HasSubstr("ob"), Not(HasSubstr("ann"))));
}

TEST_F(AdminListener, ALongNameIsCutBetweenCharacters) {
  Start();
  Client client;
  const std::string fits(255, 'a');
  Join(client, fits + "é");
  EXPECT_THAT(Get(GatePath()).body, HasSubstr('"' + fits + '"'));
}

TEST_F(AdminListener, MetricsCountCallsAndErrorsAndNoLabelIsAClients) {
  Start();
  Client client;
  const Session session = Join(client, "ann");
  town::OpenRoom room;
  room.set_name("players-words");
  session.Send(room);
  session.Send(town::Move());
  for (const uint32_t code : {5, 5, 1234, 4321}) {
    town::Buy buy;
    buy.set_price(code);
    EXPECT_EQ(client.Wait(session.TryCall<town::Buy>(buy)).code(), code);
  }
  Get(GatePath());  // The Scene has finished counting.
  EXPECT_THAT(
      Get("/metrics").body,
      AllOf(HasSubstr("troupe_calls_total{type=\"town.Buy\",source=\"client\"} 5\n"),
            HasSubstr("_bucket{type=\"town.Buy\",source=\"client\",le=\"+Inf\"} 5\n"),
            HasSubstr("troupe_errors_total{type=\"town.Buy\",source=\"client\",code=\"NOT_FOUND\"} 2\n"),
            HasSubstr("troupe_errors_total{type=\"town.Buy\",source=\"client\",code=\"GAME\"} 2\n"),
            HasSubstr("troupe_sessions{scene=\"gate\"} 1\n"), HasSubstr("troupe_scenes{scene=\"(dynamic)\"} 1\n"),
            HasSubstr("troupe_unhandled_messages_total 1\n"), Not(HasSubstr("players-words")),
            Not(HasSubstr("town.Move"))));
}

TEST_F(AdminListener, MetricsCountAScenesGuestsWhileTheyAreBound) {
  const Address hall = server_.AddScene("hall", [](Scene&) {});
  const auto door = [hall](Scene& scene) {
    scene.On([hall](Session session, const town::Buy&) { return session.Bind("hall", {hall}); });
    scene.On([](Session session, const town::Move&) { return session.Unbind("hall"); });
  };
  server_.AddScene("door", door, {.gate = true});
  Start();
  Client client;
  const Session session = client.Wait(Connect(server_.Urls()[0]));
  client.Wait(session.Call<google::protobuf::Empty>(town::Buy()));
  EXPECT_THAT(Get("/metrics").body, HasSubstr("troupe_guests{scene=\"hall\"} 1\n"));
  client.Wait(session.Call<google::protobuf::Empty>(town::Move()));
  EXPECT_THAT(Get("/metrics").body, HasSubstr("troupe_guests{scene=\"hall\"} 0\n"));
}

TEST_F(AdminListener, OffLoopbackItDoesNotStartWithoutAToken) {
  EXPECT_THAT([&] { Start({.listen = "0.0.0.0:0"}); }, ThrowsMessage<StartupError>(HasSubstr("TROUPE_ADMIN_TOKEN")));
}

TEST_F(AdminListener, TheProbesAloneNeedNoToken) {
  Start({.listen = "0.0.0.0:0", .probes_only = true});
  EXPECT_EQ(Get("/readyz", {{"Host", "pod.test"}}).status, 200);
  for (const std::string& path : kGuarded) EXPECT_EQ(Get(path).status, 404) << path;
}

TEST_F(AdminListener, EverythingButTheProbesNeedsTheToken) {
  Start({.listen = "0.0.0.0:0", .token = kToken});
  EXPECT_EQ(Get("/healthz").status, 200);
  for (const std::string& path : kGuarded) EXPECT_EQ(Get(path).status, 401) << path;
  for (const std::string& right :
       std::vector<std::string>{"Bearer " + kToken, "Basic OjAxMjM0NTY3ODlhYmNkZWY=", "basic YTowMTIzNDU2Nzg5YWJjZGVm",
                                "Basic YWI6MDEyMzQ1Njc4OWFiY2RlZg=="}) {
    EXPECT_EQ(Get("/metrics", {{"Authorization", right}}).status, 200) << right;
    EXPECT_EQ(Get("/metrics", {{"Authorization", right}, {"Origin", "http://other.test"}}).status, 403);
  }
  for (const std::string wrong : {"Basic", "Basic ====", "Basic !", "Basic Og==", "Basic MDEyMzQ1Njc4OWFiY2RlZg=="}) {
    EXPECT_EQ(Get("/metrics", {{"Authorization", wrong}}).status, 401) << wrong;
  }
}

TEST_F(AdminListener, OnlyAPostWithTheTokenStartsADrain) {
  Start({.listen = "127.0.0.1:0", .token = kToken});
  const auto post = [&](HttpFields headers) { return HttpSocket(admin_->Url()).Ask("POST /drain", headers).status; };
  EXPECT_EQ(post({}), 401);
  EXPECT_EQ(post({{"Authorization", "Bearer " + kToken}, {"Origin", "http://other.test"}}), 403);
  EXPECT_EQ(Get("/drain", {{"Authorization", "Bearer " + kToken}}).status, 405);
  EXPECT_EQ(Get("/readyz").status, 200);
  EXPECT_EQ(post({{"Authorization", "Bearer " + kToken}}), 202);
  EXPECT_EQ(Get("/readyz").status, 503);
  EXPECT_EQ(server_.Run(), 0);
}

TEST_F(AdminListener, OnLoopbackItRefusesOtherNamesAndOrigins) {
  Start();
  for (const std::string& path : kGuarded) {
    EXPECT_EQ(Get(path, {{"Host", "other.test"}}).status, 403) << path;
    EXPECT_EQ(Get(path, {{"Sec-Fetch-Site", "cross-site"}}).status, 403) << path;
  }
  EXPECT_EQ(HttpSocket(admin_->Url()).Ask("POST /metrics").status, 405);
}

TEST_F(AdminListener, ABadOrBusyAddressStopsTheStartWithTheCause) {
  Start();
  for (const auto& [address, cause] : HttpFields{{admin_->Url().substr(7), "in use"}, {"7778", "HOST:PORT"}}) {
    Server other({.listen = {}});
    EnableAdmin(other, {.listen = address});
    EXPECT_THAT([&] { other.Start(); }, ThrowsMessage<StartupError>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace troupe
