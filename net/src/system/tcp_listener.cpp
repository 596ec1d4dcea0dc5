#include <spdlog/spdlog.h>

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>

#include "resolve.h"
#include "tcp.h"

namespace troupe::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

// Lives on the first network thread, until it is closed and no retry is pending.
class Acceptor final : public std::enable_shared_from_this<Acceptor>, private ReadySet::Member {
 public:
  Acceptor(const Url& url, std::vector<AsioThread*> threads, const std::function<LinkWrapper(bool)>& make_wrapper)
      : threads_(std::move(threads)), socket_(Home().Io()), retry_(Home().Io()) {
    const tcp::endpoint endpoint = ListeningEndpoint<tcp>(url);
    socket_.open(endpoint.protocol());
    fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    socket_.set_option(tcp::acceptor::reuse_address(true));
    socket_.set_option(tcp::no_delay(true));  // Accepted sockets inherit it.
    if (endpoint.address().is_v6()) socket_.set_option(asio::ip::v6_only(false));
    socket_.bind(endpoint);
    socket_.listen(std::numeric_limits<int>::max());  // The kernel caps it at net.core.somaxconn.
    socket_.non_blocking(true);
    wrap_ = std::make_shared<const LinkWrapper>(make_wrapper(ToPeer(endpoint).IsLoopback()));
  }

  AsioThread& Home() { return *threads_.front(); }
  uint16_t Port() const { return socket_.local_endpoint().port(); }

  void AcceptAfter(std::chrono::milliseconds delay) {
    retry_.expires_after(delay);
    retry_.async_wait([self = shared_from_this()](auto) {
      if (self->socket_.is_open() && !self->Watch(EPOLLIN)) self->Pause(errno);
    });
  }

  void Close() {
    Watch(0);
    socket_.close();
    retry_.cancel();
  }

 private:
  bool Watch(uint32_t events) {
    if (!Home().Ready().Watch(socket_.native_handle(), *this, watched_, events)) return false;
    watched_ = events;
    return true;
  }

  // A storm of connections is taken in portions, between which established ones are served.
  void OnReady(uint32_t /*events*/) override {
    constexpr int kPortion = 256;
    for (int i = 0; i < kPortion; ++i) {
      tcp::endpoint remote;
      auto size = static_cast<socklen_t>(remote.capacity());
      const int descriptor = accept4(socket_.native_handle(), remote.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (descriptor >= 0) {
        HandOver(descriptor, remote);
      } else if (errno == EAGAIN) {
        break;
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        return Pause(errno);
      }  // Any other error belongs to a connection that died in the queue.
    }
  }

  void HandOver(int descriptor, const tcp::endpoint& remote) {
    AsioThread& thread = *threads_[next_thread_++ % threads_.size()];
    auto take = [&thread, wrap = wrap_, link = MakeTcpLink(thread, descriptor, remote)]() mutable {
      thread.OwnActor().OnAccepted((*wrap)(thread, std::move(link)));
    };
    &thread == &Home() ? take() : thread.Post(std::move(take));
  }

  // The socket stays ready while the shortage lasts, so waiting on it would spin.
  void Pause(int error) {
    const Instant now = std::chrono::steady_clock::now();
    if (now >= quiet_until_) {
      spdlog::error("cannot accept clients for now: {} (see ulimit -n)", std::strerror(error));
    }
    quiet_until_ = now + std::chrono::minutes(1);
    Watch(0);
    AcceptAfter(std::chrono::milliseconds(100));
  }

  std::vector<AsioThread*> threads_;
  std::shared_ptr<const LinkWrapper> wrap_;
  size_t next_thread_ = 0;
  uint32_t watched_ = 0;
  tcp::acceptor socket_;
  asio::steady_timer retry_;
  Instant quiet_until_;
};

class TcpListener final : public Listener {
 public:
  TcpListener(Url url, std::shared_ptr<Acceptor> acceptor) : acceptor_(std::move(acceptor)), bound_(std::move(url)) {
    bound_.port = acceptor_->Port();
  }
  TcpListener(const TcpListener&) = delete;
  TcpListener& operator=(const TcpListener&) = delete;

  ~TcpListener() override {
    acceptor_->Home().Call([this] { acceptor_->Close(); });
  }

  Url Bound() const override { return bound_; }

  // It starts as a retry does. UBSan needs a descriptor the first time that it checks that path, and a retry has none.
  void Start() override {
    acceptor_->Home().Post([acceptor = acceptor_] { acceptor->AcceptAfter({}); });
  }

 private:
  std::shared_ptr<Acceptor> acceptor_;
  Url bound_;
};

}  // namespace

std::unique_ptr<Listener> ListenTcp(const Url& url, std::vector<AsioThread*> threads,
                                    const std::function<LinkWrapper(bool loopback_only)>& make_wrapper) {
  try {
    return std::make_unique<TcpListener>(url, std::make_shared<Acceptor>(url, std::move(threads), make_wrapper));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("cannot listen on " + url.ToString() + ": " + error.code().message());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot listen on " + url.ToString() + ": " + error.what());
  }
}

}  // namespace troupe::net
