#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe {

// Why a call failed or a connection closed. 1 to 16 mean what they mean in gRPC.
struct Code {
  static constexpr uint32_t kOk = 0;
  static constexpr uint32_t kCancelled = 1;
  static constexpr uint32_t kUnknown = 2;
  static constexpr uint32_t kInvalidArgument = 3;
  static constexpr uint32_t kDeadlineExceeded = 4;
  static constexpr uint32_t kNotFound = 5;
  static constexpr uint32_t kAlreadyExists = 6;
  static constexpr uint32_t kPermissionDenied = 7;
  static constexpr uint32_t kResourceExhausted = 8;
  static constexpr uint32_t kFailedPrecondition = 9;
  static constexpr uint32_t kAborted = 10;
  static constexpr uint32_t kOutOfRange = 11;
  static constexpr uint32_t kUnimplemented = 12;
  static constexpr uint32_t kInternal = 13;
  static constexpr uint32_t kUnavailable = 14;
  static constexpr uint32_t kDataLoss = 15;
  static constexpr uint32_t kUnauthenticated = 16;
  static constexpr uint32_t kKicked = 100;
  static constexpr uint32_t kReplaced = 101;
  static constexpr uint32_t kSessionGone = 102;
  static constexpr uint32_t kMoved = 103;
  static constexpr uint32_t kNotBound = 104;
  static constexpr uint32_t kRoomFull = 110;
  static constexpr uint32_t kRoomGone = 111;
  static constexpr uint32_t kRoomLocked = 112;
  static constexpr uint32_t kSeatExpired = 113;
  static constexpr uint32_t kAlreadyJoined = 114;
  static constexpr uint32_t kDeadlock = 120;
  static constexpr uint32_t kEntityGone = 121;
  static constexpr uint32_t kTransferring = 122;
  static constexpr uint32_t kConflict = 130;
  static constexpr uint32_t kFenced = 131;
  static constexpr uint32_t kOutcomeUnknown = 132;
  static constexpr uint32_t kRedirected = 140;
  static constexpr uint32_t kFirstGameCode = 1000;
};

// "DEADLINE_EXCEEDED", or the number if the code has no name.
std::string CodeName(uint32_t code);

// The body of an Error or Close frame.
struct Status {
  // Tells apart kinds of UNAVAILABLE. It passes between Scenes only: a client can neither see nor give one.
  enum class Cause : uint8_t {
    kOther,
    kLinkLost,      // Two nodes lost their link. The other end may live on.
    kSceneClosing,  // The Scene that was called is closing, and ran no handler for the request.
  };

  uint32_t code = Code::kOk;
  std::string message;
  Cause cause = Cause::kOther;
};

// The code always gets through: the message is cut to 4 KiB, and made UTF-8 as by ToUtf8. The cause is left out.
std::string EncodeStatus(const Status& status);

// A body that does not parse reads as UNKNOWN.
Status DecodeStatus(std::string_view body);

}  // namespace troupe
