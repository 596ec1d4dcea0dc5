#include "gateway.h"

#include <google/protobuf/util/json_util.h>

#include "etcd_gateway.pb.h"

namespace troupe::etcd {
namespace {

Request Make(Request::Kind kind, const char* path, const json::Request& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  Request request{kind, path};
  if (!MessageToJsonString(message, &request.body, options).ok())
    throw std::invalid_argument("cannot encode a request to etcd");
  return request;
}

bool Parse(std::string_view text, google::protobuf::Message& message) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  return JsonStringToMessage(std::string(text), &message, options).ok();
}

// The range ends at the first key after all those with the prefix. To etcd, a zero byte there means no end.
void SetPrefix(json::KeyValue& range, std::string prefix) {
  range.set_key(prefix);
  while (!prefix.empty() && prefix.back() == '\xff') prefix.pop_back();
  if (prefix.empty()) return range.set_range_end(std::string(1, '\0'));
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  range.set_range_end(prefix);
}

void Add(const Operation& operation, json::Request::Operation& to) {
  switch (operation.kind) {
    case Operation::Kind::kGet:
      return to.mutable_request_range()->set_key(operation.key);
    case Operation::Kind::kGetPrefix:
      return SetPrefix(*to.mutable_request_range(), operation.key);
    case Operation::Kind::kDelete:
      return to.mutable_request_delete_range()->set_key(operation.key);
    case Operation::Kind::kPut:
      to.mutable_request_put()->set_key(operation.key);
      to.mutable_request_put()->set_value(operation.value);
      return to.mutable_request_put()->set_lease(operation.lease);
  }
}

Entry ToEntry(const json::KeyValue& kv) {
  return {kv.key(), kv.value(), kv.create_revision(), kv.mod_revision(), kv.version(), kv.lease()};
}

// etcd's own clients also tell errors apart by their text: several share a code, and a cancelled watch has none.
Status ToFailure(uint32_t code, const std::string& message) {
  const auto says = [&](const char* text) { return message.find(text) != std::string::npos; };
  if (says("requested lease not found")) return {Code::kNotFound, message};
  if (says("permission denied")) return {Code::kPermissionDenied, message};
  if (says("invalid auth token") || says("authentication failed") || says("user name is empty") ||
      says("revision of auth store is old") || says("authentication is not enabled")) {
    return {Code::kUnauthenticated, message};
  }
  return {code == Code::kInvalidArgument ? code : Code::kUnavailable, message};
}

Status StatusOf(Request::Kind kind, const json::Response& response) {
  if (response.compact_revision() != 0) return {Code::kOutOfRange, "the watch's revision is compacted"};
  if (response.canceled()) return ToFailure(0, "the watch was cancelled: " + response.cancel_reason());
  if (!response.message().empty())
    return ToFailure(std::max(response.code(), response.grpc_code()), response.message());
  if (!response.has_header()) return {Code::kUnavailable, "the answer is not etcd's"};
  if (kind == Request::Kind::kKeepAlive && response.ttl() <= 0) return {Code::kNotFound, "the lease has ended"};
  return {};
}

}  // namespace

Request Request::Authenticate(const std::string& user, const std::string& password) {
  json::Request message;
  message.set_name(user);
  message.set_password(password);
  return Make(Kind::kAuthenticate, "/v3/auth/authenticate", message);
}

Request Request::Grant(std::chrono::seconds ttl) {
  json::Request message;
  message.set_ttl(ttl.count());
  return Make(Kind::kGrant, "/v3/lease/grant", message);
}

Request Request::KeepAlive(LeaseId lease) {
  json::Request message;
  message.set_id(lease);
  return Make(Kind::kKeepAlive, "/v3/lease/keepalive", message);
}

Request Request::Revoke(LeaseId lease) {
  json::Request message;
  message.set_id(lease);
  return Make(Kind::kRevoke, "/v3/lease/revoke", message);
}

Request Request::Commit(const Transaction& transaction) {
  json::Request message;
  for (const Condition& condition : transaction.conditions) {
    json::Request::Compare& compare = *message.add_compare();  // It tests for equality unless told otherwise.
    compare.set_key(condition.key);
    compare.set_target("MOD");
    compare.set_mod_revision(condition.modified);
  }
  for (const Operation& operation : transaction.then) Add(operation, *message.add_success());
  return Make(Kind::kCommit, "/v3/kv/txn", message);
}

Request Request::Watch(const std::string& prefix, Revision first) {
  json::Request message;
  SetPrefix(*message.mutable_create_request(), prefix);
  message.mutable_create_request()->set_start_revision(first);
  return Make(Kind::kWatch, "/v3/watch", message);
}

Answer ParseAnswer(Request::Kind kind, std::string_view json) {
  json::Response response;
  json::Streamed line;
  const bool streams = kind == Request::Kind::kKeepAlive || kind == Request::Kind::kWatch;
  if (streams && Parse(json, line) && (line.has_result() || line.has_error())) {
    response = line.has_result() ? line.result() : line.error();
  } else if (!Parse(json, response)) {
    response.Clear();
  }
  Reply reply{.status = StatusOf(kind, response),
              .cluster = response.header().cluster_id(),
              .revision = response.header().revision(),
              .succeeded = response.succeeded(),
              .lease = response.id(),
              .ttl = std::chrono::seconds(response.ttl())};
  for (const auto& operation : response.responses()) {
    for (const auto& kv : operation.response_range().kvs()) reply.entries.push_back(ToEntry(kv));
  }
  for (const auto& event : response.events()) reply.entries.push_back(ToEntry(event.kv()));
  return {std::move(reply), response.token()};
}

}  // namespace troupe::etcd
