#pragma once

#include <troupe/flow/world.h>
#include <troupe/net/time.h>
#include <troupe/server/login.h>
#include <troupe/server/scene_group.h>
#include <troupe/server/service.h>
#include <troupe/server/users.h>

#include <chrono>
#include <string>
#include <string_view>

namespace troupe {

class Scene;
using SceneSetup = UniqueFunction<void(Scene&)>;

enum class Placement : uint8_t {
  kOwnThread,
  kPool,  // Shares one of the pool's threads with other Scenes.
  kHost,  // Runs inside Server::Main, Run or Pump, on the thread that started the Server.
};

struct SceneOptions {
  Placement placement = Placement::kOwnThread;
  double tick_rate = 0;  // 0 takes the tick_rate setting.
  // New clients go to the gates in turn. If no Scene is marked, the gate is the first that has an On handler.
  bool gate = false;
  std::string group;  // A SceneGroup that it is in from the start.
  // Only a cluster heeds these two.
  bool exactly_one = false;  // It runs on one of the nodes that host it, and starts afresh on another if that one goes.
  bool every_node = false;   // Each node hosts it, whatever cluster.scenes says.
};

// One World, with its handlers, sessions and state, on one thread for life. Call it on that thread only. It outlives
// its handlers, hooks and flows, so they may capture it by reference.
class Scene : public Service {
 public:
  explicit Scene(kernel::SceneCore& core) : Service(core, nullptr) {}

  // Serves other Scenes with `(Caller, const Request&)`. No client can reach it.
  template <class F>
  void OnInternal(F handler, HandlerOptions options = {}) {
    AddInternal(std::unique_ptr<kernel::Handler>(new kernel::TypedHandler<Caller, F>(std::move(handler))), options);
  }

  // Wraps every OnInternal handler. The first added is the outermost.
  void UseInternal(Middleware middleware);

  // Another set of handlers and hooks, for the guests that are bound to this name. It lasts as long as the Scene.
  // FlowMisuse if the name is empty or taken.
  Service& AddService(const std::string& name);

  // `(const LoginAttempt&)`, returning a UserId or a FlowTask of one, before Welcome. It throws RpcError to refuse, and
  // is cancelled after limits.hello_timeout. An empty id lets the client in as nobody. A Scene has one such hook.
  template <class F>
  void OnAuthenticate(F hook) {
    SetAuthenticateHook([hook = std::move(hook)](const LoginAttempt& login) mutable -> FlowTask<UserId> {
      if constexpr (kIsFlowTask<std::invoke_result_t<F&, const LoginAttempt&>>) {
        return hook(login);
      } else {
        return FromResult(UserId(hook(login)));
      }
    });
  }

  // For a gate. `(Session, route, why)`, when a binding that was made has ended, for any reason: after its service's
  // disconnect hooks, and before the route's next binding begins. It is the place to tell the client.
  void OnUnbind(UniqueFunction<void(const Session&, const std::string&, const Status&)> hook);

  // `()`, when the Scene closes, after its handlers and flows have ended. Stop hooks do not wait for each other.
  template <class F>
  void OnStop(F hook) {
    AddStopHook(kernel::AsFlowHook<>(std::move(hook)));
  }

  // `()`, when the Server begins to drain, or at once if it has. Hand work to other nodes, or let it finish, and return
  // when none is left. The Scene serves as before meanwhile. The hooks run side by side; a shutdown cancels them.
  template <class F>
  void OnDrain(F hook) {
    AddDrainHook(kernel::AsFlowHook<>(std::move(hook)));
  }
  bool Draining() const;

  // Calls `hook` soon after a node comes, goes or begins to drain, or a SceneGroup changes. Changes may share a call.
  void OnScenesChanged(UniqueFunction<void()> hook);

  // Calls `hook` on every tick, with the tick's fixed length in seconds.
  void OnTick(UniqueFunction<void(double)> hook);

  // Makes a T that outlives the Scene's handlers, hooks and flows.
  template <class T, class... Args>
  T& Emplace(Args&&... args) {
    return Objects().Emplace<T>(std::forward<Args>(args)...);
  }

  // The first T that was emplaced. FlowMisuse if there is none.
  template <class T>
  T& Get() {
    T* object = Objects().Find<T>();
    if (object == nullptr) throw FlowMisuse("this Scene has no object of that type: Emplace one first");
    return *object;
  }

  // Each starts a flow that owns copies of its arguments, outlives its caller, and logs what it throws. Closing the
  // Scene cancels a Run, and waits for a Background.
  template <class F, class... Args>
  Result<> Run(F&& callable, Args&&... args) {
    return RunTask(Bind(std::forward<F>(callable), std::forward<Args>(args)...), false);
  }
  template <class F, class... Args>
  Result<> Background(F&& callable, Args&&... args) {
    return RunTask(Bind(std::forward<F>(callable), std::forward<Args>(args)...), true);
  }

  // This Server's Scene of that name, or else one that another node added with Server::AddScene; but one that is not
  // draining comes first. An empty Address if there is none.
  Address Find(std::string_view name) const;
  SceneGroup Scenes(std::string group) { return {core_, std::move(group)}; }

  // Each makes a Scene, or throws RpcError if the name is taken. A sub-scene is set up at once, shares this thread and
  // closes before this Scene does; the other kind runs in the pool.
  Address AddSubScene(std::string name, SceneSetup setup);
  Address AddScene(std::string name, SceneSetup setup);

  // Each is a request: the Scene refuses new work, cancels its Run flows, waits for the rest up to the
  // shutdown_timeout setting, runs its stop hooks, and is destroyed. FlowMisuse for a Scene of another node.
  void Close() { Close(Self()); }
  void Close(Address scene);

  troupe::Users Users() { return troupe::Users(core_); }

  const std::string& Name() const;
  Address Self() const;
  FlowWorld& World();
  // Use these, not the system's, so that a simulation can replay the game.
  Instant Now() const;
  WallTime WallNow() const;
  uint64_t Random();

  // For the framework's own features.
  kernel::SceneCore& Core() { return core_; }

 private:
  void AddInternal(std::unique_ptr<kernel::Handler> handler, HandlerOptions options);
  void SetAuthenticateHook(UniqueFunction<FlowTask<UserId>(const LoginAttempt&)> hook);
  void AddStopHook(UniqueFunction<FlowTask<>()> hook);
  void AddDrainHook(UniqueFunction<FlowTask<>()> hook);
  Result<> RunTask(FlowTask<> task, bool awaited_at_close);
  kernel::TypeMap& Objects();
};

// The Scene whose code is running on this thread. FlowMisuse if there is none.
Scene& CurrentScene();

}  // namespace troupe
