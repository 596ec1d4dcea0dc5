#pragma once

#include "receiver.h"
#include "sender.h"

namespace troupe::net::kcp {

// KCP as a stream of bytes, with no IO: it is handed datagrams and the time, and asked for datagrams. One thread.
class Stream {
 public:
  // Both ends must begin at the same segment number, which in KCP is 0.
  explicit Stream(uint32_t conv, uint32_t first = 0) : conv_(conv), sender_(first), receiver_(first) {}

  // Returns how much it took.
  size_t Write(std::string_view bytes) { return sender_.Write(bytes); }
  // Stops at the first segment that is malformed or of another conversation.
  void Receive(std::string_view datagram, Instant now, Reader& reader);
  void Drain(Reader& reader) { receiver_.Drain(reader); }

  // Writes the next datagram and returns its size. Call it until it returns 0, after any other call and when Due.
  // `into` must always be the same size, from 300 to 1,500 bytes.
  size_t Next(std::span<char> into, Instant now);
  // kNever while there is nothing to send, resend or acknowledge.
  Instant Due() const { return std::min(sender_.Due(), receiver_.Due()); }

  // Makes the peer say something.
  void AskWindow() { ask_window_ = true; }
  void TellWindow() { receiver_.TellWindow(); }
  void Resend() { sender_.Resend(); }
  void SetFrugal(bool sending, bool receiving) {
    sender_.SetFrugal(sending);
    receiver_.SetFrugal(receiving);
  }

  const Sender& Outgoing() const { return sender_; }
  const Receiver& Incoming() const { return receiver_; }

 private:
  uint32_t conv_;
  bool ask_window_ = false;
  Sender sender_;
  Receiver receiver_;
};

}  // namespace troupe::net::kcp
