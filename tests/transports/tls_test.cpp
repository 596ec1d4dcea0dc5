#include "raw_socket.h"
#include "tls/context.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Tls : public SchemeTest {
 protected:
  static void Overwrite(const std::string& to, const std::string& from) {
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
  }

  static std::string ByName(const std::string& url) {
    net::Url named = net::Url::Parse(url);
    named.host = "localhost";
    return named.ToString();
  }

  void ExpectNoStart(const TlsConfig& tls, const std::string& setting, const std::string& cause) {
    config.tls = tls;
    EXPECT_THAT([&] { Serve(); }, ThrowsMessage<StartupError>(AllOf(HasSubstr(setting), HasSubstr(cause))));
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Tls, testing::Values("tls", "wss"), SchemeTest::Name);

TEST_P(Tls, ACertificateFromAnotherAuthorityIsRefused) {
  const std::string url = Serve();
  TestAuthority other;
  config.tls = other.Issue();
  EXPECT_THAT(Refusal(url).message, HasSubstr("unable to get local issuer certificate"));
}

TEST_P(Tls, WithNoAuthoritySetAPrivateOneIsNotTrusted) {
  config.tls.ca.clear();
  EXPECT_THAT(Refusal(Serve()).message, HasSubstr("certificate was refused"));
}

TEST_P(Tls, ACertificateForANameDoesNotCoverItsAddress) {
  config.tls = authority.Issue({.names = "DNS:localhost"});
  const std::string url = Serve();
  EXPECT_THAT(Refusal(url).message, HasSubstr("IP address mismatch"));
  EXPECT_TRUE(Echoes(Dial(ByName(url)), 1));
}

TEST_P(Tls, ACertificateForAnotherNameIsRefused) {
  config.tls = authority.Issue({.names = "DNS:game.example,IP:127.0.0.1"});
  EXPECT_THAT(Refusal(ByName(Serve())).message, HasSubstr("hostname mismatch"));
}

TEST_P(Tls, AnExpiredCertificateIsRefused) {
  config.tls = authority.Issue({.lifetime = -1h});
  EXPECT_THAT(Refusal(Serve()).message, HasSubstr("expired"));
}

TEST_P(Tls, VersionsBeforeOnePointTwoAreRefused) {
  const std::string url = Serve();
  const auto outcome = [&](int version) -> std::string {
    const RawSocket socket(url);
    const net::tls::Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), version);
    SSL_CTX_set_max_proto_version(context.get(), version);
    const net::tls::Ssl ssl(SSL_new(context.get()));
    SSL_set_fd(ssl.get(), socket.Descriptor());
    if (SSL_connect(ssl.get()) == 1) return SSL_get_version(ssl.get());
    return net::tls::TakeFailure(*ssl);
  };
  EXPECT_THAT(outcome(TLS1_VERSION), HasSubstr("alert protocol version"));
  EXPECT_THAT(outcome(TLS1_1_VERSION), HasSubstr("alert protocol version"));
  EXPECT_EQ(outcome(TLS1_2_VERSION), "TLSv1.2");
  EXPECT_EQ(outcome(TLS1_3_VERSION), "TLSv1.3");
}

TEST_P(Tls, TheKeyExchangeIsACheapOneWhateverTheSystemPrefers) {
  const std::string url = Serve();
  const net::tls::ClientContext context(config.tls, net::tls::Protocol::kTls);
  const auto group = [&](const char* offered) -> std::string {
    const RawSocket socket(url);
    const net::tls::Ssl ssl = context.NewSsl("127.0.0.1");
    if (offered != nullptr) SSL_set1_groups_list(ssl.get(), offered);
    SSL_set_fd(ssl.get(), socket.Descriptor());
    if (SSL_connect(ssl.get()) != 1) return net::tls::TakeFailure(*ssl);
    return SSL_group_to_name(ssl.get(), SSL_get_negotiated_group(ssl.get()));
  };
  EXPECT_THAT(group(nullptr), HasSubstr("25519"));
  EXPECT_EQ(group("P-256"), "secp256r1");
  EXPECT_THAT(group("ffdhe2048"), HasSubstr("handshake failure"));
}

TEST_P(Tls, OnlyTheListedKeyExchangesAreAllowed) {
  config.tls.groups = "P-384";
  const std::string url = Serve();
  config.tls.groups = "X25519:P-256";
  EXPECT_THAT(Refusal(url).message, HasSubstr("handshake failure"));
}

TEST_P(Tls, AnUnknownKeyExchangeStopsTheStart) {
  config.tls.groups = "P-999";
  EXPECT_THAT([&] { Serve(); }, ThrowsMessage<StartupError>(AllOf(HasSubstr("tls.groups"), HasSubstr("P-999"))));
}

