#include <spdlog/fmt/fmt.h>
#include <troupe/net/network.h>
#include <troupe/rooms/room.h>

#include "host.h"
#include "room_core.h"

namespace troupe {

void rooms::ParseOptions(const std::string& bytes, google::protobuf::Message& options) {
  if (!options.ParseFromString(bytes)) {
    throw RpcError(Code::kInvalidArgument, "the options are not a " + options.GetTypeName());
  }
}

bool IsShutdown(const Status& why) {
  return why.code == net::ShuttingDown().code && why.message == net::ShuttingDown().message;
}

uint32_t Player::Id() const { return seat_->id; }
const UserId& Player::User() const { return seat_->user; }
uint32_t Player::Team() const { return seat_->team; }
bool Player::IsDropped() const { return seat_->dropped; }
Session Player::session() const { return seat_->guest; }
const std::string& Player::OptionBytes() const { return seat_->options; }
kernel::TypeMap& Player::DataMap() const { return seat_->data; }

// An anonymous player gets a new guest too, when its gate binds it again or it has since logged in.
Audience Player::Only() const {
  if (!User().empty()) return Audience::Owner(User());
  return Audience::Rule([weak = std::weak_ptr(seat_)](Session viewer) {
    const auto seat = weak.lock();
    return seat && seat->guest == viewer;
  });
}

void Player::Kick(uint32_t code, std::string message) const {
  if (seat_->room != nullptr) seat_->room->Remove(*seat_, {code, std::move(message)});
}

rooms::RoomCore& Room::Core() const {
  if (core_ == nullptr) throw FlowMisuse("a room cannot be used in its constructor: do that in OnCreate");
  return *core_;
}

const std::string& Room::Id() const { return Core().id; }
const std::string& Room::JoinCode() const { return Core().code; }
Scene& Room::scene() const { return Core().host.scene; }
const std::string& Room::OptionBytes() const { return Core().options; }
const std::vector<Player>& Room::Players() const { return Core().players; }
FlowTask<> Room::AllSeated() const { return Core().AllSeated(); }
Collection& Room::State() const { return Core().state; }
const Group& Room::Listeners() const { return Core().listeners; }
const Properties& Room::properties() const { return Core().properties; }
Result<> Room::RunTask(FlowTask<> task) { return Core().Run(std::move(task)); }
void Room::Close(uint32_t code, std::string message) { Core().Close({code, std::move(message)}); }

Session Room::SessionOf(uint32_t player) const {
  if (player == 0) return {};
  for (const Player& each : Players()) {
    if (each.Id() == player) return each.session();
  }
  return {};
}

void Room::SetProperty(const std::string& name, std::string value) {
  Properties& properties = Core().properties;
  if (!rooms::IsName(name) || !rooms::IsValue(value)) {
    throw FlowMisuse("a property has a name of letters, digits, '_', '-' or '.', and one line of at most 128 bytes");
  }
  if (!properties.contains(name) && properties.size() >= rooms::kMostProperties) {
    throw FlowMisuse(fmt::format("a room can have {} properties at most", rooms::kMostProperties));
  }
  const auto [property, is_new] = properties.try_emplace(name);
  if (!is_new && property->second == value) return;
  property->second = std::move(value);
  Core().NoteChange();
}

void Room::SetLocked(bool locked) {
  if (std::exchange(Core().locked, locked) != locked) Core().NoteChange();
}

}  // namespace troupe
