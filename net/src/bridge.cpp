#include "bridge.h"

#include <troupe/proto/frame.h>

#include "hub.h"

namespace troupe::net {
namespace {

constexpr size_t kMostBytesEachWay = size_t{64} << 10;
constexpr size_t kMostUnreliable = 256;

}  // namespace

class Bridge::StandIn final : public Link {
 public:
  StandIn(std::shared_ptr<Bridge> bridge, Peer peer) : bridge_(std::move(bridge)), peer_(peer) {}
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;

  ~StandIn() override {
    bridge_->stand_in_ = nullptr;
    Tell(&Bridge::closed_);
  }

  void Start(LinkEvents& events) override {
    events_ = &events;
    bridge_->stand_in_ = this;
    SetReading(true);
  }

  void SetReading(bool reading) override {
    reading_ = reading;
    if (reading) bridge_->SignalFar();
  }

  size_t Write(std::string_view frames) override {
    size_t taken = 0;
    {
      const std::scoped_lock lock(bridge_->mutex_);
      while (taken < frames.size() && bridge_->outbound_.Size() + taken < kMostBytesEachWay) {
        taken += FrameHead(frames.data() + taken).Total();
      }
      bridge_->outbound_.Append(frames.substr(0, taken));
      bridge_->flushed_ = false;
    }
    owes_writable_ = taken < frames.size();
    bridge_->SignalNear();
    return taken;
  }

  void ShutdownWrite() override {
    if (!std::exchange(closing_, true)) Tell(&Bridge::shut_down_);
  }

  bool Flushed() const override { return Read(&Bridge::flushed_); }
  bool Broken() const override { return Read(&Bridge::broken_); }
  Peer RemotePeer() const override { return peer_; }

  void Pump() {
    std::unique_lock lock(bridge_->mutex_);
    bridge_->far_signalled_ = false;
    const Bytes bytes = reading_ ? std::move(bridge_->inbound_) : Bytes();
    const std::vector<std::string> unreliable = std::exchange(bridge_->unreliable_, {});
    const std::optional<bool> end = bridge_->inbound_.Empty() ? bridge_->end_ : std::nullopt;
    lock.unlock();

    if (bytes.Size() >= kMostBytesEachWay) bridge_->SignalNear();
    if (!bytes.Empty()) events_->OnBytes(bytes.View());
    for (const std::string& frame : unreliable) {
      if (reading_) events_->OnUnreliable(frame);
    }
    if (std::exchange(owes_writable_, false) || closing_) events_->OnWritable();
    if (end && reading_ && !std::exchange(ended_, true)) events_->OnEnd(*end);
  }

 private:
  void Tell(bool Bridge::* flag) {
    {
      const std::scoped_lock lock(bridge_->mutex_);
      *bridge_.*flag = true;
    }
    bridge_->SignalNear();
  }

  bool Read(bool Bridge::* flag) const {
    const std::scoped_lock lock(bridge_->mutex_);
    return *bridge_.*flag;
  }

  std::shared_ptr<Bridge> bridge_;
  Peer peer_;
  LinkEvents* events_ = nullptr;
  bool reading_ = false;
  bool owes_writable_ = false;
  bool closing_ = false;
  bool ended_ = false;
};

void Bridge::Lend(Hub& near, Hub& far, HeldLink link, std::string_view first) {
  const Peer peer = link->RemotePeer();
  const auto bridge = std::make_shared<Bridge>(near, far, std::move(link));
  bridge->link_.ReportTo(bridge.get());
  bridge->inbound_.Append(first);
  near.bridges.insert(bridge);
  far.PostTask([bridge, peer](Hub& hub) { hub.OnAccepted(std::make_unique<StandIn>(bridge, peer)); });
  bridge->PumpNear();
}

void Bridge::CloseLink() {
  if (link_) near_.Bury(std::exchange(link_, {}));
}

void Bridge::OnBytes(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  inbound_.Append(bytes);
  const bool full = inbound_.Size() >= kMostBytesEachWay;
  lock.unlock();
  if (full) link_->SetReading(false);
  SignalFar();
}

void Bridge::OnUnreliable(std::string_view frame) {
  {
    const std::scoped_lock lock(mutex_);
    if (unreliable_.size() < kMostUnreliable) unreliable_.emplace_back(frame);
  }
  SignalFar();
}

void Bridge::OnEnd(bool clean) {
  {
    const std::scoped_lock lock(mutex_);
    end_ = clean;
  }
  SignalFar();
}

void Bridge::SignalNear() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(near_signalled_, true)) return;
  }
  near_.PostTask([bridge = shared_from_this()](Hub& hub) {
    bridge->PumpNear();
    if (!bridge->link_) hub.bridges.erase(bridge);
  });
}

void Bridge::SignalFar() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(far_signalled_, true)) return;
  }
  far_.PostTask([bridge = shared_from_this()](Hub& /*hub*/) {
    if (bridge->stand_in_ != nullptr) return bridge->stand_in_->Pump();
    const std::scoped_lock lock(bridge->mutex_);
    bridge->far_signalled_ = false;
  });
}

void Bridge::PumpNear() {
  if (!link_) return;
  std::unique_lock lock(mutex_);
  near_signalled_ = false;
  do {
    if (writing_.Empty()) writing_ = std::move(outbound_);
    lock.unlock();
    if (!writing_.Empty()) writing_.Consume(link_->Write(writing_.View()));
    lock.lock();
  } while (writing_.Empty() && !outbound_.Empty());

  if (closed_) return CloseLink();
  if (shut_down_ && writing_.Empty()) link_->ShutdownWrite();
  if (!end_) link_->SetReading(inbound_.Size() < kMostBytesEachWay);
  flushed_ = writing_.Empty() && link_->Flushed();
  broken_ = link_->Broken();
  const bool room = outbound_.Empty();
  lock.unlock();
  if (room) SignalFar();
}

}  // namespace troupe::net
