#pragma once

#include <troupe/http/message.h>

#include <sstream>
#include <stdexcept>
#include <string>

#include "loopback.h"

namespace troupe {

// A blocking HTTP connection to a port of 127.0.0.1, which sends exactly the bytes that it is given.
class HttpSocket {
 public:
  explicit HttpSocket(const std::string& url) : socket_(loopback::Connect(url)) {
    loopback::Tune(socket_, std::chrono::seconds(60));
  }
  HttpSocket(const HttpSocket&) = delete;
  ~HttpSocket() { close(socket_); }

  void SendBytes(std::string_view bytes) const { send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // `line` is "GET /path".
  void Send(const std::string& line, HttpFields headers = {}, const std::string& body = {}) const {
    if (FindHeader(headers, "Host").empty()) headers.emplace_back("Host", "localhost:1");
    headers.emplace_back("Content-Length", std::to_string(body.size()));
    std::string bytes = line + " HTTP/1.1\r\n";
    for (const auto& [name, value] : headers) bytes.append(name).append(": ").append(value).append("\r\n");
    SendBytes(bytes + "\r\n" + body);
  }

  // The status is 0 if the server closed the connection instead.
  HttpResponse Receive(bool has_body = true) {
    while (unread_.find("\r\n\r\n") == std::string::npos) {
      if (!Fill()) return {.status = 0};
    }
    std::istringstream head(Take(unread_.find("\r\n\r\n") + 4));
    HttpResponse response;
    std::string line;
    std::getline(head >> line >> response.status, line);
    for (std::string name; head >> name && std::getline(head >> std::ws, line, '\r');) {
      response.headers.emplace_back(name.substr(0, name.size() - 1), line);
    }
    const size_t size = has_body ? std::stoul("0" + std::string(response.Header("Content-Length"))) : 0;
    while (unread_.size() < size && Fill()) {
    }
    response.body = Take(size);
    return response;
  }

  HttpResponse Ask(const std::string& line, HttpFields headers = {}, const std::string& body = {}) {
    Send(line, std::move(headers), body);
    return Receive();
  }

 private:
  bool Fill() {
    std::string bytes(4096, '\0');
    const ssize_t size = recv(socket_, bytes.data(), bytes.size(), 0);
    if (size < 0 && errno == EAGAIN) throw std::runtime_error("the server neither answered nor closed");
    if (size > 0) unread_.append(bytes, 0, size);
    return size > 0;
  }

  std::string Take(size_t size) {
    std::string taken = unread_.substr(0, size);
    unread_.erase(0, size);
    return taken;
  }

  const int socket_;
  std::string unread_;
};

}  // namespace troupe
