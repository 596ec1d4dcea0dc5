#include "dtls.h"

#include <openssl/err.h>

#include <algorithm>
#include <new>
#include <utility>

namespace troupe::net::kcp {

// Packs records into as few datagrams as it can. OpenSSL writes those of a repeated flight one by one, and each extra
// datagram is another chance to lose the flight.
class Dtls::Leaving {
 public:
  Leaving(Id id, Outlet& out) : out_(out) { Pack(Type::kSecured, id).copy(bytes_.data(), kPrefixBytes); }

  void Add(std::string_view records) {
    if (size_ + records.size() > bytes_.size()) Flush();
    size_ += records.copy(&bytes_[size_], records.size());
  }

  void Flush() {
    if (size_ > kPrefixBytes) out_.Send({bytes_.data(), std::exchange(size_, kPrefixBytes)});
  }

 private:
  Outlet& out_;
  std::array<char, kMostBytesOut> bytes_;
  size_t size_ = kPrefixBytes;
};

// OpenSSL's memory BIOs would run datagrams together.
BIO_METHOD* Dtls::Method() {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "troupe datagrams");
    if (made == nullptr) throw std::bad_alloc();
    BIO_meth_set_read(made, [](BIO* bio, char* into, int size) {
      const std::string_view arrived = std::exchange(static_cast<Dtls*>(BIO_get_data(bio))->arrived_, {});
      BIO_clear_retry_flags(bio);
      if (!arrived.empty()) return static_cast<int>(arrived.copy(into, size));
      BIO_set_retry_read(bio);
      return -1;
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* records, int size) {
      if (kPrefixBytes + size > kMostBytesOut) return -1;
      static_cast<Dtls*>(BIO_get_data(bio))->leaving_->Add({records, static_cast<size_t>(size)});
      return size;
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

Dtls::Dtls(tls::Ssl ssl, Id id) : ssl_(std::move(ssl)), id_(id) {
  BIO* bio = BIO_new(Method());
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_options(ssl_.get(), SSL_OP_NO_QUERY_MTU);
  SSL_set_mtu(ssl_.get(), kMostBytesOut - kPrefixBytes);
  // OpenSSL's own timer begins at a second and doubles, which on a lossy path outlasts the time for Hello.
  DTLS_set_timer_cb(ssl_.get(), [](SSL*, unsigned last_us) { return std::max(250'000U, last_us + (last_us / 4)); });
}

// OpenSSL keeps 33 KB of buffers for a DTLS session unless it is told to let them go.
template <class Operation>
int Dtls::Run(Outlet& out, Operation operation) {
  if (!failure_.empty()) return -1;
  if (established_ && SSL_alloc_buffers(ssl_.get()) != 1) throw std::bad_alloc();
  Leaving leaving(id_, out);
  leaving_ = &leaving;
  const int result = operation(ssl_.get());
  if (result <= 0 && SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) failure_ = tls::TakeFailure(*ssl_);
  leaving_ = nullptr;
  leaving.Flush();
  established_ = established_ || SSL_is_init_finished(ssl_.get()) == 1;
  if (established_) SSL_free_buffers(ssl_.get());
  return result;
}

Instant Dtls::Handshake(Instant now, Outlet& out) {
  if (established_) return kNever;
  Run(out, SSL_do_handshake);  // Its read repeats the flight if the timer has run out.
  timeval left{};
  if (!failure_.empty() || DTLSv1_get_timeout(ssl_.get(), &left) != 1) return kNever;
  return now + std::chrono::seconds(left.tv_sec) + std::chrono::microseconds(left.tv_usec);
}

bool Dtls::WellFormed(std::string_view records) {
  constexpr size_t kHeadBytes = 13;
  const auto u16_at = [&](size_t at) {
    return size_t{static_cast<uint8_t>(records[at])} << 8U | static_cast<uint8_t>(records[at + 1]);
  };
  while (records.size() >= kHeadBytes) {
    const size_t size = u16_at(11);
    const bool encrypted = u16_at(3) != 0;
    if (u16_at(1) != DTLS1_2_VERSION || size > records.size() - kHeadBytes) return false;
    if (encrypted && size < kOverhead - kHeadBytes) return false;
    records.remove_prefix(kHeadBytes + size);
  }
  return records.empty();
}

std::string_view Dtls::Open(std::string_view records, std::span<char> into, Outlet& out) {
  if (established_ && !WellFormed(records)) return {};
  arrived_ = records;
  const int size = Run(out, [&](SSL* ssl) { return SSL_read(ssl, into.data(), static_cast<int>(into.size())); });
  // Whatever else is there must not be taken for the next datagram's.
  while (size > 0 && (!arrived_.empty() || SSL_has_pending(ssl_.get()) == 1)) {
    std::array<char, kMostBytesIn> unused;
    if (Run(out, [&](SSL* ssl) { return SSL_read(ssl, unused.data(), static_cast<int>(unused.size())); }) <= 0) break;
  }
  arrived_ = {};
  return {into.data(), static_cast<size_t>(std::max(size, 0))};
}

void Dtls::Seal(std::string_view plaintext, Outlet& out) {
  Run(out, [&](SSL* ssl) { return SSL_write(ssl, plaintext.data(), static_cast<int>(plaintext.size())); });
}

}  // namespace troupe::net::kcp
