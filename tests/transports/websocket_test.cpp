#include <troupe/proto/frame.h>

#include <random>

#include "raw_socket.h"

namespace troupe {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

enum Opcode : uint8_t { kContinue = 0, kText = 1, kBinary = 2, kClose = 8, kPing = 9, kPong = 10, kFinal = 0x80 };

const std::string kHello = OutFrame({FrameKind::kHello}, "\x08\x01").ToString();

std::string Upgrade(const std::string& headers) {
  return "GET /any/path?x=1 HTTP/1.1\r\nHost: game.example\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
         "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n" +
         headers + "\r\n";
}

// A client's WebSocket frame of under 126 bytes.
std::string Masked(unsigned first, std::string payload) {
  const std::string key = "mask";
  for (size_t i = 0; i < payload.size(); ++i) payload[i] ^= key[i % 4];
  return std::string{static_cast<char>(first), static_cast<char>(0x80 | payload.size())} + key + payload;
}

struct Message {
  unsigned opcode;
  std::string payload;
};

class RawWebSocket : public RawSocket {
 public:
  using RawSocket::RawSocket;

  // The response's header.
  std::string Request(const std::string& request) const {
    Send(request);
    std::string header;
    for (std::string next = " "; !next.empty() && !header.ends_with("\r\n\r\n"); header += next) next = Receive(1);
    return header;
  }

  Message Next() const {
    const std::string head = Receive(2);
    size_t size = static_cast<uint8_t>(head.at(1));
    if (size >= 126) {
      for (const uint8_t byte : Receive(std::exchange(size, 0) == 126 ? 2 : 8)) size = size << 8U | byte;
    }
    Message message{head[0] & 0x0FU, Receive(size)};
    if ((head[0] & kFinal) == 0) message.payload += Next().payload;
    return message;
  }

  void Greet() const {
    ASSERT_THAT(Request(Upgrade("")), StartsWith("HTTP/1.1 101"));
    Send(Masked(kFinal | kBinary, kHello));
    ASSERT_EQ(FrameHead(Next().payload.data()).kind, FrameKind::kWelcome);
  }

