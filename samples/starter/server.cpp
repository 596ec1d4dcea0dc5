#include <troupe/admin.h>
#include <troupe/server.h>

#include "game.pb.h"

using namespace troupe;

int main(int argc, char** argv) {
  Server server;
  EnableAdmin(server);  // --admin HOST:PORT serves probes, metrics and a dashboard.
  server.AddScene("gate", [](Scene& scene) {
    auto& players = scene.Emplace<Group>();  // Lives as long as the Scene.
    scene.OnConnect([&players](Session session) { players.Add(session); });

    scene.On([&players](Session session, const game::Greet& greet) -> FlowTask<game::Greeting> {
      if (greet.name().empty()) throw RpcError(1000, "say who you are");

      // The server calls the client. Other players go on meanwhile.
      const auto device = co_await session.Call<game::Device>(game::AskDevice{});
      spdlog::info("{} plays on {}", greet.name(), device.model());

      game::Greeting greeting;
      greeting.set_text(fmt::format("Hello, {}! Players online: {}", greet.name(), players.Size()));
      players.Broadcast(greeting, /*except=*/session);
      co_return greeting;
    });
  });
  return server.Main(argc, argv);  // Flags, config, logs, signals and shutdown.
}
