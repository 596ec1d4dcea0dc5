// Compares and patches encoded messages by field number, which needs no reflection and covers unknown fields too.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace troupe::wire {
class StateObject;
}

namespace troupe::replication {

// Where an object is, in its collection and in the copies. It is used again after the object has gone.
using Slot = uint32_t;

// Adjacent records of one number, tags included.
struct Field {
  uint32_t number = 0;
  std::string_view bytes;
};

// Takes one record off the front. The number is 0 if the bytes do not begin with one. `payload` gets the contents of a
// length-delimited record, and is null otherwise.
Field TakeRecord(std::string_view& bytes, std::string_view* payload = nullptr);

// Each appends to an encoded wire::StateChanges.
void AppendRemoval(Slot slot, std::string& changes);
void AppendWhole(Slot slot, uint32_t type, uint64_t key, std::string_view encoded, std::string& changes);

// Holds the buffers that diffing and patching use again.
class Differ {
 public:
  // Equal messages give equal bytes, in order of field number. The result lasts until the next call.
  std::string_view Encode(const google::protobuf::Message& message);
  // The same, for a message that has not changed since its ByteSizeLong was called.
  std::string_view EncodeSized(const google::protobuf::Message& message);

  // Appends the patch between two different results of Encode to an encoded wire::StateChanges.
  void AppendPatch(Slot slot, std::string_view before, std::string_view after, std::string& changes);

  // False, with `bytes` untouched, if the patch or the bytes are malformed.
  bool Apply(const wire::StateObject& patch, std::string& bytes);

 private:
  void AddChange(const Field& before, const Field& after);

  std::string encoded_;
  std::string fields_;
  std::string rest_;
};

}  // namespace troupe::replication
