#include <google/protobuf/empty.pb.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/signal.h>
#include <troupe/rooms/client.h>
#include <troupe/state/replica.h>

#include "catalog.h"
#include "locate.h"

namespace troupe {
namespace {

using google::protobuf::Empty;
using rooms::RoomJoined;

// What the server has told one session.
struct Picture {
  std::optional<RoomJoined> room;
  Status left;
  std::string ticket;
  Status ticket_ended{Code::kFailedPrecondition, "this client has not queued"};
  rooms::Party party;
  Signal<> changed;
};

struct WasSetUp {};

// For a request whose outcome comes in messages that only SetUp's handlers take.
template <class Response>
FlowTask<Response> Ask(Session server, auto request) {
  if (const kernel::Located found(server.Target()); found && found.Home().objects.Find<WasSetUp>() == nullptr) {
    throw FlowMisuse("call RoomClient::SetUp on the client's Scene before connecting");
  }
  co_return co_await server.Call<Response>(request);
}

template <class M, class Update>
void Follow(Scene& scene, Update update) {
  scene.On([update](Session server, const M& message) {
    Picture& picture = server.Data<Picture>();
    update(server, picture, message);
    picture.changed.Emit();
  });
}

// Throws RpcError if the session ends first.
FlowTask<> Until(Session server, bool (*holds)(const Picture&)) {
  while (!holds(server.Data<Picture>())) {
    try {
      if ((co_await Race(server.Data<Picture>().changed.Next(), server.Closed())).index() == 1) break;
    } catch (const SignalClosed&) {
      break;
    }
  }
  if (!holds(server.Data<Picture>())) throw Session::Gone();
}

FlowTask<> UntilOut(Session server) {
  return Until(server, [](const Picture& picture) { return !picture.room; });
}

FlowTask<> UntilSynced(Session server) { co_await Race(RoomClient(server).State().Synced(), UntilOut(server)); }

FlowTask<RoomJoined> Enter(Session server, FlowTask<RoomJoined> call) {
  RoomJoined joined = co_await std::move(call);
  co_await UntilSynced(server);
  co_return joined;
}

FlowTask<> Await(FlowTask<Empty> call) { co_await std::move(call); }

template <class Request>
Request Filled(const JoinOptions& options) {
  Request request;
  request.set_options(options.options);
  if constexpr (requires { request.filters(); }) {
    for (const auto& [name, value] : options.filters) (*request.mutable_filters())[name] = value;
  }
  return request;
}

FlowTask<RoomJoined> CreateRoom(Session server, const std::string& type, const JoinOptions& options, bool is_private) {
  auto request = Filled<rooms::CreateRoom>(options);
  request.set_type(type);
  request.set_is_private(is_private);
  return Enter(server, Ask<RoomJoined>(server, request));
}

}  // namespace

void RoomClient::SetUp(Scene& scene) {
  scene.Emplace<WasSetUp>();
  ReceiveState(scene);
  Follow<RoomJoined>(scene, [](Session server, Picture& picture, const RoomJoined& joined) {
    picture.room = joined;
    RoomClient(server).State().Forget();
  });
  Follow<rooms::RoomLeft>(scene, [](Session server, Picture& picture, const rooms::RoomLeft& left) {
    if (!std::exchange(picture.room, std::nullopt)) return;
    picture.left = {left.code(), left.message()};
    RoomClient(server).State().Forget();
  });
  Follow<rooms::QueueTicket>(scene,
                             [](Session, Picture& picture, const auto& ticket) { picture.ticket = ticket.id(); });
  Follow<rooms::TicketEnded>(scene, [](Session, Picture& picture, const rooms::TicketEnded& ended) {
    picture.ticket.clear();
    picture.ticket_ended = {ended.code(), ended.message()};
  });
  Follow<rooms::Party>(scene, [](Session, Picture& picture, const rooms::Party& party) { picture.party = party; });
}

FlowTask<RoomJoined> RoomClient::JoinOrCreate(const std::string& type, const JoinOptions& options) const {
  auto request = Filled<rooms::JoinOrCreate>(options);
  request.set_type(type);
  return Enter(server_, Ask<RoomJoined>(server_, request));
}

FlowTask<RoomJoined> RoomClient::Create(const std::string& type, const JoinOptions& options) const {
  return CreateRoom(server_, type, options, false);
}

FlowTask<RoomJoined> RoomClient::CreatePrivate(const std::string& type, const JoinOptions& options) const {
  return CreateRoom(server_, type, options, true);
}

FlowTask<RoomJoined> RoomClient::Join(const std::string& id, const JoinOptions& options) const {
  auto request = Filled<rooms::JoinRoom>(options);
  request.set_id(id);
  return Enter(server_, Ask<RoomJoined>(server_, request));
}

FlowTask<RoomJoined> RoomClient::JoinByCode(const std::string& code, const JoinOptions& options) const {
  auto request = Filled<rooms::JoinByCode>(options);
  request.set_code(code);
  return Enter(server_, Ask<RoomJoined>(server_, request));
}

FlowTask<std::optional<RoomJoined>> RoomClient::Rejoin() const {
  return [](Session server) -> FlowTask<std::optional<RoomJoined>> {
    RoomJoined joined = co_await Ask<RoomJoined>(server, rooms::AskRoom());
    if (!joined.has_room()) co_return std::nullopt;
    co_await UntilSynced(server);
    co_return joined;
  }(server_);
}

FlowTask<> RoomClient::Leave() const { return Await(server_.Call<Empty>(rooms::LeaveRoom())); }

FlowTask<rooms::RoomList> RoomClient::List(const std::string& type, const Properties& filters, uint64_t after) const {
  rooms::ListRooms request;
  request.set_type(type);
  request.set_after(after);
  for (const auto& [name, value] : filters) (*request.mutable_filters())[name] = value;
  return server_.Call<rooms::RoomList>(request);
}

Replica RoomClient::State() const { return Replica::Of(server_, rooms::kRoute); }

std::optional<RoomJoined> RoomClient::Current() const {
  const auto* picture = server_.FindData<Picture>();
  return picture != nullptr ? picture->room : std::nullopt;
}

FlowTask<Status> RoomClient::Left() const {
  return [](Session server) -> FlowTask<Status> {
    co_await UntilOut(server);
    co_return server.Data<Picture>().left;
  }(server_);
}

FlowTask<std::string> RoomClient::Enqueue(const std::string& queue, const JoinOptions& options) const {
  auto request = Filled<rooms::Enqueue>(options);
  request.set_queue(queue);
  return [](FlowTask<rooms::QueueTicket> call) -> FlowTask<std::string> {
    co_return (co_await std::move(call)).id();
  }(Ask<rooms::QueueTicket>(server_, request));
}

FlowTask<> RoomClient::Cancel(const std::string& ticket) const {
  rooms::CancelTicket request;
  request.set_id(ticket);
  return Await(server_.Call<Empty>(request));
}

std::string RoomClient::CurrentTicket() const {
  const auto* picture = server_.FindData<Picture>();
  return picture != nullptr ? picture->ticket : std::string();
}

FlowTask<RoomJoined> RoomClient::Matched() const {
  return [](Session server) -> FlowTask<RoomJoined> {
    co_await Until(server, [](const Picture& picture) { return picture.ticket.empty(); });
    const Picture& picture = server.Data<Picture>();
    if (picture.ticket_ended.code != Code::kOk) throw RpcError::OfCall(picture.ticket_ended);
    if (!picture.room) throw RpcError::OfCall({Code::kRoomGone, "the match is over"});
    co_return co_await Enter(server, FromResult(RoomJoined(*picture.room)));
  }(server_);
}

FlowTask<rooms::Party> RoomClient::CreateParty() const { return Ask<rooms::Party>(server_, rooms::CreateParty()); }

FlowTask<rooms::Party> RoomClient::JoinParty(const std::string& code, const JoinOptions& options) const {
  auto request = Filled<rooms::JoinParty>(options);
  request.set_code(code);
  return Ask<rooms::Party>(server_, request);
}

FlowTask<> RoomClient::LeaveParty() const { return Await(server_.Call<Empty>(rooms::LeaveParty())); }

rooms::Party RoomClient::CurrentParty() const {
  const auto* picture = server_.FindData<Picture>();
  return picture != nullptr ? picture->party : rooms::Party();
}

}  // namespace troupe
