#include "asio_thread.h"

#include <sys/eventfd.h>

#include "threads.h"
#include "transports.h"

namespace troupe::net {

// Wake-ups go through an eventfd, not asio::post, which signals while it holds a lock that the woken thread needs.
// The eventfd is edge-triggered, so it is never read.
AsioThread::AsioThread(const std::string& name, NetActor& actor)
    : actor_(actor), wake_descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wake_descriptor_ < 0 || !ready_.Watch(wake_descriptor_, *this, 0, EPOLLIN | EPOLLET)) {
    throw std::system_error(errno, std::generic_category(), "cannot start a network thread");
  }
  thread_ = StartNamedThread(name, [this] { Run(); });
}

AsioThread::~AsioThread() {
  stop_ = true;
  Wake();
  thread_.join();
  close(wake_descriptor_);
}

void AsioThread::Wake() {
  if (state_.Notify()) eventfd_write(wake_descriptor_, 1);
}

std::unique_ptr<Dialing> AsioThread::Dial(const Url& url, const std::string& source, OnDialed done) {
  return TransportFor(url).dial(*this, url, source, std::move(done));
}

void AsioThread::LetCatchUp() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void AsioThread::Run() {
  while (true) {
    state_.TrySleep() ? io_.run_one() : io_.poll_one();
    state_.Awaken();
    Instant next = actor_.Step();
    // On a shared core the Scene has often answered by now, and its answer need not wait for another poll.
    if (state_.Notified() && state_.Awaken()) next = actor_.Step();
    for (const auto& hook : hooks_) next = std::min(next, hook->AfterStep());
    if (stop_) break;
    SetAlarm(next);
  }
  actor_.OnStop();
  hooks_.clear();
}

// An alarm that is too early is left alone: ringing costs less than setting it again and again.
void AsioThread::SetAlarm(Instant due) {
  if (due >= alarm_due_) return;
  alarm_due_ = due;
  alarm_.expires_at(due);
  alarm_.async_wait([this](boost::system::error_code error) {
    if (!error) alarm_due_ = kNever;
  });
}

}  // namespace troupe::net
