#include <sys/random.h>
#include <troupe/net/platform.h>

#include "asio_thread.h"
#include "threads.h"
#include "transports.h"

namespace troupe::net {
namespace {

class System final : public Platform {
 public:
  Instant Now() override { return std::chrono::steady_clock::now(); }

  uint64_t Random() override {
    uint64_t value = 0;
    if (getentropy(&value, sizeof value) != 0) throw std::system_error(errno, std::generic_category(), "getentropy");
    return value;
  }

  std::unique_ptr<Thread> StartThread(const std::string& name, Actor& actor) override {
    return std::make_unique<OwnThread>(name, actor);
  }

  std::unique_ptr<HostThread> AdoptThread(Actor& actor) override { return std::make_unique<SleepingThread>(actor); }

  std::unique_ptr<NetThread> StartNetThread(const std::string& name, NetActor& actor) override {
    return std::make_unique<AsioThread>(name, actor);
  }

  std::unique_ptr<Listener> Listen(const Url& url, std::span<NetThread* const> threads) override {
    std::vector<AsioThread*> own;
    for (NetThread* thread : threads) own.push_back(static_cast<AsioThread*>(thread));
    return TransportFor(url).listen(url, std::move(own));
  }
};

}  // namespace

Platform& SystemPlatform() {
  static Platform& platform = *new System;  // Never destroyed: a static Server may outlive it.
  return platform;
}

}  // namespace troupe::net
