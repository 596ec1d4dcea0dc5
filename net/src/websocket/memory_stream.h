#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/net/bytes.h>

#include <boost/asio/buffer.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/beast/core/error.hpp>
#include <boost/beast/core/role.hpp>
#include <vector>

namespace troupe::net {

// An Asio stream that does no IO, so that Beast can be handed bytes. Writes go to a buffer. Reads wait for Feed, and
// every completion runs inside Feed, which saves a trip through the io_context for each message.
class MemoryStream {
 public:
  using ErrorCode = boost::beast::error_code;

  class Executor {
   public:
    explicit Executor(MemoryStream& stream) : stream_(&stream) {}
    bool operator==(const Executor&) const = default;

    boost::asio::execution_context& query(boost::asio::execution::context_t) const noexcept {
      return stream_->context_;
    }
    static constexpr auto query(boost::asio::execution::blocking_t) noexcept {
      return boost::asio::execution::blocking_t::never;
    }
    void execute(auto step) const { stream_->steps_.emplace_back(std::move(step)); }

   private:
    MemoryStream* stream_;
  };
  using executor_type = Executor;

  // `context` only holds Beast's services.
  MemoryStream(boost::asio::execution_context& context, Bytes& written) : context_(context), written_(written) {}
  MemoryStream(const MemoryStream&) = delete;
  MemoryStream& operator=(const MemoryStream&) = delete;

  // Runs operations until they need more bytes, or none is left.
  void Feed(std::string_view bytes) {
    while (!steps_.empty() || (on_read_ && !bytes.empty())) {
      if (!steps_.empty()) {
        for (auto& step : std::exchange(steps_, {})) step();
        continue;
      }
      const size_t count = bytes.copy(static_cast<char*>(room_.data()), room_.size());
      bytes.remove_prefix(count);
      std::exchange(on_read_, {})(count);
    }
  }

  Executor get_executor() { return Executor(*this); }

  void async_read_some(const auto& buffers, auto handler) {
    room_ = {};
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto at = boost::asio::buffer_sequence_begin(buffers); at != end && room_.size() == 0; ++at) room_ = *at;
    on_read_ = [handler = std::move(handler)](size_t count) mutable { handler(ErrorCode(), count); };
  }

  void async_write_some(const auto& buffers, auto handler) {
    steps_.emplace_back(
        [handler = std::move(handler), count = write_some(buffers)]() mutable { handler(ErrorCode(), count); });
  }

  size_t write_some(const auto& buffers) {
    const size_t size = boost::asio::buffer_size(buffers);
    return boost::asio::buffer_copy(boost::asio::buffer(written_.Grow(size), size), buffers);
  }

  size_t write_some(const auto& buffers, ErrorCode& error) {
    error = {};
    return write_some(buffers);
  }

  // Beast lets only a stream that has these write synchronously. Nothing calls them, so they are not defined.
  size_t read_some(const auto& buffers);
  size_t read_some(const auto& buffers, ErrorCode& error);

  // The owner closes the real link.
  friend void beast_close_socket(MemoryStream& /*stream*/) {}
  friend void async_teardown(boost::beast::role_type /*role*/, MemoryStream& stream, auto&& handler) {
    stream.steps_.emplace_back(
        [handler = std::forward<decltype(handler)>(handler)]() mutable { handler(ErrorCode()); });
  }

 private:
  boost::asio::execution_context& context_;
  Bytes& written_;
  boost::asio::mutable_buffer room_;
  UniqueFunction<void(size_t)> on_read_;
  std::vector<UniqueFunction<void()>> steps_;
};

}  // namespace troupe::net
