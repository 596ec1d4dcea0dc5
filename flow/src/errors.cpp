#include <troupe/flow/errors.h>

#include <array>
#include <cstddef>
#include <utility>

namespace troupe {
namespace {

std::string JoinMessage(CancelCause cause, const std::exception_ptr& error) {
  if (error) return "the flow failed: " + ErrorMessage(error);
  return "the flow was cancelled (" + std::string(ToString(cause)) + ")";
}

std::string Lines(const std::vector<FlowReport>& reports) {
  std::string text;
  for (const FlowReport& report : reports) text += (text.empty() ? "" : "\n") + ToString(report);
  return text;
}

template <class Enum, class... Names>
std::string_view NameOf(Enum value, Names... names) {
  return std::array{names...}.at(static_cast<std::size_t>(value));
}

}  // namespace

JoinError::JoinError(CancelCause cause, std::exception_ptr error)
    : std::runtime_error(JoinMessage(cause, error)), cause_(cause), error_(std::move(error)) {}

FlowErrors::FlowErrors(std::vector<FlowReport> reports)
    : std::runtime_error(Lines(reports)), reports_(std::move(reports)) {}

std::string_view ToString(FlowStatus status) {
  return NameOf(status, "None", "NotStarted", "Running", "Succeeded", "Faulted", "Canceled");
}

std::string_view ToString(CancelCause cause) {
  return NameOf(cause, "None", "Explicit", "ParentEnded", "RaceLost", "Fault", "WorldDisposed");
}

std::string_view ToString(FlowReport::Kind kind) { return NameOf(kind, "Unhandled", "Cleanup", "Undelivered"); }

std::string_view ToString(FlowWarning::Kind kind) { return NameOf(kind, "FlushLimit", "LongCleanup", "CleanupCut"); }

std::string ToString(const FlowReport& report) {
  const std::string place = report.path.empty() ? "" : " in " + report.path;
  return std::string(ToString(report.kind)) + " error" + place + ": " + ErrorMessage(report.error);
}

std::string ErrorMessage(const std::exception_ptr& error) {
  if (!error) return "no error";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace troupe
