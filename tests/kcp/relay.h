#pragma once

#include <arpa/inet.h>
#include <poll.h>

#include <atomic>
#include <thread>

#include "kcp/socket.h"
#include "wire.h"

namespace troupe::net::kcp {

inline Address Loopback(uint16_t port) { return {.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}}; }

inline void Send(const Socket& socket, std::string_view datagram) {
  send(socket.Descriptor(), datagram.data(), datagram.size(), 0);
}

// Carries one client's datagrams to a server on loopback and back, with seeded faults, on a thread of its own. One over
// 1,200 bytes fails the test.
class Relay {
 public:
  Relay(uint16_t server_port, Faults faults, uint64_t seed)
      : server_(Loopback(server_port)), random_(seed), up_(now_, random_, faults), down_(now_, random_, faults) {}

  uint16_t Port() const { return ntohs(front_.Local().v4.sin_port); }
  // As a NAT does: the server sees another source port, and what it sends to the old one is lost.
  void Rebind() { rebind_ = true; }

 private:
  void Run(const std::stop_token& stop) {
    for (auto back = Connect(); !stop.stop_requested();) {
      if (rebind_.exchange(false)) back = Connect();
      std::array<pollfd, 2> ready = {{{front_.Descriptor(), POLLIN}, {back->Descriptor(), POLLIN}}};
      poll(ready.data(), ready.size(), 1);
      now_ = std::chrono::steady_clock::now();
      Take(front_, up_);
      Take(*back, down_);
      up_.Deliver([&](const std::string& datagram) { Send(*back, datagram); });
      down_.Deliver([&](const std::string& datagram) { outbound_->Add(front_, &client_, datagram); });
      outbound_->Flush();
    }
  }

  std::unique_ptr<Socket> Connect() const { return std::make_unique<Socket>(Socket::Connect(server_, nullptr)); }

  void Take(const Socket& socket, Wire& wire) {
    for (int i = 0, count = inbound_.Receive(socket); i < count; ++i) {
      const Inbound::Message message = inbound_.At(i);
      if (&socket == &front_) client_ = message.path;
      for (size_t at = 0; at < message.bytes.size(); at += message.datagram_bytes) {
        wire.Send(message.bytes.substr(at, message.datagram_bytes));
      }
    }
  }

  Socket front_ = std::move(Socket::Listen(Loopback(0), 1).front());
  Address server_;
  Path client_;
  Instant now_;
  Random random_;
  Wire up_, down_;
  Inbound inbound_;
  std::unique_ptr<Outbound> outbound_ = std::make_unique<Outbound>();
  std::atomic<bool> rebind_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

}  // namespace troupe::net::kcp
