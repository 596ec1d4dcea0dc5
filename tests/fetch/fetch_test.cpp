#include <gmock/gmock.h>
#include <troupe/client.h>
#include <troupe/fetch.h>
#include <troupe/testing/simulation.h>

#include "fetch/scripted_server.h"
#include "support/certificates.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string Reply(const std::string& body, const std::string& head = "200 OK") {
  return "HTTP/1.1 " + head + "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

class Fetch : public ::testing::Test {
 protected:
  Result<HttpResponse> Try(FetchRequest request) { return client_.Wait(web_.TryFetch(std::move(request))); }

  Client client_;
  HttpClient web_;
};

TEST_F(Fetch, ARequestArrivesAsWrittenAndItsFlowResumesOnTheScene) {
  ScriptedServer server({Reply("a\0b"s, "402 Pay\r\nX-Reason: broke\r\nX-None:\r\nX-Blank: ")});
  const FetchRequest request{.method = "PUT",
                             .url = server.url + "/v1/" + EscapeUrl("../a b") + "?app=1",
                             .query = {{"ticket", "x&y=\r\n"}, {"empty", ""}},
                             .headers = {{"X-Key", "k: 1"}, {"X-Empty", ""}},
                             .body = "c\0d"s};
  const HttpResponse response = client_.Wait([&]() -> FlowTask<HttpResponse> {
    HttpResponse got = co_await web_.Fetch(request);
    EXPECT_EQ(&CurrentScene(), &client_.scene());
    co_return got;
  });
  EXPECT_EQ(response.status, 402);
  EXPECT_EQ(response.Header("x-reason"), "broke");
  EXPECT_EQ(response.Header("x-none"), "");
  EXPECT_EQ(response.Header("x-blank"), "");
  EXPECT_EQ(response.body, "a\0b"s);
  EXPECT_THAT(server.Requests().at(0),
              AllOf(StartsWith("PUT /v1/..%2Fa%20b?app=1&ticket=x%26y%3D%0D%0A&empty= HTTP/1.1\r\n"),
                    HasSubstr("\r\nX-Key: k: 1\r\nX-Empty:\r\n"), EndsWith("\r\n\r\nc\0d"s)));
}

TEST_F(Fetch, ConnectionsAreReusedAndRedirectsAreNotFollowed) {
  ScriptedServer server(
      {Reply("", "302 Found\r\nLocation: /other"), "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", Reply("third")});
  EXPECT_EQ(Try({.url = server.url})->status, 302);
  EXPECT_EQ(Try({.method = "HEAD", .url = server.url})->status, 200);
  EXPECT_EQ(Try({.method = "POST", .url = server.url})->body, "third");
  EXPECT_EQ(server.accepted, 1);
}

TEST_F(Fetch, ARequestThatMayHaveRunIsNotSentAgain) {
  for (const std::string method : {"GET", "POST"}) {
    ScriptedServer server({Reply(""), ScriptedServer::kHangUp, Reply("next")});
    ASSERT_TRUE(Try({.url = server.url}));
    EXPECT_EQ(Try({.method = method, .url = server.url}).code(), Code::kUnavailable);
    EXPECT_EQ(Try({.url = server.url})->body, "next");
    EXPECT_EQ(server.received, 3);
  }
}

TEST_F(Fetch, ARequestThatAllowsItIsRepeatedOnANewConnection) {
  ScriptedServer server({Reply(""), ScriptedServer::kHangUp, Reply("again")});
  ASSERT_TRUE(Try({.url = server.url}));
  EXPECT_EQ(Try({.method = "POST", .url = server.url, .body = "x", .may_repeat = true})->body, "again");
}

TEST_F(Fetch, OnlyAValidCertificateForTheHostIsTrusted) {
  TestAuthority authority;
  const TlsConfig good = authority.Issue();
  const auto code = [&](const TlsConfig& tls, const std::string& trusted) {
    ScriptedServer server({Reply("")}, tls);
    const uint32_t outcome = client_.Wait(HttpClient({.ca = trusted}).TryFetch({.url = server.url})).code();
    EXPECT_EQ(server.received, outcome == Code::kOk ? 1 : 0);
    return outcome;
  };
  EXPECT_EQ(code(good, good.ca), Code::kOk);
  EXPECT_EQ(code(good, ""), Code::kUnavailable);
  EXPECT_EQ(code(authority.Issue({.names = "DNS:other.test"}), good.ca), Code::kUnavailable);
  EXPECT_EQ(code(authority.Issue({.lifetime = -1h}), good.ca), Code::kUnavailable);
}

TEST_F(Fetch, TheDeadlineCoversTheBodyAndTheErrorQuotesNoSecret) {
  ScriptedServer server({"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"});
  const auto outcome = Try({.url = "http://me:secret@" + server.url.substr(7) + "/secret?secret",
                            .headers = {{"X-Key", "secret"}},
                            .timeout = 100ms});
  ASSERT_EQ(outcome.code(), Code::kDeadlineExceeded);
  EXPECT_THAT(outcome.error().message(), AllOf(HasSubstr("127.0.0.1"), Not(HasSubstr("secret"))));
}

TEST_F(Fetch, TheSizeLimitCoversHeadersAndBodiesOfUnknownLength) {
  const std::string fits = Reply(std::string(100, 'x'));
  const std::string large(fits.size(), 'x');
  ScriptedServer server(
      {fits, Reply(std::string(101, 'x')), Reply("", "200 OK\r\nX-Long: " + large), "HTTP/1.1 200 OK\r\n\r\n" + large});
  const FetchRequest request{.url = server.url, .response_bytes = fits.size()};
  EXPECT_TRUE(Try(request));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Try(request).code(), Code::kResourceExhausted) << i;
}

