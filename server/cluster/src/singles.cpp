#include "singles.h"

#include <algorithm>

#include "runtime.h"

namespace troupe::cluster {

using namespace std::chrono_literals;

void Singles::Add(kernel::ScenePlan plan) {
  singles_[plan.name] = {std::make_shared<SceneSetup>(std::move(plan.setup)), std::move(plan.options)};
  due_ = {};
}

void Singles::SetElected(const std::string& name, bool elected) {
  if (const auto found = singles_.find(name); found != singles_.end()) found->second.elected = elected;
  due_ = {};
}

void Singles::Retire(bool close) {
  if (!std::exchange(retiring_, true) || (close && !closing_all_)) due_ = {};
  closing_all_ = closing_all_ || close;
}

bool Singles::AnyStanding() const {
  return std::ranges::any_of(singles_, [](const auto& entry) { return entry.second.stage == Stage::kStanding; });
}

Instant Singles::Step(Membership& membership, Instant now) {
  if (now < due_) return due_;
  due_ = kNever;
  for (auto& [name, single] : singles_) {
    Advance(membership, name, single, now);
    if (single.stage == Stage::kNew) due_ = std::min(due_, single.not_before);
    if (single.elected || single.running != 0) due_ = std::min(due_, now + (single.closing ? 10ms : 500ms));
  }
  return due_;
}

// A Scene that closes by itself is started again. Its election is given up only once it has been destroyed. One
// that cannot be set up here is left to the other nodes for a while.
void Singles::Advance(Membership& membership, const std::string& name, Single& single, Instant now) {
  if (single.stage == Stage::kNew && !retiring_ && single.not_before <= now) {
    single.stage = Stage::kStanding;
    membership.Campaign(name);
  }
  if (single.running != 0) {
    const std::shared_ptr<kernel::Mailbox> mailbox = kernel::Mailbox::Find(single.running);
    if (mailbox && (!single.elected || closing_all_) && !std::exchange(single.closing, true)) {
      spdlog::info("giving up the Scene '{}'", name);
      mailbox->Post([](kernel::SceneCore& scene) { scene.lifecycle.RequestClose(); });
    }
    if (mailbox) return;
    single.running = 0;
    single.closing = false;
  }
  if (retiring_) {
    if (std::exchange(single.stage, Stage::kResigned) == Stage::kStanding) membership.Resign(name);
  } else if (single.failed->exchange(false)) {
    membership.Resign(name);
    single.stage = Stage::kNew;
    single.not_before = now + 2s;
  } else if (single.elected && single.not_before <= now && membership.Leads(name)) {
    single.not_before = now + 1s;
    Start(name, single);
  }
}

void Singles::Start(const std::string& name, Single& single) {
  *single.failed = true;  // Until its setup has returned.
  try {
    const auto setup = [setup = single.setup, failed = single.failed](Scene& scene) {
      (*setup)(scene);
      *failed = false;
    };
    single.running = runtime_.AddPooledScene({runtime_.ids.Next(), name, setup, single.options, true}).Id();
    spdlog::info("the Scene '{}' now runs here", name);
  } catch (const std::exception& error) {
    spdlog::warn("cannot start the Scene '{}': {}", name, error.what());
  }
}

}  // namespace troupe::cluster
