#pragma once

#include <troupe/net/url.h>

#include <cstddef>
#include <string_view>

namespace troupe::net {

// A link calls these on its network thread, and never from inside one of its own methods.
class LinkEvents {
 public:
  // The bytes are valid for the call only.
  virtual void OnBytes(std::string_view bytes) = 0;
  // What the peer gave to WriteUnreliable, unchecked. It is dropped, not held, while reading is off.
  virtual void OnUnreliable(std::string_view frame) = 0;
  // Follows a short Write.
  virtual void OnWritable() = 0;
  // Nothing more will arrive. After a clean end, the peer may still be reading.
  virtual void OnEnd(bool clean) = 0;

 protected:
  ~LinkEvents() = default;
};

// An ordered stream of bytes: the seam between framing and a transport, real or simulated. It belongs to one network
// thread. Destroying it closes it, and must not happen inside an event.
class Link {
 public:
  virtual ~Link() = default;

  // Begins reading.
  virtual void Start(LinkEvents& events) = 0;
  // While reading is off there is neither OnBytes nor OnEnd.
  virtual void SetReading(bool reading) = 0;
  // Is given whole frames, or the rest of what it last left. Returns how much it took. A broken link takes everything,
  // so that what the peer sent first can still be read.
  virtual size_t Write(std::string_view bytes) = 0;
  // Sends one Message frame beside the stream: at most once, and never after a newer one of its type. False if the
  // transport cannot do that for this frame, which then goes in the stream.
  virtual bool WriteUnreliable(std::string_view /*frame*/) { return false; }
  // Whether a Write has found that the peer is gone.
  virtual bool Broken() const { return false; }
  // Ends the outgoing stream after what Write has taken. It may be called again.
  virtual void ShutdownWrite() = 0;
  // Whether destroying the link now would lose nothing that Write has taken. If not, OnWritable follows when it is so.
  virtual bool Flushed() const { return true; }
  virtual Peer RemotePeer() const = 0;
  // Whether a trusted proxy made the link. RemotePeer is then the client's own address from the first OnBytes on.
  virtual bool IsProxied() const { return false; }
};

}  // namespace troupe::net
