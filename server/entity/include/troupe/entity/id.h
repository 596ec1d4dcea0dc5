#pragma once

#include <troupe/server/session.h>

#include <functional>
#include <string>
#include <string_view>

namespace troupe {

// Names an entity wherever it lives: "player/alice" if it has a key, "wolf#..." if its id was generated. It is a plain
// value that may be stored or sent as Text(). Send, Call, Ensure and Attach work in any Scene.
//
// What one Scene sends to one entity starts in the order sent, also across transfers, and at most once. A call fails
// with ENTITY_GONE if there is no such entity, UNIMPLEMENTED if its kind has no such handler, and DEADLOCK if it would
// wait for itself.
class EntityId {
 public:
  EntityId() = default;
  // Takes any text. One that is not an id names no entity.
  explicit EntityId(std::string text) : text_(std::move(text)) {}

  const std::string& Text() const { return text_; }
  std::string_view Kind() const;
  // Empty for a generated id.
  std::string_view Key() const;
  explicit operator bool() const { return !text_.empty(); }
  // Whether any entity could have this id.
  bool IsWellFormed() const;

  // A one-way message, encoded at once. Fails if too many are waiting, it is too large or the id is not well formed. A
  // later failure is logged.
  template <ProtoMessage M>
  Result<> Send(const M& message) const {
    return SendMessage(TypeIdOf<M>(), message);
  }

  // As Address::Call and TryCall. After a timeout, a cancel or UNAVAILABLE, the entity may still have run the request.
  template <ProtoMessage Response, ProtoMessage Request>
  FlowTask<Response> Call(const Request& request, CallOptions options = {}) const {
    return Unwrap(TryCall<Response>(request, options));
  }
  template <ProtoMessage Response, ProtoMessage Request>
  FlowTask<Result<Response>> TryCall(const Request& request, CallOptions options = {}) const {
    return Parse<Response>(Ask(TypeIdOf<Request>(), request, TypeIdOf<Response>(), options));
  }

  // Gives the Scene in which the entity lives. One with a key that lives nowhere is loaded or created first, in `place`
  // if that is given. Throws RpcError; it may have been created even so, or if this await is cancelled.
  FlowTask<Address> Ensure(Address place = {}) const;

  // At a gate: Ensure, then binds the session to the entity, on the route named after its kind. The session follows the
  // entity from then on, and Session::Unbind ends that. Throws RpcError.
  FlowTask<> Attach(Session session, Address place = {}) const;

  auto operator<=>(const EntityId&) const = default;

 private:
  Result<> SendMessage(TypeId type, const google::protobuf::Message& message) const;
  FlowTask<Result<std::string>> Ask(TypeId type, const google::protobuf::Message& request, TypeId response,
                                    CallOptions options) const;

  template <class Response>
  static FlowTask<Result<Response>> Parse(FlowTask<Result<std::string>> call) {
    const Result<std::string> body = co_await std::move(call);
    if (!body) co_return body.error();
    Response response;
    if (!response.ParseFromString(*body)) co_return RpcError::OfCall({Code::kInternal, "the response does not parse"});
    co_return response;
  }

  template <class Response>
  static FlowTask<Response> Unwrap(FlowTask<Result<Response>> call) {
    // In a template, GCC 13 cannot parse `(co_await call).value()`.
    Result<Response> result = co_await std::move(call);
    co_return std::move(result).value();
  }

  std::string text_;
};

}  // namespace troupe

template <>
struct std::hash<troupe::EntityId> {
  size_t operator()(const troupe::EntityId& id) const noexcept { return std::hash<std::string>()(id.Text()); }
};
