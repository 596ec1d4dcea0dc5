#include <troupe/flow/callback.h>
#include <troupe/http/routes.h>
#include <troupe/proto/utf8.h>
#include <troupe/server/settings.h>

#include <algorithm>

#include "answer.h"
#include "guard.h"
#include "listener.h"
#include "route_table.h"
#include "runtime.h"

namespace troupe {
namespace http {
namespace {

// Keeps a route in the table for as long as its Scene lives.
struct Registration {
  Registration(std::shared_ptr<RouteTable> table, Endpoint endpoint)
      : table(std::move(table)), endpoint(std::move(endpoint)) {}
  Registration(const Registration&) = delete;
  ~Registration() { table->Remove(endpoint); }

  std::shared_ptr<RouteTable> table;
  Endpoint endpoint;
};

// A request from its arrival to the end of its handler.
struct Exchange {
  HttpRequest request;
  Responder responder;
  std::shared_ptr<void> slot;
};

class Routes final : public HttpRoutes, public Extension {
 public:
  Routes(Server& server, HttpConfig config) : server_(server), config_(std::move(config)) {
    Settings& settings = server.settings();
    settings.Add("http.listen", config_.listen, "HOST:PORT for the game's HTTP routes");
    Guard::AddTokenSetting(settings, "http.token", config_.token, "The bearer token of routes that are not open");
    settings.Add("http.body_bytes", config_.body_bytes, "The largest body of a request");
    settings.Add("http.connections", config_.connections, "HTTP connections at once")
        .Require([this] { return config_.connections > 0; }, "be at least 1");
    settings.Add("http.running_handlers", config_.running_handlers, "HTTP requests that wait or run at once")
        .Require([this] { return config_.running_handlers > 0; }, "be at least 1");
    settings.Add("http.timeout", config_.timeout, "The time to send a request, to answer it, and to take the answer")
        .Require([this] { return config_.timeout.count() > 0; }, "be above 0");
  }

  FlowTask<HttpResponse> Call(HttpRequest request) override {
    return FromCallback<HttpResponse>([this, request = std::move(request)](Completer<HttpResponse> done) {
      Dispatch(request, Responder([done](HttpResponse response) { done.Complete(std::move(response)); }), nullptr);
    });
  }

  std::string Url() const override { return url_; }

  void OnStart(Server& server) override {
    for (const Setting& setting : server.settings().All()) {
      if (setting.Key().starts_with("http.")) setting.Check();
    }
    if (config_.listen.empty() || server.Runtime().platform.Simulated()) return;
    listener_.emplace("http.listen", config_.listen,
                      ListenerLimits{config_.body_bytes, config_.connections, config_.timeout, config_.timeout});
    guard_ = {config_.token, listener_->IsLoopback()};
    if (const std::string route = table_->AnyGuarded(); !route.empty() && !guard_.AdmitsAnyone()) {
      throw StartupError(
          fmt::format("http.listen is not a loopback address, so '{}' needs a token: set TROUPE_HTTP_TOKEN", route));
    }
    url_ = listener_->Url();
    listener_->Start("http", [this](HttpRequest request, Responder responder) {
      Dispatch(std::move(request), std::move(responder), &guard_);
    });
    spdlog::info("routes on {}", url_);
  }

  void OnStop() override { listener_.reset(); }

 private:
  void Add(Scene& scene, std::string_view name, HttpAccess access, Handler handler) override {
    kernel::SceneCore& core = scene.Core();
    const kernel::SceneCore::Entry entry(core);
    RouteEntry route = RouteEntry::Parse(name);
    Endpoint endpoint{route.name, std::move(handler), core.worker.StatsFor(route.name, false)};
    route.access = access;
    route.scene = core.mailbox;
    route.endpoint = &scene.Emplace<Registration>(table_, std::move(endpoint)).endpoint;
    table_->Add(std::move(route));
  }

  // A caller with no token does not learn which paths exist.
  void Dispatch(HttpRequest request, Responder responder, const Guard* guard) {
    const std::optional<Target> target = Target::Parse(request.target);
    if (!target || std::ranges::any_of(target->segments, [](const auto& part) { return ToUtf8(part) != part; })) {
      return responder.Send(HttpResponse::Text(400, "the path or the query is malformed\n"));
    }
    RouteTable::Match match = table_->Find(request.method, *target);
    if (guard != nullptr) {
      const bool open = match.route ? match.route->access == HttpAccess::kOpen : !guard->AdmitsAnyone();
      auto refusal = guard->Refusal(request, open ? HttpAccess::kOpen : HttpAccess::kToken);
      if (refusal) return responder.Send(std::move(*refusal));
    }
    if (!match.route) return responder.Send(NoRoute(match.other_methods));
    std::shared_ptr<void> slot = slots_;
    if (std::cmp_greater(slot.use_count() - 1, config_.running_handlers)) {
      return responder.Send(HttpResponse::Text(503, "too many requests are running\n"));
    }
    request.parameters = std::move(match.parameters);
    Hand(*match.route, {std::move(request), std::move(responder), std::move(slot)});
  }

  // Readiness is tested on the Scene, so that no handler starts after a shutdown has found the Scene idle.
  void Hand(const RouteEntry& route, Exchange exchange) {
    route.scene->Post([&server = server_, endpoint = route.endpoint,
                       exchange = std::move(exchange)](kernel::SceneCore& scene) mutable {
      if (!server.Ready() || !scene.lifecycle.TakesMail()) return;
      scene.facade.Background([endpoint, exchange = std::move(exchange)]() mutable {
        return Answer(*endpoint, exchange.request, exchange.responder);
      });
    });
  }

  static HttpResponse NoRoute(const std::string& other_methods) {
    if (other_methods.empty()) return HttpResponse::Text(404, "no such route\n");
    HttpResponse response = HttpResponse::Text(405, "this path takes " + other_methods + "\n");
    response.headers.emplace_back("Allow", other_methods);
    return response;
  }

  Server& server_;
  HttpConfig config_;
  const std::shared_ptr<RouteTable> table_ = std::make_shared<RouteTable>();
  const std::shared_ptr<void> slots_ = std::make_shared<char>();  // Each Exchange holds a copy.
  Guard guard_;
  std::string url_;
  std::optional<Listener> listener_;
};

}  // namespace
}  // namespace http

HttpRoutes& EnableHttp(Server& server, HttpConfig config) {
  return server.Extend(std::make_unique<http::Routes>(server, std::move(config)));
}

}  // namespace troupe
