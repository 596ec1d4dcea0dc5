#include "fields.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <troupe/state.pb.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace troupe::replication {
namespace {

using google::protobuf::io::CodedOutputStream;
using wire::StateChanges;
using wire::StateObject;
using wire::StateSplice;

enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kGroupStart, kGroupEnd, kFixed32 };

// A splice has about this much overhead, so it must keep more.
constexpr size_t kLeastKept = 16;

// protobuf's streams cost more to set up than a small object takes to scan, so varints are read here.
bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// The bytes of a value that are left once its varint, if it has one, is taken. More than there are if it is malformed.
uint64_t TakeSize(std::string_view& bytes, uint64_t wire_type) {
  uint64_t value = 0;
  switch (wire_type) {
    case kVarint:
      return TakeVarint(bytes, value) ? 0 : UINT64_MAX;
    case kDelimited:
      return TakeVarint(bytes, value) ? value : UINT64_MAX;
    case kFixed64:
      return 8;
    case kFixed32:
      return 4;
    case kGroupStart:
    case kGroupEnd:
      return 0;
    default:
      return UINT64_MAX;
  }
}

// TakeRecord, in line for the usual record: one with a one-byte tag, and a small number or under 128 bytes.
inline Field TakeField(std::string_view& bytes) {
  if (bytes.empty()) return {};
  const auto byte = [&bytes](size_t at) { return static_cast<uint8_t>(bytes[at]); };
  const uint8_t tag = byte(0);
  size_t size = SIZE_MAX;
  if (tag >= 8 && tag < 0x80 && bytes.size() >= 2) {
    const int type = tag & 7;
    if (type == kFixed32) size = 5;
    if (type == kFixed64) size = 9;
    if (type == kDelimited && byte(1) < 0x80) size = 2 + byte(1);
    if (type == kVarint && byte(1) < 0x80) size = 2;
    if (type == kVarint && byte(1) >= 0x80 && bytes.size() >= 3 && byte(2) < 0x80) size = 3;
  }
  if (size > bytes.size()) return TakeRecord(bytes);
  const Field field{static_cast<uint32_t>(tag >> 3), {bytes.data(), size}};
  bytes.remove_prefix(size);
  return field;
}

// Walks well-formed bytes, a field at a time.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes), next_(TakeField(rest_)) {}

  // After the last field, the number is greater than any other.
  Field Take() {
    if (next_.number == 0) return {UINT32_MAX, {}};
    Field field = next_;
    while ((next_ = TakeField(rest_)).number == field.number) {
      field.bytes = {field.bytes.data(), field.bytes.size() + next_.bytes.size()};
    }
    return field;
  }

 private:
  std::string_view rest_;
  Field next_;
};

// Appends the records in order of number. False if they are malformed.
bool SortRecords(std::string_view bytes, std::string& sorted) {
  std::vector<Field> records;
  while (!bytes.empty()) {
    if (records.emplace_back(TakeRecord(bytes)).number == 0) return false;
  }
  std::ranges::sort(records, {}, [](const Field& record) { return std::pair(record.number, record.bytes.data()); });
  for (const Field& record : records) sorted += record.bytes;
  return true;
}

bool IsSorted(std::string_view bytes) {
  for (uint32_t last = 1; !bytes.empty();) {
    const uint32_t number = TakeField(bytes).number;
    if (number < last) return false;
    last = number;
  }
  return true;
}

// Gathers the short parts of a message on the stack. Every field number here is below 16.
class Head {
 public:
  Head& Tag(int number, WireType type) {
    bytes_[size_++] = static_cast<uint8_t>(number << 3 | type);
    return *this;
  }
  // Like protobuf, it leaves out a zero.
  Head& Number(int number, uint64_t value) { return value != 0 ? Tag(number, kVarint).Varint(value) : *this; }
  Head& Length(int number, size_t size) { return Tag(number, kDelimited).Varint(size); }
  Head& Varint(uint64_t value) { return Advance(CodedOutputStream::WriteVarint64ToArray(value, &bytes_[size_])); }
  Head& Fixed(uint32_t value) { return Advance(CodedOutputStream::WriteLittleEndian32ToArray(value, &bytes_[size_])); }

  size_t Size() const { return size_; }
  void AppendTo(std::string& out) const { out.append(reinterpret_cast<const char*>(bytes_.data()), size_); }

 private:
  Head& Advance(const uint8_t* end) {
    size_ = end - bytes_.data();
    return *this;
  }

  std::array<uint8_t, 48> bytes_;
  size_t size_ = 0;
};

void AppendObject(Head& head, std::string_view fields, std::string_view rest, std::string& changes) {
  if (!fields.empty()) head.Length(StateObject::kFieldsFieldNumber, fields.size());
  Head outer;
  outer.Length(StateChanges::kObjectsFieldNumber, head.Size() + fields.size() + rest.size()).AppendTo(changes);
  head.AppendTo(changes);
  changes.append(fields);
  if (!rest.empty()) changes.append(rest);
}

// What a patch does to one field: it keeps so much of each end, and puts `middle` between.
struct Edit {
  uint32_t number = 0;
  std::string_view middle;
  size_t front = 0;
  size_t back = 0;
};

}  // namespace

