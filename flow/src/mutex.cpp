#include <troupe/flow/mutex.h>

#include <utility>

namespace troupe {
namespace detail {
namespace {

class LockWait final : public FlowWait<FlowLock> {
 public:
  explicit LockWait(std::shared_ptr<LockState> state) noexcept : state_(std::move(state)) {}

 private:
  void Begin() override {
    state_->affinity->BindTo(*this, "FlowMutex::Lock");
    Acquire(state_, *this);
  }
  [[nodiscard]] std::string Describe() const override { return "FlowMutex::Lock"; }

  std::shared_ptr<LockState> state_;
};

}  // namespace

void Acquire(const std::shared_ptr<LockState>& state, FlowWait<FlowLock>& wait) {
  if (state->closed) throw SignalClosed();
  if (std::exchange(state->held, true)) {
    state->waiters.PushBack(wait);
  } else {
    wait.Resolve(FlowLock(state));
  }
}

void CloseLock(LockState& state) {
  state.closed = true;
  FailAsClosed(state.waiters);
}

}  // namespace detail

void FlowLock::Unlock() {
  if (state_) state_->affinity->Check("FlowLock::Unlock");
  PassOn();
}

void FlowLock::PassOn() noexcept {
  std::shared_ptr<detail::LockState> state = std::move(state_);
  if (!state) return;
  while (detail::Node* next = state->waiters.PopFront()) {
    if (!next->Marked()) return static_cast<FlowWait<FlowLock>*>(next)->Resolve(FlowLock(std::move(state)));
  }
  state->held = false;
  if (state->on_free) state->on_free();
}

FlowMutex::FlowMutex() : state_(std::make_shared<detail::LockState>()) {
  state_->affinity = std::make_shared<detail::Affinity>();
}

FlowTask<FlowLock> FlowMutex::Lock() {
  state_->affinity->Check("FlowMutex::Lock");
  return MakeWait<detail::LockWait>(state_);
}

bool FlowMutex::IsLocked() const {
  state_->affinity->Check("FlowMutex::IsLocked");
  return state_->held;
}

}  // namespace troupe
