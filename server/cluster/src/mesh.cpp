// The links' thread: its step, its neighbours, and the loss of a link.
#include "mesh.h"

#include <algorithm>

namespace troupe::cluster {

Mesh::Mesh(net::Platform& platform, net::Network& network, MeshConfig config, MeshEvents& events)
    : platform_(platform),
      config_(std::move(config)),
      events_(events),
      transport_{.tls = {.groups = config_.tls_groups}, .shared_secrets = config_.secrets},
      thread_(network.ShareThread(*this)),
      own_thread_(thread_.get()) {}

net::Url Mesh::Listen(const net::Url& url) {
  listener_ = platform_.Listen(url, {&own_thread_, 1});
  listener_->Start();
  return listener_->Bound();
}

void Mesh::Stop() {
  std::vector<UniqueFunction<void()>> dropped;
  {
    const std::scoped_lock lock(catching_up_, mutex_);
    stopped_ = true;
  }
  listener_.reset();
  thread_.reset();
  const std::scoped_lock lock(mutex_);
  dropped.swap(inbox_);
}

void Mesh::Post(UniqueFunction<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  inbox_.push_back(std::move(task));
  stirred_ = true;
  own_thread_->Wake();
}

// A Scene that was stuck at shutdown may still be sending after Stop.
void Mesh::LetCatchUp() {
  const std::shared_lock lock(catching_up_);
  if (!stopped_) own_thread_->LetCatchUp();
}

void Mesh::OnStop() {
  for (auto& [node, neighbour] : neighbours_) neighbour.peer->reach = Reach::kDown;
  neighbours_.clear();
  channels_.clear();
  links_ = 0;
}

Instant Mesh::Step() {
  if (!stirred_ && platform_.Now() < due_) return due_;
  stirred_ = false;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(inbox_, taken_);
  }
  for (auto& task : taken_) task();
  taken_.clear();

  const Instant now = platform_.Now();
  CloseFailed(now);
  Instant next = kNever;
  for (auto& [node, neighbour] : neighbours_) next = std::min(next, Tend(node, neighbour, now));
  next = std::min(next, events_.OnStep(now));
  return due_ = std::min(next, Write(now));
}

void Mesh::CloseFailed(Instant now) {
  std::erase_if(channels_, [&](Channel& channel) {
    if (After(channel.LastHeard(now), config_.timeout) <= now) channel.Fail("it was silent for cluster.link_timeout");
    if (channel.out.Size() > (2 * config_.link_bytes) + kMostFrameBytes) channel.Fail("it reads too slowly");
    if (channel.Failure().empty()) return false;
    const auto found = neighbours_.find(channel.node);
    if (found != neighbours_.end() && found->second.channel == &channel) {
      found->second.channel = nullptr;
      if (channel.greeted) Lose(channel.node, found->second, channel.Failure());
      PutOffDial(channel.node, found->second, channel.greeted ? "" : channel.Failure());
    } else if (channel.node == 0) {
      warnings_.Warn(now, "refused a link from {}: {}", channel.RemoteAddress(), channel.Failure());
    }
    return true;
  });
}

Instant Mesh::Tend(Node node, Neighbour& neighbour, Instant now) {
  if (neighbour.waiting.Size() > 2 * config_.link_bytes) neighbour.patience = now;
  if (neighbour.patience <= now) Lose(node, neighbour, "it was not made within cluster.link_timeout");
  if (!neighbour.member || !neighbour.member->dial || neighbour.channel != nullptr || leaving_)
    return neighbour.patience;
  if (neighbour.next_dial <= now) Dial(node, neighbour, now);
  return std::min(neighbour.patience, neighbour.next_dial);
}

Instant Mesh::Write(Instant now) {
  constexpr int kHeartbeatsPerTimeout = 5;
  if (next_heartbeat_ <= now) {
    next_heartbeat_ = After(now, config_.timeout / kHeartbeatsPerTimeout);
    const Control heartbeat = events_.Heartbeat();
    for (const Node node : Linked()) Send(node, heartbeat);
  }
  Instant next = next_heartbeat_;
  for (Channel& channel : channels_) {
    channel.Flush();
    next = std::min(next, channel.Failure().empty() ? After(channel.LastHeard(now), config_.timeout) : now);
  }
  for (auto& [node, neighbour] : neighbours_) {
    const size_t unsent = neighbour.waiting.Size() + (neighbour.channel != nullptr ? neighbour.channel->out.Size() : 0);
    neighbour.peer->unsent_bytes.store(unsent, std::memory_order_relaxed);
  }
  return next;
}

