#pragma once

#include <troupe/net/time.h>

#include <span>

#include "packet.h"
#include "tls/context.h"

namespace troupe::net::kcp {

// One end of a DTLS session whose records travel in SECURED datagrams. It does no IO, but OpenSSL times its handshake
// by the real clock. One thread.
class Dtls {
 public:
  // A record's header, and the largest nonce and tag of the contexts' ciphers.
  static constexpr size_t kOverhead = 13 + 8 + 16;

  Dtls(tls::Ssl ssl, Id id);
  Dtls(const Dtls&) = delete;
  Dtls& operator=(const Dtls&) = delete;

  // Whether each record is whole, and long enough for its nonce and tag. Some releases of OpenSSL end the session on
  // one that is not, which would let a forged datagram close it.
  static bool WellFormed(std::string_view records);

  bool Established() const { return established_; }
  // Empty unless the session has failed.
  const std::string& Failure() const { return failure_; }

  // Begins the handshake, or repeats its last flight if that is due. Returns when to call it next.
  Instant Handshake(Instant now, Outlet& out);
  // Returns the plaintext, in `into`, of the first record that is authentic and not a repeat. It may be empty.
  std::string_view Open(std::string_view records, std::span<char> into, Outlet& out);
  // Only once it is established.
  void Seal(std::string_view plaintext, Outlet& out);

 private:
  class Leaving;

  static BIO_METHOD* Method();
  template <class Operation>
  int Run(Outlet& out, Operation operation);

  tls::Ssl ssl_;
  Id id_;
  std::string_view arrived_;  // These two are set while OpenSSL runs.
  Leaving* leaving_ = nullptr;
  std::string failure_;
  bool established_ = false;
};

}  // namespace troupe::net::kcp
