#include "context.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <system_error>

namespace troupe::net::tls {
namespace {

void FreeChain(STACK_OF(X509) * chain) { sk_X509_pop_free(chain, X509_free); }
using Chain = Owned<STACK_OF(X509), FreeChain>;

std::string TakeError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

template <class T>
T* Allocated(T* object) {
  if (object == nullptr) throw std::runtime_error("OpenSSL failed: " + TakeError());
  return object;
}

// Stands in for OpenSSL's own, which would prompt on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) { return -1; }

class PemFile {
 public:
  PemFile(const char* setting, const std::string& path) : name_(fmt::format("{} ({})", setting, path)) {
    constexpr size_t kMostBytes = size_t{4} << 20;
    if (path.empty()) throw std::runtime_error(fmt::format("{} is not set", setting));
    const Owned<FILE, fclose> file(fopen(path.c_str(), "re"));
    std::array<char, 4096> block;
    while (file && feof(file.get()) == 0 && ferror(file.get()) == 0) {
      text_.append(block.data(), fread(block.data(), 1, block.size(), file.get()));
      if (text_.size() > kMostBytes) throw Bad("is too large");
    }
    if (!file || ferror(file.get()) != 0) throw Bad("cannot be read: " + std::generic_category().message(errno));
  }

  const std::string& Text() const { return text_; }
  std::runtime_error Bad(const std::string& why) const { return std::runtime_error(name_ + " " + why); }

  Chain Certificates() const {
    const auto bio = Open();
    Chain chain(Allocated(sk_X509_new_null()));
    while (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, NoPassword, nullptr)) sk_X509_push(chain.get(), next);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) throw Bad("is damaged: " + TakeError());
    ERR_clear_error();
    if (sk_X509_num(chain.get()) == 0) throw Bad("holds no PEM certificate");
    return chain;
  }

  Owned<EVP_PKEY, EVP_PKEY_free> Key() const {
    Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(Open().get(), nullptr, NoPassword, nullptr));
    ERR_clear_error();
    if (!key) throw Bad("holds no PEM private key, or one that needs a password");
    return key;
  }

 private:
  Owned<BIO, BIO_free> Open() const {
    return Owned<BIO, BIO_free>(Allocated(BIO_new_mem_buf(text_.data(), static_cast<int>(text_.size()))));
  }

  std::string name_;
  std::string text_;
};

// The key exchange is most of a handshake's cost, and a client offers the first of these. Left to the system's
// configuration that may be P-384, at ten times the cost; left to OpenSSL, a client may ask for 8,192-bit
// Diffie-Hellman. TLS 1.2 needs a certificate's own curve to be listed.
#if OPENSSL_VERSION_NUMBER >= 0x30500000
constexpr const char* kGroups = "?*X25519MLKEM768/?*X25519:P-256/P-384:P-521";
#else
constexpr const char* kGroups = "X25519:P-256:P-384:P-521";
#endif

SSL_CTX* NewContext(Protocol protocol, const std::string& groups) {
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);  // A static Server closes its links after exit handlers have run.
  const bool stream = protocol == Protocol::kTls;
  SSL_CTX* context = Allocated(SSL_CTX_new(stream ? TLS_method() : DTLS_method()));
  SSL_CTX_set_min_proto_version(context, stream ? TLS1_2_VERSION : DTLS1_2_VERSION);
  // AES-128 comes first because it is the cheapest where the CPU has AES instructions.
  SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  if (SSL_CTX_set1_groups_list(context, groups.empty() ? kGroups : groups.c_str()) != 1) {
    ERR_clear_error();
    SSL_CTX_free(context);
    throw std::runtime_error(
        fmt::format("OpenSSL does not offer all of '{}': set tls.groups to a list such as P-256:P-384",
                    groups.empty() ? kGroups : groups));
  }
  // Resuming a session would still take a key exchange, and so save the server little. Without it there is no cache to
  // bound and no ticket key to rotate.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  return context;
}

}  // namespace

struct ServerContext::Identity {
  Identity(const PemFile& certificate, const PemFile& key_file)
      : issuers(certificate.Certificates()), leaf(sk_X509_shift(issuers.get())), key(key_file.Key()) {
    if (X509_check_private_key(leaf.get(), key.get()) == 1) return;
    ERR_clear_error();
    throw key_file.Bad("is not the key of tls.certificate");
  }

  bool ApplyTo(SSL& ssl) const { return SSL_use_cert_and_key(&ssl, leaf.get(), key.get(), issuers.get(), 1) == 1; }

  Chain issuers;
  Owned<X509, X509_free> leaf;
  Owned<EVP_PKEY, EVP_PKEY_free> key;
};

ServerContext::ServerContext(TlsConfig config, Protocol protocol)
    : config_(std::move(config)), context_(NewContext(protocol, config_.groups)) {
  Reload();
  const auto choose = [](SSL* ssl, void* self) {
    return static_cast<ServerContext*>(self)->Current()->ApplyTo(*ssl) ? 1 : 0;
  };
  SSL_CTX_set_cert_cb(context_.get(), choose, this);
}

ServerContext::~ServerContext() = default;

