#include <troupe/admin.h>
#include <troupe/server/settings.h>

#include <charconv>

#include "assets.h"
#include "guard.h"
#include "inspector.h"
#include "listener.h"
#include "metrics.h"
#include "runtime.h"
#include "syntax.h"

namespace troupe {
namespace admin {
namespace {

using namespace std::chrono_literals;

constexpr http::ListenerLimits kLimits{.body_bytes = 0, .connections = 32, .peer_timeout = 10s, .answer_timeout = 1s};

// Even if a player's text did become markup, it could load and run nothing.
HttpResponse Asset(const std::string& type, std::string_view text) {
  return {200,
          {{"Content-Type", type + "; charset=utf-8"},
           {"Content-Security-Policy",
            "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"}},
          std::string(text)};
}

class AdminListener final : public Admin, public Extension {
 public:
  AdminListener(Server& server, AdminConfig config) : server_(server), config_(std::move(config)) {
    Settings& settings = server.settings();
    settings.Add("admin", config_.listen, "HOST:PORT for the probes, the metrics and the dashboard");
    token_ = &http::Guard::AddTokenSetting(settings, "admin_token", config_.token,
                                           "The token for the metrics and the dashboard");
    settings.Add("admin_probes_only", config_.probes_only, "Serve nothing but /healthz and /readyz");
  }

  std::string Url() const override { return url_; }

  void OnStart(Server& server) override {
    if (config_.listen.empty() || server.Runtime().platform.Simulated()) return;
    token_->Check();
    metrics_.emplace(server);
    inspector_.emplace(server);
    listener_.emplace("admin", config_.listen, kLimits);
    guard_ = {config_.token, listener_->IsLoopback(), /*browser_login=*/true};
    if (!guard_.AdmitsAnyone() && !config_.probes_only) {
      throw StartupError("admin is not a loopback address: set TROUPE_ADMIN_TOKEN, or pass --admin-probes-only");
    }
    url_ = listener_->Url();
    listener_->Start("admin", std::bind_front(&AdminListener::Serve, this));
    spdlog::info("admin on {}", url_);
  }

  void OnStop() override { listener_.reset(); }

 private:
  void Serve(HttpRequest request, http::Responder responder) {
    const std::string path = request.target.substr(0, request.target.find('?'));
    const bool probe = path == "/healthz" || path == "/readyz";
    if (!probe && config_.probes_only) return responder.Send(HttpResponse::Text(404, "only the probes are served\n"));
    if (auto refusal = guard_.Refusal(request, probe ? HttpAccess::kOpen : HttpAccess::kToken)) {
      return responder.Send(std::move(*refusal));
    }
    if (path == "/drain") return responder.Send(Drain(request));
    if (request.method != "GET") return responder.Send({.status = 405, .headers = {{"Allow", "GET, HEAD"}}});
    if (path != "/api/scene") return responder.Send(Page(path));

    if (auto target = http::Target::Parse(request.target)) request.parameters = std::move(target->query);
    const std::string_view digits = request.Parameter("id");
    kernel::SceneId id = 0;  // No Scene's.
    std::from_chars(digits.begin(), digits.end(), id);
    inspector_->Describe(id, std::string(request.Parameter("filter")), std::move(responder));
  }

  HttpResponse Drain(const HttpRequest& request) {
    if (request.method != "POST") return {.status = 405, .headers = {{"Allow", "POST"}}};
    server_.RequestDrain();
    return HttpResponse::Text(202, "draining\n");
  }

  HttpResponse Page(std::string_view path) {
    if (path == "/healthz") return HttpResponse::Text(200, "ok\n");
    if (path == "/readyz") {
      return server_.Ready() ? HttpResponse::Text(200, "ready\n") : HttpResponse::Text(503, "not ready\n");
    }
    if (path == "/metrics") {
      return {200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, metrics_->Text()};
    }
    if (path == "/api/overview") return inspector_->Overview();
    if (path == "/") return Asset("text/html", kDashboardHtml);
    if (path == "/dashboard.css") return Asset("text/css", kDashboardCss);
    if (path == "/dashboard.js") return Asset("text/javascript", kDashboardJs);
    return HttpResponse::Text(404, "no such page\n");
  }

  Server& server_;
  AdminConfig config_;
  const Setting* token_;
  http::Guard guard_;
  std::string url_;
  std::optional<Metrics> metrics_;
  std::optional<Inspector> inspector_;
  std::optional<http::Listener> listener_;
};

}  // namespace
}  // namespace admin

Admin& EnableAdmin(Server& server, AdminConfig config) {
  return server.Extend(std::make_unique<admin::AdminListener>(server, std::move(config)));
}

}  // namespace troupe
