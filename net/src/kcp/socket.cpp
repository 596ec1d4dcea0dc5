#include "socket.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <unistd.h>

#include <bit>
#include <system_error>
#include <utility>

namespace troupe::net::kcp {
namespace {

constexpr size_t kMappedAt = 12;  // Where an IPv4 address lies in a Peer::Ip.

void Check(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
}

Peer::Ip Mapped(const in_addr& address) {
  Peer::Ip ip{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&ip[kMappedAt], &address, sizeof address);
  return ip;
}

bool IsWildcard(const Address& address) {
  if (address.any.sa_family == AF_INET) return address.v4.sin_addr.s_addr == INADDR_ANY;
  return IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr);
}

template <class T>
T Load(const cmsghdr& header) {
  T value;
  std::memcpy(&value, CMSG_DATA(&header), sizeof value);
  return value;
}

template <class T>
void Attach(msghdr& message, int level, int type, const T& value) {
  auto* header = reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + message.msg_controllen);
  std::memset(header, 0, CMSG_SPACE(sizeof value));
  header->cmsg_len = CMSG_LEN(sizeof value);
  header->cmsg_level = level;
  header->cmsg_type = type;
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

}  // namespace

Socket::Socket(int family)
    : descriptor_(socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)), family_(family) {
  Check(descriptor_);
  const int on = 1;
  setsockopt(descriptor_, IPPROTO_UDP, UDP_GRO, &on, sizeof on);  // Only a saving, so it may fail.
}

Socket::Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), family_(other.family_) {}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Socket::Set(int level, int option, int value) const {
  Check(setsockopt(descriptor_, level, option, &value, sizeof value));
}

Address Socket::Local() const {
  Address address{};
  socklen_t size = sizeof address;
  Check(getsockname(descriptor_, &address.any, &size));
  return address;
}

std::vector<Socket> Socket::Listen(const Address& address, size_t count) {
  constexpr int kBufferBytes = 16 << 20;  // The kernel caps it at net.core.rmem_max and wmem_max.
  const bool v6 = address.any.sa_family == AF_INET6;
  std::vector<Socket> sockets;
  while (sockets.size() < count) {
    Socket next(address.any.sa_family);
    next.Set(SOL_SOCKET, SO_RCVBUF, kBufferBytes);
    next.Set(SOL_SOCKET, SO_SNDBUF, kBufferBytes);
    if (v6) next.Set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (IsWildcard(address)) v6 ? next.Set(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1) : next.Set(IPPROTO_IP, IP_PKTINFO, 1);
    // The first shares the port only once it has it, so that a second server on that port is an error.
    if (!sockets.empty()) {
      sockets.front().Set(SOL_SOCKET, SO_REUSEPORT, 1);
      next.Set(SOL_SOCKET, SO_REUSEPORT, 1);
    }
    const Address local = sockets.empty() ? address : sockets.front().Local();
    Check(bind(next.descriptor_, &local.any, local.Size()));
    sockets.push_back(std::move(next));
  }
  if (count > 1) {
    std::array<sock_filter, 3> steps = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(Type)),
                                         BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, static_cast<uint32_t>(count)),
                                         BPF_STMT(BPF_RET | BPF_A, 0)}};
    const sock_fprog program{steps.size(), steps.data()};
    Check(setsockopt(sockets.front().descriptor_, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program));
  }
  return sockets;
}

Socket Socket::Connect(const Address& address, const Address* source) {
  Socket made(address.any.sa_family);
  made.Set(SOL_SOCKET, SO_RCVBUF, 512 << 10);  // A whole window, with the kernel's overhead.
  made.Set(SOL_SOCKET, SO_SNDBUF, 512 << 10);
  if (source != nullptr) Check(bind(made.descriptor_, &source->any, source->Size()));
  Check(connect(made.descriptor_, &address.any, address.Size()));
  return made;
}

Path PathTo(const Address& remote) {
  if (remote.any.sa_family == AF_INET) return {{Mapped(remote.v4.sin_addr), ntohs(remote.v4.sin_port)}};
  return {{std::bit_cast<Peer::Ip>(remote.v6.sin6_addr), ntohs(remote.v6.sin6_port)}, {}, remote.v6.sin6_scope_id};
}

Inbound::Inbound() {
  for (size_t i = 0; i < kMostMessages; ++i) slots_[i].buffer = {&buffers_[i * kBufferBytes], kBufferBytes};
}

int Inbound::Receive(const Socket& socket) {
  for (size_t i = 0; i < used_; ++i) {
    Slot& slot = slots_[i];
    headers_[i].msg_hdr = {&slot.from, sizeof slot.from, &slot.buffer, 1, &slot.ancillary, sizeof slot.ancillary, 0};
  }
  const int count = recvmmsg(socket.Descriptor(), headers_.data(), kMostMessages, 0, nullptr);
  used_ = std::max(count, 0);
  return count < 0 ? -errno : count;
}

