#pragma once

#include <troupe/net/link.h>
#include <troupe/net/time.h>
#include <troupe/server/call.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "wire.h"

namespace troupe::cluster {

// One connection to another node, as packets. It belongs to the links' thread, and its owner destroys it once it fails.
class Channel final : private net::LinkEvents {
 public:
  using OnPacket = std::function<void(Channel&, const Packet&)>;

  // Each event of the link sets `stirred`.
  Channel(std::unique_ptr<net::Link> link, Instant now, std::atomic<bool>& stirred, OnPacket on_packet);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() = default;

  // Writes as much of `out` as the link takes.
  void Flush();
  // Ends the stream once `out` has been written.
  void Finish() { finishing_ = true; }
  // No packet follows. The first reason stands.
  void Fail(std::string why);
  const std::string& Failure() const { return failure_; }
  // Until it has been greeted, this is when it was made.
  Instant LastHeard(Instant now);
  std::string RemoteAddress() const { return link_->RemotePeer().ToString(); }

  net::Bytes out;
  kernel::NodeId node = 0;  // 0 for an accepted one, until its Hello.
  bool greeted = false;

 private:
  void OnBytes(std::string_view bytes) override;
  void OnUnreliable(std::string_view /*frame*/) override {}
  void OnWritable() override;
  void OnEnd(bool clean) override;
  // Returns how many bytes were whole packets.
  size_t Take(std::string_view bytes);

  std::atomic<bool>& stirred_;
  OnPacket on_packet_;
  net::Bytes in_;
  std::string failure_;
  Instant last_heard_;
  bool heard_ = false;
  bool blocked_ = false;
  bool finishing_ = false;
  std::unique_ptr<net::Link> link_;
};

}  // namespace troupe::cluster
