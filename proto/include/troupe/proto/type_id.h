#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace troupe {

// A class that protoc generated.
template <class T>
concept ProtoMessage = std::derived_from<T, google::protobuf::Message>;

// Names a message type on the wire.
using TypeId = uint32_t;

// 32-bit FNV-1a.
constexpr TypeId HashTypeName(std::string_view full_name) {
  uint32_t hash = 2166136261U;
  for (const char c : full_name) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619U;
  return hash;
}

// The (troupe.type_id) option if the message sets it, else the hash of its full name.
TypeId TypeIdOf(const google::protobuf::Descriptor& descriptor);

template <ProtoMessage M>
TypeId TypeIdOf() {
  static const TypeId id = TypeIdOf(*M::descriptor());
  return id;
}

}  // namespace troupe
