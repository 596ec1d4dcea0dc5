#pragma once

#include <troupe/net/link.h>

#include <memory>

#include "budget.h"
#include "dtls.h"
#include "newest.h"
#include "packet.h"
#include "stream.h"

namespace troupe::net::kcp {

enum class Role : uint8_t { kClient, kServer };

// One end of a connection after its handshake, with no IO: a Stream with an end, unreliable messages, and the proof of
// a new address, all inside DTLS if it is secured. One thread. Only Receive and Flush raise events.
//
// channel_input.cpp has what arrives, and channel.cpp what leaves.
class Channel final : private Reader {
 public:
  // `ssl` is null for the unsecured form. `out` must outlive it.
  Channel(Role role, const Ticket& ticket, tls::Ssl ssl, Outlet& out);

  // As in Link. Each must be followed by a Flush.
  void Start(LinkEvents& events);
  void SetReading(bool reading) { reading_ = reading; }
  size_t Write(std::string_view bytes);
  bool WriteUnreliable(std::string_view frame);
  void ShutdownWrite() { ending_ = true; }
  bool Flushed() const;
  bool Broken() const { return gone_ || stream_.Outgoing().Unanswered(); }

  // Brings the shares up to date with what it holds, and takes on little more in a direction whose budget is short.
  void Charge(Budget::Share& sending, Budget::Share& receiving);

  void Receive(const Packet& packet, Instant now);
  // For a packet with our id from an address that is not the peer's. True if it proves that the peer is there now.
  // Otherwise `there` may be sent the challenge, in no more bytes than came.
  bool ReceiveFromElsewhere(const Packet& packet, uint64_t challenge, Outlet& there, Instant now);
  // On a word that anyone could have sent, that the peer is gone. The connection ends unless the peer answers.
  void Doubt(Instant now);

  // Raises the events that are owed, and sends what is ready. Returns when it is next needed: kNever if idle.
  Instant Flush(Instant now);
  // Sends what it can, and tells the peer that nothing more will come. The last call.
  void Close(Instant now);

  bool Established() const { return !dtls_ || dtls_->Established(); }
  bool Gone() const { return gone_; }
  // Why it is gone, in words.
  std::string Failure() const;

 private:
  using Buffer = std::array<char, kMostBytesIn>;

  bool Reading() const override { return reading_; }
  void OnBytes(std::string_view bytes) override { events_->OnBytes(bytes); }

  std::optional<Packet> Open(const Packet& packet, Buffer& buffer);
  void Handle(const Packet& packet, Instant now);
  void OnUnreliable(std::string_view body);
  void OnChallenge(std::string_view body);
  void OnSigned(Type type, std::string_view body);
  std::optional<uint64_t> Verify(Type type, std::string_view body) const;
  void RaiseEvents();

  bool AllAcknowledged() const;
  size_t MostBodyBytes() const { return kMostBytesOut - Overhead(); }
  size_t Overhead() const { return kPrefixBytes + (dtls_ ? Dtls::kOverhead + sizeof(Type) : 0); }
  void CheckDoubt(Instant now);
  void SendData(Instant now);
  void SendUnreliable();
  void SendEnd(Instant now);
  void SendSigned(Type type, uint64_t value);
  void Send(Type type, std::string_view body, Outlet& out);

  Ticket ticket_;
  Outlet& out_;
  LinkEvents* events_ = nullptr;
  std::unique_ptr<Dtls> dtls_;
  Stream stream_;
  Newest newest_;
  Bytes unreliable_;  // The body of the next UNRELIABLE.
  uint64_t unreliable_count_ = 0;
  uint64_t last_challenge_ = 0;
  std::optional<uint32_t> peer_end_;  // How many segments the peer's stream has.
  Instant end_due_ = kNever;
  Instant doubt_due_ = kNever;
  uint32_t end_tries_ = 0;
  uint8_t doubt_tries_ = 0;
  Role role_;
  bool reading_ = false;
  bool wants_room_ = false;
  mutable bool wants_flushed_ = false;
  bool ending_ = false;
  bool end_acknowledged_ = false;
  bool end_raised_ = false;
  bool gone_ = false;
};

}  // namespace troupe::net::kcp
