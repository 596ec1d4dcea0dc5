// Outgoing HTTP and HTTPS.
#pragma once

#include <troupe/flow/task.h>
#include <troupe/http/message.h>
#include <troupe/server/result.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace troupe {
namespace fetch {
class Transport;
}

struct FetchRequest {
  std::string method = "GET";
  std::string url;   // http:// or https://. Players' text belongs in `query`, or goes through EscapeUrl.
  HttpFields query;  // Escaped, and added to the URL.
  HttpFields headers;
  std::string body;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);  // From the call to the last byte.
  size_t response_bytes = size_t{1} << 20;                       // Headers included.
  // Lets the request go out again if a reused connection closes with no answer. The peer may then get it twice.
  bool may_repeat = false;
};

struct HttpClientConfig {
  std::string ca;     // A PEM file to trust instead of the system's authorities.
  std::string proxy;  // A URL. The environment's proxy variables are not read.
  size_t running_requests = 256;
};

// Makes requests on a thread of its own, and keeps their connections for the next. Copies share both, and any Scene
// may use one. A request keeps its client alive.
class HttpClient {
 public:
  using FakeServer = std::function<FlowTask<HttpResponse>(const FetchRequest&)>;

  explicit HttpClient(HttpClientConfig config = {});
  // For tests and simulations, where a real client is FlowMisuse. `server` runs inside the caller's flow, under the
  // same checks, deadline and size limit. It throws RpcError to play a failure.
  static HttpClient Fake(FakeServer server);

  // Gives the response, whatever its status; a redirect is not followed. It fails with INVALID_ARGUMENT (nothing was
  // sent), DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED (too many requests, or too large a response) or UNAVAILABLE. An error
  // names the host and nothing else of the request. Cancelling drops the request, which the peer may have acted on.
  FlowTask<Result<HttpResponse>> TryFetch(FetchRequest request) const;
  // The same, but a failure is thrown.
  FlowTask<HttpResponse> Fetch(FetchRequest request) const;

 private:
  explicit HttpClient(std::shared_ptr<fetch::Transport> transport) : transport_(std::move(transport)) {}

  std::shared_ptr<fetch::Transport> transport_;
};

// Percent-encodes all but letters, digits and -._~
std::string EscapeUrl(std::string_view text);
// The body of an application/x-www-form-urlencoded request.
std::string EncodeForm(const HttpFields& fields);

}  // namespace troupe
