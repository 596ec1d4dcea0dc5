#include <troupe/client.h>

#include <iostream>

#include "game.pb.h"

using namespace troupe;

FlowTask<> Play(std::string url) {
  const Session session = co_await Connect(url);
  game::Greet greet;
  greet.set_name("Ada");
  const auto greeting = co_await session.Call<game::Greeting>(greet);
  std::cout << greeting.text() << '\n';
}

int main(int argc, char** argv) {
  Client client;
  client.On([](Session, const game::Greeting& news) { std::cout << "Overheard: " << news.text() << '\n'; });
  client.On([](Session, const game::AskDevice&) {
    game::Device device;
    device.set_model("a terminal");
    return device;
  });
  try {
    client.Wait(Play, argc > 1 ? argv[1] : "tcp://127.0.0.1:7777");
  } catch (const RpcError& error) {
    std::cerr << CodeName(error.code()) << ": " << error.message() << '\n';
    return 1;
  }
}
