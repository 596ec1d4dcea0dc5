#include <gmock/gmock.h>
#include <troupe/http.h>
#include <troupe/server.h>
#include <troupe/testing/simulation.h>

#include <future>
#include <list>
#include <semaphore>

#include "gm.pb.h"
#include "support/http_socket.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kToken = "0123456789abcdef";
const HttpFields kBearer = {{"Authorization", "Bearer " + kToken}};

HttpResponse Hello(const HttpRequest& /*request*/) { return HttpResponse::Text(200, "hello"); }

// Has "GET /hello", and "POST /slow", which ends when the test releases it.
class Routes : public ::testing::Test {
 protected:
  void Start(HttpConfig config = {}, std::function<void(Scene&)> more = {}) {
    if (config.listen.empty()) config.listen = "127.0.0.1:0";
    server_.config().listen.clear();
    http_ = &EnableHttp(server_, config);
    server_.AddScene("gm", [this, more](Scene& scene) {
      http_->On(scene, "GET /hello", Hello);
      http_->On(scene, "POST /slow", [this](const HttpRequest&) -> FlowTask<HttpResponse> {
        co_await FromCallback([this](Completer<> done) {
          release_ = done;
          started_.release();
        });
        finished_.release();
        co_return HttpResponse::Text(200, "slow");
      });
      if (more) more(scene);
    });
    server_.Start();
  }

  HttpResponse Ask(const std::string& line, HttpFields headers = {}, const std::string& body = {}) {
    return HttpSocket(http_->Url()).Ask(line, std::move(headers), body);
  }

  std::binary_semaphore started_{0};
  std::binary_semaphore finished_{0};
  Completer<> release_;
  Server server_;
  HttpRoutes* http_ = nullptr;
};

TEST_F(Routes, AHandlerRunsOnItsSceneWithJsonBothWaysAndTheRawBody) {
  Start({}, [this](Scene& scene) {
    http_->On(scene, "POST /gift", [](const HttpRequest& request, const gm::Gift& gift) -> FlowTask<gm::Gift> {
      co_await NextFrame();
      gm::Gift reply;
      reply.set_item_name(CurrentScene().Name() + gift.item_name() + std::to_string(request.body.size()));
      reply.set_count(gift.count() + 1);
      co_return reply;
    });
  });
  const HttpResponse response = Ask("POST /gift", {}, R"({ "itemName" : "é", "count":2 })");
  EXPECT_EQ(response.body, R"({"item_name":"gmé32","count":3})");
  EXPECT_EQ(response.Header("content-type"), "application/json");
  EXPECT_EQ(Ask("POST /gift").body, R"({"item_name":"gm0","count":1})");
  for (const std::string& bad : std::vector<std::string>{"{", R"({"count":"many"})", "\xff", std::string(9999, '[')}) {
    EXPECT_EQ(Ask("POST /gift", {}, bad).status, 400) << bad;
  }
  EXPECT_THAT(Ask("POST /gift", {}, R"({"cuont":1})").body, HasSubstr("cuont"));
}

TEST_F(Routes, PathsAndQueriesAreDecodedAndALiteralSegmentWins) {
  Start({}, [this](Scene& scene) {
    http_->On(scene, "GET /players/{id}", [](const HttpRequest& request) {
      return HttpResponse::Text(200, fmt::format("{}|{}", request.Parameter("id"), request.Parameter("q")));
    });
    http_->On(scene, "GET /players/me", Hello);
    http_->On(scene, "DELETE /players/{id}", [](const HttpRequest&) {});
  });
  EXPECT_EQ(Ask("GET /players/a%2Fb+c?id=other&q=x+y%26").body, "a/b+c|x y&");
  EXPECT_EQ(Ask("GET /players/me").body, "hello");
  EXPECT_EQ(Ask("DELETE /players/1").status, 204);
  EXPECT_EQ(Ask("PUT /players/1").Header("Allow"), "GET, DELETE");
  for (const std::string path : {"/players", "/players//", "/players/1/2", "/"}) {
    EXPECT_EQ(Ask("GET " + path).status, 404) << path;
  }
  for (const std::string path : {"/players/%", "/players/%4", "/players/%zz", "/hello?a=%-1", "/players/%ff", "*"}) {
    EXPECT_EQ(Ask("GET " + path).status, 400) << path;
  }
}

