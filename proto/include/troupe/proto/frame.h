#pragma once

#include <google/protobuf/message.h>
#include <troupe/proto/type_id.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace troupe {

static_assert(std::endian::native == std::endian::little, "Frames are read and written in the host's byte order.");

inline constexpr uint32_t kWireVersion = 1;
inline constexpr size_t kFrameHeadBytes = 4;
inline constexpr size_t kMostFrameBytes = (size_t{1} << 24) - 1;
inline constexpr size_t kMostPingBytes = 16;

enum class FrameKind : uint8_t {
  kHello = 1,
  kWelcome,
  kMessage,
  kRequest,
  kResponse,
  kError,
  kCancel,
  kPing,
  kPong,
  kClose,
  kNestedRequest,
  kAck,
  kTime,
};

constexpr bool IsKnown(FrameKind kind) { return kind >= FrameKind::kHello && kind <= FrameKind::kTime; }
constexpr bool IsRequest(FrameKind kind) { return kind == FrameKind::kRequest || kind == FrameKind::kNestedRequest; }
constexpr bool StartsHandler(FrameKind kind) { return kind == FrameKind::kMessage || IsRequest(kind); }

// The bytes between the head and the body of a known kind.
constexpr size_t FieldBytes(FrameKind kind) {
  constexpr std::array<uint8_t, 14> kBytes = {0, 0, 0, 4, 8, 8, 4, 4, 0, 0, 0, 12, 0, 0};
  return kBytes[static_cast<size_t>(kind)];
}

inline uint32_t ReadU32(const char* from) {
  uint32_t value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline char* WriteU32(char* to, uint32_t value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

// The first four bytes of a frame, unchecked.
struct FrameHead {
  explicit FrameHead(const char* from)
      : kind(static_cast<FrameKind>(ReadU32(from) >> 24U)), size(ReadU32(from) & kMostFrameBytes) {}
  size_t Total() const { return kFrameHeadBytes + size; }

  FrameKind kind;
  size_t size;
};

// What stands before a body. A kind ignores the fields that it does not have.
struct FrameFields {
  FrameKind kind = FrameKind::kMessage;
  TypeId type = 0;
  uint32_t call = 0;
  uint32_t parent = 0;  // The call that the sender of a NestedRequest is serving.
};

// A view of one whole frame whose head has been checked.
struct Frame : FrameFields {
  explicit Frame(const char* from) {
    const FrameHead head(from);
    const size_t fields = FieldBytes(head.kind);
    kind = head.kind;
    whole = {from, head.Total()};
    from += kFrameHeadBytes;
    body = {from + fields, head.size - fields};
    if (fields >= 4) (kind == FrameKind::kError || kind == FrameKind::kCancel ? call : type) = ReadU32(from);
    if (fields >= 8) call = ReadU32(from + 4);
    if (fields >= 12) parent = ReadU32(from + 8);
  }

  std::string_view whole;
  std::string_view body;
};

// The frames must be whole, and their heads checked.
template <class Visit>
void ForEachFrame(std::string_view frames, Visit visit) {
  while (!frames.empty()) {
    const Frame frame(frames.data());
    frames.remove_prefix(frame.whole.size());
    visit(frame);
  }
}

inline bool ParseBody(std::string_view body, google::protobuf::Message& into) {
  return into.ParseFromArray(body.data(), static_cast<int>(body.size()));
}

// A frame that is about to be written. It borrows its body, which must not change meanwhile.
class OutFrame {
 public:
  explicit OutFrame(FrameFields fields, std::string_view body = {})
      : fields_(fields), bytes_(body.data()), body_size_(body.size()) {}
  OutFrame(FrameFields fields, const google::protobuf::Message& body)
      : fields_(fields), message_(&body), body_size_(body.ByteSizeLong()) {}

  FrameKind Kind() const { return fields_.kind; }
  size_t Size() const { return FieldBytes(fields_.kind) + body_size_; }
  size_t Total() const { return kFrameHeadBytes + Size(); }

  // Writes Total() bytes. Size() must be at most kMostFrameBytes.
  void WriteTo(char* to) const {
    const FrameKind kind = fields_.kind;
    const size_t fields = FieldBytes(kind);
    to = WriteU32(to, static_cast<uint32_t>(kind) << 24U | static_cast<uint32_t>(Size()));
    if (fields >= 4) {
      to = WriteU32(to, kind == FrameKind::kError || kind == FrameKind::kCancel ? fields_.call : fields_.type);
    }
    if (fields >= 8) to = WriteU32(to, fields_.call);
    if (fields >= 12) to = WriteU32(to, fields_.parent);
    if (body_size_ == 0) return;
    if (message_ != nullptr) {
      message_->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(to));
    } else {
      std::memcpy(to, bytes_, body_size_);
    }
  }

  std::string ToString() const {
    std::string bytes(Total(), '\0');
    WriteTo(bytes.data());
    return bytes;
  }

 private:
  FrameFields fields_;
  const google::protobuf::Message* message_ = nullptr;
  const char* bytes_ = nullptr;
  size_t body_size_;
};

}  // namespace troupe
