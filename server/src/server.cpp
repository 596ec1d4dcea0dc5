#include <troupe/server/server.h>
#include <troupe/server/settings.h>

#include <algorithm>
#include <cctype>

#include "crash_silence.h"
#include "runtime.h"

namespace troupe {

using kernel::Mailbox;
using kernel::ScenePlan;

namespace {

// The start of one Scene. Its thread writes this before it counts itself done.
struct Launched {
  kernel::SceneId id = 0;
  std::string name;
  bool marked_gate = false;
  bool serves_clients = false;
  bool authenticates = false;
  std::string error;
};

std::vector<std::shared_ptr<net::Sink>> ChooseGates(const std::vector<Launched>& scenes) {
  const bool any_marked = std::ranges::any_of(scenes, &Launched::marked_gate);
  const auto serving = std::ranges::find_if(scenes, &Launched::serves_clients);
  const auto first = serving != scenes.end() ? serving : scenes.begin();
  const auto guarded = std::ranges::find_if(scenes, &Launched::authenticates);
  std::vector<std::shared_ptr<net::Sink>> gates;
  for (const Launched& scene : scenes) {
    if (any_marked ? scene.marked_gate : &scene == &*first) {
      if (guarded != scenes.end() && !scene.authenticates) {
        throw StartupError(fmt::format(
            "the gate '{}' would let everybody in, though '{}' has an OnAuthenticate hook: give each gate one",
            scene.name, guarded->name));
      }
      if (auto mailbox = Mailbox::Find(scene.id)) gates.push_back(std::move(mailbox));
    } else if (scene.serves_clients) {
      spdlog::info("'{}' is no gate, so only the sessions that are bound to it reach its On handlers", scene.name);
    }
  }
  return gates;
}

}  // namespace

struct Server::State {
  void SetUpScenes();

