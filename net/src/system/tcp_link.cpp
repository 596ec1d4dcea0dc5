#include <sys/socket.h>
#include <unistd.h>

#include "tcp.h"

namespace troupe::net {
namespace {

class TcpLink final : public Link, private ReadySet::Member {
 public:
  TcpLink(AsioThread& thread, int descriptor, Peer peer) : thread_(thread), descriptor_(descriptor), peer_(peer) {}
  TcpLink(const TcpLink&) = delete;
  TcpLink& operator=(const TcpLink&) = delete;

  // Closing alone would leave it in the set if a forked child shared the descriptor.
  ~TcpLink() override {
    Want(EPOLLIN | EPOLLOUT, false);
    close(descriptor_);
  }

  void Start(LinkEvents& events) override {
    events_ = &events;
    SetReading(true);
  }

  void SetReading(bool reading) override { Want(EPOLLIN, reading); }

  size_t Write(std::string_view bytes) override {
    const ssize_t result = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (result < 0 && !IsPassing(errno)) broken_ = true;
    const size_t sent = broken_ ? bytes.size() : static_cast<size_t>(std::max<ssize_t>(result, 0));
    Want(EPOLLOUT, sent < bytes.size());
    return sent;
  }

  bool Broken() const override { return broken_; }
  void ShutdownWrite() override { shutdown(descriptor_, SHUT_WR); }
  Peer RemotePeer() const override { return peer_; }

 private:
  static bool IsPassing(int error) { return error == EAGAIN || error == EINTR || error == ENOBUFS || error == ENOMEM; }

  // If the kernel cannot watch the socket, the connection's own deadlines end it.
  void Want(uint32_t events, bool wanted) {
    const uint32_t after = wanted ? watched_ | events : watched_ & ~events;
    if (after != watched_ && thread_.Ready().Watch(descriptor_, *this, watched_, after)) watched_ = after;
  }

  void OnReady(uint32_t events) override {
    if ((events & (EPOLLERR | EPOLLHUP)) != 0) events |= EPOLLIN | EPOLLOUT;
    if ((events & watched_ & EPOLLOUT) != 0) events_->OnWritable();
    if ((events & watched_ & EPOLLIN) != 0) Read();
  }

  void Read() {
    const std::span<char> buffer = thread_.ReadBuffer();
    const ssize_t got = recv(descriptor_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got > 0) return events_->OnBytes({buffer.data(), static_cast<size_t>(got)});
    if (got < 0 && IsPassing(errno)) return;
    Want(EPOLLIN, false);
    events_->OnEnd(got == 0 && !broken_);
  }

  AsioThread& thread_;
  LinkEvents* events_ = nullptr;
  int descriptor_;
  uint32_t watched_ = 0;
  Peer peer_;
  bool broken_ = false;
};

}  // namespace

Peer ToPeer(const boost::asio::ip::tcp::endpoint& endpoint) {
  namespace ip = boost::asio::ip;
  const ip::address address = endpoint.address();
  const ip::address_v6 mapped = address.is_v4() ? ip::make_address_v6(ip::v4_mapped, address.to_v4()) : address.to_v6();
  return {mapped.to_bytes(), endpoint.port()};
}

std::unique_ptr<Link> MakeTcpLink(AsioThread& thread, int descriptor, const boost::asio::ip::tcp::endpoint& remote) {
  return std::make_unique<TcpLink>(thread, descriptor, ToPeer(remote));
}

}  // namespace troupe::net
