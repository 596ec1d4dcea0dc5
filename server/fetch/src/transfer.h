#pragma once

#include <curl/curl.h>

#include "transport.h"

namespace troupe::fetch {

// One call as a libcurl handle, and the response that it gathers. One thread at a time may use it.
class Transfer {
 public:
  // Throws std::runtime_error if libcurl refuses an option.
  Transfer(Call call, const HttpClientConfig& config);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  CURL* Handle() const { return handle_.get(); }
  Result<HttpResponse> Outcome(CURLcode code);

 private:
  template <class T>
  void Set(CURLoption option, T value);
  void SetPolicy(const HttpClientConfig& config);
  void SetRequest();
  void AddHeader(const std::string& line);
  bool Take(size_t bytes);

  static int OnAboutToSend(void* self, char* remote_ip, char* local_ip, int remote_port, int local_port);
  static size_t OnHeader(char* data, size_t one, size_t size, void* self);
  static size_t OnBody(char* data, size_t one, size_t size, void* self);

  const Call call_;
  HttpResponse response_;
  size_t received_bytes_ = 0;
  size_t header_lines_ = 0;
  int attempts_ = 0;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace troupe::fetch
