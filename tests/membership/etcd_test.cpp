// What membership assumes of etcd, checked on the real one and on the simulated one.
#include <gmock/gmock.h>
#include <troupe/membership.h>
#include <troupe/testing/sim_etcd.h>
#include <troupe/testing/simulation.h>

#include <deque>
#include <mutex>

#include "support/certificates.h"
#include "support/etcd_server.h"

namespace troupe::etcd {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;
using Kind = Operation::Kind;

// Lets the test's thread wait, in real or virtual time, for what happens on another.
class Replies : net::Actor {
 public:
  explicit Replies(net::Platform& platform) : platform_(platform), host_(platform.AdoptThread(*this)) {}

  Client::Callback Add() {
    return [this](Reply reply) {
      const std::scoped_lock lock(mutex_);
      replies_.push_back(std::move(reply));
      host_->Wake();
    };
  }

  Reply Next() {
    Await([this] {
      const std::scoped_lock lock(mutex_);
      return !replies_.empty();
    });
    const std::scoped_lock lock(mutex_);
    Reply reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  void Await(const std::function<bool()>& done) {
    if (!host_->RunUntil(done, platform_.Now() + 60s)) throw std::runtime_error("what was waited for did not happen");
  }

 private:
  Instant Step() override { return platform_.Now() + 10ms; }

  net::Platform& platform_;
  std::unique_ptr<net::HostThread> host_;
  std::mutex mutex_;
  std::deque<Reply> replies_;
};

// A Client whose calls block.
struct Caller {
  Caller(net::Platform& platform, std::unique_ptr<Client> client)
      : replies(platform), changes(platform), client(std::move(client)) {}
  explicit Caller(const Config& config) : Caller(net::SystemPlatform(), Connect(config)) {}

  Reply Ask(auto method, auto argument) {
    (*client.*method)(std::move(argument), replies.Add());
    return replies.Next();
  }
  Reply Commit(Transaction transaction) { return Ask(&Client::Commit, std::move(transaction)); }
  Reply Put(std::string key, LeaseId lease = 0) { return Commit({.then = {{Kind::kPut, std::move(key), "v", lease}}}); }
  Reply Delete(std::string key) { return Commit({.then = {{Kind::kDelete, std::move(key)}}}); }
  Reply List(std::string prefix) { return Commit({.then = {{Kind::kGetPrefix, std::move(prefix)}}}); }
  void Watch(std::string prefix, Revision first) { client->Watch(std::move(prefix), first, changes.Add()); }

  Replies replies;
  Replies changes;
  std::unique_ptr<Client> client;
};

// The parameter says whether etcd is real.
class Contract : public ::testing::TestWithParam<bool> {
 protected:
  Contract() {
    if (GetParam()) {
      real_.emplace();
    } else {
      simulated_.emplace(simulation_.emplace());
    }
    etcd.emplace(Platform(), NewClient());
  }

  net::Platform& Platform() { return real_ ? net::SystemPlatform() : *simulation_; }
  std::unique_ptr<Client> NewClient() {
    return real_ ? Connect({.endpoints = {real_->Url()}, .timeout = 20s}) : simulated_->Connect(*simulation_);
  }
  void Stop() { real_ ? real_->Stop() : simulated_->Stop(); }
  void Start() { real_ ? real_->Start() : simulated_->Start(); }
  void Compact() {
    if (simulated_) return simulated_->Compact();
    const std::string revision = std::to_string(etcd->List("/").revision);
    ASSERT_TRUE(real_->Post("kv/compaction", R"({"physical": true, "revision": )" + revision + "}"));
  }

 private:
  std::optional<Simulation> simulation_;
  std::optional<SimEtcd> simulated_;
  std::optional<EtcdServer> real_;

