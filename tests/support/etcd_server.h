#pragma once

#include <curl/curl.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <troupe/net/transport_config.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "support/loopback.h"
#include "support/temp_directory.h"

namespace troupe {

// A loopback port that was free a moment ago. etcd cannot report one that it picked, and must keep it over a restart.
inline std::string FreePort() {
  const int probe = loopback::Open();
  const uint16_t port = loopback::Bind(probe);
  close(probe);
  return std::to_string(port);
}

// A real etcd on loopback. It dies with the thread that started it, however that ends. Link CURL::libcurl.
class EtcdServer {
 public:
  // With a certificate it speaks TLS, and asks its clients for one from the same authority.
  // `flags` override the defaults. A member of a larger cluster cannot serve alone, so it is not waited for.
  explicit EtcdServer(TlsConfig tls = {}, std::vector<std::string> flags = {}, bool alone = true)
      : tls_(std::move(tls)), url_((tls_.ca.empty() ? "http" : "https") + ("://127.0.0.1:" + FreePort())) {
    const std::string peer = "http://127.0.0.1:" + FreePort();
    command_ = {"setpriv",
                "--pdeathsig=KILL",
                "etcd",
                "--data-dir=" + directory_.Path() + "/data",
                "--listen-client-urls=" + url_,
                "--advertise-client-urls=" + url_,
                "--listen-peer-urls=" + peer,
                "--initial-advertise-peer-urls=" + peer,
                "--initial-cluster=default=" + peer,
                "--heartbeat-interval=10",
                "--election-timeout=100",
                "--bcrypt-cost=4"};
    if (!tls_.ca.empty()) {
      command_.insert(command_.end(), {"--cert-file=" + tls_.certificate, "--key-file=" + tls_.key,
                                       "--trusted-ca-file=" + tls_.ca, "--client-cert-auth"});
    }
    command_.insert(command_.end(), flags.begin(), flags.end());
    alone ? Start() : Spawn();
  }
  EtcdServer(const EtcdServer&) = delete;
  EtcdServer& operator=(const EtcdServer&) = delete;
  ~EtcdServer() { Stop(); }

  const std::string& Url() const { return url_; }

  // Returns once it serves.
  void Start() {
    Spawn();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!Post("lease/leases", "{}")) {
      if (waitpid(process_, nullptr, WNOHANG) == process_) process_ = 0;
      if (process_ == 0 || std::chrono::steady_clock::now() > deadline) {
        Stop();
        std::string log;
        std::getline(std::ifstream(log_), log, '\0');
        throw std::runtime_error("etcd (Debian's etcd-server) did not start:\n" + log);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  // Kills it. Its data stays for the next Start.
  void Stop() {
    if (process_ == 0) return;
    kill(process_, SIGKILL);
    waitpid(std::exchange(process_, 0), nullptr, 0);
  }

  // Sends JSON to /v3/PATH, and returns whether that succeeded.
  bool Post(const std::string& path, const std::string& json) const {
    const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
    curl_easy_setopt(curl.get(), CURLOPT_URL, (url_ + "/v3/" + path).c_str());
    curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, json.c_str());
    curl_easy_setopt(curl.get(), CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 10L);
    curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, +[](char*, size_t, size_t size, void*) { return size; });
    if (!tls_.ca.empty()) {
      curl_easy_setopt(curl.get(), CURLOPT_CAINFO, tls_.ca.c_str());
      curl_easy_setopt(curl.get(), CURLOPT_SSLCERT, tls_.certificate.c_str());
      curl_easy_setopt(curl.get(), CURLOPT_SSLKEY, tls_.key.c_str());
    }
    return curl_easy_perform(curl.get()) == CURLE_OK;
  }

 private:
  void Spawn() {
    std::vector<char*> arguments(command_.size() + 1);
    for (size_t i = 0; i < command_.size(); ++i) arguments[i] = command_[i].data();
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    const int error = posix_spawnp(&process_, arguments[0], &files, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw std::system_error(error, std::generic_category(), command_[0]);
  }

  const TempDirectory directory_;
  const std::string log_ = directory_.Path() + "/log";
  const TlsConfig tls_;
  const std::string url_;
  std::vector<std::string> command_;
  pid_t process_ = 0;
};

}  // namespace troupe
