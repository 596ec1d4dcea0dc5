#include "asio_thread.h"

#include <sys/eventfd.h>

#include <future>

#include "threads.h"
#include "transports.h"

namespace troupe::net {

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

void AsioThread::Call(const std::function<void()>& task) {
  std::packaged_task<void()> packaged(task);
  std::future<void> done = packaged.get_future();
  Post([packaged = std::move(packaged)]() mutable { packaged(); });
  done.get();
}

std::unique_ptr<Dialing> AsioThread::Dial(const Url& url, const std::string& source, OnDialed done) {
  return TransportFor(url).dial(*this, url, source, std::move(done));
}

void AsioThread::LetCatchUp() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void AsioThread::Run() {
  while (true) {
    ready_.Dispatch(state_.TrySleep());
    state_.Awaken();
    Instant next = actor_.Step();
    // On a shared core the Scene has often answered by now, and its answer need not wait for another poll.
    if (state_.Notified() && state_.Awaken()) next = actor_.Step();
    for (const auto& hook : hooks_) next = std::min(next, hook->AfterStep());
    if (stop_) break;
    alarm_.RingBy(next);
  }
  actor_.OnStop();
  hooks_.clear();
}

}  // namespace troupe::net
