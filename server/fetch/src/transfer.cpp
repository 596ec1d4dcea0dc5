#include "transfer.h"

#include <climits>

namespace troupe::fetch {
namespace {

// curl_easy_nextheader walks all the headers for each one, while every other transfer waits.
constexpr size_t kMostHeaderLines = 1000;

}  // namespace

Transfer::Transfer(Call call, const HttpClientConfig& config) : call_(std::move(call)) {
  SetPolicy(config);
  SetRequest();
  Set(CURLOPT_PREREQFUNCTION, OnAboutToSend);
  Set(CURLOPT_PREREQDATA, this);
  Set(CURLOPT_HEADERFUNCTION, OnHeader);
  Set(CURLOPT_HEADERDATA, this);
  Set(CURLOPT_WRITEFUNCTION, OnBody);
  Set(CURLOPT_WRITEDATA, this);
}

template <class T>
void Transfer::Set(CURLoption option, T value) {
  if (const CURLcode code = curl_easy_setopt(Handle(), option, value); code != CURLE_OK) {
    throw std::runtime_error("libcurl refused option " + std::to_string(option) + ": " + curl_easy_strerror(code));
  }
}

// By default libcurl verifies the certificate and the host name, follows no redirect and decompresses nothing.
void Transfer::SetPolicy(const HttpClientConfig& config) {
  Set(CURLOPT_PROTOCOLS_STR, "http,https");
  Set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  if (!config.ca.empty()) Set(CURLOPT_CAINFO, config.ca.c_str());
  // With a directory of authorities as well as a file, libcurl would parse the whole file for each new connection.
  if (!config.ca.empty() || curl_version_info(CURLVERSION_NOW)->cainfo != nullptr) {
    Set(CURLOPT_CAPATH, static_cast<char*>(nullptr));
  }
  Set(CURLOPT_PROXY, config.proxy.c_str());
  Set(CURLOPT_NOPROXY, "");
  Set(CURLOPT_NOSIGNAL, 1L);
  Set(CURLOPT_QUICK_EXIT, 1L);    // Or ending a transfer would hold up all the others until its name had resolved.
  Set(CURLOPT_MAXAGE_CONN, 30L);  // Seconds. The longer a connection idles, the likelier its peer is to close it.
  Set(CURLOPT_TIMEOUT_MS, std::min<long>(call_.request.timeout.count(), INT_MAX));
  Set(CURLOPT_USERAGENT, "Troupe");
}

void Transfer::SetRequest() {
  const FetchRequest& request = call_.request;
  Set(CURLOPT_URL, call_.url.c_str());
  Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") {
    Set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET" || !request.body.empty()) {
    Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    Set(CURLOPT_POSTFIELDS, request.body.data());
  }
  // To libcurl, "Name:" removes a header and "Name;" is an empty one.
  AddHeader("Expect:");
  for (const auto& [name, value] : request.headers) {
    const bool empty = value.find_first_not_of(" \t") == std::string::npos;
    AddHeader(empty ? name + ";" : (name + ": ").append(value));
  }
  Set(CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::AddHeader(const std::string& line) {
  curl_slist* list = curl_slist_append(headers_.get(), line.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(list);
}

// When a reused connection closes with no answer, libcurl sends the request again, even a POST that the peer has acted
// on. No option turns that off, but this is called before each attempt.
int Transfer::OnAboutToSend(void* self, char* /*remote_ip*/, char* /*local_ip*/, int /*remote_port*/,
                            int /*local_port*/) {
  auto& transfer = *static_cast<Transfer*>(self);
  return ++transfer.attempts_ == 1 || transfer.call_.request.may_repeat ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

bool Transfer::Take(size_t bytes) {
  received_bytes_ += bytes;
  return received_bytes_ <= call_.request.response_bytes;
}

size_t Transfer::OnHeader(char* /*data*/, size_t /*one*/, size_t size, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  return ++transfer.header_lines_ <= kMostHeaderLines && transfer.Take(size) ? size : CURL_WRITEFUNC_ERROR;
}

size_t Transfer::OnBody(char* data, size_t /*one*/, size_t size, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  if (!transfer.Take(size)) return CURL_WRITEFUNC_ERROR;
  transfer.response_.body.append(data, size);
  return size;
}

// libcurl's detailed messages can quote the URL, so only its fixed ones are used.
Result<HttpResponse> Transfer::Outcome(CURLcode code) {
  if (!Take(0)) return call_.TooLarge();
  if (header_lines_ > kMostHeaderLines)
    return call_.Failure(Code::kResourceExhausted, "the response has too many headers");
  if (code == CURLE_OPERATION_TIMEDOUT) return call_.TooLate();
  if (code == CURLE_ABORTED_BY_CALLBACK)
    return call_.Failure(Code::kUnavailable, "the connection closed with no answer");
  if (code != CURLE_OK) return call_.Failure(Code::kUnavailable, curl_easy_strerror(code));
  long status = 0;
  curl_easy_getinfo(Handle(), CURLINFO_RESPONSE_CODE, &status);
  response_.status = static_cast<int>(status);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(Handle(), CURLH_HEADER, -1, header)) != nullptr;) {
    const std::string_view value = header->value;
    response_.headers.emplace_back(header->name, value == "\r" ? "" : value);  // As libcurl 7 gives an empty one.
  }
  return std::move(response_);
}

}  // namespace troupe::fetch
