#pragma once

#include <troupe/flow/bind.h>
#include <troupe/net/time.h>
#include <troupe/server/address.h>
#include <troupe/server/call.h>
#include <troupe/server/kernel/type_map.h>
#include <troupe/server/route.h>

#include <functional>
#include <optional>
#include <string>

namespace troupe {

// The other end of a connection: a client to a server, and the server to a client. It has Send, Call and TryCall.
//
// It belongs to the Scene that accepted or made the connection, and to that Scene's sub-scenes; using it elsewhere is
// FlowMisuse. It is a small value that may be kept: once the session has gone, what it does fails with UNAVAILABLE and
// what it reads is empty.
class Session : public kernel::Endpoint<Session, true> {
 public:
  Session() = default;
  explicit Session(kernel::Target target) : Endpoint(target) {}

  // Distinct among the sessions of one Server or Client.
  uint64_t Id() const { return target_.connection; }
  // Whether what is sent now can still reach the peer.
  bool IsOpen() const;
  // Whether it is open and waiting for a new link. What is sent meanwhile arrives when it resumes.
  bool IsDropped() const;
  // "203.0.113.7:50000".
  std::string RemoteAddress() const;
  // What the client sent in Hello. Nothing has checked it.
  std::string Token() const;

  // For state that the next message replaces, such as a position. Over KCP the message may be lost, may pass reliable
  // ones, and never arrives after a newer one of its type. Elsewhere, or if it is too large for a datagram, it is Send.
  template <ProtoMessage M>
  Result<> SendUnreliable(const M& message) const {
    return SendMessage(TypeIdOf<M>(), message, false);
  }

  // The user goes with every Scene-to-scene message that this session's handlers send.
  UserId User() const;
  // For a game that logs in by a message instead of Scene::OnAuthenticate. Closes the user's older session and waits
  // until it has left; the session's next messages wait too, even if this await is cancelled. Throws RpcError if the
  // session has ended or has another user.
  FlowTask<> LogIn(UserId user) const;

  // For a gate's session. The bindings end with it, before its disconnect hooks; a new login takes them over.

  // Ends the route's present binding, makes the new one, and waits for the connect hooks of its service. Throws
  // RpcError: what those hooks threw, NOT_FOUND, DEADLINE_EXCEEDED after the call_timeout setting, or
  // FAILED_PRECONDITION during another Bind of the route. After that, or a cancel, the route is unbound.
  FlowTask<> Bind(std::string route, Destination to, std::string note = {}) const;
  // Ends the binding, if any, after the messages already forwarded, and waits for its disconnect hooks. Throws RpcError
  // after the call_timeout setting. The binding ends even then, or if this await is cancelled.
  FlowTask<> Unbind(std::string route) const;
  std::optional<Destination> BoundTo(std::string_view route) const;

  // For a guest. Its Id, Data and flows are its own, and end with the binding. Kick ends the client's connection.

  // Null if this is not a guest, or has gone. It lasts until the disconnect hooks have ended.
  const troupe::Binding* Binding() const;
  // Ends the binding and leaves the connection open. Running handlers finish, and they and the disconnect hooks can
  // still send. Requests that have not started fail with `why`, or with NOT_BOUND if its code is OK.
  void Release(const Status& why = {}) const;
  // Moves the binding. Messages that have not started run at `to`, in order, once this guest has ended with MOVED.
  // After a success, `to` runs its connect hooks even if the client has just left. In a connect hook, it sends the
  // Bind on. Fails with UNAVAILABLE if the binding has ended.
  Result<> Rebind(const Destination& to, std::string note = {}) const;
  // Lasts until the next call.
  void Hold(HoldMode which) const;

  // For a session that Connect made.

  // The latest round trip, and what Scene::Now says on the server at this moment. Both are measured every
  // limits.ping_after.
  Duration RoundTrip() const;
  Instant ServerNow() const;
  // Moves a resumable session to a new link at once, as when the device changes network. A `url` is tried first from
  // then on.
  Result<> Reconnect(const std::string& url = {}) const;

  // The session's T, made on first use. It lasts until the session's handlers, flows and hooks have ended. Throws
  // RpcError after that.
  template <class T>
  T& Data() const {
    kernel::TypeMap* data = DataMap();
    if (data == nullptr) throw Gone();
    T* found = data->Find<T>();
    return found != nullptr ? *found : data->Emplace<T>();
  }

  // Null if there is no T, or no session.
  template <class T>
  T* FindData() const {
    const kernel::TypeMap* data = DataMap();
    return data != nullptr ? data->Find<T>() : nullptr;
  }

  // Starts a flow that owns copies of its arguments and is cancelled when the connection ends.
  template <class F, class... Args>
  Result<> Run(F&& callable, Args&&... args) const {
    return RunTask(troupe::Bind(std::forward<F>(callable), std::forward<Args>(args)...));
  }

  // Each ends the connection after what has been sent, and tells the peer why. Running handlers finish; messages that
  // have not started are dropped.
  void Kick(uint32_t code = Code::kKicked, std::string message = {}) const;
  void Close() const { Kick(Code::kOk); }

  // Waits for the connection to end, and gives the reason.
  FlowTask<Status> Closed() const;

  kernel::Target Target() const { return target_; }
  static RpcError Gone() { return RpcError::OfCall({Code::kUnavailable, "the session has ended"}); }

 private:
  friend Endpoint;
  Result<> SendMessage(TypeId type, const google::protobuf::Message& message, bool reliable = true) const;
  Result<> RunTask(FlowTask<> task) const;
  kernel::TypeMap* DataMap() const;
};

}  // namespace troupe

template <>
struct std::hash<troupe::Session> {
  size_t operator()(troupe::Session session) const noexcept { return session.Id(); }
};
