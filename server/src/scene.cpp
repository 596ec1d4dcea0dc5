#include <troupe/flow/waits.h>
#include <troupe/server/scene.h>

#include "runtime.h"
#include "scene_core.h"

namespace troupe {
namespace {

using kernel::SceneCore;

FlowTask<> EveryTick(UniqueFunction<void(double)> hook, double seconds) {
  while (true) {
    co_await NextFrame();
    try {
      hook(seconds);
    } catch (...) {
      kernel::LogException(std::current_exception(), "OnTick");
    }
  }
}

}  // namespace

// Entering checks the thread.

void Scene::AddInternal(std::unique_ptr<kernel::Handler> handler, HandlerOptions options) {
  const SceneCore::Entry entry(core_);
  core_.mail.handlers.Add(std::move(handler), options);
}

Service& Scene::AddService(const std::string& name) {
  const SceneCore::Entry entry(core_);
  return core_.sessions.guests.AddService(name);
}

void Scene::UseInternal(Middleware middleware) {
  const SceneCore::Entry entry(core_);
  core_.mail.handlers.middleware.push_back(std::make_unique<Middleware>(std::move(middleware)));
}

void Scene::SetAuthenticateHook(UniqueFunction<FlowTask<UserId>(const LoginAttempt&)> hook) {
  const SceneCore::Entry entry(core_);
  if (core_.sessions.entrance.authenticate) throw FlowMisuse("a Scene has one OnAuthenticate hook: join the two");
  core_.sessions.entrance.authenticate = std::move(hook);
}

void Scene::OnUnbind(UniqueFunction<void(const Session&, const std::string&, const Status&)> hook) {
  const SceneCore::Entry entry(core_);
  core_.sessions.bindings.unbind_hooks.push_back(std::move(hook));
}

void Scene::AddStopHook(UniqueFunction<FlowTask<>()> hook) {
  const SceneCore::Entry entry(core_);
  core_.lifecycle.stop_hooks.push_back(std::move(hook));
}

void Scene::OnTick(UniqueFunction<void(double)> hook) {
  RunTask(EveryTick(std::move(hook), core_.TickSeconds()), false);
}

Result<> Scene::RunTask(FlowTask<> task, bool awaited_at_close) {
  const SceneCore::Entry entry(core_);
  return core_.lifecycle.Start(std::move(task), awaited_at_close);
}

kernel::TypeMap& Scene::Objects() {
  const SceneCore::Entry entry(core_);
  return core_.objects;
}

Address Scene::Find(std::string_view name) const { return core_.runtime.Find(name); }

Address Scene::AddSubScene(std::string name, SceneSetup setup) {
  const SceneCore::Entry entry(core_);
  if (!core_.lifecycle.TakesMail()) throw RpcError::OfCall({Code::kUnavailable, "the Scene is closing"});
  const kernel::SceneId id = core_.runtime.ids.Next();
  core_.runtime.AddScene({id, std::move(name)}, &core_);
  SceneCore& child = *core_.worker.Find(id);
  child.lifecycle.parent = core_.Id();
  core_.lifecycle.children.insert(id);
  try {
    const SceneCore::Entry inside(child);
    child.objects.Emplace<SceneSetup>(std::move(setup))(child.facade);
  } catch (...) {
    child.lifecycle.RequestClose();
    throw;
  }
  return Address(id);
}

Address Scene::AddScene(std::string name, SceneSetup setup) {
  return core_.runtime.AddPooledScene({core_.runtime.ids.Next(), std::move(name), std::move(setup)});
}

void Scene::Close(Address scene) {
  const SceneCore::Entry entry(core_);
  if (scene == Self()) return core_.lifecycle.RequestClose();
  const std::shared_ptr<kernel::Mailbox> mailbox = kernel::Mailbox::Find(scene.Id());
  if (core_.runtime.remote && scene.Node() != Self().Node() && scene.Id() != 0) {
    throw FlowMisuse("a Scene of another node cannot be closed from here: send it a message");
  }
  if (!mailbox) return;
  core_.runtime.FreeName(*mailbox);
  core_.worker.mail.Flush();  // What was sent before the request arrives before it.
  mailbox->Post([](SceneCore& closing) { closing.QueueClose(); });
}

const std::string& Scene::Name() const { return core_.mailbox->name; }
Address Scene::Self() const { return Address(core_.Id()); }
FlowWorld& Scene::World() { return core_.world; }
Instant Scene::Now() const { return core_.runtime.platform.Now(); }
WallTime Scene::WallNow() const { return core_.runtime.platform.WallNow(); }
uint64_t Scene::Random() { return core_.runtime.platform.Random(); }

Scene& CurrentScene() { return SceneCore::Require("CurrentScene").facade; }

}  // namespace troupe
