#pragma once

#include <troupe/net/time.h>

#include "packet.h"

namespace troupe::net::kcp {

// The server's side of the handshake. It never changes, so it remembers no client and any thread may call it.
class Doorman {
 public:
  static constexpr std::chrono::seconds kCookieLife{10};

  Doorman(const Key& secret, bool secured, Instant now) : secret_(secret), secured_(secured), epoch_(now) {}

  // COOKIE or REFUSE. Empty if the KNOCK is shorter than it must be.
  std::string Answer(const Packet& knock, const Path& from, bool listening, Instant now) const;
  // The ticket in a CONNECT, if it was given to that address and is still fresh.
  std::optional<Ticket> Admit(const Packet& connect, const Path& from, Instant now) const;
  // What a connection that has moved so many times must echo to move to `to`.
  uint64_t Challenge(Id id, uint32_t moves, const Path& to) const;

 private:
  uint32_t Seconds(Instant now) const;
  Ticket TicketFor(const Path& from, uint64_t nonce, uint32_t issued) const;

  Key secret_;
  bool secured_;
  Instant epoch_;
};

// The client's side of the handshake, with no IO. It tries until it is destroyed. One thread.
class Greeting {
 public:
  // The nonce must be unguessable.
  Greeting(uint64_t nonce, bool secured) : nonce_(nonce), secured_(secured) {}

  void Receive(const Packet& packet);
  // Call it after Receive and when Due.
  void Flush(Instant now, Outlet& out);
  Instant Due() const { return accepted_ || !failure_.empty() ? kNever : due_; }

  std::optional<Ticket> Accepted() const { return accepted_ ? ticket_ : std::nullopt; }
  // Empty unless the server has refused.
  const std::string& Failure() const { return failure_; }

 private:
  void OnRefusal(Refusal refusal);

  uint64_t nonce_;
  bool secured_;
  bool accepted_ = false;
  std::optional<Ticket> ticket_;
  uint32_t issued_ = 0;
  uint32_t tries_ = 0;
  Instant due_ = Instant::min();
  std::string failure_;
};

}  // namespace troupe::net::kcp
