#pragma once

#include <troupe/proto/status.h>

#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace troupe {

// Why a call failed. A handler throws or returns one to refuse a request; a game's own codes start at 1000.
class RpcError : public std::exception {
 public:
  explicit RpcError(uint32_t code, std::string message = {})
      : status_{code == Code::kOk ? Code::kUnknown : code, std::move(message)} {}

  // The failure of a call that this Scene made. If a handler passes it on, its client gets the code and no text.
  static RpcError OfCall(Status status) {
    RpcError error(status.code, std::move(status.message));
    error.status_.cause = status.cause;
    error.of_call_ = true;
    return error;
  }

  uint32_t code() const noexcept { return status_.code; }
  const std::string& message() const noexcept { return status_.message; }
  Status::Cause cause() const noexcept { return status_.cause; }
  bool IsOfCall() const noexcept { return of_call_; }
  const char* what() const noexcept override { return message().empty() ? "a call failed" : message().c_str(); }

  // What a client may be told.
  Status ForClient() const { return {code(), of_call_ ? std::string() : message()}; }
  // Whether ForClient leaves out the reason for a failure that is not the game's own, so that the log must have it.
  bool HidesFault() const noexcept { return of_call_ && code() < Code::kFirstGameCode; }

 private:
  Status status_;
  bool of_call_ = false;
};

// A T or an RpcError. Reading the value of a failure throws its error.
template <class T = void>
class [[nodiscard]] Result {
 public:
  Result(T value) : outcome_(std::move(value)) {}
  Result(RpcError error) : outcome_(std::move(error)) {}

  bool ok() const noexcept { return outcome_.index() == 0; }
  explicit operator bool() const noexcept { return ok(); }
  uint32_t code() const { return ok() ? Code::kOk : error().code(); }
  const RpcError& error() const { return std::get<RpcError>(outcome_); }

  T& value() & { return ValueOf(*this); }
  const T& value() const& { return ValueOf(*this); }
  T value() && { return std::move(ValueOf(*this)); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  static auto& ValueOf(auto& self) {
    if (!self.ok()) throw RpcError(self.error());
    return std::get<0>(self.outcome_);
  }

  std::variant<T, RpcError> outcome_;
};

template <>
class Result<void> {
 public:
  Result() noexcept {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the whole error.
  Result(RpcError error) : error_(std::move(error)) {}

  bool ok() const noexcept { return !error_; }
  explicit operator bool() const noexcept { return ok(); }
  uint32_t code() const { return ok() ? Code::kOk : error_->code(); }
  const RpcError& error() const { return error_.value(); }
  void value() const {
    if (error_) throw RpcError(*error_);
  }

 private:
  std::optional<RpcError> error_;
};

}  // namespace troupe
