#include "answer.h"

#include <troupe/flow/scope.h>
#include <troupe/wire.pb.h>

#include "scene_core.h"

namespace troupe::http {
namespace {

// As gRPC's gateways map them. A game's own code is a refusal.
int StatusOf(uint32_t code) {
  constexpr std::array kByCode = {200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401};
  if (code < kByCode.size()) return kByCode[code];
  return code >= Code::kFirstGameCode ? 400 : 500;
}

HttpResponse Refuse(Endpoint& endpoint, const Status& why) {
  endpoint.stats.errors.Add(why.code);
  wire::Status status;
  status.ParseFromString(EncodeStatus(why));  // Bounds the text, and keeps it UTF-8.
  return HttpResponse::Json(status, StatusOf(why.code));
}

HttpResponse Checked(HttpResponse response) {
  if (response.status < 200 || response.status > 599) throw std::invalid_argument("a status must be from 200 to 599");
  if (const std::string fault = HeaderFault(response.headers); !fault.empty()) throw std::invalid_argument(fault);
  return response;
}

}  // namespace

FlowTask<> Answer(Endpoint& endpoint, const HttpRequest& request, Responder& responder) {
  Scene& scene = CurrentScene();
  const Instant began = scene.Now();
  HttpResponse response;
  try {
    response = Checked(co_await Named(endpoint.name, endpoint.handler(request)));
  } catch (...) {
    const RpcError error = kernel::Explain(std::current_exception(), endpoint.name);
    if (error.HidesFault()) scene.Core().WarnOf(error, endpoint.name);
    response = Refuse(endpoint, error.ForClient());
  }
  endpoint.stats.durations.Add(scene.Now() - began);
  responder.Send(std::move(response));
}

}  // namespace troupe::http
