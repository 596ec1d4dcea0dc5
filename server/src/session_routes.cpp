// The methods of Session that are about gate routing.
#include <troupe/flow/combinators.h>
#include <troupe/server/session.h>

#include "locate.h"
#include "runtime.h"

namespace troupe {
namespace {

using kernel::Bindings;
using kernel::Located;
using kernel::Target;

// Ends a binding whose Bind did not finish.
class Attempt {
 public:
  Attempt(Target session, std::string route, Bindings::Progress progress)
      : session_(session), route_(std::move(route)), progress_(std::move(progress)) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() {
    if (!progress_) return;
    const Located found(session_);
    kernel::RouteState* route = found ? Bindings::Find(*found, route_) : nullptr;
    if (route != nullptr && route->progress == progress_) found.Home().sessions.bindings.End(*found, *route);
  }

  FlowTask<Status> Attached() const { return progress_->attached.Wait(); }
  void Keep() { progress_.reset(); }

 private:
  Target session_;
  std::string route_;
  Bindings::Progress progress_;
};

template <class T>
auto WithinCallTimeout(FlowTask<T> task) {
  kernel::SceneCore& scene = kernel::SceneCore::Require("Bind or Unbind");
  return Timeout(scene.runtime.config.call_timeout, std::move(task), scene.world.UnscaledClock());
}

Bindings::Progress Begin(Target session, const std::string& route, Destination to, std::string note) {
  const Located found(session);
  if (!found || !found->CanAnswer()) throw Session::Gone();
  if (found->guest || found->dialed) throw FlowMisuse("only a gate binds a session: for a guest, use Rebind");
  return found.Home().sessions.bindings.Begin(*found, route, std::move(to), std::move(note), Binding::Cause::kBound);
}

FlowTask<> BindRoute(Target session, std::string route, Destination to, std::string note) {
  Attempt attempt(session, route, Begin(session, route, std::move(to), std::move(note)));
  const std::optional<Status> status = co_await WithinCallTimeout(attempt.Attached());
  if (!status) throw RpcError(Code::kDeadlineExceeded, "the binding was not made in time");
  if (status->code != Code::kOk) throw RpcError(status->code, status->message);
  attempt.Keep();
}

// Null if the route has no binding, not even one that is ending.
Bindings::Progress BeginUnbind(Target session, const std::string& name) {
  const Located found(session);
  if (!found || !found->routes) return nullptr;
  if (kernel::RouteState* route = Bindings::Find(*found, name)) found.Home().sessions.bindings.End(*found, *route);
  const auto ending = std::ranges::find(found->routes->list, name, &kernel::RouteState::name);
  return ending != found->routes->list.end() ? ending->progress : nullptr;
}

FlowTask<> UnbindRoute(Target session, std::string route) {
  const Bindings::Progress progress = BeginUnbind(session, route);
  if (progress && !co_await WithinCallTimeout(progress->ended.Wait())) {
    throw RpcError(Code::kDeadlineExceeded, "the binding did not end in time");
  }
}

// False if the session has gone.
bool RequireGuest(const Located& found) {
  if (found && !found->guest) throw FlowMisuse("this Session is not a guest: at the gate, use Bind or Unbind");
  return static_cast<bool>(found);
}

}  // namespace

FlowTask<> Session::Bind(std::string route, Destination to, std::string note) const {
  return BindRoute(target_, std::move(route), std::move(to), std::move(note));
}

FlowTask<> Session::Unbind(std::string route) const { return UnbindRoute(target_, std::move(route)); }

std::optional<Destination> Session::BoundTo(std::string_view route) const {
  const Located found(target_);
  const kernel::RouteState* bound = found ? Bindings::Find(*found, route) : nullptr;
  return bound != nullptr && bound->progress->attached.IsSet() ? std::optional(bound->to) : std::nullopt;
}

const Binding* Session::Binding() const {
  const Located found(target_);
  return found && found->guest ? &found->guest->binding : nullptr;
}

void Session::Release(const Status& why) const {
  const Located found(target_);
  if (RequireGuest(found) && !found->guest->moving) found.Home().sessions.Close(*found, why);
}

Result<> Session::Rebind(const Destination& to, std::string note) const {
  const Located found(target_);
  return RequireGuest(found) ? found.Home().sessions.guests.Move(*found, to, std::move(note)) : Gone();
}

void Session::Hold(HoldMode which) const {
  const Located found(target_);
  if (!RequireGuest(found) || found->guest->moving) return;
  if (std::exchange(found->hold, which) > which && found->waiting) found.Home().sessions.GiveTurn(*found);
}

}  // namespace troupe
