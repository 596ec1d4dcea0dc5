#include "features.h"

#include <troupe/rooms.h>
#include <troupe/state.h>

#include <chrono>
#include <memory>

#include "peer.pb.h"

using namespace troupe;

namespace peer {
namespace {

using Things = std::unique_ptr<Collection>;

void Apply(Collection& things, const Edit& edit) {
  for (const ObjectKey key : edit.removed()) things.Remove<Thing>(key);
  for (const auto& [key, thing] : edit.things()) {
    (things.Find<Thing>(key) != nullptr ? things.Edit<Thing>(key) : things.Add<Thing>(key)) = thing;
  }
  things.Edit<Number>().set_value(edit.version());
  things.Flush();
}

class Table : public Room {
 public:
  void OnAdmit(const Player& player) {
    if (player.Options<Guest>().name() == "nobody") throw RpcError(1000, "nobody may not play");
  }
  void OnJoin(const Player& player) {
    const Guest& guest = State().Add<Guest>(player.Id()) = player.Options<Guest>();
    State().Add<Hand>(player.Id(), player.Only()).set_card(guest.name() + "'s ace");
  }
  void OnDrop(const Player& player) { State().Edit<Guest>(player.Id()).set_away(true); }
  void OnResume(const Player& player) { State().Edit<Guest>(player.Id()).set_away(false); }
  void OnLeave(const Player& player, const Status& /*why*/) {
    State().Remove<Guest>(player.Id());
    State().Remove<Hand>(player.Id());
  }

  Guest Award(const Player& player, const Score& score) {
    Guest& guest = State().Edit<Guest>(player.Id());
    guest.set_score(guest.score() + score.points());
    return guest;
  }
  void End(const Player& player, const Overturn& /*request*/) {
    State().Edit<Guest>(player.Id()).set_score(99);
    Close(1001, "overturned");
  }
};

}  // namespace

void AddState(Scene& gate) {
  gate.On([](Session session, const View& view) {
    auto& things = session.Data<Things>();
    if (!view.on()) return things.reset();
    things = std::make_unique<Collection>("things");
    things->Add<Number>();
    things->AddViewer(session);
    session.Run([session]() -> FlowTask<> {
      while (const Things& current = session.Data<Things>()) {
        current->Flush();
        co_await NextFrame();
      }
    });
  });
  gate.On([](Session session, const Edit& edit) {
    if (const Things& things = session.Data<Things>()) Apply(*things, edit);
  });
}

SceneSetup AddRooms(Server& server) {
  Rooms& rooms = EnableRooms(server);
  rooms.Define<Table>("table", {.seats = 2, .filters = {{"mode", {"a", "b"}}}}).On(&Table::Award).On(&Table::End);
  rooms.AddQueue("duel", {.room_type = "table", .interval = std::chrono::milliseconds(20)});
  rooms.AddQueue("pairs", {.room_type = "table",
                           .rule = RatingRule{.teams = 1, .team_size = 2},
                           .largest_party = 2,
                           .interval = std::chrono::milliseconds(20)});
  return [&rooms](Scene& gate) { rooms.Serve(gate); };
}

}  // namespace peer