Mesh::Neighbour* Mesh::Know(Node node) {
  if (const auto found = neighbours_.find(node); found != neighbours_.end()) return &found->second;
  std::shared_ptr<Peer> peer = peers.Add(node);
  if (!peer) return nullptr;
  Neighbour& added = neighbours_[node];
  added.peer = std::move(peer);
  added.patience = After(platform_.Now(), leaving_ ? std::chrono::milliseconds(0) : config_.timeout);
  Post([this, node] {
    const auto found = neighbours_.find(node);
    if (found != neighbours_.end() && !found->second.member) events_.OnStranger(node);
  });
  return &added;
}

void Mesh::SetMembers(const std::map<Node, Member>& members) {
  std::vector<Node> gone;
  for (const auto& [node, neighbour] : neighbours_) {
    if (neighbour.member && !members.contains(node)) gone.push_back(node);
  }
  for (const Node node : gone) Remove(node);
  for (const auto& [node, member] : members) {
    if (Neighbour* neighbour = Know(node)) neighbour->member = member;
    peers.MarkMember(node);
  }
}

void Mesh::RemoveIfStranger(Node node) {
  const auto found = neighbours_.find(node);
  if (found != neighbours_.end() && !found->second.member) Remove(node);
}

void Mesh::Remove(Node node) {
  const auto found = neighbours_.find(node);
  if (found == neighbours_.end()) return;
  Neighbour& neighbour = found->second;
  if (neighbour.member) spdlog::info("the node {} has left", neighbour.member->name);
  if (neighbour.channel != nullptr) neighbour.channel->Fail("it has left");
  peers.MarkGone(node);
  Lose(node, neighbour, {});
  neighbours_.erase(found);
  events_.OnGone(node);
}

// The state changes first, so that each call is either refused or pending when its Scene hears of the loss.
void Mesh::Lose(Node node, Neighbour& neighbour, const std::string& why) {
  const Reach was = neighbour.peer->reach.exchange(Reach::kDown);
  if (was == Reach::kDown) return;
  if (was == Reach::kUp) --links_;
  if (!why.empty() && !leaving_) {
    losses_.Add();
    spdlog::warn("lost the link to {}: {}", neighbour.member ? neighbour.member->name : fmt::format("{:08x}", node),
                 why);
  }
  neighbour.patience = kNever;
  neighbour.waiting = {};
  peers.ForgetFull(node);
  events_.OnLost(node);
}

net::Bytes* Mesh::Out(Node node) {
  Neighbour* neighbour = Know(node);
  if (neighbour == nullptr || neighbour->peer->reach == Reach::kDown || leaving_) return nullptr;
  return neighbour->peer->reach == Reach::kUp ? &neighbour->channel->out : &neighbour->waiting;
}

bool Mesh::Send(Node node, const Control& control) {
  net::Bytes* out = Out(node);
  if (out != nullptr) Add(*out, PacketKind::kControl, control);
  return out != nullptr;
}

std::vector<Node> Mesh::Linked() const {
  std::vector<Node> linked;
  for (const auto& [node, neighbour] : neighbours_) {
    if (neighbour.peer->reach == Reach::kUp) linked.push_back(node);
  }
  return linked;
}

void Mesh::Leave() {
  Control goodbye;
  goodbye.set_goodbye(true);
  for (const Node node : Linked()) Send(node, goodbye);
  for (Channel& channel : channels_) channel.Finish();
  leaving_ = true;
}

void Mesh::Isolate() {
  leaving_ = true;
  for (auto& [node, neighbour] : neighbours_) {
    if (neighbour.channel != nullptr) std::exchange(neighbour.channel, nullptr)->Fail("this node was expelled");
    Lose(node, neighbour, {});
  }
}

}  // namespace troupe::cluster
