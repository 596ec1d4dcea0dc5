#pragma once

#include <troupe/rooms.pb.h>
#include <troupe/rooms/room.h>
#include <troupe/server/scene.h>
#include <troupe/state/replica.h>

#include <optional>
#include <string>

namespace troupe {

struct JoinOptions {
  Properties filters;   // Not for a join by id or code.
  std::string options;  // The game's own message, from SerializeAsString.
};

// A client's rooms, queues and party on one connection. It is a small value for the session's thread: what it knows is
// kept with the session. The room's own messages go through the Session as usual.
//
// Each request throws RpcError with a code from docs/wire.md. After a cancel the server may still have done it.
class RoomClient {
 public:
  // Adds the handlers for what the server sends. Call it once for a Client's Scene, before connecting. Without
  // it, asking for a room, a ticket or a party is FlowMisuse.
  static void SetUp(Scene& scene);

  explicit RoomClient(Session server) : server_(server) {}

  // When one of these ends, the room's state has arrived.
  FlowTask<rooms::RoomJoined> JoinOrCreate(const std::string& type, const JoinOptions& options = {}) const;
  FlowTask<rooms::RoomJoined> Create(const std::string& type, const JoinOptions& options = {}) const;
  FlowTask<rooms::RoomJoined> CreatePrivate(const std::string& type, const JoinOptions& options = {}) const;
  FlowTask<rooms::RoomJoined> Join(const std::string& id, const JoinOptions& options = {}) const;
  FlowTask<rooms::RoomJoined> JoinByCode(const std::string& code, const JoinOptions& options = {}) const;
  // The seat that this login has taken over, if the user had one. Ask after connecting, before a join or a queue.
  FlowTask<std::optional<rooms::RoomJoined>> Rejoin() const;
  FlowTask<> Leave() const;
  // For the next page, pass the last one's `next`.
  FlowTask<rooms::RoomList> List(const std::string& type, const Properties& filters = {}, uint64_t after = 0) const;

  // The room that the client is in.
  std::optional<rooms::RoomJoined> Current() const;
  // Its copy of the room's state. The same Replica, and its callbacks, serve one room after another.
  Replica State() const;
  // Waits until it is in none, and gives the latest reason. Throws RpcError if the session ends first.
  FlowTask<Status> Left() const;

  // Gives the ticket's id at once.
  FlowTask<std::string> Enqueue(const std::string& queue, const JoinOptions& options = {}) const;
  FlowTask<> Cancel(const std::string& ticket) const;
  // The id of the ticket that holds this client, which may be its party leader's, or empty.
  std::string CurrentTicket() const;
  // Waits until it has no ticket. Gives the room if the latest one was matched, and otherwise throws why it ended.
  FlowTask<rooms::RoomJoined> Matched() const;

  FlowTask<rooms::Party> CreateParty() const;
  FlowTask<rooms::Party> JoinParty(const std::string& code, const JoinOptions& options = {}) const;
  FlowTask<> LeaveParty() const;
  // Its code is empty if the client has none.
  rooms::Party CurrentParty() const;

 private:
  Session server_;
};

}  // namespace troupe
