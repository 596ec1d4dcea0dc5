#include <algorithm>
#include <charconv>

#include "host.h"

namespace troupe {
namespace entities {
namespace {

constexpr size_t kMostNameBytes = 64;
constexpr size_t kMostKeyBytes = 256;

Result<Letter> Envelope(const EntityId& id, TypeId type, const google::protobuf::Message& message) {
  Letter letter;
  letter.set_id(id.Text());
  letter.set_type(type);
  if (!message.SerializeToString(letter.mutable_body())) return TooLarge(message);
  return letter;
}

FlowTask<Address> Ensure(EntityId id, Address place) {
  Host& host = Host::Of(kernel::SceneCore::Require("EntityId::Ensure"));
  co_return (co_await Resolve(host, id, true, place)).value().owner;
}

}  // namespace

bool IsKindName(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_' ||
           c == '.';
  };
  return !name.empty() && name.size() <= kMostNameBytes && std::ranges::all_of(name, allowed);
}

EntityId GeneratedId(std::string_view kind, Address home, uint64_t number) {
  return EntityId(fmt::format("{}#{:x}.{:x}", kind, home.Id(), number));
}

Address HomeOf(const EntityId& id) {
  const std::string_view rest = std::string_view(id.Text()).substr(id.Kind().size());
  kernel::SceneId home = 0;
  if (rest.starts_with('#')) std::from_chars(rest.data() + 1, rest.data() + rest.size(), home, 16);
  return Address(home);
}

Entry Encode(const Ownership& ownership) {
  Entry entry;
  entry.set_owner(ownership.owner.Id());
  entry.set_epoch(ownership.epoch);
  return entry;
}

RpcError Gone(const EntityId& id) {
  const std::string_view shown = std::string_view(id.Text()).substr(0, kMostNameBytes + kMostKeyBytes);
  return RpcError::OfCall({Code::kEntityGone, fmt::format("there is no entity '{}'", shown)});
}

RpcError Transferring(const EntityId& id) {
  return RpcError::OfCall({Code::kTransferring, id.Text() + " is arriving or leaving"});
}

RpcError TooLarge(const google::protobuf::Message& message) {
  return RpcError::OfCall({Code::kInvalidArgument, message.GetTypeName() + " is too large to encode"});
}

}  // namespace entities

std::string_view EntityId::Kind() const { return std::string_view(text_).substr(0, text_.find_first_of("/#")); }

std::string_view EntityId::Key() const {
  const std::string_view rest = std::string_view(text_).substr(Kind().size());
  return rest.starts_with('/') ? rest.substr(1) : std::string_view();
}

bool EntityId::IsWellFormed() const {
  if (!entities::IsKindName(Kind()) || text_.size() > Kind().size() + 1 + entities::kMostKeyBytes) return false;
  return !Key().empty() || entities::HomeOf(*this) != Address();
}

Result<> EntityId::SendMessage(TypeId type, const google::protobuf::Message& message) const {
  kernel::SceneCore& core = kernel::SceneCore::Require("EntityId::Send");
  if (core.Destroyed()) return RpcError::OfCall({Code::kUnavailable, "the Scene has closed"});
  Result<entities::Letter> letter = entities::Envelope(*this, type, message);
  return letter ? entities::Host::Of(core).courier.Send(std::move(*letter)) : letter.error();
}

FlowTask<Result<std::string>> EntityId::Ask(TypeId type, const google::protobuf::Message& request, TypeId response,
                                            CallOptions options) const {
  Result<entities::Letter> letter = entities::Envelope(*this, type, request);
  if (!letter) return FromResult(Result<std::string>(letter.error()));
  letter->set_response(response);
  return entities::Courier::Call(std::move(*letter), options);
}

FlowTask<Address> EntityId::Ensure(Address place) const { return entities::Ensure(*this, place); }
FlowTask<> EntityId::Attach(Session session, Address place) const { return entities::Attach(*this, session, place); }

}  // namespace troupe
