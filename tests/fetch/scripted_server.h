#pragma once

#include <openssl/ssl.h>
#include <troupe/net/transport_config.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/loopback.h"

namespace troupe {

// Answers the requests that reach a port of 127.0.0.1 with the given bytes, in turn, one connection at a time. A
// request past the end of the script gets no answer.
class ScriptedServer {
 public:
  static constexpr const char* kHangUp = "hang up";

  explicit ScriptedServer(std::vector<std::string> script, const TlsConfig& tls = {}) : script_(std::move(script)) {
    signal(SIGPIPE, SIG_IGN);
    url = (tls.key.empty() ? "http://127.0.0.1:" : "https://127.0.0.1:") + std::to_string(loopback::Listen(listener_));
    if (!tls.key.empty()) {
      tls_.reset(SSL_CTX_new(TLS_server_method()));
      SSL_CTX_use_certificate_chain_file(tls_.get(), tls.certificate.c_str());
      SSL_CTX_use_PrivateKey_file(tls_.get(), tls.key.c_str(), SSL_FILETYPE_PEM);
    }
    thread_ = std::thread([this] { Run(); });
  }

  ~ScriptedServer() {
    shutdown(listener_, SHUT_RDWR);
    {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
      if (connection_ >= 0) shutdown(connection_, SHUT_RDWR);
    }
    thread_.join();
    close(listener_);
  }

  std::vector<std::string> Requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

  std::string url;
  std::atomic<int> accepted = 0;
  std::atomic<int> received = 0;
  std::atomic<int> closed = 0;

 private:
  void Run() {
    for (int socket = 0; (socket = accept(listener_, nullptr, nullptr)) >= 0; close(socket)) {
      ++accepted;
      if (Hold(socket)) Serve(socket);
      Hold(-1);
      ++closed;
      closed.notify_all();
    }
  }

  bool Hold(int socket) {
    const std::scoped_lock lock(mutex_);
    connection_ = socket;
    return !stopped_;
  }

  void Serve(int socket) {
    BIO* plain = BIO_new_socket(socket, BIO_NOCLOSE);
    const std::unique_ptr<BIO, decltype(&BIO_free_all)> stream(
        tls_ ? BIO_push(BIO_new_ssl(tls_.get(), /*client=*/0), plain) : plain, BIO_free_all);
    for (std::string request; !(request = ReadRequest(*stream)).empty();) {
      {
        const std::scoped_lock lock(mutex_);
        requests_.push_back(request);
      }
      const size_t turn = received++;
      received.notify_all();
      if (turn >= script_.size()) continue;
      if (script_[turn] == kHangUp) return;
      BIO_write(stream.get(), script_[turn].data(), script_[turn].size());
    }
  }

  static std::string ReadRequest(BIO& stream) {
    std::string request;
    const auto read_byte = [&] { return BIO_read(&stream, &(request += ' ').back(), 1) == 1; };
    while (!request.ends_with("\r\n\r\n")) {
      if (!read_byte()) return {};
    }
    const size_t length = request.find("Content-Length:");
    for (int left = length == request.npos ? 0 : std::stoi(request.substr(length + 15)); left > 0; --left) {
      if (!read_byte()) return {};
    }
    return request;
  }

  const std::vector<std::string> script_;
  const int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  std::mutex mutex_;
  int connection_ = -1;
  bool stopped_ = false;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace troupe