Ssl ServerContext::NewSsl() const {
  Ssl ssl(Allocated(SSL_new(context_.get())));
  SSL_set_accept_state(ssl.get());
  return ssl;
}

std::shared_ptr<const ServerContext::Identity> ServerContext::Current() {
  const std::scoped_lock lock(mutex_);
  try {
    Reload();
  } catch (const std::runtime_error& error) {
    if (std::exchange(complaint_, error.what()) != error.what()) {
      spdlog::warn("keeping the old certificate: {}", complaint_);
    }
  }
  return identity_;
}

// Reading two small files costs little beside a handshake, and unlike their timestamps it misses no change.
void ServerContext::Reload() {
  const PemFile certificate("tls.certificate", config_.certificate);
  const PemFile key("tls.key", config_.key);
  if (std::string files = certificate.Text() + '\0' + key.Text(); std::exchange(files_, files) == files) return;
  auto identity = std::make_shared<const Identity>(certificate, key);
  if (!identity->ApplyTo(*NewSsl())) throw certificate.Bad("cannot be used: " + TakeError());
  if (identity_) spdlog::info("loaded a new certificate from {}", config_.certificate);
  identity_ = std::move(identity);
  complaint_.clear();
}

ClientContext::ClientContext(const TlsConfig& config, Protocol protocol)
    : context_(NewContext(protocol, config.groups)) {
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  if (config.ca.empty()) {
    SSL_CTX_set_default_verify_paths(context_.get());
    return;
  }
  // Otherwise only a self-signed certificate could end a chain.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context_.get()), X509_V_FLAG_PARTIAL_CHAIN);
  const Chain authorities = PemFile("tls.ca", config.ca).Certificates();
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), sk_X509_value(authorities.get(), i));
  }
}

Ssl ClientContext::NewSsl(const std::string& host) const {
  Ssl ssl(Allocated(SSL_new(context_.get())));
  SSL_set_connect_state(ssl.get());
  X509_VERIFY_PARAM* checks = SSL_get0_param(ssl.get());
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const std::string address = host.substr(0, host.find('%'));               // Without an IPv6 zone.
  const std::string name = host.substr(0, host.find_last_not_of('.') + 1);  // Certificates have no final dot.
  const bool named = X509_VERIFY_PARAM_set1_ip_asc(checks, address.c_str()) == 1 ||
                     (!name.empty() && X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
                      SSL_set_tlsext_host_name(ssl.get(), name.c_str()) == 1);
  ERR_clear_error();
  if (!named) throw std::runtime_error("no certificate can name the host " + host);
  return ssl;
}

SecretContext::SecretContext(const TransportConfig& config) : context_(NewContext(Protocol::kTls, config.tls.groups)) {
  for (const std::string& secret : config.shared_secrets) {
    const auto derive = [&](std::string_view purpose) {
      Digest digest{};
      Allocated(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
                     reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(), digest.data(), nullptr));
      return digest;
    };
    keys_.push_back({fmt::format("{:02x}", fmt::join(derive("troupe key name"), "")), derive("troupe key")});
  }
  SSL_CTX* context = context_.get();
  SSL_CTX_set_app_data(context, &keys_);
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  // Keys that these callbacks give are bound to SHA-256.
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
  // No authority is trusted, so a server that answers with a certificate is refused.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_client_callback(context,
                                  [](SSL* ssl, const char* /*hint*/, char* name, unsigned name_room,
                                     unsigned char* bytes, unsigned room) -> unsigned {
                                    const Key& key = KeysOf(ssl).front();
                                    if (name_room <= key.name.size() || room < key.bytes.size()) return 0;
                                    name[key.name.copy(name, key.name.size())] = '\0';
                                    return std::ranges::copy(key.bytes, bytes).out - bytes;
                                  });
  SSL_CTX_set_psk_server_callback(context,
                                  [](SSL* ssl, const char* name, unsigned char* bytes, unsigned room) -> unsigned {
                                    const auto key = std::ranges::find(KeysOf(ssl), std::string_view(name), &Key::name);
                                    if (key == KeysOf(ssl).end() || room < key->bytes.size()) return 0;
                                    return std::ranges::copy(key->bytes, bytes).out - bytes;
                                  });
}

const std::vector<SecretContext::Key>& SecretContext::KeysOf(const SSL* ssl) {
  return *static_cast<const std::vector<Key>*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
}

Ssl SecretContext::NewSsl(bool server) const {
  Ssl ssl(Allocated(SSL_new(context_.get())));
  server ? SSL_set_accept_state(ssl.get()) : SSL_set_connect_state(ssl.get());
  if (server) SSL_set_verify(ssl.get(), SSL_VERIFY_NONE, nullptr);  // Having no certificate, it can only use a secret.
  return ssl;
}

std::string TakeFailure(const SSL& ssl) {
  const std::string error = TakeError();
  const auto verdict = SSL_get_verify_result(&ssl);
  if (verdict == X509_V_OK) return "TLS failed: " + error;
  return fmt::format("the server's certificate was refused: {}", X509_verify_cert_error_string(verdict));
}

}  // namespace troupe::net::tls
