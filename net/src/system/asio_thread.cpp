#include "asio_thread.h"

#include <sys/eventfd.h>

#include <future>

#include "threads.h"
#include "transports.h"

namespace troupe::net {
namespace {

thread_local const void* running_loop = nullptr;

}  // namespace

// The eventfd is edge-triggered, so it is never read.
AsioThread::AsioThread(const std::string& name, NetActor& actor)
    : actor_(actor), loop_(std::make_shared<Loop>()), joined_(true) {
  const int descriptor = loop_->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (descriptor < 0 || !Ready().Watch(descriptor, *loop_, 0, EPOLLIN | EPOLLET)) {
    throw std::system_error(errno, std::generic_category(), "cannot start a network thread");
  }
  thread_ = StartNamedThread(name, [this] { Run(); });
}

AsioThread::AsioThread(AsioThread& host, NetActor& guest) : actor_(guest), loop_(host.loop_), joined_(false) {
  host.Post([this] { loop_->guests.push_back(this); });
}

AsioThread::~AsioThread() {
  if (!thread_.joinable()) {
    Call([this] {
      std::erase(loop_->guests, this);
      actor_.OnStop();
      hooks_.clear();
    });
    return;
  }
  loop_->stop = true;
  Wake();
  thread_.join();
  close(loop_->wake_descriptor);
}

void AsioThread::Wake() {
  if (!joined_.load(std::memory_order_relaxed)) joined_ = true;
  if (loop_->state.Notify()) eventfd_write(loop_->wake_descriptor, 1);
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

bool AsioThread::LetCatchUp() {
  if (running_loop == loop_.get()) return false;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return true;
}

void AsioThread::Run() {
  Loop& loop = *loop_;
  running_loop = &loop;
  while (true) {
    loop.ready.Dispatch(loop.state.TrySleep());
    loop.state.Awaken();
    Instant next = StepActors();
    // On a shared core the Scene has often answered by now, and its answer need not wait for another poll.
    if (loop.state.Notified() && loop.state.Awaken()) next = StepActors();
    next = std::min(next, RunHooks());
    for (AsioThread* guest : loop.guests) next = std::min(next, guest->RunHooks());
    if (loop.stop) break;
    loop.alarm.RingBy(next);
  }
  actor_.OnStop();
  hooks_.clear();
}

// Guests go first, so that what they pass to the host is written in the same round.
Instant AsioThread::StepActors() {
  Instant next = kNever;
  for (AsioThread* guest : loop_->guests) {
    if (guest->joined_) next = std::min(next, guest->actor_.Step());
  }
  return std::min(next, actor_.Step());
}

Instant AsioThread::RunHooks() {
  Instant next = kNever;
  for (const auto& hook : hooks_) next = std::min(next, hook->AfterStep());
  return next;
}

}  // namespace troupe::net
