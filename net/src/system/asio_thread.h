#pragma once

#include <troupe/net/platform.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <span>
#include <thread>
#include <vector>

#include "alarm.h"
#include "ready_set.h"
#include "sleep_state.h"

namespace troupe::net {

// A network thread: it runs an io_context, and steps its actor after whatever that did.
class AsioThread final : public NetThread, private ReadySet::Member {
 public:
  // A transport's state for the whole thread. It is destroyed on the thread, after the last link.
  class Hook {
   public:
    virtual ~Hook() = default;
    // Follows each step of the actor. Returns when it next needs a call.
    virtual Instant AfterStep() = 0;
  };

  AsioThread(const std::string& name, NetActor& actor);
  ~AsioThread() override;

  void Wake() override;
  std::unique_ptr<Dialing> Dial(const Url& url, const std::string& source, OnDialed done) override;
  void LetCatchUp() override;

  // From any thread: runs `task` on this one. A step follows it.
  void Post(auto task) {
    boost::asio::post(io_, std::move(task));
    Wake();
  }
  // From another thread: the same, and waits for it. What `task` throws is thrown here.
  void Call(const std::function<void()>& task);

  // Only this thread may start operations on it, or post to it.
  boost::asio::io_context& Io() { return io_; }
  ReadySet& Ready() { return ready_; }
  NetActor& OwnActor() { return actor_; }
  // Shared by the thread's links, so that an idle one holds no buffer.
  std::span<char> ReadBuffer() { return {read_buffer_->data(), read_buffer_->size()}; }

  // The thread's one T, a Hook that is made from this object at the first use. On this thread, and not in AfterStep.
  template <class T>
  T& Use() {
    for (const auto& hook : hooks_) {
      if (auto* found = dynamic_cast<T*>(hook.get())) return *found;
    }
    return static_cast<T&>(*hooks_.emplace_back(std::make_unique<T>(*this)));
  }

 private:
  using Buffer = std::array<char, size_t{128} << 10>;

  void Run();
  void OnReady(uint32_t /*events*/) override {}

  NetActor& actor_;
  boost::asio::io_context io_{1};
  ReadySet ready_{io_};
  Alarm alarm_{ready_};
  std::unique_ptr<Buffer> read_buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::vector<std::unique_ptr<Hook>> hooks_;
  int wake_descriptor_;
  SleepState state_;
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace troupe::net