Field TakeRecord(std::string_view& bytes, std::string_view* payload) {
  std::string_view rest = bytes;
  uint64_t first = 0;
  uint64_t size = 0;
  int64_t depth = 0;  // Of groups, which are part of the record that opens them.
  do {
    uint64_t tag = 0;
    if (!TakeVarint(rest, tag) || tag > UINT32_MAX || tag >> 3 == 0) return {};
    if (first == 0) first = tag;
    size = TakeSize(rest, tag & 7);
    depth += static_cast<int>((tag & 7) == kGroupStart) - static_cast<int>((tag & 7) == kGroupEnd);
    if (size > rest.size() || depth < 0) return {};
    rest.remove_prefix(size);
  } while (depth > 0);
  const std::string_view record = bytes.substr(0, bytes.size() - rest.size());
  if (payload != nullptr)
    *payload = (first & 7) == kDelimited ? record.substr(record.size() - size) : std::string_view();
  bytes = rest;
  return {static_cast<uint32_t>(first >> 3), record};
}

void AppendRemoval(Slot slot, std::string& changes) {
  Head head;
  head.Tag(StateChanges::kRemovedFieldNumber, kVarint).Varint(slot).AppendTo(changes);
}

void AppendWhole(Slot slot, uint32_t type, uint64_t key, std::string_view encoded, std::string& changes) {
  Head head;
  head.Number(StateObject::kSlotFieldNumber, slot).Tag(StateObject::kTypeFieldNumber, kFixed32).Fixed(type);
  AppendObject(head.Number(StateObject::kKeyFieldNumber, key), encoded, {}, changes);
}

std::string_view Differ::Encode(const google::protobuf::Message& message) {
  std::ignore = message.ByteSizeLong();
  return EncodeSized(message);
}

std::string_view Differ::EncodeSized(const google::protobuf::Message& message) {
  // Without room to spare, the stream would write a short message through a buffer of its own.
  constexpr size_t kSpare = 32;
  const auto size = static_cast<size_t>(message.GetCachedSize());
  if (encoded_.size() < size + kSpare) encoded_.resize(size + kSpare);
  {
    google::protobuf::io::ArrayOutputStream array(encoded_.data(), static_cast<int>(encoded_.size()));
    CodedOutputStream stream(&array);
    stream.SetSerializationDeterministic(true);
    message.SerializeWithCachedSizes(&stream);
  }
  const std::string_view bytes(encoded_.data(), size);
  if (IsSorted(bytes)) return bytes;
  // Unknown fields come last, whatever their numbers.
  std::string sorted;
  SortRecords(bytes, sorted);
  return encoded_ = std::move(sorted);
}

void Differ::AppendPatch(Slot slot, std::string_view before, std::string_view after, std::string& changes) {
  fields_.clear();
  rest_.clear();
  FieldReader olds(before);
  FieldReader news(after);
  Field old_field = olds.Take();
  Field new_field = news.Take();
  while (!old_field.bytes.empty() || !new_field.bytes.empty()) {
    if (old_field.number < new_field.number) {
      Head head;
      head.Number(StateObject::kClearedFieldNumber, old_field.number).AppendTo(rest_);
      old_field = olds.Take();
    } else if (new_field.number < old_field.number) {
      fields_ += new_field.bytes;
      new_field = news.Take();
    } else {
      if (old_field.bytes != new_field.bytes) AddChange(old_field, new_field);
      old_field = olds.Take();
      new_field = news.Take();
    }
  }
  Head head;
  AppendObject(head.Number(StateObject::kSlotFieldNumber, slot), fields_, rest_, changes);
}

void Differ::AddChange(const Field& before, const Field& after) {
  std::string_view middle = after.bytes;
  size_t front = 0;
  size_t back = 0;
  if (middle.size() > kLeastKept) {
    front = std::ranges::mismatch(middle, before.bytes).in1 - middle.begin();
    middle.remove_prefix(front);
    const std::string_view tail = before.bytes.substr(front);
    back = std::mismatch(middle.rbegin(), middle.rend(), tail.rbegin(), tail.rend()).first - middle.rbegin();
    middle.remove_suffix(back);
  }
  if (front + back <= kLeastKept) {
    fields_ += after.bytes;
    return;
  }
  Head head;
  head.Number(StateSplice::kFieldFieldNumber, after.number).Number(StateSplice::kFrontFieldNumber, front);
  head.Number(StateSplice::kBackFieldNumber, back).Length(StateSplice::kMiddleFieldNumber, middle.size());
  Head outer;
  outer.Length(StateObject::kSplicesFieldNumber, head.Size() + middle.size()).AppendTo(rest_);
  head.AppendTo(rest_);
  rest_ += middle;
}

bool Differ::Apply(const StateObject& patch, std::string& bytes) {
  if (!IsSorted(bytes) || !IsSorted(patch.fields())) return false;
  std::vector<Edit> edits;
  FieldReader replaced(patch.fields());
  for (Field field = replaced.Take(); !field.bytes.empty(); field = replaced.Take()) {
    edits.push_back({field.number, field.bytes});
  }
  for (const uint32_t number : patch.cleared()) edits.push_back({number});
  for (const StateSplice& splice : patch.splices()) {
    edits.push_back({splice.field(), splice.middle(), splice.front(), splice.back()});
  }
  std::ranges::sort(edits, {}, &Edit::number);
  if (std::ranges::adjacent_find(edits, {}, &Edit::number) != edits.end()) return false;

  encoded_.clear();
  FieldReader olds(bytes);
  Field old_field = olds.Take();
  for (const Edit& edit : edits) {
    for (; old_field.number < edit.number; old_field = olds.Take()) encoded_ += old_field.bytes;
    const std::string_view old = old_field.number == edit.number ? std::exchange(old_field, olds.Take()).bytes : "";
    if (edit.front + edit.back > old.size()) return false;
    encoded_.append(old.substr(0, edit.front)).append(edit.middle).append(old.substr(old.size() - edit.back));
  }
  for (; !old_field.bytes.empty(); old_field = olds.Take()) encoded_ += old_field.bytes;
  bytes = encoded_;
  return true;
}

}  // namespace troupe::replication
