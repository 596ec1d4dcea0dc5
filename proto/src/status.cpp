#include <troupe/proto/frame.h>
#include <troupe/proto/status.h>
#include <troupe/proto/utf8.h>
#include <troupe/wire.pb.h>

#include <array>

namespace troupe {

std::string CodeName(uint32_t code) {
  static constexpr std::array kNames = {
      "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
      "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
      "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
      "DATA_LOSS", "UNAUTHENTICATED"};
  if (code < kNames.size()) return kNames[code];
  static constexpr auto kOwnNames = std::to_array<std::pair<uint32_t, const char*>>({
      {Code::kKicked, "KICKED"},
      {Code::kReplaced, "REPLACED"},
      {Code::kSessionGone, "SESSION_GONE"},
      {Code::kMoved, "MOVED"},
      {Code::kNotBound, "NOT_BOUND"},
      {Code::kRoomFull, "ROOM_FULL"},
      {Code::kRoomGone, "ROOM_GONE"},
      {Code::kRoomLocked, "ROOM_LOCKED"},
      {Code::kSeatExpired, "SEAT_EXPIRED"},
      {Code::kAlreadyJoined, "ALREADY_JOINED"},
      {Code::kDeadlock, "DEADLOCK"},
      {Code::kEntityGone, "ENTITY_GONE"},
      {Code::kTransferring, "TRANSFERRING"},
      {Code::kConflict, "CONFLICT"},
      {Code::kFenced, "FENCED"},
      {Code::kOutcomeUnknown, "OUTCOME_UNKNOWN"},
      {Code::kRedirected, "REDIRECTED"},
  });
  for (const auto& [own, name] : kOwnNames) {
    if (own == code) return name;
  }
  return std::to_string(code);
}

std::string EncodeStatus(const Status& status) {
  constexpr size_t kMostMessageBytes = 4096;
  wire::Status body;
  body.set_code(status.code);
  body.set_message(ToUtf8(status.message, kMostMessageBytes));
  return body.SerializeAsString();
}

Status DecodeStatus(std::string_view body) {
  wire::Status status;
  if (!ParseBody(body, status)) return {Code::kUnknown, "the peer's status does not parse"};
  return {status.code(), std::move(*status.mutable_message())};
}

}  // namespace troupe
