// Small things that the whole library uses.
#pragma once

#include <troupe/entity/directory.h>
#include <troupe/entity/protocol.pb.h>

#include <exception>
#include <string>
#include <string_view>

#include "job.h"

namespace troupe::entities {

// The SceneGroup of every listed host, and of another for each node that has none. That of one kind's listed hosts,
// which is also the name of its Service, is GroupOf.
inline constexpr const char* kEveryHost = "entities";
inline std::string GroupOf(std::string_view kind) { return "entities." + std::string(kind); }

inline bool IsOwned(const Ownership& entry) { return entry.owner != Address(); }
inline Ownership Decode(const Entry& entry) { return {Address(entry.owner()), entry.epoch()}; }
Entry Encode(const Ownership& ownership);

bool IsKindName(std::string_view name);
EntityId GeneratedId(std::string_view kind, Address home, uint64_t number);
// The Scene that generated the id. Address() if it has a key.
Address HomeOf(const EntityId& id);

RpcError Gone(const EntityId& id);
RpcError Transferring(const EntityId& id);
// For a message of 2 GiB or more, for which protobuf gives no bytes.
RpcError TooLarge(const google::protobuf::Message& message);
// Whether a call was turned away, before any handler, by a Scene that is closing.
inline bool IsClosing(const RpcError& error) { return error.cause() == Status::Cause::kSceneClosing; }
// Whether a Scene has answered a call about entities, or never will.
inline bool IsFinal(uint32_t code) {
  return code == Code::kOk || code == Code::kNotFound || code == Code::kUnimplemented;
}
// Whether a look-up would only fail again.
inline bool IsLasting(const RpcError& error) {
  return error.code() == Code::kEntityGone || error.code() == Code::kDataLoss;
}

// Awaits what `start` returns, and gives a failure as a value.
template <class F, class T = typename std::invoke_result_t<F&>::Value>
FlowTask<Result<T>> Try(F start) {
  try {
    if constexpr (std::is_void_v<T>) {
      co_await start();
      co_return Result<>();
    } else {
      co_return co_await start();
    }
  } catch (...) {
    co_return kernel::Explain(std::current_exception(), "an entity's store");
  }
}

}  // namespace troupe::entities
