#include <google/protobuf/util/json_util.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <troupe/http/message.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>

namespace troupe {
namespace {

std::array<unsigned char, SHA256_DIGEST_LENGTH> Digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return digest;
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
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &json, options); !status.ok()) {
    throw RpcError(Code::kInternal, std::string(message.GetTypeName()) + " has no JSON form: " + status.ToString());
  }
  return json;
}

void FromJson(std::string_view json, google::protobuf::Message& message, UnknownFields unknown) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kIgnore;
  const auto status = google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (!status.ok()) {
    throw RpcError(Code::kInvalidArgument,
                   "not a " + std::string(message.GetTypeName()) + " in JSON: " + std::string(status.message()));
  }
}

// Digests have one length, so the comparison does not give the secret's away either.
bool SecretsEqual(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(Digest(a).data(), Digest(b).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace troupe
