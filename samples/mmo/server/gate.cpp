// Logs clients in, and keeps each attached to its player.
#include "common/token.h"
#include "server/game.h"

namespace mmo {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 60s;  // Longer than a dead node keeps its lease, and so its players.

// Loads or creates the player if it lives nowhere. From then on the client's messages go straight to its zone. A login
// that replaces another is bound already.
FlowTask<> Attach(const Game& game, Scene& gate, Session session) {
  const Instant give_up = gate.Now() + kPatience;
  while (session.IsOpen() && !session.BoundTo(game.player.Name())) {
    try {
      co_return co_await game.player.Id(session.User()).Attach(session);
    } catch (const RpcError& error) {
      if (error.code() == Code::kDataLoss || gate.Now() >= give_up) {
        spdlog::warn("cannot load {}: {}", session.User(), error.what());
        session.Kick(error.code(), "your player cannot be loaded now");
      }
    }
    co_await Delay(250ms);
  }
}

}  // namespace

void SetUpGate(const Game& game, Scene& gate) {
  gate.OnAuthenticate([&game, &gate](const LoginAttempt& login) {
    return VerifyToken(game.options.secret, login.token, gate.WallNow());
  });
  ServeChat(gate);
  ServeBrowsing(game, gate);
  ServeLeaderboard(game, gate);

  gate.OnConnect([&game, &gate](Session session) { return Attach(game, gate, session); });
  // The player's node has died or stopped, or the link to it was lost.
  gate.OnUnbind([&game, &gate](const Session& session, const std::string&, const Status&) {
    session.Run([&game, &gate, session] { return Attach(game, gate, session); });
  });
}

}  // namespace mmo