Inbound::Message Inbound::At(size_t index) {
  const size_t size = headers_[index].msg_len;
  Message message{PathTo(slots_[index].from), {&buffers_[index * kBufferBytes], size}, size};
  msghdr& header = headers_[index].msg_hdr;
  for (cmsghdr* extra = CMSG_FIRSTHDR(&header); extra != nullptr; extra = CMSG_NXTHDR(&header, extra)) {
    const auto is = [&](int level, int type) { return extra->cmsg_level == level && extra->cmsg_type == type; };
    if (is(IPPROTO_UDP, UDP_GRO)) message.datagram_bytes = Load<int>(*extra);
    if (is(IPPROTO_IP, IP_PKTINFO)) message.path.local = Mapped(Load<in_pktinfo>(*extra).ipi_spec_dst);
    if (is(IPPROTO_IPV6, IPV6_PKTINFO))
      message.path.local = std::bit_cast<Peer::Ip>(Load<in6_pktinfo>(*extra).ipi6_addr);
  }
  return message;
}

void Outbound::Add(const Socket& socket, const Path* to, std::string_view datagram) {
  if (socket_ != &socket || count_ == kMostMessages || size_ + datagram.size() > kMostBytes) Flush();
  socket_ = &socket;
  connected_ = to == nullptr;
  const Path path = connected_ ? Path() : *to;
  if (count_ == 0 || !Extends(slots_[count_ - 1], path, datagram.size())) {
    Slot& slot = slots_[count_++];
    slot.path = path;
    slot.buffer = {&bytes_[size_], 0};
    slot.datagram_bytes = datagram.size();
  }
  slots_[count_ - 1].buffer.iov_len += datagram.size();
  size_ += datagram.copy(&bytes_[size_], datagram.size());
}

// All the datagrams of a run but the last are of one size.
bool Outbound::Extends(const Slot& slot, const Path& path, size_t size) {
  return slot.path == path && size <= slot.datagram_bytes && slot.buffer.iov_len % slot.datagram_bytes == 0 &&
         slot.buffer.iov_len < kMostInRun * slot.datagram_bytes;
}

void Outbound::Describe(Slot& slot, msghdr& header) const {
  header = {nullptr, 0, &slot.buffer, 1, &slot.ancillary, 0, 0};
  if (slot.buffer.iov_len > slot.datagram_bytes) {
    Attach(header, IPPROTO_UDP, UDP_SEGMENT, static_cast<uint16_t>(slot.datagram_bytes));
  }
  if (connected_) return;
  const Path& path = slot.path;
  const bool wildcard = path.local != Peer::Ip();
  if (socket_->Family() == AF_INET) {
    const auto v4 = [](const Peer::Ip& ip) { return std::bit_cast<std::array<in_addr, 4>>(ip).back(); };
    slot.to.v4 = {AF_INET, htons(path.remote.port), v4(path.remote.ip)};
    if (wildcard) Attach(header, IPPROTO_IP, IP_PKTINFO, in_pktinfo{0, v4(path.local)});
  } else {
    slot.to.v6 = {AF_INET6, htons(path.remote.port), 0, std::bit_cast<in6_addr>(path.remote.ip), path.scope};
    if (wildcard) Attach(header, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{std::bit_cast<in6_addr>(path.local)});
  }
  header.msg_name = &slot.to;
  header.msg_namelen = slot.to.Size();
}

void Outbound::Flush() {
  std::array<mmsghdr, kMostMessages> headers;
  for (size_t i = 0; i < count_; ++i) Describe(slots_[i], headers[i].msg_hdr);
  for (size_t done = 0; done < count_;) {
    const int sent = sendmmsg(socket_->Descriptor(), &headers[done], count_ - done, 0);
    if (sent < 0) OnRefused(slots_[done]);
    done += std::max(sent, 1);
  }
  count_ = size_ = 0;
}

// Some routes cannot cut a run up: those through IPsec or with a small MTU, and some cards. A run is then sent singly.
void Outbound::OnRefused(const Slot& slot) const {
  if (slot.buffer.iov_len == slot.datagram_bytes || (errno != EIO && errno != EINVAL && errno != EMSGSIZE)) return;
  for (size_t at = 0; at < slot.buffer.iov_len; at += slot.datagram_bytes) {
    Slot single = slot;
    single.buffer = {static_cast<char*>(slot.buffer.iov_base) + at,
                     std::min(slot.datagram_bytes, slot.buffer.iov_len - at)};
    msghdr header;
    Describe(single, header);
    sendmsg(socket_->Descriptor(), &header, 0);
  }
}

}  // namespace troupe::net::kcp
