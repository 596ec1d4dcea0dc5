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

// A network thread: it runs an io_context, and steps its actor after whatever that did. A guest, made by Share, has
// an actor of its own and everything else in common with its host.
class AsioThread final : public NetThread {
 public:
  // A transport's state for the whole thread. It is destroyed on the thread, after the last link.
  class Hook {
   public:
    virtual ~Hook() = default;
    // Follows each step of the actor. Returns when it next needs a call.
    virtual Instant AfterStep() = 0;
  };

  AsioThread(const std::string& name, NetActor& actor);
  AsioThread(AsioThread& host, NetActor& guest);
  ~AsioThread() override;

  void Wake() override;
  std::unique_ptr<Dialing> Dial(const Url& url, const std::string& source, OnDialed done) override;
  bool LetCatchUp() override;
  std::unique_ptr<NetThread> Share(NetActor& actor) override { return std::make_unique<AsioThread>(*this, actor); }

  // From any thread: runs `task` on this one. A step follows it.
  void Post(auto task) {
    boost::asio::post(Io(), std::move(task));
    Wake();
  }
  // From another thread: the same, and waits for it. What `task` throws is thrown here.
  void Call(const std::function<void()>& task);

  // Only this thread may start operations on it, or post to it.
  boost::asio::io_context& Io() { return loop_->io; }
  ReadySet& Ready() { return loop_->ready; }
  NetActor& OwnActor() { return actor_; }
  // Shared by the thread's links, so that an idle one holds no buffer.
  std::span<char> ReadBuffer() { return *loop_->read_buffer; }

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

  struct Loop final : ReadySet::Member {
    void OnReady(uint32_t /*events*/) override {}

    boost::asio::io_context io{1};
    ReadySet ready{io};
    Alarm alarm{ready};
    std::unique_ptr<Buffer> read_buffer = std::make_unique_for_overwrite<Buffer>();
    std::vector<AsioThread*> guests;
    int wake_descriptor = -1;
    SleepState state;
    std::atomic<bool> stop = false;
  };

  void Run();
  Instant StepActors();
  Instant RunHooks();

  NetActor& actor_;
  const std::shared_ptr<Loop> loop_;
  std::vector<std::unique_ptr<Hook>> hooks_;
  std::atomic<bool> joined_;  // Whether its actor is stepped. A guest's is once it has been woken.
  std::thread thread_;        // A guest has none.
};

}  // namespace troupe::net
