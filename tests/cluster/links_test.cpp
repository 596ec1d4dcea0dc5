// The bytes of a link, and links over real sockets with a real etcd.
#include <troupe/cluster/link.pb.h>

#include <future>
#include <random>

#include "mesh.h"
#include "realm.h"
#include "support/certificates.h"
#include "support/etcd_server.h"
#include "tls/context.h"
#include "wire.h"

namespace troupe::test {
namespace {

using namespace std::string_literals;
using cluster::Packet;
using cluster::PacketKind;
using cluster::Parsed;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string Bytes(const Packet& packet) {
  net::Bytes out;
  Add(out, packet);
  return std::string(out.View());
}

Parsed Verdict(std::string_view bytes, size_t most_bytes = cluster::kMostPacketBytes) {
  Packet packet;
  return Parse(bytes, most_bytes, packet);
}

const std::string kFrame = OutFrame({FrameKind::kRequest, 0x0a0b0c0d, 5}, "hi").ToString();
const std::string kId = "12345678";

// Another build reads these bytes. Changing them takes a new link version.
TEST(LinkWire, VersionOneIsTheseBytes) {
  EXPECT_EQ(Bytes({PacketKind::kMail, 0x0101, 0x0202, 3, "ann" + kFrame}),
            "\x11\0\0\0\x03\x01\x01\0\0\0\0\0\0\x02\x02\0\0\0\0\0\0\x03\0\0\0"
            "ann\x0a\0\0\x04\x0d\x0c\x0b\x0a\x05\0\0\0hi"s);
  for (uint32_t op = 0; op < 256; ++op) {
    const bool known = (op >= 1 && op <= 5) || (op >= 32 && op <= 37);
    EXPECT_EQ(Verdict(Bytes({PacketKind::kRoute, 1, 2, 256 + op, kId})), known ? Parsed::kPacket : Parsed::kUnknown)
        << op;
  }
  EXPECT_EQ(Verdict(Bytes({static_cast<PacketKind>(9)})), Parsed::kUnknown);
}

TEST(LinkWire, WhatTheKernelWouldMisreadIsInvalid) {
  const std::string cut = kFrame.substr(0, kFrame.size() - 1);
  for (const std::string& bytes :
       {Bytes({PacketKind::kMail, 1, 2, 99, kFrame}), Bytes({PacketKind::kMail, 1, 2, 0, cut}),
        Bytes({PacketKind::kMail, 1, 2, 0, "\0\0\0\x04"s}), Bytes({PacketKind::kRoute, 1, 2, 258, "short"}),
        Bytes({PacketKind::kRoute, 1, 2, 258, kId + cut}), Bytes({PacketKind::kFrames, 1, 0, 0, "\0\0\0\x0a"s}),
        Bytes({PacketKind::kBroadcast, 0, 0, 2, kId}), Bytes({PacketKind::kBroadcast, 0, 0, 1, kId + kFrame})}) {
    EXPECT_EQ(Verdict(bytes), Parsed::kInvalid) << ::testing::PrintToString(bytes);
  }
  EXPECT_EQ(Verdict("POST", cluster::kMostHelloBytes), Parsed::kInvalid);
}

TEST(LinkWire, NoDamagedPacketYieldsAFrameOutsideIt) {
  const std::string whole = Bytes({PacketKind::kFrames, 1, 0, 0, kFrame + kFrame});
  for (size_t size = 0; size < whole.size(); ++size) EXPECT_EQ(Verdict(whole.substr(0, size)), Parsed::kIncomplete);
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = whole;
    for (int change = 0; change < 2; ++change) bytes[random() % bytes.size()] = static_cast<char>(random() % 16);
    std::string_view rest = bytes;
    Packet packet;
    if (Parse(rest, 1000, packet) != Parsed::kPacket || packet.kind != PacketKind::kFrames) continue;
    ForEachFrame(packet.payload, [&](const Frame& frame) { ASSERT_LE(frame.body.end(), packet.payload.end()); });
  }
}

// Speaks to a simulated node as another build might.
class OtherBuild final : net::NetActor, net::LinkEvents {
 public:
  OtherBuild(Simulation& simulation, SimNode& node, uint32_t oldest, uint32_t newest, const std::string& prefix)
      : thread_(simulation.StartNetThread("other", *this)) {
    const ClusterNode target = node.cluster().membership()->View()->nodes.front();
    thread_
        ->Dial(net::Url::Parse(target.info.internal_url), {},
               [this](auto link, const auto&) { link_ = std::move(link); })
        .swap(dialing_);
    simulation.RunUntil([this] { return link_ != nullptr; });
    link_->Start(*this);
    cluster::Hello hello;
    hello.set_oldest_version(oldest);
    hello.set_newest_version(newest);
    hello.set_prefix(prefix);
    hello.set_from(7);
    hello.set_to(target.id);
    link_->Write(Bytes({static_cast<PacketKind>(99)}) +
                 Bytes({.kind = PacketKind::kHello, .payload = hello.SerializeAsString()}));
    simulation.RunFor(10ms);
  }

