#include <boost/asio/ip/udp.hpp>
#include <boost/asio/post.hpp>
#include <deque>

#include "client_link.h"
#include "kcp.h"
#include "system/resolve.h"

namespace troupe::net {
namespace kcp {
namespace {

namespace asio = boost::asio;
using asio::ip::udp;

// Tries each address of a host in turn.
class KcpDialing final : public Dialing {
 public:
  KcpDialing(AsioThread& thread, Url url, std::string source, NetThread::OnDialed done)
      : thread_(thread), url_(std::move(url)), source_(std::move(source)), done_(std::move(done)) {
    ResolveToDial(resolver_, url_, IfAlive([this](boost::system::error_code error, const auto& found) {
                    endpoints_ = found;
                    TryNext(error.message());
                  }));
  }

 private:
  template <class Handler>
  struct Guarded {
    void operator()(const auto&... arguments) const {
      if (!alive.expired()) handler(arguments...);
    }

    std::weak_ptr<bool> alive;
    Handler handler;
  };

  template <class Handler>
  Guarded<Handler> IfAlive(Handler handler) {
    return {alive_, std::move(handler)};
  }

  void TryNext(std::string failure) {
    while (!endpoints_.empty()) {
      const udp::endpoint server = endpoints_.front();
      endpoints_.pop_front();
      try {
        link_ = std::make_unique<ClientLink>(thread_.Use<Pump>(), OptionsFor(server));
        return;
      } catch (const std::runtime_error& error) {
        failure = error.what();
      }
    }
    std::exchange(done_, nullptr)(nullptr, failure);
  }

  ClientLink::Options OptionsFor(const udp::endpoint& server) {
    ClientLink::Options options{ToAddress(server)};
    if (!source_.empty()) options.source = ToAddress(udp::endpoint(asio::ip::make_address(source_), 0));
    if (url_.scheme == "kcps") options.ssl = thread_.Use<Pump>().ClientContext().NewSsl(url_.host);
    if (!endpoints_.empty()) options.give_up_at = std::chrono::steady_clock::now() + kPatiencePerAddress;
    options.settled = [this](const ClientLink::Outcome& outcome) {
      asio::post(thread_.Io(), IfAlive([this, outcome] { OnSettled(outcome); }));
    };
    return options;
  }

  void OnSettled(const ClientLink::Outcome& outcome) {
    if (!outcome.failure.empty()) link_.reset();
    if (outcome.unreachable) return TryNext(outcome.failure);
    std::exchange(done_, nullptr)(std::move(link_), outcome.failure);
  }

  AsioThread& thread_;
  Url url_;
  std::string source_;
  NetThread::OnDialed done_;
  udp::resolver resolver_{thread_.Io()};
  std::deque<udp::endpoint> endpoints_;
  std::unique_ptr<ClientLink> link_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace
}  // namespace kcp

std::unique_ptr<Dialing> DialKcp(AsioThread& thread, const Url& url, const std::string& source,
                                 NetThread::OnDialed done) {
  return std::make_unique<kcp::KcpDialing>(thread, url, source, std::move(done));
}

}  // namespace troupe::net
