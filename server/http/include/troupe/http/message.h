// HTTP requests and responses as plain values, and JSON to and from protobuf. Any thread.
#pragma once

#include <troupe/server/call.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {

// Names and values, in order. A name may repeat.
using HttpFields = std::vector<std::pair<std::string, std::string>>;

// The first value of the name, in any case, or empty.
std::string_view FindHeader(const HttpFields& headers, std::string_view name);

// A request that a route serves.
struct HttpRequest {
  std::string_view Header(std::string_view name) const { return FindHeader(headers, name); }
  // A {name} of the route's path, or else a field of the query. It is decoded, and empty if there is neither.
  std::string_view Parameter(std::string_view name) const;

  std::string method;
  std::string target;  // The path and query, as they were sent.
  HttpFields headers;
  std::string body;  // As it was sent, so that a signature over it can be checked.
  std::string remote_address;
  HttpFields parameters;
};

struct HttpResponse {
  static HttpResponse Text(int status, std::string text);
  static HttpResponse Json(const google::protobuf::Message& message, int status = 200);

  std::string_view Header(std::string_view name) const { return FindHeader(headers, name); }

  int status = 200;
  HttpFields headers;
  std::string body;
};

// Protobuf's JSON mapping, with fields named as in the .proto file. Throws RpcError if the message has no JSON form.
std::string ToJson(const google::protobuf::Message& message);

enum class UnknownFields : uint8_t { kIgnore, kRefuse };

// Each throws RpcError with INVALID_ARGUMENT. Its text may quote the input.
void FromJson(std::string_view json, google::protobuf::Message& message, UnknownFields unknown);
template <ProtoMessage Message>
Message FromJson(std::string_view json, UnknownFields unknown = UnknownFields::kIgnore) {
  Message message;
  FromJson(json, message, unknown);
  return message;
}

// Compares tokens or signatures in a time that does not tell where they differ.
bool SecretsEqual(std::string_view a, std::string_view b);

}  // namespace troupe
