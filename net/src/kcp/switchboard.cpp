#include "switchboard.h"

#include "channel_link.h"

namespace troupe::net::kcp {

class Switchboard::ServerLink final : public ChannelLink {
 public:
  ServerLink(std::shared_ptr<Switchboard> board, const Ticket& ticket, const Path& path, Instant now)
      : ChannelLink(board->pump_), board_(std::move(board)), id_(ticket.id), path_(path), opened_(now) {
    const auto& tls = board_->port_->tls;
    channel_.emplace(Role::kServer, ticket, tls ? tls->NewSsl() : nullptr, static_cast<Outlet&>(*this));
  }

  ~ServerLink() override {
    Close();
    board_->Forget(id_, opened_);
  }

  Peer RemotePeer() const override { return path_.remote; }

  void Receive(const Packet& packet, const Path& from, Instant now) {
    if (from == path_) return Touched().Receive(packet, now);
    Elsewhere there(*board_, from);
    const uint64_t challenge = board_->port_->doorman.Challenge(id_, moves_, from);
    if (!Touched().ReceiveFromElsewhere(packet, challenge, there, now)) return;
    path_ = from;
    ++moves_;
  }

 private:
  struct Elsewhere final : Outlet {
    Elsewhere(Switchboard& board, const Path& path) : board(board), path(path) {}
    void Send(std::string_view datagram) override { board.Send(path, datagram); }

    Switchboard& board;
    const Path& path;
  };

  void Send(std::string_view datagram) override { board_->Send(path_, datagram); }

  std::shared_ptr<Switchboard> board_;
  Id id_;
  Path path_;
  uint32_t moves_ = 0;
  Instant opened_;
};

Switchboard::Switchboard(Pump& pump, std::shared_ptr<const Port> port, size_t index)
    : pump_(pump), port_(std::move(port)), socket_(port_->sockets[index]), watch_(pump, socket_, *this) {}

// Nothing that a server sends to a stranger is answered, so two servers cannot be set talking to each other.
void Switchboard::OnPacket(const Packet& packet, const Path& from, Instant now) {
  if (packet.type >= Type::kSecured && packet.type <= Type::kClose) {
    const auto found = links_.find(packet.id);
    if (found != links_.end() && found->second != nullptr) return found->second->Receive(packet, from, now);
    if (packet.type != Type::kClose) Send(from, Pack(Type::kUnknown, packet.id));
  } else if (packet.type == Type::kKnock) {
    const std::string answer = port_->doorman.Answer(packet, from, listening_, now);
    if (!answer.empty()) Send(from, answer);
  } else if (packet.type == Type::kConnect) {
    OnConnect(packet, from, now);
  }
}

void Switchboard::OnConnect(const Packet& packet, const Path& from, Instant now) {
  const std::optional<Ticket> ticket = port_->doorman.Admit(packet, from, now);
  const auto found = links_.find(packet.id);
  const bool known = found != links_.end();
  const bool welcome = ticket && (known ? found->second != nullptr : listening_);
  Send(from, Pack(welcome ? Type::kAccept : Type::kUnknown, packet.id));
  if (!welcome || known) return;
  auto link = std::make_unique<ServerLink>(shared_from_this(), *ticket, from, now);
  links_[packet.id] = link.get();
  pump_.Thread().OwnActor().OnAccepted(std::move(link));
}

void Switchboard::Forget(Id id, Instant opened) {
  constexpr size_t kMostClosed = size_t{1} << 16;
  const Instant now = std::chrono::steady_clock::now();
  links_[id] = nullptr;
  closed_.push_back({id, opened + Doorman::kCookieLife});
  while (!closed_.empty() && (closed_.front().until <= now || closed_.size() > kMostClosed)) {
    links_.erase(closed_.front().id);
    closed_.pop_front();
  }
}

}  // namespace troupe::net::kcp