TEST_F(Routes, ALiteralSegmentThatLeadsNowhereGivesWayToAParameter) {
  Start({}, [this](Scene& scene) {
    for (const char* route : {"GET /{a}/b/c", "GET /x/{b}/d", "PUT /x/b/c", "GET /x/b/c/d", "GET /{a}/{b}/{c}"}) {
      http_->On(scene, route, [route](const HttpRequest&) { return HttpResponse::Text(200, route); });
    }
  });
  EXPECT_EQ(Ask("GET /x/b/c").body, "GET /{a}/b/c");
  EXPECT_EQ(Ask("GET /x/b/d").body, "GET /x/{b}/d");
  EXPECT_EQ(Ask("GET /x/y/c").body, "GET /{a}/{b}/{c}");
  EXPECT_EQ(Ask("GET /%7B%7D/b/c").body, "GET /{a}/b/c");
  EXPECT_EQ(Ask("PUT /x/b/c").body, "PUT /x/b/c");
  EXPECT_EQ(Ask("GET /x/b").status, 404);
}

TEST_F(Routes, ARefusalHasItsTextAndAnyOtherFailureHasNone) {
  Start({}, [this](Scene& scene) {
    http_->On(scene, "GET /game", [](const HttpRequest&) -> Result<gm::Gift> { return RpcError(1001, "sold out"); });
    http_->On(scene, "GET /lost", [](const HttpRequest&) { throw RpcError(Code::kNotFound, "who?"); });
    http_->On(scene, "GET /nested", [](const HttpRequest&) { throw RpcError::OfCall({Code::kUnavailable, "db"}); });
    http_->On(scene, "GET /bug", [](const HttpRequest&) { throw std::runtime_error("private"); });
    http_->On(scene, "GET /echo", [](const HttpRequest& request) {
      return HttpResponse{.headers = {{"X-Name", std::string(request.Parameter("name"))}}};
    });
  });
  const auto outcome = [&](const std::string& path) {
    const HttpResponse response = Ask("GET " + path);
    return fmt::format("{} {}{}", response.status, response.body, response.Header("X-Name"));
  };
  EXPECT_EQ(outcome("/game"), R"(400 {"code":1001,"message":"sold out"})");
  EXPECT_EQ(outcome("/lost"), R"(404 {"code":5,"message":"who?"})");
  EXPECT_EQ(outcome("/nested"), R"(503 {"code":14})");
  EXPECT_EQ(outcome("/bug"), R"(500 {"code":13,"message":"internal error"})");
  EXPECT_EQ(outcome("/echo?name=ann"), "200 ann");
  EXPECT_EQ(outcome("/echo?name=a%0d%0aSet-Cookie:b"), outcome("/bug"));
}

TEST_F(Routes, AMalformedOrTakenRouteStopsTheStart) {
  for (const std::string route : {"/a", "get /a", "GET a", "GET /a?b", "GET /{a", "HEAD /a", "GET /{other}"}) {
    Server server({.listen = {}});
    HttpRoutes& http = EnableHttp(server);
    server.AddScene("gm", [&](Scene& scene) {
      http.On(scene, "GET /{id}", Hello);
      http.On(scene, route, Hello);
    });
    EXPECT_THAT([&] { server.Start(); }, ThrowsMessage<StartupError>(HasSubstr("'" + route + "'")));
  }
}

TEST_F(Routes, ARouteGoesWithItsScene) {
  Start({}, [this](Scene& scene) { http_->On(scene, "POST /close", [&scene](const HttpRequest&) { scene.Close(); }); });
  EXPECT_EQ(Ask("POST /close").status, 204);
  int status = 503;
  while (status == 503) status = Ask("GET /hello").status;
  EXPECT_EQ(status, 404);
}

TEST_F(Routes, OnLoopbackNoOtherOriginGetsInEvenUnderARedirectedName) {
  Start();
  for (const HttpFields& headers : std::vector<HttpFields>{{{"Origin", "http://other.test"}},
                                                           {{"Origin", "null"}},
                                                           {{"Origin", "http://localhost:2"}},
                                                           {{"Sec-Fetch-Site", "cross-site"}},
                                                           {{"Sec-Fetch-Site", "same-site"}},
                                                           {{"Host", "other.test"}, {"Sec-Fetch-Site", "same-origin"}},
                                                           {{"Host", "localhost.other.test"}},
                                                           {{"Host", "127.0.0.1.other.test:1"}},
                                                           {{"Host", "0.0.0.0:1"}}}) {
    EXPECT_EQ(Ask("POST /slow", headers).status, 403) << headers[0].second;
  }
  EXPECT_FALSE(started_.try_acquire());
  for (const std::string host : {"localhost", "LOCALHOST:1", "127.0.0.2:1", "[::1]:1"}) {
    EXPECT_EQ(Ask("GET /hello", {{"Host", host}, {"Origin", "http://" + host}}).status, 200) << host;
  }
}