TEST_P(Tls, ATrustedCertificateNeedNotBeARoot) {
  config.tls.ca = config.tls.certificate;
  const std::string url = Serve();
  EXPECT_EQ(Refusal(url).message, "");
  const TlsConfig sibling = authority.Issue();
  Overwrite(config.tls.certificate, sibling.certificate);
  Overwrite(config.tls.key, sibling.key);
  EXPECT_THAT(Refusal(url).message, HasSubstr("certificate was refused"));
}

TEST_P(Tls, ANameWithAFinalDotMatchesItsCertificate) {
  config.tls = authority.Issue({.names = "DNS:game.example"});
  const RawSocket socket(Serve());
  const net::tls::Ssl ssl = net::tls::ClientContext(config.tls, net::tls::Protocol::kTls).NewSsl("game.example.");
  SSL_set_fd(ssl.get(), socket.Descriptor());
  EXPECT_EQ(SSL_connect(ssl.get()), 1) << net::tls::TakeFailure(*ssl);
}

TEST_P(Tls, ANewPairIsUsedOnlyOnceItIsWholeAndSessionsGoOn) {
  config.tls = authority.Issue({.names = "IP:127.0.0.1"});
  const TlsConfig renewed = authority.Issue({.names = "DNS:localhost"});
  const std::string url = Serve();
  const Session before = Dial(url);

  Overwrite(config.tls.certificate, renewed.certificate);
  EXPECT_EQ(Refusal(url).message, "") << "with the old key";
  Overwrite(config.tls.key, renewed.key);
  std::filesystem::resize_file(config.tls.key, 100);
  EXPECT_EQ(Refusal(url).message, "") << "with half a key";
  std::filesystem::remove(config.tls.key);
  EXPECT_EQ(Refusal(url).message, "") << "with no key";

  Overwrite(config.tls.key, renewed.key);
  EXPECT_EQ(Refusal(ByName(url)).message, "");
  EXPECT_THAT(Refusal(url).message, HasSubstr("IP address mismatch"));
  EXPECT_TRUE(Echoes(before, 1));
}

TEST_P(Tls, ABadFileStopsTheStartAndIsNamed) {
  const TlsConfig good = config.tls;
  ExpectNoStart({}, "tls.certificate", "is not set");
  ExpectNoStart({good.certificate, good.key + ".gone"}, good.key + ".gone", "No such file");
  ExpectNoStart({good.key, good.key}, "tls.certificate", "holds no PEM certificate");
  ExpectNoStart({good.certificate, good.certificate}, "tls.key", "holds no PEM private key");
  ExpectNoStart({good.certificate, authority.Issue().key}, "tls.key", "is not the key of");
  ExpectNoStart({good.certificate, good.key, good.key}, "tls.ca", "holds no PEM certificate");
  std::ofstream(good.certificate, std::ios::app) << "-----BEGIN CERTIFICATE-----\nMIIB\n";
  ExpectNoStart(good, "tls.certificate", "is damaged");
}

TEST_P(Tls, AStalledHandshakeCountsAgainstTheCap) {
  TheClient();
  config.limits.connections = 1;
  config.limits.hello_timeout = kPatience;
  const std::string url = Serve();
  const RawSocket stalled(url);
  stalled.Send("\x16\x03\x01");
  EXPECT_EQ(Refusal(url).code, Code::kResourceExhausted);
}

TEST_P(Tls, AStalledHandshakeTimesOut) {
  config.limits.hello_timeout = config.limits.close_timeout = 20ms;
  const RawSocket stalled(Serve());
  stalled.Send("\x16\x03\x01");
  EXPECT_EQ(stalled.ReceiveToEnd(), "");
}

TEST_P(Tls, ConnectGivesUpOnAServerThatNeverAnswers) {
  config.limits.hello_timeout = 20ms;
  const RawSocket silent;
  EXPECT_EQ(Refusal(fmt::format("{}://127.0.0.1:{}", GetParam(), silent.Listen())).code, Code::kDeadlineExceeded);
}

TEST_F(TransportTest, TheWrongSchemeFailsWithoutWaitingForATimeout) {
  config.limits.hello_timeout = 1h;
  const std::vector<std::string> schemes = {"tcp", "tls", "ws", "wss"};
  Serve(schemes);
  for (const std::string& right : server->Urls()) {
    for (const std::string& scheme : schemes) {
      net::Url url = net::Url::Parse(right);
      const bool same = std::exchange(url.scheme, scheme) == scheme;
      EXPECT_EQ(Refusal(url.ToString()).code == Code::kOk, same) << scheme << " to " << right;
    }
  }
}

}  // namespace
}  // namespace troupe
