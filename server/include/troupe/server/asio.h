// Awaiting Asio operations in a flow. No umbrella header includes this one, since Asio is slow to compile.
#pragma once

#include <troupe/flow/callback.h>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/system/system_error.hpp>
#include <tuple>

namespace troupe {

// A completion token that makes an operation a FlowTask: `co_await timer.async_wait(UseFlow(timer.get_executor()))`.
//
// The operation starts, completes and is cancelled on `executor`, which must be the strand or single thread that its
// object belongs to, and not the flow's own thread. The flow resumes on its World's thread with no value, one, or a
// tuple. A leading error_code or exception_ptr is left out of those, and thrown if it is set.
//
// The operation may point into the flow. Cancelling sends it a terminal cancellation, and keeps the flow's frames until
// it has completed, so the executor must run for as long as that.
struct UseFlow {
  explicit UseFlow(boost::asio::any_io_executor executor) : executor(std::move(executor)) {}

  boost::asio::any_io_executor executor;
};

namespace detail {

template <class... Values>
struct AsioValue : std::type_identity<std::tuple<Values...>> {};
template <class Value>
struct AsioValue<Value> : std::type_identity<Value> {};
template <>
struct AsioValue<> : std::type_identity<void> {};

template <class... Args>
struct AsioOutcome : AsioValue<Args...> {
  static void Finish(auto& operation, Args... args) { operation.Succeed(std::move(args)...); }
};
template <class... Args>
struct AsioOutcome<std::exception_ptr, Args...> : AsioValue<Args...> {
  static void Finish(auto& operation, std::exception_ptr error, Args... args) {
    error ? operation.Fail(std::move(error)) : operation.Succeed(std::move(args)...);
  }
};
template <class... Args>
struct AsioOutcome<boost::system::error_code, Args...> : AsioValue<Args...> {
  static void Finish(auto& operation, boost::system::error_code error, Args... args) {
    if (!error) return operation.Succeed(std::move(args)...);
    operation.Fail(std::make_exception_ptr(boost::system::system_error(error)));
  }
};

// One operation, which its handlers keep alive. After ForwardStop, only its executor touches it.
template <class Outcome>
class AsioOperation : public std::enable_shared_from_this<AsioOperation<Outcome>> {
  using T = typename Outcome::type;

 public:
  AsioOperation(boost::asio::any_io_executor executor, Completer<T> done, std::stop_token stop)
      : done_(std::move(done)), executor_(std::move(executor)), stop_(std::move(stop)) {}

  void ForwardStop() {
    on_stop_.emplace(stop_, [this] {
      boost::asio::post(executor_, [weak = this->weak_from_this()] {
        const auto self = weak.lock();
        if (self && self->on_stop_) self->signal_.emit(boost::asio::cancellation_type::terminal);
      });
    });
  }

  template <class Initiation, class Arguments>
  void Start(Initiation initiation, Arguments arguments) {
    if (stop_.stop_requested()) return;
    auto finish = [self = this->shared_from_this()](auto&&... results) {
      Outcome::Finish(*self, std::forward<decltype(results)>(results)...);
    };
    auto handler =
        boost::asio::bind_executor(executor_, boost::asio::bind_cancellation_slot(signal_.slot(), std::move(finish)));
    try {
      std::apply([&](auto&... each) { std::move(initiation)(std::move(handler), std::move(each)...); }, arguments);
    } catch (...) {
      Fail(std::current_exception());
    }
  }

  template <class... Values>
  void Succeed(Values... values) {
    Release().Complete(Stored<T>(std::move(values)...));
  }

  void Fail(std::exception_ptr error) {
    const Completer<T> done = Release();
    if (!stop_.stop_requested() || !IsAbort(error)) done.Fail(std::move(error));
  }

 private:
  // The executor may be gone by the time that the flow next fires the token.
  Completer<T> Release() {
    on_stop_.reset();
    return std::move(done_);
  }

  static bool IsAbort(const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const boost::system::system_error& failure) {
      return failure.code() == boost::asio::error::operation_aborted;
    } catch (...) {
      return false;
    }
  }

  Completer<T> done_;
  boost::asio::any_io_executor executor_;
  std::stop_token stop_;
  boost::asio::cancellation_signal signal_;
  std::optional<std::stop_callback<UniqueFunction<void()>>> on_stop_;
};

}  // namespace detail
}  // namespace troupe

template <class Returned, class... Args>
class boost::asio::async_result<troupe::UseFlow, Returned(Args...)> {
  using Outcome = troupe::detail::AsioOutcome<std::decay_t<Args>...>;
  using T = typename Outcome::type;

 public:
  using return_type = troupe::FlowTask<T>;

  template <class Initiation, class... Arguments>
  static return_type initiate(Initiation initiation, troupe::UseFlow token, Arguments... arguments) {
    return troupe::FromBorrowingCallback<T>([initiation = std::move(initiation), token = std::move(token),
                                             arguments = std::tuple<Arguments...>(std::move(arguments)...)](
                                                troupe::Completer<T> done, std::stop_token stop) mutable {
      const any_io_executor executor = std::move(token.executor);
      auto operation =
          std::make_shared<troupe::detail::AsioOperation<Outcome>>(executor, std::move(done), std::move(stop));
      operation->ForwardStop();
      boost::asio::post(executor, [operation = std::move(operation), initiation = std::move(initiation),
                                   arguments = std::move(arguments)]() mutable {
        operation->Start(std::move(initiation), std::move(arguments));
      });
    });
  }
};
