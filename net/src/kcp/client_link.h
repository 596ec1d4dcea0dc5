#pragma once

#include <functional>

#include "channel_link.h"
#include "handshake.h"

namespace troupe::net::kcp {

// A dialed link, with a socket of its own. It shakes hands first, and is of use as a Link once that has succeeded.
class ClientLink final : public ChannelLink, private Pump::Watch::Owner {
 public:
  struct Outcome {
    std::string failure;       // Empty on success.
    bool unreachable = false;  // Another address of the host may do better.
  };

  struct Options {
    Address server;
    std::optional<Address> source;
    tls::Ssl ssl;                          // Null for kcp://.
    Instant give_up_at = kNever;           // If nothing has accepted by then.
    std::function<void(Outcome)> settled;  // Called once, and must not destroy the link.
  };

  // Throws std::system_error.
  ClientLink(Pump& pump, Options options);
  ~ClientLink() override { Close(); }

  Peer RemotePeer() const override { return peer_; }

 private:
  struct Dial {
    Options options;
    Greeting greeting;
  };

  void OnPacket(const Packet& packet, const Path& from, Instant now) override;
  void OnError(int error, Instant now) override;
  Instant Run(Instant now) override;
  Instant Greet(Instant now);
  void Settle(Outcome outcome);
  void Send(std::string_view datagram) override { pump_.Send(socket_, nullptr, datagram); }

  Socket socket_;
  Peer peer_;
  Id id_ = 0;
  std::unique_ptr<Dial> dial_;  // Until it is settled.
  Pump::Watch watch_;
};

}  // namespace troupe::net::kcp
