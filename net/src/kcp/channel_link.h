#pragma once

#include "channel.h"
#include "pump.h"

namespace troupe::net::kcp {

// A Channel as a Link on a network thread. A subclass gives it a socket, and calls Close in its destructor.
class ChannelLink : public Link, protected Pump::Task, protected Outlet, private LinkEvents {
 public:
  void Start(LinkEvents& events) final {
    events_ = &events;
    Touched().Start(*this);
  }

  void SetReading(bool reading) final { Touched().SetReading(reading); }
  size_t Write(std::string_view bytes) final {
    const size_t taken = Touched().Write(bytes);
    Charge();
    return taken;
  }
  bool WriteUnreliable(std::string_view frame) final { return Touched().WriteUnreliable(frame); }
  void ShutdownWrite() final { Touched().ShutdownWrite(); }
  bool Broken() const final { return channel_->Broken(); }
  bool Flushed() const final { return channel_->Flushed(); }

 protected:
  using Task::Task;

  Channel& Touched() {
    Touch();
    Charge();
    return *channel_;
  }

  void Close() {
    if (channel_) channel_->Close(std::chrono::steady_clock::now());
  }

  // An event that comes after the thread's step needs another.
  Instant Run(Instant now) override {
    raised_ = false;
    const Instant due = channel_->Flush(now);
    Charge();
    if (raised_) pump_.Thread().Wake();
    return due;
  }

  std::optional<Channel> channel_;

 private:
  void Charge() { channel_->Charge(sending_, receiving_); }

  LinkEvents& Raise() {
    raised_ = true;
    return *events_;
  }

  void OnBytes(std::string_view bytes) final { Raise().OnBytes(bytes); }
  void OnUnreliable(std::string_view frame) final { Raise().OnUnreliable(frame); }
  void OnWritable() final { Raise().OnWritable(); }
  void OnEnd(bool clean) final { Raise().OnEnd(clean); }

  Budget::Share sending_{pump_.sending};
  Budget::Share receiving_{pump_.receiving};
  LinkEvents* events_ = nullptr;
  bool raised_ = false;
};

}  // namespace troupe::net::kcp
