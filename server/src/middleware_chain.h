#pragma once

#include <troupe/flow/root.h>
#include <troupe/flow/wait.h>
#include <troupe/server/middleware.h>

#include <optional>
#include <string>

namespace troupe::kernel {

class Invocation;

// Runs a table's middleware round one invocation. The handler is a flow of its own, which the innermost Next waits
// for; its response is held back until the middleware has had its say.
class MiddlewareChain final : public FlowRoot<Result<>> {
 public:
  explicit MiddlewareChain(Invocation& invocation);

  // Each may end the invocation, and so destroy the chain.
  void Launch();
  void OnHandlerReplied(TypeId type, const google::protobuf::Message& response);
  void OnHandlerEnded(Result<> result);

  FlowTask<Result<>> From(size_t index);

 private:
  class HandlerWait;

  void OnValue(Result<>&& verdict) override;
  void OnError(std::exception_ptr error, std::string_view path) override;
  void OnCanceled() override;
  void EndIfDone();

  Invocation& invocation_;
  const Incoming incoming_;
  HandlerWait* wait_ = nullptr;
  bool handler_started_ = false;
  std::optional<Result<>> handler_result_;
  std::optional<Result<>> verdict_;
  TypeId response_type_ = 0;
  std::string response_;
};

}  // namespace troupe::kernel
