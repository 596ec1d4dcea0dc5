#include <troupe/net/network.h>

#include "hub.h"
#include "lobby.h"
#include "tls/context.h"

namespace troupe::net {

Network::Network(Platform& platform, const Limits& limits, TransportConfig transport, size_t threads,
                 std::function<void()> on_idle)
    : platform_(platform),
      transport_(std::move(transport)),
      lobby_(std::make_unique<Lobby>(limits, std::move(on_idle))) {
  // A bad file of authorities stops the start, and not some later Connect.
  if (!transport_.tls.ca.empty()) const tls::ClientContext trial(transport_.tls, tls::Protocol::kTls);
  threads = std::clamp<size_t>(threads, 1, kMostThreads - 1);
  Limits share = limits;
  share.inbound_total_bytes /= threads;
  share.outbound_total_bytes /= threads;
  for (size_t index = 0; index < threads; ++index) {
    hubs_.push_back(std::make_unique<Hub>(platform, *lobby_, share, transport_, index));
    lobby_->hubs.push_back(hubs_.back().get());
  }
}

// The first thread accepts for all, so it stops first.
Network::~Network() {
  for (const auto& hub : hubs_) hub->Stop();
}

std::unique_ptr<Listener> Network::Listen(const Url& url) {
  std::vector<NetThread*> threads;
  threads.reserve(hubs_.size());
  for (const auto& hub : hubs_) threads.push_back(&hub->OwnThread());
  return platform_.Listen(url, threads);
}

std::unique_ptr<NetThread> Network::ShareThread(NetActor& actor) { return hubs_.back()->OwnThread().Share(actor); }

void Network::SetGates(std::vector<std::shared_ptr<Sink>> gates) { lobby_->SetGates(std::move(gates)); }

void Network::RemoveGate(const Sink& gate) { lobby_->ForgetGate(gate); }

void Network::Dial(DialRequest request) { hubs_[next_dialer_++ % hubs_.size()]->PostDial(std::move(request)); }

void Network::BeginShutdown() {
  lobby_->BeginShutdown();
  for (const auto& hub : hubs_) hub->PostToAll(&Connection::OnShutdown);
}

void Network::AbandonDials() {
  for (const auto& hub : hubs_) hub->PostToAll(&Connection::AbandonDial);
}

bool Network::Idle() const { return lobby_->Idle(); }

void Network::Post(size_t thread, Batch batch) {
  if (thread < hubs_.size()) return hubs_[thread]->Post(std::move(batch));
  relay_->Deliver(batch);
}

const NetStats& Network::Stats(size_t thread) const { return hubs_[thread]->stats; }

}  // namespace troupe::net
