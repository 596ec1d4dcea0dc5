#include "lobby.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

namespace troupe::net {
namespace {

// Leaves descriptors for listeners, logs, databases and the clients that are being turned away.
size_t ConnectionsThatFit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min<size_t>(128, limit.rlim_cur / 2);
}

}  // namespace

Lobby::Lobby(const Limits& limits, std::function<void()> on_idle)
    : most_(limits.connections != 0 ? limits.connections : ConnectionsThatFit()),
      most_per_address_(limits.connections_per_address),
      on_idle_(std::move(on_idle)) {}

std::optional<Status> Lobby::Enter(const Peer& peer) {
  if (shutting_down_) return ShuttingDown();
  const std::scoped_lock lock(mutex_);
  if (inside_ >= most_) {
    if (!std::exchange(said_full_, true)) {
      spdlog::warn("refusing clients: {} are connected, which is the limit (limits.connections, or ulimit -n)", most_);
    }
    return Status{Code::kResourceExhausted, "the server is full"};
  }
  if (Capped(peer)) {
    size_t& count = by_subscriber_[peer.Subscriber()];
    if (count >= most_per_address_) return Status{Code::kResourceExhausted, "too many connections from this address"};
    ++count;
  }
  ++inside_;
  return std::nullopt;
}

void Lobby::Leave(const Peer& peer) {
  const std::scoped_lock lock(mutex_);
  if (--inside_ < most_ / 10 * 9) said_full_ = false;
  if (Capped(peer) && --by_subscriber_[peer.Subscriber()] == 0) by_subscriber_.erase(peer.Subscriber());
}

void Lobby::SetGates(std::vector<std::shared_ptr<Sink>> gates) {
  const std::scoped_lock lock(mutex_);
  gates_ = std::move(gates);
}

std::shared_ptr<Sink> Lobby::NextGate() {
  const std::scoped_lock lock(mutex_);
  return gates_.empty() ? nullptr : gates_[next_gate_++ % gates_.size()];
}

void Lobby::ForgetGate(const Sink& gate) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(gates_, [&](const auto& known) { return known.get() == &gate; });
}

void Lobby::LinkClosed() {
  if (--links_ == 0 && shutting_down_) on_idle_();
}

}  // namespace troupe::net
