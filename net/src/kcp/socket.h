#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "packet.h"

namespace troupe::net::kcp {

// An IPv4 or IPv6 socket address.
union Address {
  socklen_t Size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }

  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

// From an Asio endpoint.
Address ToAddress(const auto& endpoint) {
  Address address{};
  std::memcpy(&address, endpoint.data(), endpoint.size());
  return address;
}

Path PathTo(const Address& remote);

// A non-blocking UDP socket. Its methods throw std::system_error.
class Socket {
 public:
  // `count` sockets that share one port. The kernel gives a datagram to the one at (its id's low half, read as
  // big-endian) modulo `count`, for as long as all are open.
  static std::vector<Socket> Listen(const Address& address, size_t count);
  static Socket Connect(const Address& address, const Address* source);

  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  int Descriptor() const { return descriptor_; }
  int Family() const { return family_; }
  Address Local() const;

 private:
  explicit Socket(int family);
  void Set(int level, int option, int value) const;

  int descriptor_;
  int family_;
};

// Room for the ancillary data of one message: a local address and a segment size.
struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(int))> bytes;
};

// One recvmmsg's worth of datagrams. One thread.
class Inbound {
 public:
  static constexpr size_t kMostMessages = 64;

  // One datagram, or several of one sender that the kernel has joined.
  struct Message {
    Path path;
    std::string_view bytes;
    size_t datagram_bytes = 0;  // The last may be shorter.
  };

  Inbound();

  // Returns how many messages came, or minus errno. They are valid until the next call.
  int Receive(const Socket& socket);
  Message At(size_t index);

 private:
  // The odd size spreads the buffers over the CPU's cache sets. Pages that no message reaches cost nothing.
  static constexpr size_t kBufferBytes = 65536 + 320;

  struct Slot {
    iovec buffer;
    Address from;
    Ancillary ancillary;
  };

  std::unique_ptr<char[]> buffers_ = std::make_unique_for_overwrite<char[]>(kMostMessages * kBufferBytes);
  std::array<Slot, kMostMessages> slots_{};
  std::array<mmsghdr, kMostMessages> headers_{};
  size_t used_ = kMostMessages;
};

// Datagrams that wait for one sendmmsg. A run of them for one address goes down the network stack as one message, which
// the kernel or the card cuts up again. What the kernel has no room for is lost, as it could be on the way. One thread.
class Outbound {
 public:
  // `to` is null for a connected socket. The socket must stay open until the next Flush.
  void Add(const Socket& socket, const Path* to, std::string_view datagram);
  void Flush();

 private:
  static constexpr size_t kMostMessages = 64;
  static constexpr size_t kMostBytes = size_t{128} << 10;
  static constexpr size_t kMostInRun = 48;  // A message holds under 64 KiB.

  struct Slot {
    Path path;
    iovec buffer;
    size_t datagram_bytes;
    Address to;
    Ancillary ancillary;
  };

  static bool Extends(const Slot& slot, const Path& path, size_t size);
  void Describe(Slot& slot, msghdr& header) const;
  void OnRefused(const Slot& slot) const;

  const Socket* socket_ = nullptr;
  bool connected_ = false;
  size_t count_ = 0;
  size_t size_ = 0;
  std::array<Slot, kMostMessages> slots_;
  std::array<char, kMostBytes> bytes_;
};

}  // namespace troupe::net::kcp
