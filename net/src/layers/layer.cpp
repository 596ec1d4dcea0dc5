#include "layer.h"

#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>

#include "system/asio_thread.h"

namespace troupe::net {

Layer::~Layer() = default;

void Layer::Connect(std::function<void(const std::string& error)> done) {
  connecting_ = std::make_unique<Connecting>(Connecting{std::move(done), {}});
  started_ = true;
  below_->Start(*this);
  Greet();
  SendDown();
  if (InputEnded()) Later(&Layer::FinishConnect);
}

void Layer::FinishConnect() {
  if (const auto connecting = std::move(connecting_)) connecting->done(open_ ? "" : connecting->error);
}

void Layer::Start(LinkEvents& events) {
  events_ = &events;
  if (!std::exchange(started_, true)) below_->Start(*this);
  SetReading(true);
}

void Layer::SetReading(bool reading) {
  reading_ = reading;
  if (reading && (!held_.Empty() || InputEnded())) Later(&Layer::DeliverHeld);
  UpdateReading();
}

void Layer::UpdateReading() {
  const bool wanted = !InputEnded() && held_.Empty() && (reading_ || !open_);
  if (std::exchange(reading_below_, wanted) != wanted) below_->SetReading(wanted);
}

void Layer::Later(void (Layer::*step)()) {
  if (!self_) self_ = std::make_shared<Layer*>(this);
  boost::asio::post(thread_.Io(), [weak = std::weak_ptr(self_), step] {
    if (const auto self = weak.lock()) (*self->*step)();
  });
}

void Layer::Fail(const std::string& why) {
  EndOutput();
  if (InputEnded()) return;
  input_ = Input::kBroken;
  if (connecting_) connecting_->error = why;
  spdlog::debug("the link with {} failed: {}", RemotePeer().ToString(), why);
}

void Layer::OnBytes(std::string_view bytes) {
  Up().Clear();
  Decode(bytes);
  if (!unsent_.Empty()) unsent_replies_ += Down().Size();
  if (unsent_replies_ > kPortionBytes) Fail("the peer asks for replies and does not read them");
  SendDown();
  if (!reading_) {
    held_.Append(Up().View());
  } else if (!Up().Empty()) {
    events_->OnBytes(Up().View());
  }
  AfterInput();
}

// An end without the protocol's own farewell counts as it would on TCP: the framing above notices a cut.
void Layer::OnEnd(bool clean) {
  clean&& open_ ? EndInput() : Fail(clean ? "the connection closed during the handshake" : "the connection was reset");
  AfterInput();
}

void Layer::AfterInput() {
  if (!open_ && InputEnded()) EndOutput();
  if (connecting_ && (open_ || InputEnded())) Later(&Layer::FinishConnect);
  if (open_ && std::exchange(write_waits_, false)) events_->OnWritable();
  DeliverHeld();
}

void Layer::DeliverHeld() {
  if (reading_ && !held_.Empty()) events_->OnBytes(Bytes(std::move(held_)).View());
  UpdateReading();
  if (reading_ && InputEnded() && input_ != Input::kReported) {
    events_->OnEnd(std::exchange(input_, Input::kReported) == Input::kEnded);
  }
}

size_t Layer::Write(std::string_view bytes) {
  if (!open_ && output_ == Output::kFlowing) {
    write_waits_ = true;
    return 0;
  }
  size_t taken = 0;
  while (taken < bytes.size() && unsent_.Empty() && output_ == Output::kFlowing) {
    taken += Encode(bytes.substr(taken));
    SendDown();
  }
  return output_ == Output::kFlowing ? taken : bytes.size();
}

void Layer::ShutdownWrite() {
  if (output_ != Output::kFlowing) return;
  output_ = Output::kSaidEnd;
  open_ ? EncodeEnd() : EndOutput();
  SendDown();
}

void Layer::SendDown() {
  if (!Down().Empty() && output_ != Output::kEnded) {
    const size_t sent = unsent_.Empty() ? below_->Write(Down().View()) : 0;
    unsent_.Append(Down().View().substr(sent));
  }
  Down().Clear();
  ShutDownIfDue();
}

void Layer::ShutDownIfDue() {
  if (output_ != Output::kEnding || !unsent_.Empty()) return;
  output_ = Output::kEnded;
  below_->ShutdownWrite();
}

void Layer::OnWritable() {
  if (!unsent_.Empty()) unsent_.Consume(below_->Write(unsent_.View()));
  if (!unsent_.Empty()) return;
  unsent_replies_ = 0;
  ShutDownIfDue();
  if (open_ && events_ != nullptr) events_->OnWritable();
}

}  // namespace troupe::net
