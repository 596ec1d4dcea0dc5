// All inline, so that only the libraries which include it need libcurl.
#pragma once

#include <curl/curl.h>
#include <pthread.h>
#include <troupe/net/signal_stack.h>

#include <climits>
#include <csignal>
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>

namespace troupe::net {

// A libcurl multi handle, which holds connections, and the loop of the one thread that runs its transfers.
class CurlMulti {
 public:
  CurlMulti() {
    [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
    multi_.reset(curl_multi_init());
    if (!multi_) throw std::runtime_error("cannot start libcurl");
  }

  CURLM* Handle() const { return multi_.get(); }
  // Any thread. Asks for a step.
  void Wake() const { curl_multi_wakeup(Handle()); }

  // Names the calling thread, and until `stop` lets the transfers advance, calls `step`, and sleeps. A transfer that
  // `step` adds ends the sleep at once.
  void Run(const char* name, const std::stop_token& stop, const std::function<void()>& step) const {
    pthread_setname_np(pthread_self(), name);
    const SignalStack signal_stack;
    sigset_t broken_pipe;  // With CURLOPT_NOSIGNAL, libcurl leaves this to its caller.
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    const std::stop_callback wake_on_stop(stop, [this] { Wake(); });
    while (!stop.stop_requested()) {
      int unfinished = 0;
      curl_multi_perform(Handle(), &unfinished);
      step();
      curl_multi_poll(Handle(), nullptr, 0, INT_MAX, nullptr);
    }
  }

  // A transfer that has ended, or null. The message is valid until that transfer is removed.
  const CURLMsg* NextFinished() const {
    int left = 0;
    return curl_multi_info_read(Handle(), &left);
  }

 private:
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
};

}  // namespace troupe::net
