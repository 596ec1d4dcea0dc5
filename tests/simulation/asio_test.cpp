#include <gtest/gtest.h>
#include <troupe/client.h>
#include <troupe/server/asio.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <thread>

namespace troupe {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Socket = asio::local::stream_protocol::socket;

class AsioToken : public ::testing::Test {
 protected:
  AsioToken() {
    asio::local::connect_pair(near_, far_);
    client_->scene().World().OnUnhandledException([](const FlowReport& report) { ADD_FAILURE() << ToString(report); });
  }

  // Asio orders an executor's last release with a fence, which ThreadSanitizer cannot see. It does see the join.
  ~AsioToken() override {
    client_.reset();
    pool_.join();
  }

  FlowTask<std::string> Read(size_t size) {
    std::string bytes(size, ' ');
    co_await asio::async_read(near_, asio::buffer(bytes), token_);
    co_return bytes;
  }

  asio::thread_pool pool_{2};
  asio::any_io_executor strand_ = asio::make_strand(pool_);
  UseFlow token_{strand_};
  Socket near_{strand_};
  Socket far_{strand_};
  std::optional<Client> client_{std::in_place};
};

TEST_F(AsioToken, GivesTheValueOnTheFlowsThread) {
  client_->Wait([&]() -> FlowTask<> {
    const std::thread::id home = std::this_thread::get_id();
    const auto [read, written] = co_await WhenAll(Read(5), asio::async_write(far_, asio::buffer("hello", 5), token_));
    EXPECT_EQ(read, "hello");
    EXPECT_EQ(written, 5);
    EXPECT_EQ(std::this_thread::get_id(), home);
  });
}

TEST_F(AsioToken, AnErrorIsThrownOrWithAsTupleReturned) {
  far_.close();
  EXPECT_THROW(client_->Wait(Read(1)), boost::system::system_error);
  char byte = 0;
  const auto [error, size] = client_->Wait(far_.async_read_some(asio::buffer(&byte, 1), asio::as_tuple(token_)));
  EXPECT_EQ(error, asio::error::bad_descriptor);
  EXPECT_EQ(size, 0);
}

TEST_F(AsioToken, SeveralValuesAreATupleAndWhatTheInitiationThrowsIsThrown) {
  using Signature = void(std::exception_ptr, int, std::unique_ptr<int>);
  const auto operation = [&](bool works) {
    const auto start = [](auto handler, bool works) {
      if (!works) throw std::range_error("cannot start");
      std::move(handler)(nullptr, 1, std::make_unique<int>(2));
    };
    return asio::async_initiate<UseFlow&, Signature>(start, token_, works);
  };
  const auto [one, two] = client_->Wait(operation(true));
  EXPECT_EQ(one + *two, 3);
  EXPECT_THROW(client_->Wait(operation(false)), std::range_error);
}

TEST_F(AsioToken, CancellingStopsTheOperationAndReportsNothing) {
  // The second branch ends once the strand has started the read.
  EXPECT_EQ(client_->Wait(Race(Read(100), asio::post(strand_, token_))).index(), 1);
  asio::write(far_, asio::buffer("later", 5));
  EXPECT_EQ(client_->Wait(Read(5)), "later");
}

TEST_F(AsioToken, CancellationMayRaceWithTheStartAndWithCompletion) {
  client_->Wait([&]() -> FlowTask<> {
    for (int round = 0; round < 2000; ++round) {
      asio::steady_timer timer(strand_, round % 2 == 0 ? 0h : 1h);
      const auto winner = round % 3 == 0 ? co_await Race(timer.async_wait(token_), CompletedTask())
                                         : co_await Race(timer.async_wait(token_), asio::post(pool_, UseFlow(strand_)));
      EXPECT_TRUE(round % 2 == 0 || winner.index() == 1);
    }
  });
}

TEST_F(AsioToken, ClosingTheSceneCancelsAndWaits) {
  bool unwound = false;
  client_->scene().Run([&]() -> FlowTask<> {
    AddCleanup([&] { unwound = true; });
    co_await Read(100);
  });
  client_->Wait(asio::post(strand_, token_));
  client_.reset();
  EXPECT_TRUE(unwound);
}

TEST_F(AsioToken, AnOperationThatItsContextDestroysFailsTheFlow) {
  EXPECT_THROW(client_->Wait([]() -> FlowTask<> {
    auto context = std::make_unique<asio::io_context>();
    const auto destroy = [&]() -> FlowTask<> { co_return context.reset(); };
    co_await WhenAll(asio::post(*context, UseFlow(context->get_executor())), destroy);
  }),
               FlowMisuse);
}

}  // namespace
}  // namespace troupe