  int CloseCode() const {
    const Message message = Next();
    EXPECT_EQ(message.opcode, kClose);
    return static_cast<uint8_t>(message.payload.at(0)) << 8U | static_cast<uint8_t>(message.payload.at(1));
  }
};

class WebSocket : public TransportTest {
 protected:
  static int StatusFor(const std::string& url, const std::string& request) {
    return std::stoi(RawWebSocket(url).Request(request).substr(9));
  }
  static int StatusFrom(const std::string& url, const std::string& origin, const std::string& more = "") {
    return StatusFor(url, Upgrade("Origin: " + origin + "\r\n" + more));
  }
};

TEST_F(WebSocket, BytesMayArriveOneAtATimeAndInFragmentsWithAPingBetween) {
  const RawWebSocket socket(Serve({"ws"}));
  const std::string bytes = Upgrade("") + Masked(kBinary, kHello.substr(0, 3)) + Masked(kFinal | kPing, "there?") +
                            Masked(kFinal | kContinue, kHello.substr(3));
  for (const char byte : bytes) socket.Send({&byte, 1});
  ASSERT_THAT(socket.Request(""), StartsWith("HTTP/1.1 101"));
  const Message pong = socket.Next();
  EXPECT_EQ(pong.opcode, kPong);
  EXPECT_EQ(pong.payload, "there?");
  EXPECT_EQ(FrameHead(socket.Next().payload.data()).kind, FrameKind::kWelcome);
}

TEST_F(WebSocket, HundredsOfMessagesMayArriveWithTheHandshake) {
  const RawWebSocket socket(Serve({"ws"}));
  std::string bytes = Upgrade("") + Masked(kFinal | kBinary, kHello) + Masked(kFinal | kBinary, "");
  for (uint32_t i = 0; i < 900; ++i) {
    bytes += Masked(kFinal | kBinary, OutFrame({.type = TypeIdOf<transports::Item>()}, MakeItem(i, 9)).ToString());
  }
  socket.Send(bytes + Masked(kFinal | kClose, "\x03\xE8"));
  const Departure departure = FirstDeparture();
  EXPECT_EQ(departure.why.code, Code::kOk);
  EXPECT_EQ(departure.items.count, 900);
  EXPECT_TRUE(departure.items.in_order);
}

TEST_F(WebSocket, EachMessageHoldsWholeFramesAndTheCloseFrameComesBeforeCode1000) {
  const std::string url = Serve({"ws"});
  for (const uint32_t padding : {1000, 200'000}) {
    const RawWebSocket socket(url);
    socket.Greet();
    transports::Flood flood;
    flood.set_count(4'000'000 / padding);
    flood.set_padding(padding);
    flood.set_kick_code(1234);
    socket.Send(Masked(kFinal | kBinary, OutFrame({.type = TypeIdOf<transports::Flood>()}, flood).ToString()));
    uint32_t items = 0;
    for (FrameKind last{}; last != FrameKind::kClose;) {
      const Message message = socket.Next();
      ASSERT_EQ(message.opcode, kBinary);
      size_t at = 0;
      for (; at + kFrameHeadBytes <= message.payload.size(); at += FrameHead(&message.payload[at]).Total()) {
        last = FrameHead(&message.payload[at]).kind;
        items += last == FrameKind::kMessage ? 1 : 0;
      }
      ASSERT_EQ(at, message.payload.size());
    }
    EXPECT_EQ(items, flood.count());
    EXPECT_EQ(socket.CloseCode(), 1000);
  }
}

TEST_F(WebSocket, EachKindOfBadMessageHasItsCloseCode) {
  const std::string url = Serve({"ws"});
  const auto code_for = [&](const std::string& bytes) {
    const RawWebSocket socket(url);
    socket.Greet();
    socket.Send(bytes);
    const int code = socket.CloseCode();
    EXPECT_EQ(socket.ReceiveToEnd(), "");
    return code;
  };
  EXPECT_EQ(code_for(Masked(kFinal | kText, "{}")), 1003);
  EXPECT_EQ(code_for(Masked(kText, "{")), 1003);
  EXPECT_EQ(code_for("\x82\x01x"), 1002) << "not masked";
  EXPECT_EQ(code_for("\x82\xFF\0\0\0\0\x01\0\0\x04mask"s), 1009) << "one byte more than the largest frame";
  EXPECT_EQ(code_for(Masked(kFinal | kClose, "\x03\xE9")), 1001) << "the client's own code comes back";
}

TEST_F(WebSocket, PongsDoNotPileUpForAClientThatNeverReads) {
  const RawWebSocket socket(Serve({"ws"}));
  socket.Greet();
  std::string pings;
  while (pings.size() < size_t{1} << 20) pings += Masked(kFinal | kPing, std::string(125, 'p'));
  int megabytes = 0;
  while (megabytes < 64 && socket.Send(pings)) ++megabytes;
  EXPECT_LT(megabytes, 64);
}

TEST_F(WebSocket, RequestsBeforeAFinAreAnswered) {
  const RawWebSocket socket(Serve({"ws"}));
  socket.Greet();
  const OutFrame request({FrameKind::kRequest, TypeIdOf<transports::Blob>(), 1});
  socket.Send(Masked(kFinal | kBinary, request.ToString()));
  shutdown(socket.Descriptor(), SHUT_WR);
  EXPECT_EQ(FrameHead(socket.Next().payload.data()).kind, FrameKind::kResponse);
}

TEST_F(WebSocket, ADamagedOrCutConversationEndsOnlyItsOwnConnection) {
  config.proxy = {.trusted = {"127.0.0.1"}, .protocol = true, .header = "forwarded"};
  const std::string url = Serve({"ws"});
  const Session bystander = TheClient().Wait(Connect(url, {.source = "127.0.0.2"}));
  const std::string whole = "PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\n" + Upgrade("Forwarded: for=\"[::2]:1\";by=_a\r\n") +
                            Masked(kBinary, kHello) + Masked(kFinal | kPing, "p") + Masked(kFinal | kContinue, "") +
                            Masked(kFinal | kClose, "\x03\xE8 bye");
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(std::mt19937(at)());
    for (const std::string& bytes : {damaged, whole.substr(0, at)}) {
      const RawSocket socket(url);
      socket.Send(bytes);
      shutdown(socket.Descriptor(), SHUT_WR);
      ASSERT_NO_THROW(socket.ReceiveToEnd()) << at;
    }
  }
  EXPECT_TRUE(Echoes(bystander, 1));
}

TEST_F(WebSocket, ARequestThatIsNoHandshakeGetsAnHttpError) {
  const std::string url = Serve({"ws"});
  EXPECT_EQ(StatusFor(url, "GET / HTTP/1.1\r\nHost: game.example\r\n\r\n"), 426);
  std::string old = Upgrade("");
  EXPECT_EQ(StatusFor(url, old.replace(old.find("13"), 2, "8")), 426);
  EXPECT_EQ(StatusFor(url, "\x01\x02 nonsense\r\n\r\n"), 400);
  EXPECT_EQ(StatusFor(url, "GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"), 400);
  EXPECT_EQ(StatusFor(url, Upgrade("Cookie: " + std::string(15'000, 'c') + "\r\n")), 101);
  EXPECT_EQ(StatusFor(url, Upgrade("Cookie: " + std::string(17'000, 'c') + "\r\n")), 431);
  EXPECT_EQ(StatusFor(url, "GET /" + std::string(17'000, 'p')), 431);
}

TEST_F(WebSocket, AListenerOnLoopbackAdmitsOnlyLocalPages) {
  const std::string url = Serve({"ws"});
  for (const char* local : {"http://localhost:5173", "https://game.localhost", "http://127.0.0.1", "http://[::1]:80"}) {
    EXPECT_EQ(StatusFrom(url, local), 101) << local;
  }
  for (const char* foreign : {"https://game.example", "http://localhost.example", "http://127.0.0.1.example", "null"}) {
    EXPECT_EQ(StatusFrom(url, foreign), 403) << foreign;
  }
  EXPECT_EQ(StatusFrom(url, "https://game.example", "X-Forwarded-For: 203.0.113.7\r\n"), 403);
}

TEST_F(WebSocket, ThroughATrustedProxyItAdmitsAnyPage) {
  config.proxy.trusted = {"127.0.0.1"};
  const std::string url = Serve({"ws"});
  EXPECT_EQ(StatusFrom(url, "https://game.example", "X-Forwarded-For: 203.0.113.7\r\n"), 101);
  EXPECT_EQ(StatusFrom(url, "https://game.example"), 403) << "a browser on the proxy's machine";
}

TEST_F(WebSocket, APublicListenerAdmitsAnyPage) {
  EXPECT_EQ(StatusFrom(Serve({"ws"}, "0.0.0.0"), "https://game.example"), 101);
}

TEST_F(WebSocket, AListOfOriginsAdmitsThoseAndProgramsThatSendNone) {
  config.websocket.origins = {"https://Game.example"};
  const std::string url = Serve({"ws"});
  EXPECT_EQ(StatusFrom(url, "https://game.example"), 101);
  EXPECT_EQ(StatusFrom(url, "https://game.example:444"), 403);
  EXPECT_EQ(StatusFrom(url, "http://localhost"), 403);
  EXPECT_EQ(StatusFor(url, Upgrade("")), 101);
  config.websocket.origins = {"*"};
  EXPECT_EQ(StatusFrom(Serve({"ws"}), "null"), 101);
}

TEST_F(WebSocket, AnOriginThatCouldNeverMatchStopsTheStart) {
  for (const char* bad : {"game.example", "https://game.example/", "https://*.example"}) {
    config.websocket.origins = {bad};
    EXPECT_THAT([&] { Serve({"ws"}); }, testing::ThrowsMessage<StartupError>(HasSubstr("websocket.origins"))) << bad;
  }
}

TEST_F(WebSocket, ConnectNamesTheHttpStatusThatRefusedIt) {
  const RawSocket listener;
  const uint16_t port = listener.Listen();
  auto request = std::async(std::launch::async, [&] {
    const RawWebSocket socket(accept(listener.Descriptor(), nullptr, nullptr));
    std::string header = socket.Request("");
    socket.Send("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n");
    return header;
  });
  EXPECT_THAT(Refusal(fmt::format("ws://127.0.0.1:{}/eu/play?v=2", port)).message, HasSubstr("HTTP 502"));
  EXPECT_THAT(request.get(), StartsWith(fmt::format("GET /eu/play?v=2 HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n", port)));
}

}  // namespace
}  // namespace troupe