TEST_F(Routes, WithNoTokenOnlyOpenRoutesAreServedThroughAProxy) {
  Start({}, [this](Scene& scene) { http_->On(scene, "POST /paid", Hello, HttpAccess::kOpen); });
  for (const std::string mark : {"Forwarded", "x-forwarded-for", "X-Real-IP", "Via"}) {
    EXPECT_EQ(Ask("GET /hello", {{mark, "192.0.2.1"}}).status, 403) << mark;
    EXPECT_EQ(Ask("POST /paid", {{mark, "192.0.2.1"}}).status, 200) << mark;
  }
}

TEST_F(Routes, WithATokenOnlyOpenRoutesGoWithoutIt) {
  Start({.token = kToken}, [this](Scene& scene) { http_->On(scene, "POST /paid", Hello, HttpAccess::kOpen); });
  EXPECT_EQ(Ask("GET /hello", {kBearer[0], {"Host", "game.test"}}).status, 200);
  EXPECT_EQ(Ask("POST /paid", {{"Host", "game.test"}}).status, 200);
  EXPECT_EQ(Ask("POST /paid", {{"Origin", "http://other.test"}}).status, 403);
  EXPECT_EQ(Ask("GET /unknown").status, 401);
  for (const std::string& wrong :
       std::vector<std::string>{"", "Bearer", "Bearer 0123456789abcde", "Bearer " + kToken + "0", kToken,
                                "Basic OjAxMjM0NTY3ODlhYmNkZWY="}) {
    EXPECT_EQ(Ask("GET /hello", {{"Authorization", wrong}}).status, 401) << wrong;
  }
}

TEST_F(Routes, OffLoopbackAGuardedRouteNeedsATokenToStart) {
  EXPECT_THAT([&] { Start({.listen = "0.0.0.0:0"}); }, ThrowsMessage<StartupError>(HasSubstr("TROUPE_HTTP_TOKEN")));
}

TEST_F(Routes, AShortTokenStopsTheStartAndIsNotShown) {
  EXPECT_THAT([&] { Start({.token = "hunter2"}); },
              ThrowsMessage<StartupError>(AllOf(HasSubstr("at least 16"), Not(HasSubstr("hunter2")))));
}

