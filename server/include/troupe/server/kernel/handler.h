// Erases the type of a handler. As little as possible is a template, since each handler instantiates it.
#pragma once

#include <troupe/flow/root.h>
#include <troupe/server/session.h>

#include <functional>
#include <memory>
#include <type_traits>

namespace troupe::kernel {

// The kernel's side of one run of a handler. Exactly one On function is called, and it may destroy the Runner.
class Outcome {
 public:
  virtual void OnReply(TypeId type, const google::protobuf::Message& response) = 0;
  virtual void OnNoReply() = 0;
  virtual void OnRefusal(const RpcError& error) = 0;
  virtual void OnException(std::exception_ptr error, std::string_view path) = 0;
  virtual void OnCanceled() = 0;

  // They last until the handler has ended, so it may take them by reference.
  Session session;
  Caller caller;

 protected:
  ~Outcome() = default;
};

// Room for one run of a handler at a time. It is used again, request object and all.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual google::protobuf::Message& Request() = 0;
  // Throws what the handler throws before it has become a flow.
  virtual void Launch(FlowWorld& world, std::string_view name, FlowContext* context) = 0;
  virtual void Interrupt() {}
};

class Handler {
 public:
  virtual ~Handler() = default;
  virtual std::unique_ptr<Runner> MakeRunner(Outcome& outcome) = 0;

  const google::protobuf::Descriptor* request = nullptr;
  const google::protobuf::Descriptor* response = nullptr;  // Null for a one-way handler.
};

template <ProtoMessage Response>
void Report(Outcome& outcome, const Response& response) {
  outcome.OnReply(TypeIdOf<Response>(), response);
}

template <class T>
void Report(Outcome& outcome, const Result<T>& result) {
  if (!result) return outcome.OnRefusal(result.error());
  if constexpr (std::is_void_v<T>) {
    outcome.OnNoReply();
  } else {
    Report(outcome, *result);
  }
}

template <class T>
class ReportingRoot : public FlowRoot<T> {
 public:
  explicit ReportingRoot(Outcome& outcome) : outcome_(outcome) {}

 protected:
  void OnError(std::exception_ptr error, std::string_view path) override { outcome_.OnException(error, path); }
  void OnCanceled() override { outcome_.OnCanceled(); }

  Outcome& outcome_;
};

// What runs a handler that returns R: nothing, unless R is a task.
template <class R>
struct RootFor {
  explicit RootFor(Outcome& /*outcome*/) {}
};
template <class T>
struct RootFor<FlowTask<T>> final : ReportingRoot<T> {
  using ReportingRoot<T>::ReportingRoot;
  void OnValue(T&& value) override { Report(this->outcome_, value); }
};
template <>
struct RootFor<FlowTask<>> final : ReportingRoot<void> {
  using ReportingRoot<void>::ReportingRoot;
  void OnValue() override { outcome_.OnNoReply(); }
};

template <class R>
struct ResponseOf : std::type_identity<R> {};
template <class T>
struct ResponseOf<FlowTask<T>> : ResponseOf<T> {};
template <class T>
struct ResponseOf<Result<T>> : std::type_identity<T> {};

template <class Sender, class F, class Signature = decltype(std::function{std::declval<F>()})>
class TypedHandler {
  static_assert(sizeof(F) == 0, "a handler takes (Session, const Request&), or (Caller, const Request&) if internal");
};

template <class Sender, class F, class Returned, class From, class Parameter>
class TypedHandler<Sender, F, std::function<Returned(From, Parameter)>> final : public Handler {
  using Message = std::remove_cvref_t<Parameter>;
  using R = std::remove_cvref_t<Returned>;
  using Response = typename ResponseOf<R>::type;
  static_assert(std::is_same_v<std::remove_cvref_t<From>, Sender>, "On takes a Session first; OnInternal, a Caller");
  static_assert(ProtoMessage<Message>, "a handler's second parameter is a protobuf message");
  static_assert(std::is_void_v<Response> || ProtoMessage<Response>,
                "a handler returns nothing, a message, a Result of either, or a FlowTask of any of those");

 public:
  explicit TypedHandler(F callable) : callable_(std::move(callable)) {
    request = Message::descriptor();
    if constexpr (!std::is_void_v<Response>) response = Response::descriptor();
  }

  std::unique_ptr<Runner> MakeRunner(Outcome& outcome) override {
    return std::unique_ptr<Runner>(new TypedRunner(callable_, outcome));
  }

 private:
  class TypedRunner final : public Runner {
   public:
    TypedRunner(F& callable, Outcome& outcome) : callable_(callable), outcome_(outcome), root_(outcome) {}

    google::protobuf::Message& Request() override { return request_; }

    void Launch(FlowWorld& world, std::string_view name, FlowContext* context) override {
      if constexpr (kIsFlowTask<R>) {
        root_.Start(world, Invoke(), name, context);
      } else if constexpr (std::is_void_v<R>) {
        Invoke();
        outcome_.OnNoReply();
      } else {
        Report(outcome_, Invoke());
      }
    }

    void Interrupt() override {
      if constexpr (kIsFlowTask<R>) root_.Cancel();
    }

   private:
    Returned Invoke() {
      if constexpr (std::is_same_v<Sender, Session>) {
        return callable_(std::as_const(outcome_.session), static_cast<Argument>(request_));
      } else {
        return callable_(std::as_const(outcome_.caller), static_cast<Argument>(request_));
      }
    }

    using Argument = std::conditional_t<std::is_reference_v<Parameter>, Parameter, const Message&>;

    F& callable_;
    Outcome& outcome_;
    Message request_;
    RootFor<R> root_;
  };

  F callable_;
};

}  // namespace troupe::kernel
