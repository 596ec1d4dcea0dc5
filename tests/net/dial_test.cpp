#include <gtest/gtest.h>
#include <troupe/net/platform.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <future>
#include <sstream>

namespace troupe::net {
namespace {

using boost::asio::ip::tcp;

// Dials once, and reports the address that it reached or the error.
class Dialer final : public NetActor {
 public:
  explicit Dialer(Url url) : url_(std::move(url)) { thread_->Wake(); }

  std::string Outcome() { return outcome_.get_future().get(); }

  Instant Step() override {
    if (!dialing_) {
      dialing_ = thread_->Dial(url_, "", [this](std::unique_ptr<Link> link, const std::string& error) {
        outcome_.set_value(link ? link->RemotePeer().ToString() : error);
      });
    }
    return kNever;
  }
  void OnAccepted(std::unique_ptr<Link> /*link*/) override {}
  void OnStop() override { dialing_.reset(); }
  const Limits& OwnLimits() const override { return limits_; }
  const TransportConfig& Transport() const override { return transport_; }

 private:
  Url url_;
  Limits limits_;
  TransportConfig transport_;
  std::promise<std::string> outcome_;
  std::unique_ptr<Dialing> dialing_;
  std::unique_ptr<NetThread> thread_ = SystemPlatform().StartNetThread("dialer", *this);
};

TEST(DialTest, ASilentAddressDoesNotHideTheHostsNextOne) {
  boost::asio::io_context io;
  // No name at all stands for both loopback addresses.
  const auto found = tcp::resolver(io).resolve("", "1", tcp::resolver::numeric_service);
  std::vector<tcp::endpoint> addresses(found.begin(), found.end());
  boost::system::error_code no_ipv6;
  for (const tcp::endpoint& address : addresses) {
    tcp::socket probe(io);
    if (!no_ipv6) no_ipv6 = probe.open(address.protocol(), no_ipv6);
    if (!no_ipv6) no_ipv6 = probe.bind({address.address(), 0}, no_ipv6);
  }
  if (addresses.size() != 2 || no_ipv6) GTEST_SKIP() << "this machine has one loopback address";

  // A listener whose queue is full drops every SYN.
  tcp::acceptor silent(io, {addresses[0].address(), 0});
  silent.listen(0);
  tcp::socket filler(io);
  filler.connect(silent.local_endpoint());
  const tcp::acceptor live(io, {addresses[1].address(), silent.local_endpoint().port()});

  Url url = Url::Parse("tcp://host:" + std::to_string(live.local_endpoint().port()));
  url.host.clear();
  EXPECT_EQ(Dialer(url).Outcome(), (std::ostringstream() << live.local_endpoint()).str());
}

}  // namespace
}  // namespace troupe::net
