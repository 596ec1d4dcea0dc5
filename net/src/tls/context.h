#pragma once

#include <openssl/ssl.h>
#include <troupe/net/transport_config.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>

namespace troupe::net::tls {

template <auto Free>
struct Freeing {
  void operator()(auto* object) const { Free(object); }
};
// Owns an OpenSSL object.
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;
using Ssl = Owned<SSL, SSL_free>;

// TLS or DTLS; either way, version 1.2 or later.
enum class Protocol { kTls, kDtls };

// The server's side of many connections, which must not begin a handshake after it is destroyed. Any thread.
//
// Each handshake looks at the certificate and key files. If they have changed it uses the new pair, or logs why it
// cannot and keeps the old one.
class ServerContext {
 public:
  // Throws std::runtime_error, naming the setting, the file and the cause.
  ServerContext(TlsConfig config, Protocol protocol);
  ~ServerContext();

  // Ready to accept once it has BIOs.
  Ssl NewSsl() const;
  // For more options, before the first NewSsl.
  SSL_CTX* Native() const { return context_.get(); }

 private:
  struct Identity;

  std::shared_ptr<const Identity> Current();
  void Reload();

  const TlsConfig config_;
  Owned<SSL_CTX, SSL_CTX_free> context_;
  std::mutex mutex_;
  std::shared_ptr<const Identity> identity_;
  std::string files_;      // What they held at the last look.
  std::string complaint_;  // The last one logged.
};

// The client's side of many connections, which may outlive it. Any thread. Making one reads every trusted authority,
// which is slow, so keep it.
class ClientContext {
 public:
  // Throws std::runtime_error, naming the setting, the file and the cause.
  ClientContext(const TlsConfig& config, Protocol protocol);

  // Ready to connect once it has BIOs. The handshake fails unless the server's chain is trusted, is in date, and names
  // `host`, a DNS name or an IP address.
  Ssl NewSsl(const std::string& host) const;
  SSL_CTX* Native() const { return context_.get(); }

 private:
  Owned<SSL_CTX, SSL_CTX_free> context_;
};

// Either side of TLS 1.3 connections on which both ends prove a shared secret, and no certificate is accepted. Each
// connection has keys of its own, so a secret that leaks later opens none of them. It must outlive their handshakes.
class SecretContext {
 public:
  explicit SecretContext(const TransportConfig& config);

  Ssl NewSsl(bool server) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Key {
    std::string name;
    Digest bytes;
  };

  static const std::vector<Key>& KeysOf(const SSL* ssl);

  std::vector<Key> keys_;
  Owned<SSL_CTX, SSL_CTX_free> context_;
};

// Why a call on `ssl` has just failed. It empties the thread's error queue, which must be done after every failure.
std::string TakeFailure(const SSL& ssl);

}  // namespace troupe::net::tls
