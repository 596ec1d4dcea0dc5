#include "middleware_chain.h"

#include "invocation.h"
#include "scene_core.h"

namespace troupe {

FlowTask<Result<>> Next::operator()() const { return chain_->From(index_); }

namespace kernel {

class MiddlewareChain::HandlerWait final : public FlowWait<Result<>> {
 public:
  explicit HandlerWait(MiddlewareChain& chain) : chain_(chain) {}

 private:
  void Begin() override {
    if (std::exchange(chain_.handler_started_, true)) throw FlowMisuse("a middleware may await next() only once");
    chain_.wait_ = this;
    chain_.invocation_.LaunchHandler();
  }

  void Abandon() noexcept override {
    if (std::exchange(chain_.wait_, nullptr) != nullptr) chain_.invocation_.runner_->Interrupt();
  }

  std::string Describe() const override { return "the handler"; }

  MiddlewareChain& chain_;
};

MiddlewareChain::MiddlewareChain(Invocation& invocation)
    : invocation_(invocation),
      incoming_{invocation.Name(), invocation.runner_->Request(), invocation.session,
                Caller(invocation.caller.From(), UserId(invocation.User()))} {}

void MiddlewareChain::Launch() {
  Start(invocation_.scene_.world, Bind([this] { return From(0); }), invocation_.Name(), &invocation_);
}

FlowTask<Result<>> MiddlewareChain::From(size_t index) {
  const auto& middleware = invocation_.entry_.table.middleware;
  if (index < middleware.size()) return (*middleware[index])(incoming_, Next(*this, index + 1));
  return MakeWait<HandlerWait>(*this);
}

void MiddlewareChain::OnHandlerReplied(TypeId type, const google::protobuf::Message& response) {
  response_type_ = type;
  if (invocation_.answers && !response.SerializeToString(&response_)) {
    return OnHandlerEnded(RpcError(Code::kResourceExhausted, "the response is over 2 GiB"));
  }
  OnHandlerEnded({});
}

void MiddlewareChain::OnHandlerEnded(Result<> result) {
  handler_result_ = result;
  if (wait_ != nullptr) std::exchange(wait_, nullptr)->Resolve(std::move(result));
  EndIfDone();
}

void MiddlewareChain::OnValue(Result<>&& verdict) {
  verdict_ = std::move(verdict);
  EndIfDone();
}

void MiddlewareChain::OnError(std::exception_ptr error, std::string_view path) { OnValue(Explain(error, path)); }

void MiddlewareChain::OnCanceled() { OnValue(invocation_.Cancellation()); }

void MiddlewareChain::EndIfDone() {
  if (!verdict_ || (handler_started_ && !handler_result_)) return;
  if (!verdict_->ok()) return invocation_.Refuse(verdict_->error());
  if (!invocation_.answers) return invocation_.End();
  if (!handler_result_) {
    spdlog::error("a middleware ended {} with neither an error nor a call to next()", invocation_.Name());
    return invocation_.Refuse(RpcError(Code::kInternal, "internal error"));
  }
  if (!handler_result_->ok()) return invocation_.Refuse(handler_result_->error());
  invocation_.Answer(OutFrame({FrameKind::kResponse, response_type_, invocation_.call}, response_));
}

}  // namespace kernel
}  // namespace troupe
