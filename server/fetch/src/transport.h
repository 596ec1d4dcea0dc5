#pragma once

#include <troupe/fetch.h>

namespace troupe::fetch {

// A request that has passed every check.
struct Call {
  RpcError Failure(uint32_t code, std::string_view why) const {
    return RpcError::OfCall({code, "a request to " + host + " failed: " + std::string(why)});
  }
  RpcError TooLarge() const { return Failure(Code::kResourceExhausted, "the response is over response_bytes"); }
  RpcError TooLate() const { return Failure(Code::kDeadlineExceeded, "the timeout passed"); }

  FetchRequest request;
  std::string url;  // With the query.
  std::string host;
};

// Carries calls out. Any thread.
class Transport {
 public:
  virtual ~Transport() = default;
  // The Transport must outlive the task.
  virtual FlowTask<Result<HttpResponse>> Send(Call call) = 0;
};

std::shared_ptr<Transport> MakeCurlTransport(HttpClientConfig config);

}  // namespace troupe::fetch
