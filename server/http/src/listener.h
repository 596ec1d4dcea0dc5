#pragma once

#include <troupe/http/message.h>

#include <chrono>
#include <functional>
#include <memory>

namespace troupe::http {

// Answers one request, once, from any thread, even after its Listener has gone. If it is dropped first, the answer
// is 503.
class Responder {
 public:
  explicit Responder(std::function<void(HttpResponse)> deliver) : deliver_(std::move(deliver)) {}
  Responder(Responder&& other) noexcept : deliver_(std::exchange(other.deliver_, nullptr)) {}
  ~Responder() {
    if (deliver_) Send(HttpResponse::Text(503, "the server or the Scene is closing\n"));
  }

  void Send(HttpResponse response) { std::exchange(deliver_, nullptr)(std::move(response)); }

 private:
  std::function<void(HttpResponse)> deliver_;
};

struct ListenerLimits {
  size_t body_bytes = 0;
  size_t connections = 0;                      // One more displaces whichever has waited longest for a request.
  std::chrono::milliseconds peer_timeout{};    // To send a whole request, and to take a whole response.
  std::chrono::milliseconds answer_timeout{};  // Then the client gets 504.
};

// An HTTP/1.1 server on a thread of its own, so that it answers whatever the Scenes and network threads are doing.
class Listener {
 public:
  // Called on the Listener's thread, for one request of a connection at a time. HEAD comes as GET.
  using Serve = std::function<void(HttpRequest, Responder)>;

  // Binds HOST:PORT, or throws StartupError that begins with `setting`.
  Listener(const std::string& setting, const std::string& address, ListenerLimits limits);
  // Gives the answers that have been sent up to half a second to leave.
  ~Listener();

  bool IsLoopback() const;
  std::string Url() const;
  void Start(const std::string& thread_name, Serve serve);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace troupe::http
