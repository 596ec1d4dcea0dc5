#include <netinet/in.h>

#include <boost/asio/steady_timer.hpp>
#include <deque>

#include "resolve.h"
#include "tcp.h"

namespace troupe::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// Tries each address of a host in turn. It lives for as long as an operation of its own is pending.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(AsioThread& thread, std::string source, NetThread::OnDialed done)
      : thread_(thread),
        resolver_(thread.Io()),
        socket_(thread.Io()),
        patience_(thread.Io()),
        source_(std::move(source)),
        done_(std::move(done)) {}

  void Start(const Url& url) {
    ResolveToDial(resolver_, url, [self = shared_from_this()](error_code error, const auto& found) {
      self->endpoints_ = found;
      self->TryNext(error);
    });
  }

  void Abandon() {
    done_ = nullptr;
    resolver_.cancel();
    CloseSocket();
  }

 private:
  void TryNext(error_code error) {
    for (; done_ && !endpoints_.empty(); endpoints_.pop_front()) {
      error = Open(endpoints_.front().protocol());
      if (error) continue;
      if (endpoints_.size() > 1) LimitPatience();
      return socket_.async_connect(endpoints_.front(),
                                   [self = shared_from_this()](error_code result) { self->OnConnect(result); });
    }
    if (done_) std::exchange(done_, nullptr)(nullptr, error.message());
  }

  void LimitPatience() {
    patience_.expires_after(kPatiencePerAddress);
    patience_.async_wait([self = shared_from_this(), left = endpoints_.size()](error_code error) {
      if (!error && self->endpoints_.size() == left) self->CloseSocket();
    });
  }

  error_code Open(tcp protocol) {
    CloseSocket();
    try {
      socket_.open(protocol);
      fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
      socket_.set_option(tcp::no_delay(true));
      if (source_.empty()) return {};
      // Leaves the choice of port to connect, which can reuse one that is busy towards another destination.
      const int on = 1;
      setsockopt(socket_.native_handle(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
      socket_.bind({asio::ip::make_address(source_), 0});
      return {};
    } catch (const boost::system::system_error& error) {
      return error.code();
    }
  }

  void OnConnect(error_code error) {
    patience_.cancel();
    if (!done_) return;
    const tcp::endpoint remote = endpoints_.front();
    endpoints_.pop_front();
    if (error || !socket_.is_open()) return TryNext(error);
    std::exchange(done_, nullptr)(MakeTcpLink(thread_, socket_.release(), remote), "");
  }

  void CloseSocket() { const tcp::socket closing = std::move(socket_); }

  AsioThread& thread_;
  tcp::resolver resolver_;
  tcp::socket socket_;
  asio::steady_timer patience_;
  std::string source_;
  NetThread::OnDialed done_;
  std::deque<tcp::endpoint> endpoints_;
};

class TcpDialing final : public Dialing {
 public:
  explicit TcpDialing(const std::shared_ptr<Attempt>& attempt) : attempt_(attempt) {}
  TcpDialing(const TcpDialing&) = delete;
  TcpDialing& operator=(const TcpDialing&) = delete;
  ~TcpDialing() override {
    if (const auto attempt = attempt_.lock()) attempt->Abandon();
  }

 private:
  std::weak_ptr<Attempt> attempt_;
};

}  // namespace

std::unique_ptr<Dialing> DialTcp(AsioThread& thread, const Url& url, const std::string& source,
                                 NetThread::OnDialed done) {
  const auto attempt = std::make_shared<Attempt>(thread, source, std::move(done));
  attempt->Start(url);
  return std::make_unique<TcpDialing>(attempt);
}

}  // namespace troupe::net