 protected:
  std::optional<Caller> etcd;
};

INSTANTIATE_TEST_SUITE_P(Etcd, Contract, ::testing::Bool(),
                         [](auto real) { return real.param ? "Real" : "Simulated"; });

TEST_P(Contract, ATransactionTakesOneRevisionAndOnlyIfItsConditionsHold) {
  const std::string bytes("\0\xff\"\n", 4);
  const Transaction create{{{"/a/1", 0}}, {{Kind::kPut, "/a/2", bytes}, {Kind::kPut, "/a/1", ""}, {Kind::kPut, "/a0"}}};
  const Reply first = etcd->Commit(create);
  ASSERT_TRUE(first.succeeded) << first.status.message;
  const Revision at = first.revision;
  const Reply again = etcd->Commit(create);
  EXPECT_TRUE(again.ok());
  EXPECT_FALSE(again.succeeded);
  EXPECT_EQ(etcd->Delete("/missing").revision, at);

  const Transaction change{{{"/a/1", at}}, {{Kind::kPut, "/a/1", "new"}, {Kind::kGet, "/a/1"}}};
  const Entry changed{"/a/1", "new", at, at + 1, 2};
  EXPECT_EQ(etcd->Commit(change).entries, std::vector{changed});
  EXPECT_FALSE(etcd->Commit(change).succeeded);
  const Reply all = etcd->List("/a/");
  EXPECT_EQ(all.revision, at + 1);
  EXPECT_EQ(all.entries, (std::vector<Entry>{changed, {"/a/2", bytes, at, at, 1}}));
}

TEST_P(Contract, ALeaseEndsNoSoonerThanItsTimeAfterARenewalAndTakesItsKeysTogether) {
  const Reply granted = etcd->Ask(&Client::Grant, 2s);
  EXPECT_EQ(granted.ttl, 2s);
  const LeaseId lease = granted.lease;
  const Revision at = etcd->Commit({.then = {{Kind::kPut, "/a", "", lease}, {Kind::kPut, "/b", "", lease}}}).revision;
  etcd->Watch("/", at + 1);
  const Instant sent = Platform().Now();
  const Reply renewed = etcd->Ask(&Client::KeepAlive, lease);
  EXPECT_EQ(renewed.ttl, 2s);
  EXPECT_EQ(renewed.lease, lease);
  EXPECT_EQ(renewed.revision, at);
  EXPECT_NE(renewed.cluster, 0U);
  EXPECT_EQ(renewed.cluster, granted.cluster);

  EXPECT_THAT(etcd->changes.Next().entries, ::testing::UnorderedElementsAre(Entry{.key = "/a", .modified = at + 1},
                                                                            Entry{.key = "/b", .modified = at + 1}));
  EXPECT_GE(Platform().Now() - sent, 2s);
  EXPECT_EQ(etcd->Ask(&Client::KeepAlive, lease).status.code, Code::kNotFound);
  EXPECT_EQ(etcd->Ask(&Client::Revoke, lease).status.code, Code::kNotFound);
  EXPECT_EQ(etcd->Commit({.then = {{Kind::kPut, "/c"}, {Kind::kPut, "/a", "", lease}}}).status.code, Code::kNotFound);
  EXPECT_TRUE(etcd->List("/").entries.empty());
}

TEST_P(Contract, AWatchReplaysHistoryThenFollowsItsPrefixInOrder) {
  const LeaseId lease = etcd->Ask(&Client::Grant, 60s).lease;
  const Revision at = etcd->Put("/a/1", lease).revision;
  etcd->Watch("/a/", at);
  EXPECT_EQ(etcd->changes.Next().entries, (std::vector<Entry>{{"/a/1", "v", at, at, 1, lease}}));
  etcd->Put("/b");
  EXPECT_TRUE(etcd->Ask(&Client::Revoke, lease).ok());
  EXPECT_EQ(etcd->changes.Next().entries, (std::vector<Entry>{{.key = "/a/1", .modified = at + 2}}));
}

TEST_P(Contract, AWatchFromBeforeACompactionFailsAndOneFromItsRevisionMissesADeletion) {
  const Revision at = etcd->Put("/a").revision;
  etcd->Delete("/a");
  Compact();
  etcd->Watch("/", at);
  EXPECT_EQ(etcd->changes.Next().status.code, Code::kOutOfRange);
  etcd->Put("/b");
  etcd->Watch("/", at + 1);
  const Reply reply = etcd->changes.Next();
  ASSERT_TRUE(reply.ok());
  EXPECT_EQ(reply.entries.back().key, "/b");  // Later releases of etcd put the deletion before it.
}

TEST_P(Contract, AnOutageFailsRequestsAndWatchesAndARestartGivesLeasesTheirTimeAgain) {
  const LeaseId lease = etcd->Ask(&Client::Grant, 2s).lease;
  const Instant expiry = Platform().Now() + 2s;
  etcd->Watch("/", etcd->Put("/a", lease).revision);
  ASSERT_TRUE(etcd->changes.Next().ok());
  Stop();
  EXPECT_EQ(etcd->changes.Next().status.code, Code::kUnavailable);
  EXPECT_EQ(etcd->Ask(&Client::KeepAlive, lease).status.code, Code::kUnavailable);
  etcd->replies.Await([&] { return Platform().Now() > expiry; });
  Start();
  EXPECT_TRUE(etcd->Ask(&Client::KeepAlive, lease).ok());
  EXPECT_EQ(etcd->List("/").entries.size(), 1U);
}

TEST_P(Contract, NodesJoinOutliveARestartAndHandOnAnElection) {
  Membership one(Platform(), NewClient(), {});
  Membership two(Platform(), NewClient(), {});
  const NodeInfo info{"one", "tcp://a:1", {"ws://b:2"}, "build", {"gate", "zone"}, true, 7, "\xff"};
  one.Join(1, info);
  two.Join(2, {});
  EXPECT_EQ(*two.View()->Find(1), info);
  one.Campaign("matchmaker");
  etcd->replies.Await([&] { return one.Leads("matchmaker").has_value(); });
  two.Campaign("matchmaker");

  Stop();
  Start();
  Compact();
  one.Leave(60s);
  etcd->replies.Await([&] { return two.Leads("matchmaker").has_value(); });
  EXPECT_EQ(two.View()->nodes.size(), 1U);
}

TEST(RealEtcd, AFailureMovesOnToTheNextEndpoint) {
  EtcdServer dead;
  const EtcdServer live;
  dead.Stop();
  Caller etcd({.endpoints = {dead.Url(), live.Url() + "/"}, .timeout = 20s});
  EXPECT_THAT(etcd.Put("/a").status.message, HasSubstr(dead.Url()));
  EXPECT_TRUE(etcd.Put("/a").ok());
  EXPECT_TRUE(etcd.Put("/b").ok());
}

TEST(RealEtcd, NodesOutliveTheLossOfEachOfThreeMembersInTurn) {
  std::map<std::string, std::string> peers;
  std::string all;
  for (const std::string name : {"a", "b", "c"}) {
    peers[name] = "http://127.0.0.1:" + FreePort();
    all += (all.empty() ? "" : ",") + name + "=" + peers[name];
  }
  std::deque<EtcdServer> members;
  Config config;
  for (const auto& [name, peer] : peers) {
    const std::vector<std::string> flags{"--name=" + name, "--listen-peer-urls=" + peer,
                                         "--initial-advertise-peer-urls=" + peer, "--initial-cluster=" + all};
    config.endpoints.push_back(members.emplace_back(TlsConfig(), flags, /*alone=*/false).Url());
  }
  Replies waiter(net::SystemPlatform());
  Membership writer(net::SystemPlatform(), Connect(config), {});
  Membership reader(net::SystemPlatform(), Connect(config), {});
  writer.Join(1, {});
  reader.Join(2, {});
  for (EtcdServer& member : members) {
    member.Stop();
    writer.Update([&](NodeInfo& info) { info.details = member.Url(); });
    waiter.Await([&] {
      const auto view = reader.View();
      return view->Find(1) != nullptr && view->Find(1)->details == member.Url();
    });
    member.Start();
  }
  EXPECT_EQ(writer.View()->nodes.size(), 2U);
}

TEST(RealEtcd, BothEndsOfTlsAreVerified) {
  TestAuthority authority;
  const TlsConfig tls = authority.Issue();
  const EtcdServer server(tls);
  const Config good{{server.Url()}, tls.ca, tls.certificate, tls.key, "", "", 20s};
  Caller etcd(good);
  etcd.Watch("/", etcd.Put("/a").revision);
  EXPECT_EQ(etcd.changes.Next().entries.size(), 1U);

  TestAuthority stranger;
  Config distrustful = good;
  distrustful.ca = stranger.Issue().ca;
  EXPECT_THAT(Caller(distrustful).Put("/a").status.message, HasSubstr("certificate"));
  EXPECT_EQ(Caller({.endpoints = good.endpoints, .ca = good.ca}).Put("/a").status.code, Code::kUnavailable);
}

// The user "game" may use the keys under "/game/".
void EnableUsers(const EtcdServer& server) {
  for (const auto& [path, json] : std::vector<std::pair<std::string, std::string>>{
           {"user/add", R"({"name": "root", "password": "unused"})"},
           {"user/grant", R"({"user": "root", "role": "root"})"},
           {"user/add", R"({"name": "game", "password": "open \"sesame\""})"},
           {"role/add", R"({"name": "game"})"},
           {"role/grant", R"({"name": "game", "perm": {"permType": 2, "key": "L2dhbWUv", "range_end": "L2dhbWUw"}})"},
           {"user/grant", R"({"user": "game", "role": "game"})"},
           {"enable", "{}"}}) {
    ASSERT_TRUE(server.Post("auth/" + path, json)) << path;
  }
}

TEST(RealEtcd, AnExpiredTokenIsReplacedUnnoticed) {
  const EtcdServer server({}, {"--auth-token-ttl=1"});
  EnableUsers(server);
  const Config config{.endpoints = {server.Url()}, .user = "game", .password = "open \"sesame\"", .timeout = 20s};
  Caller writer(config);
  Caller watcher(config);
  ASSERT_TRUE(watcher.List("/game/").ok());
  const Revision at = writer.Put("/game/a").revision;
  const Instant expired = net::SystemPlatform().Now() + 2200ms;  // etcd sweeps its tokens once a second.
  writer.replies.Await([&] { return net::SystemPlatform().Now() > expired; });
  EXPECT_EQ(writer.Put("/game/b").revision, at + 1);
  watcher.Watch("/game/", at + 1);
  EXPECT_EQ(watcher.changes.Next().entries.size(), 1U);
}

TEST(RealEtcd, WrongCredentialsStopAJoinAtOnceAndAreNotQuoted) {
  const EtcdServer server;
  EnableUsers(server);
  const auto join = [&](const std::string& user, const std::string& password, const std::string& prefix) {
    return [=, url = server.Url()] {
      Membership(net::SystemPlatform(),
                 Connect({.endpoints = {url}, .user = user, .password = password, .timeout = 20s}),
                 {.prefix = prefix, .join_timeout = 1h})
          .Join(1, {});
    };
  };
  EXPECT_THAT(join("game", "hunter2", "/game"),
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("authentication failed"), Not(HasSubstr("hunter2")))));
  EXPECT_THAT(join("", "", "/game"), ThrowsMessage<std::runtime_error>(HasSubstr("user name is empty")));
  EXPECT_THAT(join("game", "open \"sesame\"", "/other"), ThrowsMessage<std::runtime_error>(HasSubstr("denied")));
  EXPECT_NO_THROW(join("game", "open \"sesame\"", "/game")());
}

// Each is refused before any connection is made.
TEST(EtcdConfig, BadValuesAreRefusedWithoutQuotingASecret) {
  const std::string url = "http://127.0.0.1:1";
  for (const Config& config :
       std::vector<Config>{{},
                           {{"127.0.0.1:1"}},
                           {{"ftp://127.0.0.1:1"}},
                           {{"http://me:hunter2@127.0.0.1:1"}},
                           {.endpoints = {"http://etcd.invalid"}, .user = "me", .password = "hunter2"},
                           {.endpoints = {url}, .password = "hunter2"},
                           {.endpoints = {url}, .ca = "/no/such/file"},
                           {.endpoints = {url}, .timeout = 0s}}) {
    EXPECT_THAT([&] { Connect(config); }, ThrowsMessage<std::invalid_argument>(Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace troupe::etcd
