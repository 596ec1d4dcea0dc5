#include "client_link.h"

#include <system_error>

namespace troupe::net::kcp {

ClientLink::ClientLink(Pump& pump, Options options)
    : ChannelLink(pump),
      socket_(Socket::Connect(options.server, options.source ? &*options.source : nullptr)),
      peer_(PathTo(options.server).remote),
      watch_(pump, socket_, *this) {
  Greeting greeting(std::bit_cast<std::array<uint64_t, 2>>(RandomKey()).front(), options.ssl != nullptr);
  dial_ = std::make_unique<Dial>(std::move(options), std::move(greeting));
  Touch();
}

void ClientLink::OnPacket(const Packet& packet, const Path& /*from*/, Instant now) {
  if (channel_) {
    if (packet.id == id_) Touched().Receive(packet, now);
  } else if (dial_) {
    Touch();
    dial_->greeting.Receive(packet);
    if (const auto ticket = dial_->greeting.Accepted()) {
      id_ = ticket->id;
      channel_.emplace(Role::kClient, *ticket, std::move(dial_->options.ssl), static_cast<Outlet&>(*this));
    }
  }
}

void ClientLink::OnError(int error, Instant now) {
  if (channel_) {
    if (error == ECONNREFUSED) Touched().Doubt(now);
  } else if (dial_) {
    Settle({std::generic_category().message(error), true});
  }
}

Instant ClientLink::Run(Instant now) {
  if (!channel_) return dial_ ? Greet(now) : kNever;
  const Instant due = ChannelLink::Run(now);
  if (dial_ && (channel_->Established() || channel_->Gone())) {
    Settle({channel_->Established() ? "" : channel_->Failure()});
  }
  return due;
}

Instant ClientLink::Greet(Instant now) {
  Greeting& greeting = dial_->greeting;
  if (!greeting.Failure().empty()) {
    Settle({greeting.Failure()});
  } else if (dial_->options.give_up_at <= now) {
    Settle({"the server does not answer", true});
  } else {
    greeting.Flush(now, *this);
    return std::min(greeting.Due(), dial_->options.give_up_at);
  }
  return kNever;
}

void ClientLink::Settle(Outcome outcome) { std::exchange(dial_, nullptr)->options.settled(std::move(outcome)); }

}  // namespace troupe::net::kcp
