#include <boost/asio/ip/udp.hpp>

#include "kcp.h"
#include "switchboard.h"
#include "system/resolve.h"

namespace troupe::net {
namespace kcp {
namespace {

namespace asio = boost::asio;

std::shared_ptr<const Port> OpenPort(const Url& url, const std::vector<AsioThread*>& threads) {
  const bool secured = url.scheme == "kcps";
  const TlsConfig& tls = threads.front()->OwnActor().Transport().tls;
  return std::make_shared<const Port>(
      Port{Socket::Listen(ToAddress(ListeningEndpoint<asio::ip::udp>(url)), threads.size()),
           Doorman(RandomKey(), secured, std::chrono::steady_clock::now()),
           secured ? std::make_unique<tls::ServerContext>(tls, tls::Protocol::kDtls) : nullptr});
}

class KcpListener final : public Listener {
 public:
  KcpListener(const Url& url, std::vector<AsioThread*> threads)
      : threads_(std::move(threads)), port_(OpenPort(url, threads_)), boards_(threads_.size()), bound_(url) {
    bound_.port = PathTo(port_->sockets.front().Local()).remote.port;
  }
  KcpListener(const KcpListener&) = delete;
  KcpListener& operator=(const KcpListener&) = delete;

  ~KcpListener() override {
    OnEachThread([this](size_t index) {
      if (const auto board = std::move(boards_[index])) board->StopListening();
    });
  }

  Url Bound() const override { return bound_; }

  void Start() override {
    OnEachThread([this](size_t index) {
      boards_[index] = std::make_shared<Switchboard>(threads_[index]->Use<Pump>(), port_, index);
    });
  }

 private:
  void OnEachThread(const std::function<void(size_t)>& work) {
    for (size_t index = 0; index < threads_.size(); ++index) {
      threads_[index]->Call([&] { work(index); });
    }
  }

  std::vector<AsioThread*> threads_;
  std::shared_ptr<const Port> port_;
  std::vector<std::shared_ptr<Switchboard>> boards_;
  Url bound_;
};

}  // namespace
}  // namespace kcp

std::unique_ptr<Listener> ListenKcp(const Url& url, std::vector<AsioThread*> threads) {
  try {
    return std::make_unique<kcp::KcpListener>(url, std::move(threads));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("cannot listen on " + url.ToString() + ": " + error.code().message());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot listen on " + url.ToString() + ": " + error.what());
  }
}

}  // namespace troupe::net