  Config config;
  Settings settings;
  const kernel::SceneIds ids;
  std::optional<Logging> logging;  // Outlives every thread that might log.
  std::vector<ScenePlan> plans;
  std::vector<Launched> launched;
  std::atomic<size_t> still_launching = 0;
  std::unique_ptr<kernel::Runtime> runtime;
  std::vector<Metric> metrics;
  std::vector<std::unique_ptr<Extension>> extensions;
  std::vector<std::unique_ptr<net::Listener>> listeners;
  std::vector<std::string> urls;
  std::atomic<kernel::Worker*> host = nullptr;
  std::atomic<bool> ready = false;
  std::atomic<bool> stop_requested = false;
  std::optional<int> status;
};

Server::Server(Config config) : state_(std::make_unique<State>()) {
  state_->config = std::move(config);
  state_->settings.AddConfig(state_->config);
}

Server::~Server() {
  Stop();
  if (!state_->runtime) return;
  const kernel::CrashSilence silence(state_->runtime->platform);
  while (!state_->extensions.empty()) state_->extensions.pop_back();
}

Address Server::AddScene(std::string name, SceneSetup setup, SceneOptions options) {
  ScenePlan plan{state_->ids.Next(), std::move(name), std::move(setup), std::move(options), true};
  if (!state_->runtime) return Address(state_->plans.emplace_back(std::move(plan)).id);
  if (plan.options.placement != Placement::kPool || plan.options.gate) {
    throw FlowMisuse("a Scene that is added after Start runs in the pool, and is no gate: pass Placement::kPool");
  }
  return state_->runtime->AddPooledScene(std::move(plan));
}

Address Server::Find(std::string_view name) const { return state_->runtime ? state_->runtime->Find(name) : Address(); }
Config& Server::config() { return state_->config; }
Settings& Server::settings() { return state_->settings; }
void Server::AddExtension(std::unique_ptr<Extension> extension) { state_->extensions.push_back(std::move(extension)); }
const std::vector<std::string>& Server::Urls() const { return state_->urls; }

bool Server::Ready() const {
  if (!state_->ready || state_->stop_requested) return false;
  const kernel::Runtime& runtime = *state_->runtime;
  return !runtime.drain.Begun() && !(runtime.remote && runtime.remote->Adrift());
}

void Server::AddMetric(Metric metric) {
  const auto allowed = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  const std::string& name = metric.name;
  if (state_->runtime) throw FlowMisuse("add a metric before the Server starts");
  if (name.empty() || name[0] <= '9' || !std::ranges::all_of(name, allowed) ||
      std::ranges::count(state_->metrics, name, &Metric::name) != 0) {
    throw FlowMisuse(fmt::format("the metric '{}' needs a name of its own, of letters, digits and '_'", name));
  }
  state_->metrics.push_back(std::move(metric));
}

const std::vector<Metric>& Server::Metrics() const { return state_->metrics; }

kernel::Runtime& Server::Runtime() {
  if (!state_->runtime) throw FlowMisuse("the Server has not started: call Start or Main first");
  return *state_->runtime;
}

Logging& Server::KeepLogging() { return state_->logging.emplace(state_->config.log, CurrentLogContext); }

void Server::Start() { Start(net::SystemPlatform()); }

void Server::Start(net::Platform& platform) {
  if (state_->runtime) throw FlowMisuse("a Server starts once: make another");
  try {
    Launch(platform);
  } catch (const std::exception& error) {
    Stop();
    throw StartupError(error.what());
  }
}

void Server::Launch(net::Platform& platform) {
  State& state = *state_;
  state.runtime = std::make_unique<kernel::Runtime>(state.config, platform, kernel::Runtime::Role::kServer, state.ids);
  state.host = &state.runtime->Host();
  net::Network& network = state.runtime->Network();
  const auto listen = [&] {
    for (const std::string& url : state.config.listen) state.listeners.push_back(network.Listen(net::Url::Parse(url)));
  };
  for (const auto& extension : state.extensions) extension->OnPrepare(*this);
  kernel::Remote* remote = state.runtime->remote.get();
  const bool marks_gates = std::ranges::any_of(state.plans, [](const ScenePlan& plan) { return plan.options.gate; });
  if (remote != nullptr) state.plans = remote->Choose(std::move(state.plans));
  if (remote == nullptr) listen();
  state.SetUpScenes();
  // A node that hosts no gate takes no clients.
  if (remote == nullptr ||
      std::ranges::any_of(state.launched, marks_gates ? &Launched::marked_gate : &Launched::serves_clients)) {
    if (remote != nullptr) listen();
    network.SetGates(ChooseGates(state.launched));
  }
  for (const auto& listener : state.listeners) state.urls.push_back(listener->Bound().ToString());
  for (const auto& extension : state.extensions) extension->OnStart(*this);
  for (const auto& listener : state.listeners) listener->Start();
  state.ready = true;
  for (const std::string& url : state.urls) spdlog::info("listening on {}", url);
}

void Server::State::SetUpScenes() {
  launched.resize(plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    Launched& scene = launched[i] = {plans[i].id, plans[i].name, plans[i].options.gate};
    plans[i].setup = [this, &scene, setup = std::move(plans[i].setup)](Scene& running) mutable {
      try {
        setup(running);
      } catch (...) {
        scene.error =
            fmt::format("cannot set up the Scene '{}': {}", scene.name, ErrorMessage(std::current_exception()));
      }
      scene.serves_clients = !running.Core().sessions.own.handlers.Empty();
      scene.authenticates = static_cast<bool>(running.Core().sessions.entrance.authenticate);
      if (--still_launching == 0) runtime->Host().Wake();
    };
  }
  still_launching = plans.size();
  runtime->AddScenes(std::exchange(plans, {}));
  runtime->Host().RunUntil([this] { return still_launching == 0; }, kNever);
  for (const Launched& scene : launched) {
    if (!scene.error.empty()) throw StartupError(scene.error);
  }
}

void Server::Pump() {
  Runtime().Host().RunUntil([] { return true; }, kNever);
}

int Server::Run() {
  kernel::Runtime& runtime = Runtime();
  const kernel::Drain& drain = runtime.drain;
  runtime.Host().RunUntil([&] { return state_->stop_requested || drain.Deadline() != kNever; }, kNever);
  if (!runtime.Host().RunUntil([&] { return state_->stop_requested || drain.Finished(); }, drain.Deadline())) {
    spdlog::warn("drain_timeout has passed with work left");
  }
  return Stop();
}

void Server::RequestDrain() { Runtime().drain.Begin(); }

bool Server::Drained() const {
  const kernel::Runtime* runtime = state_->runtime.get();
  return runtime != nullptr && (runtime->drain.Finished() || runtime->platform.Now() >= runtime->drain.Deadline());
}

void Server::RequestStop() {
  state_->stop_requested = true;
  if (kernel::Worker* host = state_->host) host->Wake();
}

bool Server::StopRequested() const { return state_->stop_requested; }

int Server::Stop() {
  State& state = *state_;
  if (state.status || !state.runtime) return state.status.value_or(0);
  if (const auto* scene = kernel::SceneCore::Current(); scene != nullptr && &scene->runtime == state.runtime.get()) {
    throw FlowMisuse("a Scene cannot wait for its own Server to stop: use RequestStop");
  }
  const kernel::CrashSilence silence(state.runtime->platform);
  if (state.ready.exchange(false)) spdlog::info("shutting down");
  state.listeners.clear();
  state.status = state.runtime->Shutdown(kernel::Phase::kDraining) ? 0 : 1;
  for (const auto& extension : state.extensions) extension->OnStop();
  return *state.status;
}

}  // namespace troupe