  std::string Refusal() const {
    std::string_view bytes = heard_;
    Packet packet;
    cluster::Hello hello;
    return Parse(bytes, 1000, packet) == Parsed::kPacket && ParseBody(packet.payload, hello) ? hello.refusal()
                                                                                             : "no answer";
  }

  bool ended = false;

 private:
  Instant Step() override { return kNever; }
  void OnAccepted(std::unique_ptr<net::Link> /*link*/) override {}
  void OnStop() override { link_.reset(); }
  const Limits& OwnLimits() const override { return limits_; }
  const TransportConfig& Transport() const override { return transport_; }
  void OnBytes(std::string_view bytes) override { heard_ += bytes; }
  void OnUnreliable(std::string_view /*frame*/) override {}
  void OnWritable() override {}
  void OnEnd(bool /*clean*/) override { ended = true; }

  Limits limits_;
  TransportConfig transport_;
  std::string heard_;
  std::unique_ptr<net::Link> link_;
  std::unique_ptr<net::Dialing> dialing_;
  std::unique_ptr<net::NetThread> thread_;
};

TEST(LinkHello, TheNextBuildIsAcceptedAndOtherVersionsGamesAndNonMembersAreNot) {
  Simulation simulation;
  Realm realm(simulation);
  SimNode& node = realm.cluster.Add("a");
  EXPECT_THAT(OtherBuild(simulation, node, 2, 3, "/troupe").Refusal(), HasSubstr("none in common"));
  EXPECT_THAT(OtherBuild(simulation, node, 1, 1, "/other").Refusal(), HasSubstr("cluster.prefix"));
  const OtherBuild next(simulation, node, 1, 2, "/troupe");
  EXPECT_EQ(next.Refusal(), "");
  simulation.RunFor(100ms);
  EXPECT_TRUE(next.ended);  // It is not in etcd.
  EXPECT_THAT(OtherBuild(simulation, node, 1, 2, "/troupe").Refusal(), HasSubstr("no longer a member"));
}

struct NoEvents final : cluster::MeshEvents {
  void OnStranger(cluster::Node /*node*/) override {}
  void OnLinked(cluster::Node /*node*/) override {}
  void OnLost(cluster::Node /*node*/) override {}
  void OnGone(cluster::Node /*node*/) override {}
  std::string_view OnPacket(cluster::Node /*node*/, const Packet& /*packet*/) override { return {}; }
  cluster::Control Heartbeat() override { return {}; }
  Instant OnStep(Instant /*now*/) override { return kNever; }
};

TEST(StoppedLinks, RefuseASenderThatOutlivesThem) {
  Simulation simulation;
  NoEvents events;
  net::Network network(simulation, {}, {}, 1, [] {});
  cluster::Mesh mesh(simulation, network, {.self = 1, .timeout = 5s}, events);
  const std::shared_ptr<cluster::Peer> peer = mesh.peers.Find(2);
  simulation.RunFor(10ms);
  EXPECT_EQ(peer->reach.load(), cluster::Reach::kConnecting);
  mesh.Stop();
  EXPECT_EQ(peer->reach.load(), cluster::Reach::kDown);
  mesh.LetCatchUp();  // Its thread has been destroyed.
}

// Hands its host's thread more than that thread's budget, twice in one step.
struct Flooder final : net::NetActor {
  Instant Step() override {
    if (std::exchange(flooded, true)) return kNever;
    for (int post = 0; post < 2; ++post) {
      net::Batch batch;
      batch.Add(net::RecordKind::kFrames, 0, 0, std::string(2 * limits.outbound_total_bytes, 'x'));
      network.Post(0, std::move(batch));
    }
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    thread_name.set_value(name.data());
    return kNever;
  }
  void OnAccepted(std::unique_ptr<net::Link> /*link*/) override {}
  void OnStop() override { stopped = true; }
  const Limits& OwnLimits() const override { return limits; }
  const TransportConfig& Transport() const override { return transport; }

