#pragma once

#include <troupe/net/url.h>

#include "fixture.h"
#include "support/loopback.h"

namespace troupe {

// A blocking TCP socket on loopback, for saying what Troupe's own client would not.
class RawSocket {
 public:
  explicit RawSocket(int descriptor = loopback::Open()) : descriptor_(loopback::Checked(descriptor, "accept")) {
    loopback::Tune(descriptor_, kPatience);
  }
  explicit RawSocket(const std::string& url) : RawSocket(loopback::Connect(url)) {}
  RawSocket(const RawSocket&) = delete;
  RawSocket& operator=(const RawSocket&) = delete;
  ~RawSocket() { close(descriptor_); }

  int Descriptor() const { return descriptor_; }

  // Returns the port.
  uint16_t Listen() const { return loopback::Listen(descriptor_); }

  // False once the peer has gone.
  bool Send(std::string_view bytes) const {
    return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  // Fewer bytes only at the end of the stream, or without MSG_WAITALL. Throws if patience runs out.
  std::string Receive(size_t count, int flags = MSG_WAITALL) const {
    std::string bytes(count, '\0');
    const ssize_t got = count == 0 ? 0 : recv(descriptor_, bytes.data(), count, flags);
    bytes.resize(got < 0 && errno == ECONNRESET ? 0 : loopback::Checked(static_cast<int>(got), "recv"));
    return bytes;
  }

  std::string ReceiveToEnd() const { return Receive(size_t{1} << 16); }

 private:
  int descriptor_;
};

}  // namespace troupe
