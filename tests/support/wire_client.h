// The wire format on a blocking socket, written from docs/wire.md. It shares no code with the product.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::test {

// NOLINTNEXTLINE(performance-enum-size)
enum Kind : int { kHello = 1, kWelcome, kMessage, kRequest, kResponse, kError, kCancel, kPing, kPong, kClose, kNested };

uint32_t Fnv1a(std::string_view name);
std::string U32(uint32_t value);
std::string Head(int kind, size_t size);
std::string Framed(int kind, std::string_view rest = {});
std::string HelloFrame(uint32_t version = 1, std::string_view token = {});
std::string StatusBody(uint32_t code, std::string_view message = {});

template <class M>
std::string Typed(int kind, const std::string& numbers, const M& body) {
  return Framed(kind, U32(Fnv1a(body.GetTypeName())) + numbers + body.SerializeAsString());
}
std::string MessageFrame(const auto& body) { return Typed(kMessage, "", body); }
std::string RequestFrame(uint32_t call, const auto& body) { return Typed(kRequest, U32(call), body); }
std::string ResponseFrame(uint32_t call, const auto& body) { return Typed(kResponse, U32(call), body); }
std::string NestedFrame(uint32_t call, uint32_t parent, const auto& body) {
  return Typed(kNested, U32(call) + U32(parent), body);
}

// A received frame. The fields that its kind lacks are zero.
struct WireFrame {
  // Throws unless the frame holds an M.
  template <class M>
  M As() const {
    M message;
    Expect(type == Fnv1a(message.GetTypeName()) && message.ParseFromString(body), message.GetTypeName());
    return message;
  }
  void Expect(bool holds, std::string_view wanted) const;

  int kind = 0;
  uint32_t type = 0;
  uint32_t call = 0;
  uint32_t code = 0;  // Of an Error or Close, with `text`.
  std::string text;
  std::string body;
};

// One end of a loopback connection. A wait of over 20 s, or a frame of the wrong kind, throws std::runtime_error.
class WireClient {
 public:
  // `url` is tcp://127.0.0.1:PORT or tcp://[::1]:PORT. A small `receive_buffer` makes a peer's backlog grow sooner.
  explicit WireClient(const std::string& url, int receive_buffer = 0);
  explicit WireClient(int descriptor);
  WireClient(WireClient&& other) noexcept;
  ~WireClient() { Close(); }

  // Connects, sends Hello and reads Welcome.
  static WireClient Join(const std::string& url, int receive_buffer = 0);

  // False if the peer has gone.
  bool Send(std::string_view bytes) const;
  // Sends until the peer has taken nothing for `patience_ms`, and returns how much it took.
  size_t SendWhileTaken(std::string_view bytes, int patience_ms) const;

  // Empty at the end of the stream.
  std::optional<WireFrame> Next();
  // The next frame, which must be of that kind. It passes over Pings, unless a Ping is asked for.
  WireFrame Read(int kind);
  // Passes over every frame before the Close, and then requires the end of the stream.
  WireFrame ReadToClose();
  WireFrame Call(const auto& request) {
    Send(RequestFrame(++last_call_, request));
    return ReadAnswer();
  }
  // The next frame, which must be a Response or an Error.
  WireFrame ReadAnswer();

  void ShutdownWrite() const;
  void Reset();
  void Close();

 private:
  bool Fill(size_t size);
  WireFrame NextButPing();

  int descriptor_;
  std::string buffer_;
  size_t read_ = 0;
  uint32_t last_call_ = 1'000'000;
};

// A loopback port on which a test plays the server.
class WireListener {
 public:
  // If not `listening`, the port is reserved and refuses connections.
  explicit WireListener(bool listening = true);
  WireListener(const WireListener&) = delete;
  ~WireListener();

  std::string Url() const;
  WireClient Accept() const;

 private:
  int descriptor_;
};

}  // namespace troupe::test
