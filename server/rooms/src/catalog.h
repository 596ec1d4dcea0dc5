#pragma once

#include <google/protobuf/map.h>
#include <troupe/net/counter.h>
#include <troupe/rooms/rooms.h>

#include <map>
#include <string>

namespace troupe::rooms {

inline constexpr const char* kMatchmakerName = "matchmaker";
inline constexpr const char* kHostsName = "rooms";  // The first host's, and the group's.
inline constexpr const char* kRoute = "room";       // Also the name of each room's Collection.
inline constexpr double kHostFrameRate = 120;
inline constexpr size_t kMostProperties = 16;

using PropertyMap = google::protobuf::Map<std::string, std::string>;

struct HostCounters {
  net::Counter rooms, players, ticks, late_ticks, updates, failures;
};

// What the game has defined. Nothing changes it once the Server has started, so any thread may read it.
class Catalog {
 public:
  // Each throws FlowMisuse for a bad definition.
  Type& AddType(Type type);
  static void Check(const Type& type);
  void AddQueue(std::string name, QueueOptions options);

  // Each is for what a client sent, and throws RpcError with INVALID_ARGUMENT.
  const Type& TypeNamed(const std::string& name) const;
  const QueueOptions& QueueNamed(const std::string& name) const;
  void CheckOptions(const std::string& options) const;
  static void CheckFilters(const Type& type, const PropertyMap& filters);

  RoomsConfig config;
  std::map<std::string, Type> types;
  std::map<std::string, QueueOptions> queues;
};

bool IsName(std::string_view name);
bool IsValue(const std::string& value);
// What a protobuf string can carry of it, by the rule for a Status's message.
std::string AsText(std::string text);

// One text for a type or queue with these filters, and for no other.
std::string KeyOf(std::string name, const Properties& filters);

// Letters and digits that are hard to mistake for each other, five random bits each.
std::string RandomId(Scene& scene);
std::string RandomCode(Scene& scene);
// In upper case. Throws RpcError with INVALID_ARGUMENT if it is longer than any id or code.
std::string ReadCode(std::string typed);

// The IPv4 address, or IPv6 /64, of "address:port".
std::string NetworkOf(const std::string& remote);

// How many bytes of items a message may list, so that it fits in a frame with its other fields.
size_t ListBytes(Scene& scene);

// Whether a binding ended because two nodes lost their link, and not because the client or the room went.
inline bool IsLinkLoss(const Status& why) { return why.cause == Status::Cause::kLinkLost; }

}  // namespace troupe::rooms
