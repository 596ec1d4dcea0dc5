#pragma once

#include <troupe/proto/frame.h>
#include <troupe/server/kernel/handler.h>

#include <memory>

#include "handler_table.h"
#include "job.h"

namespace troupe::kernel {

class MiddlewareChain;

// One run of a handler, from the parsed request to the answer. When it ends it goes back to its entry's spares.
class Invocation final : public Job, public Outcome {
 public:
  explicit Invocation(HandlerEntry& entry);
  ~Invocation();

  // Null if the body does not parse. Otherwise the caller says who sent it, puts it in a list, and calls Start.
  static Invocation* Prepare(HandlerEntry& entry, const Frame& frame);
  // The invocation may be gone when this returns.
  void Start();

  void Cancel() override;
  std::string_view Name() const override { return entry_.stats.type; }
  std::string_view User() const override;
  bool CancelsWithCaller() const override { return answers && entry_.cancel_with_caller; }

  size_t FrameBytes() const { return frame_bytes_; }

 private:
  friend class MiddlewareChain;

  void OnReply(TypeId type, const google::protobuf::Message& response) override;
  void OnNoReply() override;
  void OnRefusal(const RpcError& error) override;
  void OnException(std::exception_ptr error, std::string_view path) override;
  void OnCanceled() override;

  void LaunchHandler();
  RpcError Cancellation() const;
  void Answer(const OutFrame& response);
  void Refuse(const RpcError& error);
  void End();
  void Recycle();

  HandlerEntry& entry_;
  SceneCore& scene_;
  const std::unique_ptr<Runner> runner_;
  std::unique_ptr<MiddlewareChain> chain_;
  Instant started_;
  size_t frame_bytes_ = 0;
};

}  // namespace troupe::kernel
