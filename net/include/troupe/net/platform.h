#pragma once

#include <troupe/net/limits.h>
#include <troupe/net/link.h>
#include <troupe/net/time.h>
#include <troupe/net/transport_config.h>
#include <troupe/net/url.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace troupe::net {

// The work of one thread, cut into steps that never block.
class Actor {
 public:
  // Does what is ready, and returns when it next needs a step if nobody wakes it. Extra steps are harmless.
  virtual Instant Step() = 0;

 protected:
  ~Actor() = default;
};

class NetActor : public Actor {
 public:
  // A step follows.
  virtual void OnAccepted(std::unique_ptr<Link> link) = 0;
  // The last call: destroy every link and dial.
  virtual void OnStop() = 0;

  // For transports, on any thread. They never change.
  virtual const Limits& OwnLimits() const = 0;
  virtual const TransportConfig& Transport() const = 0;

 protected:
  ~NetActor() = default;
};

// Steps one Actor, first when it is woken. Destroying it waits for the current step.
class Thread {
 public:
  virtual ~Thread() = default;

  // Asks for a step. Safe from any thread and from a signal handler.
  virtual void Wake() = 0;
};

// The caller's own thread, lent to an Actor for the length of a call.
class HostThread : public Thread {
 public:
  // Steps at least once, then until `done` holds after a step (true) or the deadline passes (false).
  virtual bool RunUntil(const std::function<bool()>& done, Instant deadline) = 0;
};

// A connection attempt. Destroying it, on its network thread, abandons the attempt.
class Dialing {
 public:
  virtual ~Dialing() = default;
};

class NetThread : public Thread {
 public:
  // Gets a link, or null and the reason.
  using OnDialed = std::function<void(std::unique_ptr<Link> link, const std::string& error)>;

  // On this thread only. `source` is a local IP address or empty. `done` is not called inline, and a step follows it.
  virtual std::unique_ptr<Dialing> Dial(const Url& url, const std::string& source, OnDialed done) = 0;

  // Holds up another thread, which has outrun this one, for a moment. False, at once, on this thread itself.
  virtual bool LetCatchUp() = 0;

  // Runs a second actor here, with its own links and settings. Destroy the result before this, from another thread.
  virtual std::unique_ptr<NetThread> Share(NetActor& actor) = 0;
};

// A bound address. Destroying it closes the address, and must happen before its threads are destroyed.
class Listener {
 public:
  virtual ~Listener() = default;

  // With the port that was given, if 0 was asked for.
  virtual Url Bound() const = 0;
  // Begins handing links to the threads' actors, in turn.
  virtual void Start() = 0;
};

// What a simulated machine claims to have, so that a run does not depend on the real one.
struct Capacity {
  size_t cpus = 0;
  size_t connections = 0;
};

// Everything that differs between a real process and a simulation. Any thread may call it.
class Platform {
 public:
  virtual ~Platform() = default;

  virtual Instant Now() = 0;
  virtual WallTime WallNow() { return std::chrono::system_clock::now(); }
  virtual uint64_t Random() = 0;
  // Empty on a real machine.
  virtual std::optional<Capacity> Simulated() const { return std::nullopt; }
  // Only a simulated machine is ever seen crashed. Its threads no longer run, so nothing may wait for them.
  virtual bool Crashed() const { return false; }

  virtual std::unique_ptr<Thread> StartThread(const std::string& name, Actor& actor) = 0;
  virtual std::unique_ptr<HostThread> AdoptThread(Actor& actor) = 0;
  virtual std::unique_ptr<NetThread> StartNetThread(const std::string& name, NetActor& actor) = 0;

  // Throws std::runtime_error, naming the cause.
  virtual std::unique_ptr<Listener> Listen(const Url& url, std::span<NetThread* const> threads) = 0;
};

// The operating system's threads, sockets and monotonic clock.
Platform& SystemPlatform();

}  // namespace troupe::net
