#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <troupe/net/url.h>
#include <unistd.h>

#include <system_error>

#include "fixture.h"

namespace troupe {

// A blocking TCP socket on loopback, for saying what Troupe's own client would not.
class RawSocket {
 public:
  explicit RawSocket(int descriptor = socket(AF_INET, SOCK_STREAM, 0)) : descriptor_(Checked(descriptor)) {
    const timeval patience{kPatience.count(), 0};
    const int on = 1;
    setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  explicit RawSocket(const std::string& url) : RawSocket() {
    sockaddr_in address = Loopback(net::Url::Parse(url).port);
    Checked(connect(descriptor_, reinterpret_cast<sockaddr*>(&address), sizeof address));
  }
  RawSocket(const RawSocket&) = delete;
  RawSocket& operator=(const RawSocket&) = delete;
  ~RawSocket() { close(descriptor_); }

  int Descriptor() const { return descriptor_; }

  // Returns the port.
  uint16_t Listen() const {
    sockaddr_in address = Loopback(0);
    socklen_t size = sizeof address;
    Checked(bind(descriptor_, reinterpret_cast<sockaddr*>(&address), size));
    Checked(listen(descriptor_, 1));
    Checked(getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size));
    return ntohs(address.sin_port);
  }

  // False once the peer has gone.
  bool Send(std::string_view bytes) const {
    return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  // Fewer bytes only at the end of the stream, or without MSG_WAITALL. Throws if patience runs out.
  std::string Receive(size_t count, int flags = MSG_WAITALL) const {
    std::string bytes(count, '\0');
    const ssize_t got = count == 0 ? 0 : recv(descriptor_, bytes.data(), count, flags);
    bytes.resize(got < 0 && errno == ECONNRESET ? 0 : Checked(static_cast<int>(got)));
    return bytes;
  }

  std::string ReceiveToEnd() const { return Receive(size_t{1} << 16); }

 private:
  static int Checked(int result) {
    return result >= 0 ? result : throw std::system_error(errno, std::generic_category());
  }
  static sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

  int descriptor_;
};

}  // namespace troupe
