#pragma once

#include <troupe/flow/unique_function.h>
#include <troupe/server/session.h>

#include <string_view>

namespace troupe {
namespace kernel {
class MiddlewareChain;
}

// The message that a middleware is wrapped round. It lasts until the middleware has ended.
struct Incoming {
  std::string_view type;  // The full protobuf name.
  const google::protobuf::Message& message;
  Session session;  // Empty for a Scene-to-scene message.
  Caller caller;
};

// The rest of the chain, and then the handler. It may be awaited once, within the middleware that was given it.
// Cancelling the await cancels the handler.
class Next {
 public:
  Next(kernel::MiddlewareChain& chain, size_t index) : chain_(&chain), index_(index) {}
  FlowTask<Result<>> operator()() const;

 private:
  kernel::MiddlewareChain* chain_;
  size_t index_;
};

// The caller gets the error that this returns, or else the handler's response.
using Middleware = UniqueFunction<FlowTask<Result<>>(const Incoming&, Next)>;

}  // namespace troupe
