// Bytes from a client, given to a whole simulated server with a gate, a guest and calls pending on that client. The
// server must log no error, go on serving others, and stop cleanly.
#include <troupe/server.h>
#include <troupe/testing/sim_client.h>

#include "fixture.pb.h"
#include "fuzz.h"
#include "support/raw_peer.h"

namespace troupe::fuzz {
namespace {

using namespace fixture;
using namespace std::chrono_literals;

template <class M>
std::string Typed(FrameKind kind, uint32_t call = 0, uint32_t parent = 0) {
  M message;
  message.set_n(1);
  return OutFrame({kind, TypeIdOf<M>(), call, parent}, message).ToString();
}

FlowTask<> AskBack(Session session) { static_cast<void>(co_await session.TryCall<Answer>(Ask{}, {.timeout = 100ms})); }

void SetUpGate(Scene& gate) {
  gate.OnAuthenticate([](const LoginAttempt& login) { return login.token; });
  gate.On([](Session, const Echo&) { return EchoReply{}; });
  gate.On([](Session session, const Note&) { return AskBack(session); }, kCancelWithCaller);
  gate.On([&gate](Session session, const OpenLatch& open) {
    return open.n() == 0 ? session.Unbind("zone") : session.Bind("zone", {gate.Find("zone")});
  });
}

void SetUpZone(Scene& zone) {
  zone.On([](Session guest, const Buy&) { return AskBack(guest); }, kCancelWithCaller);
  zone.On([&zone](Session guest, const Move& move) {
    move.n() == 0 ? guest.Release() : void(guest.Rebind({zone.Self()}));
  });
}

}  // namespace

std::vector<std::string> Seeds() {
  using enum FrameKind;
  wire::Hello resumable;
  resumable.set_version(kWireVersion);
  resumable.set_token("ada");
  resumable.set_resumable(true);
  const std::string plain = Piece(test::RawPeer::Hello());
  constexpr uint32_t kGuestsFirstCall = 0x80100001;
  return {
      plain + Piece(Typed<Note>(kRequest, 1)) + Piece(Typed<Echo>(kNestedRequest, 2, 1) + Typed<Answer>(kResponse, 1)),
      plain + Piece(Typed<OpenLatch>(kRequest, 1)) + Piece(Typed<Buy>(kRequest, 2) + Typed<Move>(kMessage)) +
          Piece(Typed<Move>(kNestedRequest, 3, kGuestsFirstCall) + Typed<Answer>(kResponse, kGuestsFirstCall)),
      Piece(OutFrame({kHello}, resumable).ToString()) + Piece(Typed<Note>(kRequest, 1)) +
          Piece(OutFrame({.kind = kCancel, .call = 1}).ToString() + OutFrame({kPing}, "12345678").ToString()) +
          Piece(OutFrame({kAck}, std::string(8, '\0')).ToString() +
                OutFrame({kTime}, std::string(8, '\0')).ToString()) +
          Piece(OutFrame({kClose}, EncodeStatus({})).ToString())};
}

void Run(std::string_view input) {
  Simulator simulator(input.size(), {}, [](const std::string& failure) { Check(false, failure); });
  Server server;
  server.AddScene("gate", SetUpGate);
  server.AddScene("zone", SetUpZone);
  server.Start(simulator);
  test::RawPeer peer(simulator);
  while (!input.empty()) {
    peer.Write(TakePiece(input));
    simulator.RunFor(5ms);
  }
  SimClient other(simulator);
  const Session session = other.Wait(Connect(server.Urls().front()));
  Check(other.Wait(session.TryCall<EchoReply>(Echo{})).ok(), "another client is served");
  Check(server.Stop() == 0, "the server stops with nothing cut off");
}

}  // namespace troupe::fuzz
