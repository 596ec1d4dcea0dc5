#pragma once

#include <google/protobuf/message.h>
#include <troupe/flow/wait.h>
#include <troupe/proto/type_id.h>
#include <troupe/server/result.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace troupe {

struct CallOptions {
  // Counts from the await, in monotonic time that no pause stops. Unset, it is the call_timeout setting.
  std::optional<std::chrono::milliseconds> timeout;
  // For a call to a client that none of its handlers waits for. A client that sends too fast is then paused as usual,
  // where otherwise the server reads on to find the answer, and refuses the excess.
  bool unhurried = false;
};

namespace kernel {

using SceneId = uint64_t;
// Names one run of one Server. It is never 0.
using NodeId = uint32_t;
constexpr NodeId NodeOf(SceneId scene) { return static_cast<NodeId>(scene >> 32U); }

class CallTable;

// A Scene, or one of its sessions.
struct Target {
  auto operator<=>(const Target&) const = default;

  SceneId scene = 0;
  uint64_t connection = 0;
};

// The untyped half of a call. It encodes the request when it is made, so that it borrows nothing.
class Call {
 public:
  Call(Target target, bool to_session, const google::protobuf::Message& request, TypeId request_type,
       TypeId response_type, CallOptions options);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

 protected:
  ~Call() = default;

  void Start();
  void Withdraw() noexcept;
  std::string Text() const;

 private:
  friend class CallTable;

  // Exactly one of these ends a call that has started and is not withdrawn. OnResponse returns the call's code.
  virtual uint32_t OnResponse(std::string_view body) = 0;
  virtual void OnFailure(RpcError error) = 0;

  std::string_view Encoded() const {
    return {long_request_ ? long_request_.get() : short_request_.data(), request_size_};
  }

  Target target_;
  bool to_session_;
  TypeId request_type_;
  TypeId response_type_;
  const google::protobuf::Descriptor* descriptor_;
  CallTable* table_ = nullptr;  // Set while the call is pending.
  uint32_t id_ = 0;
  CallOptions options_;
  size_t request_size_;
  std::unique_ptr<char[]> long_request_;  // Until it is sent. Null if it fits in short_request_.
  std::array<char, 64> short_request_;
};

// `Outcome` is Response or Result<Response>.
template <class Response, class Outcome>
class CallWait final : public FlowWait<Outcome>, Call {
 public:
  template <class Request>
  CallWait(Target target, bool to_session, const Request& request, CallOptions options)
      : Call(target, to_session, request, TypeIdOf<Request>(), TypeIdOf<Response>(), options) {}

 private:
  void Begin() override { Call::Start(); }
  void Abandon() noexcept override { Call::Withdraw(); }
  std::string Describe() const override { return Call::Text(); }

  uint32_t OnResponse(std::string_view body) override {
    Response response;
    if (response.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
      this->Resolve(std::move(response));
      return Code::kOk;
    }
    OnFailure(RpcError::OfCall({Code::kInternal, "the response does not parse"}));
    return Code::kInternal;
  }

  void OnFailure(RpcError error) override {
    if constexpr (std::is_same_v<Outcome, Response>) {
      this->Fail(std::make_exception_ptr(std::move(error)));
    } else {
      this->Resolve(std::move(error));
    }
  }
};

// What Session and Address have in common: a small value, safe to keep after its target has gone.
template <class Self, bool kIsSession>
class Endpoint {
 public:
  // A one-way message. It is encoded at once. Fails if the target is gone or full, or the message is too large.
  template <ProtoMessage M>
  Result<> Send(const M& message) const {
    return static_cast<const Self*>(this)->SendMessage(TypeIdOf<M>(), message);
  }

  // Encodes the request now and sends it when awaited. The await gives the response or throws RpcError, once, on the
  // Scene's thread. After a timeout or a cancel the other side may still have run the request.
  template <ProtoMessage Response, ProtoMessage Request>
  FlowTask<Response> Call(const Request& request, CallOptions options = {}) const {
    return MakeWait<CallWait<Response, Response>>(target_, kIsSession, request, options);
  }

  // Like Call, but a failure is a value.
  template <ProtoMessage Response, ProtoMessage Request>
  FlowTask<Result<Response>> TryCall(const Request& request, CallOptions options = {}) const {
    return MakeWait<CallWait<Response, Result<Response>>>(target_, kIsSession, request, options);
  }

  auto operator<=>(const Endpoint&) const = default;

 private:
  friend Self;
  Endpoint() = default;
  explicit Endpoint(Target target) : target_(target) {}

  Target target_;
};

}  // namespace kernel
}  // namespace troupe
