#include "job.h"

#include <spdlog/spdlog.h>
#include <troupe/flow/root.h>

#include "scene_core.h"

namespace troupe::kernel {
namespace {

class OwnedFlow final : public Job, public FlowRoot<void> {
 public:
  OwnedFlow(SceneCore& scene, FlowPlan plan) : scene_(scene), name_(plan.name) {
    state = plan.state;
    lane = plan.lane;
    serial = scene.NextSerial();
    trace = scene.CurrentTrace();
    if (state == nullptr) user_ = scene.CurrentUser();
  }

  void Cancel() override { FlowRoot::Cancel(); }
  std::string_view Name() const override { return name_; }
  std::string_view User() const override { return state != nullptr ? state->user : user_; }

 private:
  void OnValue() override { End(); }
  void OnCanceled() override { End(); }
  void OnError(std::exception_ptr error, std::string_view path) override {
    LogException(error, path);
    End();
  }

  void End() {
    if (state != nullptr) scene_.sessions.OnJobEnded(*state);
    delete this;
  }

  SceneCore& scene_;
  std::string_view name_;
  UserId user_;
};

}  // namespace

void StartFlow(SceneCore& scene, List<Job>& list, FlowTask<> task, FlowPlan plan) {
  auto* flow = new OwnedFlow(scene, plan);
  plan.lane == kEveryLane ? list.push_front(*flow) : list.push_back(*flow);
  flow->Start(scene.world, std::move(task), plan.name, flow);
}

void LogException(const std::exception_ptr& error, std::string_view path) {
  try {
    std::rethrow_exception(error);
  } catch (const RpcError& failure) {
    spdlog::error("{} ended with {}: {}", path, CodeName(failure.code()), failure.message());
  } catch (...) {
    spdlog::error("{} threw: {}", path, ErrorMessage(error));
  }
}

RpcError Explain(const std::exception_ptr& error, std::string_view path) {
  try {
    std::rethrow_exception(error);
  } catch (const RpcError& refusal) {
    return refusal;
  } catch (...) {
    LogException(error, path);
    return RpcError(Code::kInternal, "internal error");
  }
}

}  // namespace troupe::kernel