  const Limits limits{.outbound_total_bytes = 1024};
  const TransportConfig transport;
  net::Network network{net::SystemPlatform(), limits, transport, 1, [] {}};
  std::promise<std::string> thread_name;
  bool flooded = false;
  bool stopped = false;
};

TEST(SharedThread, RunsAnActorOnANetworkThreadAndNeverWaitsForItself) {
  Flooder flooder;
  std::future<std::string> name = flooder.thread_name.get_future();
  std::unique_ptr<net::NetThread> thread = flooder.network.ShareThread(flooder);
  thread->Wake();
  EXPECT_EQ(name.get(), "net-0");
  thread.reset();
  EXPECT_TRUE(flooder.stopped);
}

const std::string kSecret(32, 's');
const std::string kNextSecret(32, 'n');

// Whether the client, and the server, end a handshake believing the other.
std::pair<bool, bool> Shake(const net::tls::Ssl& client, const net::tls::Ssl& server) {
  BIO* near = nullptr;
  BIO* far = nullptr;
  BIO_new_bio_pair(&near, 0, &far, 0);
  SSL_set_bio(client.get(), near, near);
  SSL_set_bio(server.get(), far, far);
  std::pair<bool, bool> done;
  for (int turn = 0; turn < 4; ++turn)
    done = {SSL_do_handshake(client.get()) == 1, SSL_do_handshake(server.get()) == 1};
  net::tls::TakeFailure(*client);
  return done;
}

TEST(LinkSecrets, EachEndMustProveOneAndACertificateWillNotDo) {
  using namespace net::tls;
  const SecretContext ours({.shared_secrets = {kSecret}});
  const SecretContext others({.shared_secrets = {kNextSecret}});
  TestAuthority authority;
  const TlsConfig files = authority.Issue();
  const ServerContext certified(files, Protocol::kTls);
  const std::pair neither(false, false);
  const Ssl client = ours.NewSsl(false);
  EXPECT_EQ(Shake(client, ours.NewSsl(true)), std::pair(true, true));
  EXPECT_NE(SSL_get_negotiated_group(client.get()), NID_undef);  // The keys come from an exchange too.
  EXPECT_EQ(Shake(others.NewSsl(false), ours.NewSsl(true)), neither);
  EXPECT_EQ(Shake(ours.NewSsl(false), certified.NewSsl()), neither);
  EXPECT_EQ(Shake(ClientContext(files, Protocol::kTls).NewSsl("localhost"), ours.NewSsl(true)), neither);
}

TEST(ClusterSettings, WithNoEtcdEverySceneRunsAndNothingJoins) {
  Server server({.listen = {}});
  Cluster& cluster = EnableCluster(server);
  const Address single = server.AddScene("matchmaker", [](Scene&) {}, {.exactly_one = true});
  server.Start();
  EXPECT_TRUE(single);
  EXPECT_EQ(cluster.membership(), nullptr);
}

TEST(ClusterSettings, UnsafeOrUnusableOnesStopTheStart) {
  const auto start = [](ClusterConfig config) {
    return [config]() mutable {
      Simulation simulation;
      SimEtcd etcd(simulation);
      config.connect_etcd = [&] { return etcd.Connect(simulation); };
      Server server({.listen = {}});
      EnableCluster(server, config);
      server.Start(simulation);
    };
  };
  const auto says = [](const char* text) { return ThrowsMessage<StartupError>(HasSubstr(text)); };
  for (const auto& [config, text] : std::vector<std::pair<ClusterConfig, const char*>>{
           {{.listen = "0.0.0.0:0", .internal = "127.0.0.1"}, "TROUPE_CLUSTER_SECRETS"},
           {{.listen = "0.0.0.0:0", .secrets = {kSecret}}, "cluster.internal"},
           {{.secrets = {"short"}}, "32"},
           {{.listen = "7800"}, "HOST:PORT"},
           {{.public_urls = {"gate"}}, "public_urls"}}) {
    const std::function<void()> attempt = start(config);
    EXPECT_THAT(attempt, says(text));
  }
}

struct RealNode {
  RealNode(const EtcdServer& etcd, ClusterConfig config, const std::string& listen = "tcp://127.0.0.1:0")
      : server({.listen = {listen}}) {
    config.etcd.endpoints = {etcd.Url()};
    cluster = &EnableCluster(server, std::move(config));
    server.AddScene(
        "gate",
        [](Scene& scene) {
          scene.On([&scene](Session session, const OpenLatch&) { return session.Bind("map", {scene.Find("zone")}); });
          scene.On([&scene](Session, const Buy& buy) { return scene.Find("zone").Call<Receipt>(buy); });
        },
        {.gate = true});
    server.AddScene("zone", [](Scene& scene) {
      scene.On([](Session, const Echo& echo) { return Make<EchoReply>(echo.n(), echo.text()); });
      scene.OnInternal([](Caller, const Buy& buy) { return Make<Receipt>(buy.n(), buy.text()); });
    });
    server.Start();
  }

