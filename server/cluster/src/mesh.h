#pragma once

#include <troupe/cluster/link.pb.h>
#include <troupe/flow/unique_function.h>
#include <troupe/net/counter.h>
#include <troupe/net/network.h>

#include <list>
#include <map>
#include <shared_mutex>

#include "channel.h"
#include "peers.h"
#include "throttle.h"

namespace troupe::cluster {

struct MeshConfig {
  Node self = 0;
  std::string prefix;
  std::vector<std::string> secrets;
  std::chrono::milliseconds timeout{};
  size_t link_bytes = 0;
  std::string tls_groups;
};

// Each is called on the links' thread.
class MeshEvents {
 public:
  // A node has been named that is not among the members, and may or may not have joined since.
  virtual void OnStranger(Node node) = 0;
  virtual void OnLinked(Node node) = 0;
  // Some of what was sent, either way, may not have arrived.
  virtual void OnLost(Node node) = 0;
  // It follows OnLost.
  virtual void OnGone(Node node) = 0;
  // Returns why the link must be cut, or nothing.
  virtual std::string_view OnPacket(Node node, const Packet& packet) = 0;
  virtual Control Heartbeat() = 0;
  // Before the links are written. Returns when it next needs a step.
  virtual Instant OnStep(Instant now) = 0;

 protected:
  ~MeshEvents() = default;
};

// Keeps one link to every other node. Of each pair, the node that joined later dials. The links' thread is one of the
// Network's, which also serves clients, so nothing here may block.
class Mesh final : public net::NetActor {
 public:
  struct Member {
    std::string name;
    std::string url;
    bool dial = false;
  };

  Mesh(net::Platform& platform, net::Network& network, MeshConfig config, MeshEvents& events);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh() { Stop(); }

  // The owner's thread. Listen returns the bound address, or throws std::runtime_error. No event follows Stop.
  net::Url Listen(const net::Url& url);
  void Stop();

  // Any thread. Tasks run in order, or are dropped after Stop.
  void Post(UniqueFunction<void()> task);
  void LetCatchUp();
  size_t Links() const { return links_; }
  uint64_t Losses() const { return losses_.Get(); }

  // The links' thread.
  // A node that was a member, and is not among these, is gone.
  void SetMembers(const std::map<Node, Member>& members);
  void RemoveIfStranger(Node node);
  void Remove(Node node);
  // Where to write packets for it. Null if it is down or gone.
  net::Bytes* Out(Node node);
  bool Send(Node node, const Control& control);
  std::vector<Node> Linked() const;
  // Says goodbye on every link, and makes no more. They close as the others hear it.
  void Leave();
  // Cuts every link, and makes no more.
  void Isolate();

  Peers peers{[this](Node node) { Post([this, node] { Know(node); }); }};

 private:
  struct Neighbour {
    std::shared_ptr<Peer> peer;
    std::optional<Member> member;
    net::Bytes waiting;  // While it is kConnecting.
    Instant patience = kNever;
    Instant next_dial;
    Duration backoff{};
    std::unique_ptr<net::Dialing> dialing;
    Channel* channel = nullptr;
  };

  Instant Step() override;
  void OnAccepted(std::unique_ptr<net::Link> link) override;
  void OnStop() override;
  const Limits& OwnLimits() const override { return limits_; }
  const TransportConfig& Transport() const override { return transport_; }

  // Null if it is gone.
  Neighbour* Know(Node node);
  Channel& AddChannel(std::unique_ptr<net::Link> link);
  Instant Tend(Node node, Neighbour& neighbour, Instant now);
  void Dial(Node node, Neighbour& neighbour, Instant now);
  void OnDialed(Node node, std::unique_ptr<net::Link> link, const std::string& error);
  void PutOffDial(Node node, Neighbour& neighbour, const std::string& why);
  Hello Greeting(Node to) const;
  std::string Objection(const Channel& channel, const Hello& hello);
  void Greet(Channel& channel, const Packet& packet);
  void OnPacket(Channel& channel, const Packet& packet);
  void Lose(Node node, Neighbour& neighbour, const std::string& why);
  void CloseFailed(Instant now);
  Instant Write(Instant now);

  net::Platform& platform_;
  const MeshConfig config_;
  MeshEvents& events_;
  const Limits limits_;
  const TransportConfig transport_;
  std::atomic<size_t> links_ = 0;
  net::Counter losses_;

  std::mutex mutex_;
  std::vector<UniqueFunction<void()>> inbox_;
  std::shared_mutex catching_up_;  // Shared by those in LetCatchUp, which uses the thread without mutex_.
  bool stopped_ = false;           // Set under both.

  std::atomic<bool> stirred_ = false;  // Whether anything has happened since the last step. Most are for clients alone.
  Instant due_ = kNever;
  std::vector<UniqueFunction<void()>> taken_;
  std::map<Node, Neighbour> neighbours_;
  std::list<Channel> channels_;  // Oldest first.
  Instant next_heartbeat_;
  bool leaving_ = false;
  kernel::Throttle warnings_;

  std::unique_ptr<net::NetThread> thread_;
  net::NetThread* const own_thread_;  // Still valid while thread_ is being destroyed.
  std::unique_ptr<net::Listener> listener_;
};

}  // namespace troupe::cluster
