#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>

#include "handshake.h"
#include "pump.h"

namespace troupe::net::kcp {

// What the threads of one listening address share. It never changes. The kernel picks a socket by its place among the
// open ones, so they close together.
struct Port {
  std::vector<Socket> sockets;
  Doorman doorman;
  std::unique_ptr<tls::ServerContext> tls;  // Null for kcp://.
};

// One thread's socket of a Port, and the connections whose ids lead to it. The listener and each link own it, so it
// serves for as long as any of them lives. It is made, used and destroyed on that thread.
class Switchboard final : public std::enable_shared_from_this<Switchboard>, private Pump::Watch::Owner {
 public:
  // Throws std::system_error.
  Switchboard(Pump& pump, std::shared_ptr<const Port> port, size_t index);

  void StopListening() { listening_ = false; }

 private:
  class ServerLink;

  struct Closed {
    Id id;
    Instant until;
  };

  void OnPacket(const Packet& packet, const Path& from, Instant now) override;
  void OnConnect(const Packet& packet, const Path& from, Instant now);
  void Forget(Id id, Instant opened);
  void Send(const Path& to, std::string_view datagram) { pump_.Send(socket_, &to, datagram); }

  Pump& pump_;
  std::shared_ptr<const Port> port_;
  const Socket& socket_;
  // A closed connection stays, as null, while its cookie is fresh: or a recording of it could be played again.
  boost::unordered_flat_map<Id, ServerLink*> links_;
  std::deque<Closed> closed_;
  bool listening_ = true;
  Pump::Watch watch_;
};

}  // namespace troupe::net::kcp