TEST_F(Fetch, AResponseMayNotHaveThousandsOfHeaders) {
  const auto with_headers = [](int count) {
    std::string head = "200 OK";
    while (count-- > 0) head += "\r\na:1";
    return Reply("", head);
  };
  ScriptedServer server({with_headers(900), with_headers(2000)});
  EXPECT_EQ(Try({.url = server.url})->headers.size(), 901);
  EXPECT_EQ(Try({.url = server.url}).code(), Code::kResourceExhausted);
}

TEST_F(Fetch, CancellingClosesTheConnectionAndFreesItsPlace) {
  ScriptedServer server({"", Reply("next")});
  web_ = HttpClient({.running_requests = 1});
  auto flow = client_.scene().World().Run(web_.Fetch({.url = server.url, .timeout = 1h}));
  server.received.wait(0);
  EXPECT_EQ(Try({.url = server.url}).code(), Code::kResourceExhausted);
  flow.Cancel();
  client_.Pump();
  server.closed.wait(0);
  Result<HttpResponse> next = RpcError(Code::kResourceExhausted);
  while (next.code() == Code::kResourceExhausted) next = Try({.url = server.url});
  EXPECT_EQ(next->body, "next");
}

TEST_F(Fetch, ASceneClosesWithoutWaitingForARequestThatHoldsTheLastClient) {
  ScriptedServer server({});
  {
    Client closing;
    closing.scene().Run([&]() -> FlowTask<> {
      auto request = HttpClient().Fetch({.url = server.url, .timeout = 1h});
      co_await std::move(request);
    });
    server.received.wait(0);
  }
  server.closed.wait(0);
  EXPECT_EQ(server.closed, 1);
}

TEST_F(Fetch, WhatWouldNotStayTextOrIsNotHttpIsRefusedUnsent) {
  const ScriptedServer server({});
  const TempDirectory directory;
  const std::string place = server.url.substr(7);
  for (const FetchRequest& request :
       std::vector<FetchRequest>{{.url = "file://" + directory.Path()},
                                 {.url = "ftp://" + place},
                                 {.url = place},
                                 {.url = ""},
                                 {.url = server.url + "/a\r\nb"},
                                 {.url = server.url + "/a b"},
                                 {.url = server.url + "/users/" + EscapeUrl("..") + "/items"},
                                 {.url = server.url + "/a\0b"s},
                                 {.method = "GET /other", .url = server.url},
                                 {.url = server.url, .headers = {{"X-Name", "secret\r\nX-Other: 1"}}},
                                 {.url = server.url, .headers = {{"X-Name", "secret\0"s}}},
                                 {.url = server.url, .headers = {{"X: secret", ""}}},
                                 {.url = server.url, .headers = {{"content-length", "0"}}},
                                 {.url = server.url, .query = {{"ticket", std::string(1 << 20, '?')}}},
                                 {.url = server.url, .timeout = 0ms}}) {
    const auto outcome = Try(request);
    ASSERT_EQ(outcome.code(), Code::kInvalidArgument) << request.url;
    EXPECT_THAT(outcome.error().message(), Not(HasSubstr("secret")));
  }
  EXPECT_EQ(server.accepted, 0);
}

TEST_F(Fetch, AProxyComesFromTheConfigAndNotFromTheEnvironment) {
  ScriptedServer proxy({Reply("proxied")});
  ScriptedServer server({Reply("direct")});
  setenv("http_proxy", proxy.url.c_str(), 1);
  EXPECT_EQ(Try({.url = server.url})->body, "direct");
  unsetenv("http_proxy");
  web_ = HttpClient({.proxy = proxy.url});
  EXPECT_EQ(Try({.url = server.url})->body, "proxied");
}

TEST(FetchInASimulation, AFakeKeepsTheDeadlineAndTheLimitInVirtualTime) {
  Simulation simulation;
  Client client({}, simulation);
  const HttpClient web = HttpClient::Fake([](const FetchRequest& request) -> FlowTask<HttpResponse> {
    co_await Delay(1min);
    if (request.method != "GET") throw RpcError(Code::kUnavailable, "down");
    co_return HttpResponse::Text(200, request.url);
  });
  const std::string url = "https://pay.test/";
  EXPECT_EQ(client.Wait(web.TryFetch({.url = url})).code(), Code::kDeadlineExceeded);
  EXPECT_NEAR(ToSeconds(simulation.Elapsed()), 10, 0.1);
  EXPECT_EQ(client.Wait(web.Fetch({.url = url, .timeout = 2min})).body, url);
  EXPECT_EQ(client.Wait(web.TryFetch({.url = url, .timeout = 2min, .response_bytes = 9})).code(),
            Code::kResourceExhausted);
  EXPECT_THROW(client.Wait(web.Fetch({.method = "POST", .url = url, .timeout = 2min})), RpcError);
  EXPECT_EQ(client.Wait(web.TryFetch({.url = "pay.test"})).code(), Code::kInvalidArgument);
}

TEST(FetchInASimulation, ARealClientIsRefused) {
  const ScriptedServer server({});
  Simulation simulation;
  Client client({}, simulation);
  EXPECT_THROW(client.Wait(HttpClient().Fetch({.url = server.url})), FlowMisuse);
}

}  // namespace
}  // namespace troupe
