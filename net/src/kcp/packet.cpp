#include "packet.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <stdexcept>

namespace troupe::net::kcp {

std::array<char, 32> Mac(const Key& key, std::string_view message) {
  std::array<char, 32> mac;
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(),
           reinterpret_cast<unsigned char*>(mac.data()), nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute an HMAC");
  }
  return mac;
}

Key Tag(const Key& key, std::string_view message) {
  Key tag;
  std::memcpy(tag.data(), Mac(key, message).data(), tag.size());
  return tag;
}

bool Same(const Key& a, const Key& b) { return CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0; }

Key RandomKey() {
  Key key;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(key.data()), static_cast<int>(key.size())) != 1) {
    throw std::runtime_error("OpenSSL has no random bytes");
  }
  return key;
}

}  // namespace troupe::net::kcp
