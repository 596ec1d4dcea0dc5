#include <curl/curl.h>
#include <troupe/fetch.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/scope.h>

#include "scene_core.h"
#include "syntax.h"
#include "transport.h"

namespace troupe {
namespace fetch {
namespace {

using CurlUrl = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

std::string TakeText(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

std::string PartOf(const CurlUrl& url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, 0);
  return TakeText(text);
}

// Escaping leaves dots alone, so a player named ".." could otherwise climb out of its place in a path.
bool IsPlainPath(const std::string& path) {
  const auto target = http::Target::Parse(path);
  return target && std::ranges::none_of(target->segments, [](const auto& part) { return part == "." || part == ".."; });
}

// Not CURLU_APPENDQUERY, which changes the case of escapes and so breaks a signature over the query.
std::string WithQuery(std::string url, const HttpFields& query) {
  if (query.empty()) return url;
  url = url.substr(0, url.find('#'));
  return url + (url.find('?') == std::string::npos ? "?" : "&") + EncodeForm(query);
}

size_t SizeOf(const HttpFields& fields) {
  size_t bytes = 0;
  for (const auto& [name, value] : fields) bytes += name.size() + value.size();
  return bytes;
}

Result<Call> Prepare(FetchRequest request) {
  const auto bad = [](const std::string& why) {
    return RpcError::OfCall({Code::kInvalidArgument, "an HTTP request was not sent: " + why});
  };
  if (!http::IsToken(request.method)) return bad("the method is not a word");
  if (const std::string fault = http::HeaderFault(request.headers); !fault.empty()) return bad(fault);
  // Even if escaping triples it, this stays within the 1 MiB at which libcurl reports that it is out of memory.
  if (request.url.size() + SizeOf(request.query) + SizeOf(request.headers) > size_t{256} << 10) {
    return bad("the URL, query and headers are over 256 KiB");
  }
  if (request.timeout.count() <= 0) return bad("the timeout must be above 0");
  if (request.method == "HEAD" && !request.body.empty()) return bad("HEAD takes no body");
  if (request.url.find('\0') != std::string::npos) return bad("the URL has a control character");

  const CurlUrl url(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, request.url.c_str(), CURLU_PATH_AS_IS);
  if (code != CURLUE_OK) return bad(std::string("the URL is malformed: ") + curl_url_strerror(code));
  const std::string scheme = PartOf(url, CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return bad("the URL must begin with http:// or https://");
  if (!IsPlainPath(PartOf(url, CURLUPART_PATH))) return bad("the path has a broken escape, or a . or .. segment");
  std::string whole = WithQuery(request.url, request.query);
  return Call{std::move(request), std::move(whole), PartOf(url, CURLUPART_HOST)};
}

class FakeTransport final : public Transport {
 public:
  explicit FakeTransport(HttpClient::FakeServer server) : server_(std::move(server)) {}

  FlowTask<Result<HttpResponse>> Send(Call call) override {
    const kernel::SceneCore* scene = kernel::SceneCore::Current();
    const Clock clock = scene != nullptr ? scene->world.UnscaledClock() : Clock();
    try {
      auto response = co_await Timeout(call.request.timeout, server_(call.request), clock);
      if (!response) co_return call.TooLate();
      if (SizeOf(response->headers) + response->body.size() > call.request.response_bytes) co_return call.TooLarge();
      co_return std::move(*response);
    } catch (const RpcError& error) {
      co_return call.Failure(error.code(), error.what());
    }
  }

 private:
  const HttpClient::FakeServer server_;
};

FlowTask<Result<HttpResponse>> Request(std::shared_ptr<Transport> transport, FetchRequest request) {
  Result<Call> call = Prepare(std::move(request));
  if (!call) co_return call.error();
  const std::string name = call->request.method + " " + call->host;
  co_return co_await Named(name, transport->Send(*std::move(call)));
}

FlowTask<HttpResponse> Fetch(FlowTask<Result<HttpResponse>> request) { co_return *co_await std::move(request); }

}  // namespace
}  // namespace fetch

HttpClient::HttpClient(HttpClientConfig config) : transport_(fetch::MakeCurlTransport(std::move(config))) {}

HttpClient HttpClient::Fake(FakeServer server) {
  return HttpClient(std::make_shared<fetch::FakeTransport>(std::move(server)));
}

FlowTask<Result<HttpResponse>> HttpClient::TryFetch(FetchRequest request) const {
  return fetch::Request(transport_, std::move(request));
}

FlowTask<HttpResponse> HttpClient::Fetch(FetchRequest request) const {
  return fetch::Fetch(TryFetch(std::move(request)));
}

std::string EscapeUrl(std::string_view text) {
  if (text.empty()) return {};  // To libcurl, a length of 0 means "up to the terminator".
  char* escaped = std::in_range<int>(text.size()) ? curl_easy_escape(nullptr, text.data(), text.size()) : nullptr;
  if (escaped == nullptr) throw std::length_error("the text is too long to escape");
  return fetch::TakeText(escaped);
}

std::string EncodeForm(const HttpFields& fields) {
  std::string form;
  for (const auto& [name, value] : fields) form += (form.empty() ? "" : "&") + EscapeUrl(name) + "=" + EscapeUrl(value);
  return form;
}

}  // namespace troupe
