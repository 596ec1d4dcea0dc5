// How flows end, and what a World reports about them.
#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

enum class FlowStatus : std::uint8_t {
  kNone,  // An empty or moved-from task or handle.
  kNotStarted,
  kRunning,
  kSucceeded,
  kFaulted,
  kCanceled,
};

enum class CancelCause : std::uint8_t { kNone, kExplicit, kParentEnded, kRaceLost, kFault, kWorldDisposed };

/// A programming error. The message says what to do instead.
class FlowMisuse : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Thrown at a wait whose signal, subscription, property, Once or mutex is closed or destroyed.
class SignalClosed : public std::runtime_error {
 public:
  SignalClosed() : std::runtime_error("the source of this wait is closed") {}
};

/// Faults the scope whose `Buffer::Fail` subscription is full.
class SubscriptionOverflow : public std::runtime_error {
 public:
  SubscriptionOverflow() : std::runtime_error("a Buffer::Fail subscription is full") {}
};

/// The flow whose result was asked for was cancelled or failed.
class JoinError : public std::runtime_error {
 public:
  JoinError(CancelCause cause, std::exception_ptr error);

  [[nodiscard]] FlowStatus Status() const { return error_ ? FlowStatus::kFaulted : FlowStatus::kCanceled; }
  [[nodiscard]] CancelCause Cause() const { return cause_; }
  /// What the flow threw; null if it was cancelled.
  [[nodiscard]] const std::exception_ptr& Error() const { return error_; }

 private:
  CancelCause cause_;
  std::exception_ptr error_;
};

/// An error that no flow received.
struct FlowReport {
  enum class Kind : std::uint8_t {
    kUnhandled,    // It reached the root, or came from a posted callback or a hook.
    kCleanup,      // A cleanup threw it.
    kUndelivered,  // Its receiver was cancelled, decided or gone.
  };
  Kind kind = Kind::kUnhandled;
  std::exception_ptr error;
  std::string path;  // The scope in which it was first thrown.
};

struct FlowWarning {
  enum class Kind : std::uint8_t { kFlushLimit, kLongCleanup, kCleanupCut };
  Kind kind = Kind::kFlushLimit;
  std::string message;
};

/// The reports of one Tick, Flush, Run or Dispose that no hook took, thrown together at its end.
class FlowErrors : public std::runtime_error {
 public:
  explicit FlowErrors(std::vector<FlowReport> reports);
  [[nodiscard]] const std::vector<FlowReport>& Reports() const { return reports_; }

 private:
  std::vector<FlowReport> reports_;
};

std::string_view ToString(FlowStatus status);
std::string_view ToString(CancelCause cause);
std::string_view ToString(FlowReport::Kind kind);
std::string_view ToString(FlowWarning::Kind kind);
/// One line: the kind, the path and the error's message.
std::string ToString(const FlowReport& report);
/// `what()`, or a fixed text for an exception that is not a std::exception.
std::string ErrorMessage(const std::exception_ptr& error);

}  // namespace troupe
