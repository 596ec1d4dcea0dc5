#pragma once

#include <troupe/http/message.h>
#include <troupe/server/server.h>

#include <chrono>
#include <functional>
#include <memory>

namespace troupe {

// The defaults of the http.* settings.
struct HttpConfig {
  std::string listen;  // HOST:PORT. With none, only HttpRoutes::Call reaches the routes.
  std::string token;
  size_t body_bytes = size_t{1} << 20;
  size_t connections = 128;
  size_t running_handlers = 256;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

enum class HttpAccess : uint8_t {
  kToken,  // Needs http.token. With none set, it is served on loopback only.
  kOpen,   // For a handler that checks its callers itself, as by a signature.
};

namespace http {

using Handler = UniqueFunction<FlowTask<HttpResponse>(const HttpRequest&)>;

inline HttpResponse AsResponse(HttpResponse response) { return response; }
inline HttpResponse AsResponse(const google::protobuf::Message& message) { return HttpResponse::Json(message); }
template <class T>
HttpResponse AsResponse(Result<T> result) {
  if constexpr (std::is_void_v<T>) {
    result.value();
    return {.status = 204};
  } else {
    return AsResponse(*std::move(result));
  }
}

template <class F, class Returned, class Request, class... Body>
FlowTask<HttpResponse> Route(F& handler, const HttpRequest& request, std::function<Returned(Request, Body...)>*) {
  auto task = Bind(std::ref(handler), std::cref(request),
                   FromJson<std::remove_cvref_t<Body>>(request.body.empty() ? std::string_view("{}") : request.body,
                                                       UnknownFields::kRefuse)...);
  if constexpr (std::is_void_v<typename decltype(task)::Value>) {
    co_await std::move(task);
    co_return HttpResponse{.status = 204};
  } else {
    co_return AsResponse(co_await std::move(task));
  }
}

}  // namespace http

// A game's own HTTP endpoints, on a listener of their own. EnableHttp makes one, and its Server owns it.
class HttpRoutes {
 public:
  // Serves a route such as "POST /players/{id}/gifts" until `scene` closes. Call it on that Scene's thread, where the
  // handler runs too. Throws StartupError if the route is malformed or taken.
  //
  // The handler takes `(const HttpRequest&)`, or `(const HttpRequest&, const Message&)` for a JSON body. It returns
  // nothing, a message, an HttpResponse, a Result of one of those, or a FlowTask of any. Handlers start in order and
  // interleave at awaits. Each runs to its end, whatever its client does, and a shutdown waits for it.
  template <class F>
  void On(Scene& scene, std::string_view route, F handler, HttpAccess access = HttpAccess::kToken) {
    using Signature = decltype(std::function{handler});
    Add(scene, route, access, [handler = std::move(handler)](const HttpRequest& request) mutable {
      return http::Route(handler, request, static_cast<Signature*>(nullptr));
    });
  }

  // Runs a request with no socket and no token, for tests and simulations. Every failure is a response. Cancelling
  // leaves the handler running.
  virtual FlowTask<HttpResponse> Call(HttpRequest request) = 0;

  // "http://127.0.0.1:8080" once the Server has started, or empty if there is no listener.
  virtual std::string Url() const = 0;

 protected:
  ~HttpRoutes() = default;

 private:
  virtual void Add(Scene& scene, std::string_view route, HttpAccess access, http::Handler handler) = 0;
};

// Adds the http.* settings. Call it once, before the Server starts.
HttpRoutes& EnableHttp(Server& server, HttpConfig config = {});

}  // namespace troupe