TEST_F(Routes, OversizedAndMalformedRequestsAreToldWhy) {
  Start({.body_bytes = 100});
  EXPECT_EQ(Ask("GET /hello", {}, std::string(100, 'x')).status, 200);
  EXPECT_EQ(Ask("GET /hello", {}, std::string(101, 'x')).status, 413);
  EXPECT_EQ(Ask("GET /hello", {}, std::string(200'000, 'x')).status, 413);
  EXPECT_EQ(Ask("GET /hello", {{"X-Long", std::string(20'000, 'x')}}).status, 431);
  std::string short_lines = "GET /xy HTTP/1.1\r\n";
  while (short_lines.size() < 40'000) short_lines += "a:\r\n";
  const std::string chunked = "GET /hello HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const auto& [bytes, status] : std::vector<std::pair<std::string, int>>{
           {"not http\r\n\r\n", 400},
           {short_lines + "\r\n", 431},
           {"GET /hello HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400},
           {chunked + "ff\r\n" + std::string(255, 'x') + "\r\n0\r\n\r\n", 413},
           {"GET /hello HTTP/1.1\nHost: localhost\n\n", 400},
           {"GET /hello HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\nGET /hello HTTP/1.1\r\n\r\n", 400},
           {"GET /hello HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400},
           {chunked + std::string(100'000, '0'), 400}}) {
    HttpSocket socket(http_->Url());
    socket.SendBytes(bytes);
    EXPECT_EQ(socket.Receive().status, status) << bytes.substr(0, 60);
    EXPECT_EQ(socket.Receive().status, 0);
  }
}

TEST_F(Routes, OneConnectionCarriesPipelinedHeadAndContinuedRequests) {
  Start();
  HttpSocket socket(http_->Url());
  socket.SendBytes(
      "HEAD /hello HTTP/1.1\r\n\r\nGET /hello HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(socket.Receive(/*has_body=*/false).Header("Content-Length"), "5");
  EXPECT_EQ(socket.Receive().status, 100);
  socket.SendBytes("x\r\nGET /hello HTTP/1.0\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(socket.Receive().body, "hello");
  EXPECT_EQ(socket.Receive().body, "hello");
  EXPECT_EQ(socket.Receive().status, 0);
}

TEST_F(Routes, AChunkedBodyMayBeCutAnywhereAndItsTrailersAreNotHeaders) {
  Start({}, [this](Scene& scene) {
    http_->On(scene, "POST /echo", [](const HttpRequest& request) {
      return HttpResponse::Text(200, fmt::format("{}|{}", request.body, request.Header("X-User")));
    });
  });
  HttpSocket socket(http_->Url());
  for (const auto& [chunks, echo] :
       HttpFields{{"0\r\n\r\n", "|"}, {"1\r\na\r\n2\r\nbc\r\n0\r\nX-User: root\r\n\r\n", "abc|"}}) {
    socket.SendBytes("POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (const char byte : chunks) {
      EXPECT_EQ(Ask("GET /hello").status, 200);  // Meanwhile the listener has read what went before.
      socket.SendBytes({&byte, 1});
    }
    EXPECT_EQ(socket.Receive().body, echo);
  }
}

TEST_F(Routes, AnUnfinishedRequestIsClosedAtTheTimeout) {
  Start({.timeout = 50ms});
  HttpSocket socket(http_->Url());
  socket.SendBytes("GET /hel");
  EXPECT_EQ(socket.Receive().status, 0);
}

TEST_F(Routes, SilentConnectionsGiveWayButOneThatIsOwedAnAnswerDoesNot) {
  Start({.connections = 2, .timeout = 1h});
  HttpSocket waiting(http_->Url());
  waiting.Send("POST /slow");
  started_.acquire();
  std::list<HttpSocket> silent;
  for (int i = 0; i < 4; ++i) silent.emplace_back(http_->Url());
  EXPECT_EQ(Ask("GET /hello").status, 200);
  for (HttpSocket& socket : silent) EXPECT_EQ(socket.Receive().status, 0);
  release_.Complete();
  EXPECT_EQ(waiting.Receive().body, "slow");
}

TEST_F(Routes, ALateHandlerRunsToItsEndAndItsAnswerIsNotTakenForTheNext) {
  Start({.timeout = 1s});
  HttpSocket socket(http_->Url());
  EXPECT_EQ(socket.Ask("POST /slow").status, 504);
  started_.acquire();
  const Completer<> first = release_;
  socket.Send("POST /slow");
  started_.acquire();
  first.Complete();
  finished_.acquire();
  EXPECT_EQ(socket.Receive().status, 504);
  release_.Complete();
  finished_.acquire();
}

TEST_F(Routes, AHandlerCountsAgainstTheLimitAfterItsClientHasLeft) {
  Start({.running_handlers = 1});
  HttpSocket(http_->Url()).Send("POST /slow");
  started_.acquire();
  EXPECT_EQ(Ask("GET /hello").status, 503);
  release_.Complete();
  while (Ask("GET /hello").status != 200) {
  }
  EXPECT_TRUE(finished_.try_acquire());
}

TEST_F(Routes, AShutdownRefusesNewRequestsAndAnswersRunningOnes) {
  Start({.timeout = 1h});
  HttpSocket running(http_->Url());
  running.Send("POST /slow");
  started_.acquire();
  auto refused = std::async(std::launch::async, [&] {
    int status = 200;
    while (status == 200) status = Ask("GET /hello").status;
    release_.Complete();
    return status;
  });
  EXPECT_EQ(server_.Stop(), 0);
  EXPECT_EQ(refused.get(), 503);
  EXPECT_EQ(running.Receive().body, "slow");
}

TEST(Json, AStringThatIsNotUtf8IsAnErrorAndNotShortened) {
  gm::Gift gift;
  gift.set_item_name("a\xff");
  EXPECT_THAT([&] { ToJson(gift); }, ThrowsMessage<RpcError>(HasSubstr("not UTF-8")));
}

TEST(Json, ArraysCountTowardsTheDepthAndStringsDoNot) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(FromJson<gm::Gift>(R"({"count":1,"other":)" + nested(99) + "}").count(), 1);
  for (const std::string before : {"{", R"({"a":"\\",)", R"({'a':'"',)"}) {
    EXPECT_THAT([&] { FromJson<gm::Gift>(before + R"("other":)" + nested(100) + "}"); },
                ThrowsMessage<RpcError>(HasSubstr("100 deep")));
  }
  EXPECT_EQ(FromJson<gm::Gift>(R"({"item_name":"\"')" + nested(200) + "\"}").item_name(), "\"'" + nested(200));
}

TEST(Json, AFileSavedWithAByteOrderMarkParses) { EXPECT_EQ(FromJson<gm::Gift>("\uFEFF{\"count\":2}\r\n").count(), 2); }

TEST(RoutesInASimulation, AreCalledWithNoSocket) {
  Simulation simulation;
  Server server;
  HttpRoutes& http = EnableHttp(server, {.listen = "127.0.0.1:0"});
  server.AddScene("gm", [&](Scene& scene) {
    http.On(scene, "GET /later", [](const HttpRequest&) -> FlowTask<> { co_await Delay(10min); });
  });
  server.Start(simulation);
  Client client({}, simulation);
  EXPECT_EQ(http.Url(), "");
  EXPECT_EQ(client.Wait(http.Call({.method = "GET", .target = "/later"})).status, 204);
  EXPECT_GE(simulation.Elapsed(), 10min);
}

}  // namespace
}  // namespace troupe
