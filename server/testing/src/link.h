#pragma once

#include <troupe/net/link.h>

#include <deque>

#include "core.h"

namespace troupe::sim {

class NetThread;

// One end of an in-memory link. It holds what is on its way to it, and happens when some of that can be read.
class Link final : public net::Link, public Event {
 public:
  // `remote` is the other end's address. Join must follow.
  Link(Machine& machine, net::Peer remote);
  ~Link() override;

  static void Join(Link& one, Link& other);
  // Before Start.
  void RunOn(NetThread& thread) { thread_ = &thread; }

  // Each acts on both ends.
  void Reset();
  void Wedge();
  // Arranges to happen when there is next something to do.
  void Plan();

  void Start(net::LinkEvents& events) override;
  void SetReading(bool reading) override;
  size_t Write(std::string_view bytes) override;
  // A frame that is not lost goes in the stream.
  bool WriteUnreliable(std::string_view /*frame*/) override { return core_.timeline.Chance(core_.options.faults.loss); }
  void ShutdownWrite() override;
  net::Peer RemotePeer() const override { return remote_; }

 private:
  enum class Ending : uint8_t { kNone, kClean, kReset, kTold };

  struct Piece {
    Instant arrives;
    size_t size = 0;
  };

  void Happen() override;
  Instant HeldUntil() const override;
  void Read();
  size_t Arrived() const;
  Instant NextArrival();
  void EndInput(Ending how);
  void Break();
  void Unblock();
  bool Carries() const;

  Core& core_;
  Machine& machine_;
  Machine* far_machine_ = nullptr;
  const uint64_t serial_;
  const net::Peer remote_;
  Link* other_ = nullptr;  // Null once the other end is destroyed, or the link is reset.
  NetThread* thread_ = nullptr;
  net::LinkEvents* events_ = nullptr;

  std::string input_;
  std::deque<Piece> pieces_;
  Instant last_arrival_;
  Instant next_read_;
  Ending ending_ = Ending::kNone;  // It arrives at last_arrival_.
  bool reading_ = true;
  bool wedged_ = false;
  bool blocked_ = false;  // A Write was short.
  Instant writable_at_ = kNever;
};

}  // namespace troupe::sim
