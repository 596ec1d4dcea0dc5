#include "pump.h"

#include <system_error>

namespace troupe::net::kcp {

void Pump::Task::Touch() {
  if (touched_at_ != kUntouched) return;
  touched_at_ = pump_.touched_.size();
  pump_.touched_.push_back(this);
}

Pump::Task::~Task() {
  if (touched_at_ != kUntouched) pump_.touched_[touched_at_] = nullptr;
  pump_.deadlines_.Set(*this, kNever);
}

Pump::Watch::Watch(Pump& pump, const Socket& socket, Owner& owner) : pump_(pump), socket_(socket), owner_(owner) {
  if (!pump_.thread_.Ready().Watch(socket_.Descriptor(), *this, 0, EPOLLIN)) {
    throw std::system_error(errno, std::generic_category());
  }
}

Pump::Watch::~Watch() {
  pump_.outbound_.Flush();
  pump_.thread_.Ready().Watch(socket_.Descriptor(), *this, EPOLLIN, 0);
}

// A flood is taken in portions, between which the thread does its other work.
void Pump::Watch::OnReady(uint32_t /*events*/) {
  constexpr int kPortion = 16;
  for (int call = 0; call < kPortion; ++call) {
    const int count = pump_.inbound_.Receive(socket_);
    const Instant now = std::chrono::steady_clock::now();
    if (count < 0 && count != -EAGAIN && count != -EINTR) owner_.OnError(-count, now);
    for (int i = 0; i < count; ++i) {
      const Inbound::Message message = pump_.inbound_.At(i);
      for (size_t at = 0; at < message.bytes.size(); at += message.datagram_bytes) {
        const auto packet = Packet::Parse(message.bytes.substr(at, message.datagram_bytes));
        if (packet) owner_.OnPacket(*packet, message.path, now);
      }
    }
    if (count < static_cast<int>(Inbound::kMostMessages)) return;
  }
}

Pump::Pump(AsioThread& thread)
    : sending(thread.OwnActor().OwnLimits().outbound_total_bytes / 4),
      receiving(thread.OwnActor().OwnLimits().inbound_total_bytes / 4),
      thread_(thread) {}

const tls::ClientContext& Pump::ClientContext() {
  if (!client_context_) client_context_.emplace(thread_.OwnActor().Transport().tls, tls::Protocol::kDtls);
  return *client_context_;
}

// A deadline that moves later is left to fire early, so that traffic seldom touches the heap. Deadlines are rounded up
// so that connections share wake-ups.
Instant Pump::AfterStep() {
  using Quantum = std::chrono::duration<int64_t, std::ratio<1, 500>>;
  if (!touched_.empty() || deadlines_.Next() != kNever) {
    const Instant now = std::chrono::steady_clock::now();
    while (Task* task = deadlines_.PopDue<Task>(now)) task->Touch();
    for (size_t i = 0; i < touched_.size(); ++i) {  // NOLINT(modernize-loop-convert): Run may add to it.
      Task* task = touched_[i];
      if (task == nullptr) continue;
      task->touched_at_ = Task::kUntouched;
      const Instant due = task->Run(now);
      if (due < deadlines_.DueOf(*task)) deadlines_.Set(*task, std::chrono::ceil<Quantum>(std::max(due, now)));
    }
    touched_.clear();
  }
  outbound_.Flush();
  return deadlines_.Next();
}

}  // namespace troupe::net::kcp