  Server server;
  Cluster* cluster;
};

TEST(RealLinks, CarryCallsAndGuestsWhenBindInternalAndPublicAddressesDiffer) {  // N5
  const EtcdServer etcd;
  const std::string port = FreePort();
  RealNode zone(
      etcd, {.scenes = {"zone"}, .listen = "127.0.0.1:0", .internal = "localhost", .secrets = {kNextSecret, kSecret}});
  RealNode old_gate(etcd, {.scenes = {"gate"}, .listen = "127.0.0.2:0", .secrets = {kSecret, kNextSecret}});
  RealNode gate(etcd, {.scenes = {"gate"}, .public_urls = {"tcp://localhost:" + port}, .secrets = {kNextSecret}},
                "tcp://127.0.0.1:" + port);
  Eventually([&] {
    const auto view = old_gate.cluster->membership()->View();
    return old_gate.cluster->Links() == 2 && gate.server.Find("zone") && view->nodes.size() == 3 &&
           !view->nodes.back().info.public_urls.empty();
  });
  Client client;
  const Session first = client.Wait(Connect(old_gate.server.Urls()[0]));
  const Status why = client.Wait([&] {
    old_gate.server.RequestDrain();
    return first.Closed();
  });
  const std::string elsewhere = RedirectTarget(why, old_gate.server.Urls()[0]);
  EXPECT_EQ(elsewhere, "tcp://localhost:" + port);
  EXPECT_EQ(old_gate.server.Run(), 0);

  const std::string large(900'000, 'x');
  for (const std::string& url : {elsewhere, gate.server.Urls()[0]}) {
    const Session session = client.Wait(Connect(url));
    EXPECT_EQ(client.Wait(session.Call<Receipt>(Make<Buy>(1, large))).text(), large);
    session.Send(OpenLatch());
    for (int n = 0; n < 4; ++n) EXPECT_EQ(client.Wait(session.Call<EchoReply>(Make<Echo>(n, large))).text(), large);
  }
}

TEST(RealLinks, ANodeWithAnotherSecretOrNoneIsNeverLinked) {
  const EtcdServer etcd;
  RealNode guarded(etcd, {.scenes = {"zone"}, .secrets = {kSecret}});
  for (const std::vector<std::string>& secrets : {std::vector{kNextSecret}, std::vector<std::string>()}) {
    RealNode gate(etcd, {.scenes = {"gate"}, .secrets = secrets, .link_timeout = 300ms});
    Eventually([&] { return gate.server.Find("zone").Id() != 0; });
    Client client;
    const Session session = client.Wait(Connect(gate.server.Urls()[0]));
    EXPECT_EQ(client.Wait(session.TryCall<Receipt>(Buy())).code(), Code::kUnavailable);
    EXPECT_EQ(guarded.cluster->Links(), 0);
  }
}

}  // namespace
}  // namespace troupe::test
