// Blocking TCP sockets on loopback, as plain descriptors. A failure throws std::system_error.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <string>
#include <system_error>

namespace troupe::loopback {

inline int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

inline int Open(int family = AF_INET) { return Checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"); }

inline sockaddr_in At(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

// Writes leave at once, and a blocking read fails with EAGAIN after `patience`.
inline void Tune(int descriptor, std::chrono::seconds patience) {
  const timeval limit{patience.count(), 0};
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// To the URL's port: on ::1 if that is its host, and otherwise on 127.0.0.1.
inline int Connect(const std::string& url, int receive_buffer = 0) {
  const bool six = url.find("://[::1]:") != std::string::npos;
  const auto port = static_cast<uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
  const int descriptor = Open(six ? AF_INET6 : AF_INET);
  if (receive_buffer != 0) setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
  const sockaddr_in v4 = At(port);
  const sockaddr_in6 v6{AF_INET6, htons(port), 0, in6addr_loopback};
  const int result = six ? connect(descriptor, reinterpret_cast<const sockaddr*>(&v6), sizeof v6)
                         : connect(descriptor, reinterpret_cast<const sockaddr*>(&v4), sizeof v4);
  if (result == 0) return descriptor;
  const int error = errno;
  close(descriptor);
  throw std::system_error(error, std::generic_category(), "connect to " + url);
}

inline uint16_t PortOf(int descriptor) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  Checked(getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

// Returns the free port that the system chose.
inline uint16_t Bind(int descriptor) {
  const sockaddr_in any_port = At(0);
  Checked(bind(descriptor, reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port), "bind");
  return PortOf(descriptor);
}

inline uint16_t Listen(int descriptor) {
  const uint16_t port = Bind(descriptor);
  Checked(listen(descriptor, 16), "listen");
  return port;
}

}  // namespace troupe::loopback
