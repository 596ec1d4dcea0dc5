#include <troupe/server/client.h>

#include "runtime.h"
#include "scene_core.h"

namespace troupe {
namespace {

struct Ending {
  bool done = false;
  std::exception_ptr error = std::make_exception_ptr(RpcError(Code::kCancelled, "the Client's Scene closed"));
};

FlowTask<> Watch(FlowTask<> task, std::shared_ptr<Ending> ending) {
  AddCleanup([ending] { ending->done = true; });
  try {
    co_await task;
    ending->error = nullptr;
  } catch (...) {
    ending->error = std::current_exception();
  }
}

}  // namespace

Client::Client(const Config& config) : Client(config, net::SystemPlatform()) {}

Client::Client(const Config& config, net::Platform& platform)
    : runtime_(std::make_unique<kernel::Runtime>(config, platform, kernel::Runtime::Role::kClient)),
      address_(runtime_->ids.Next()) {
  runtime_->AddScene({address_.Id(), "client", {}, {.placement = Placement::kHost}});
  Pump();
}

// The Scene closes before the thread is pumped, since a step would first handle what has arrived.
Client::~Client() {
  kernel::SceneCore* core = runtime_->Host().Find(address_.Id());
  if (core != nullptr && !core->Destroyed() && !runtime_->platform.Crashed()) core->CloseNow();
  runtime_->Shutdown(kernel::Phase::kClosed);
}

Scene& Client::scene() {
  kernel::SceneCore* core = runtime_->Host().Find(address_.Id());
  if (core == nullptr) throw FlowMisuse("this Client's Scene has been closed: make another Client");
  return core->facade;
}

void Client::Pump() {
  PumpUntil([] { return true; });
}

bool Client::PumpUntil(const std::function<bool()>& done, std::chrono::milliseconds limit) {
  return runtime_->Host().RunUntil(done, After(runtime_->platform.Now(), limit));
}

void Client::Finish(FlowTask<> task) {
  if (runtime_->Host().depth != 0) throw FlowMisuse("Client::Wait blocks its thread: inside a flow, use co_await");
  const auto ending = std::make_shared<Ending>();
  scene().Run(Watch, std::move(task), ending).value();
  PumpUntil([&] { return ending->done; });
  if (ending->error) std::rethrow_exception(ending->error);
}

}  // namespace troupe
