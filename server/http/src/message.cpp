#include <google/protobuf/util/json_util.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <troupe/http/message.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <memory>

namespace troupe {
namespace {

std::array<unsigned char, SHA256_DIGEST_LENGTH> Digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return digest;
}

// Protobuf bounds the depth of objects but not of arrays, whose cost in a Struct is then quadratic. Its strings may be
// in either kind of quotes.
bool IsTooDeep(std::string_view json) {
  constexpr int kMostDepth = 100;
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < json.size() && depth <= kMostDepth; ++i) {
    const char c = json[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMostDepth;
}

// Protobuf's JSON printer would silently leave out what is not UTF-8, and all of a message over 2 GiB.
bool ParsesAgain(const google::protobuf::Message& message) {
  std::string bytes;
  return message.SerializePartialToString(&bytes) &&
         std::unique_ptr<google::protobuf::Message>(message.New())->ParsePartialFromString(bytes);
}

}  // namespace

std::string_view FindHeader(const HttpFields& headers, std::string_view name) {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& field) { return boost::iequals(field.first, name); });
  return found != headers.end() ? found->second : std::string_view();
}

std::string_view HttpRequest::Parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &HttpFields::value_type::first);
  return found != parameters.end() ? found->second : std::string_view();
}

HttpResponse HttpResponse::Text(int status, std::string text) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(text)};
}

HttpResponse HttpResponse::Json(const google::protobuf::Message& message, int status) {
  return {status, {{"Content-Type", "application/json"}}, ToJson(message)};
}

std::string ToJson(const google::protobuf::Message& message) {
  const auto bad = [&](const std::string& why) {
    return RpcError(Code::kInternal, std::string(message.GetTypeName()) + " has no JSON form: " + why);
  };
  if (!ParsesAgain(message)) throw bad("a string is not UTF-8, or it is too large or nested too deep");
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) throw bad(status.ToString());
  return json;
}

void FromJson(std::string_view json, google::protobuf::Message& message, UnknownFields unknown) {
  const auto bad = [&](const std::string& why) {
    return RpcError(Code::kInvalidArgument, "not a " + std::string(message.GetTypeName()) + " in JSON: " + why);
  };
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  if (IsTooDeep(json)) throw bad("it is nested more than 100 deep");
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kIgnore;
  const auto status = google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (!status.ok()) throw bad(std::string(status.message()));
}

// Digests have one length, so the comparison does not give the secret's away either.
bool SecretsEqual(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(Digest(a).data(), Digest(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace troupe
