#include "wire_client.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "loopback.h"

namespace troupe::test {
namespace {

constexpr int kPatienceMs = 20'000;

bool Ready(int descriptor, int16_t events, int patience_ms) {
  pollfd wanted{descriptor, events, 0};
  int count = 0;
  do {
    count = poll(&wanted, 1, patience_ms);
  } while (count < 0 && errno == EINTR);
  return count > 0;
}

std::string Varint(size_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += static_cast<char>((value % 128) + 128);
  return bytes + static_cast<char>(value);
}

uint32_t TakeVarint(std::string_view& bytes) {
  uint32_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.at(0));
    bytes.remove_prefix(1);
    value |= (byte & 127U) << shift;
    if (byte < 128) return value;
  }
}

uint32_t TakeU32(std::string_view& bytes) {
  uint32_t value = 0;
  for (unsigned i = 0; i < 4; ++i) value |= uint32_t{static_cast<uint8_t>(bytes.at(i))} << (8 * i);
  bytes.remove_prefix(4);
  return value;
}

WireFrame Decode(int kind, std::string_view rest) {
  WireFrame frame{kind};
  if ((kind >= kMessage && kind <= kResponse) || kind == kNested) frame.type = TakeU32(rest);
  if ((kind >= kRequest && kind <= kCancel) || kind == kNested) frame.call = TakeU32(rest);
  if (kind == kNested) TakeU32(rest);
  frame.body = rest;
  while ((kind == kError || kind == kClose) && !rest.empty()) {
    const uint32_t tag = TakeVarint(rest);
    const uint32_t value = TakeVarint(rest);
    if (tag == 8) frame.code = value;
    if (tag == 18) frame.text = rest.substr(0, value);
    if (tag % 8 == 2) rest = rest.substr(value);
  }
  return frame;
}

}  // namespace

uint32_t Fnv1a(std::string_view name) {
  uint32_t hash = 0x811c9dc5;
  for (const unsigned char byte : name) hash = (hash ^ byte) * 0x01000193;
  return hash;
}

std::string U32(uint32_t value) {
  std::string bytes;
  for (unsigned i = 0; i < 4; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string Head(int kind, size_t size) { return U32((static_cast<uint32_t>(kind) << 24U) + size); }
std::string Framed(int kind, std::string_view rest) { return Head(kind, rest.size()).append(rest); }

std::string StatusBody(uint32_t code, std::string_view message) {
  return ("\x08" + Varint(code) + "\x12" + Varint(message.size())).append(message);
}

// Hello has the same two fields as Status.
std::string HelloFrame(uint32_t version, std::string_view token) { return Framed(kHello, StatusBody(version, token)); }

void WireFrame::Expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  throw std::runtime_error("wanted " + std::string(wanted) + ", got kind " + std::to_string(kind) + " for call " +
                           std::to_string(call) + " with code " + std::to_string(code) + " " + text);
}

WireClient::WireClient(const std::string& url, int receive_buffer)
    : WireClient(loopback::Connect(url, receive_buffer)) {}

WireClient::WireClient(int descriptor) : descriptor_(descriptor) {
  loopback::Tune(descriptor_, std::chrono::seconds(kPatienceMs / 1000));
}

WireClient::WireClient(WireClient&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      buffer_(std::move(other.buffer_)),
      read_(other.read_),
      last_call_(other.last_call_) {}

WireClient WireClient::Join(const std::string& url, int receive_buffer) {
  WireClient client(url, receive_buffer);
  client.Send(HelloFrame());
  client.Read(kWelcome);
  return client;
}

bool WireClient::Send(std::string_view bytes) const { return SendWhileTaken(bytes, kPatienceMs) == bytes.size(); }

size_t WireClient::SendWhileTaken(std::string_view bytes, int patience_ms) const {
  size_t sent = 0;
  while (sent < bytes.size()) {
    const ssize_t count = send(descriptor_, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno != EAGAIN || !Ready(descriptor_, POLLOUT, patience_ms))) break;
    if (count > 0) sent += count;
  }
  return sent;
}

bool WireClient::Fill(size_t size) {
  std::array<char, 65536> chunk;
  while (buffer_.size() - read_ < size) {
    buffer_.erase(0, std::exchange(read_, 0));
    if (!Ready(descriptor_, POLLIN, kPatienceMs)) throw std::runtime_error("the peer sent nothing in time");
    const ssize_t count = recv(descriptor_, chunk.data(), chunk.size(), 0);
    if (count <= 0) return false;
    buffer_.append(chunk.data(), count);
  }
  return true;
}

std::optional<WireFrame> WireClient::Next() {
  if (!Fill(4)) return std::nullopt;
  std::string_view bytes = std::string_view(buffer_).substr(read_);
  const uint32_t head = TakeU32(bytes);
  const size_t size = head & 0xffffffU;
  if (!Fill(4 + size)) return std::nullopt;
  read_ += 4 + size;
  return Decode(static_cast<int>(head >> 24U), std::string_view(buffer_).substr(read_ - size, size));
}

WireFrame WireClient::NextButPing() {
  while (auto frame = Next()) {
    if (frame->kind != kPing) return std::move(*frame);
  }
  throw std::runtime_error("the stream ended");
}

WireFrame WireClient::Read(int kind) {
  WireFrame frame = kind == kPing ? Next().value() : NextButPing();
  frame.Expect(frame.kind == kind, "kind " + std::to_string(kind));
  return frame;
}

WireFrame WireClient::ReadAnswer() {
  WireFrame frame = NextButPing();
  frame.Expect(frame.kind == kResponse || frame.kind == kError, "an answer");
  return frame;
}

WireFrame WireClient::ReadToClose() {
  WireFrame frame = NextButPing();
  while (frame.kind != kClose) frame = NextButPing();
  if (const auto more = Next()) more->Expect(false, "nothing after Close");
  return frame;
}

void WireClient::ShutdownWrite() const { shutdown(descriptor_, SHUT_WR); }

void WireClient::Reset() {
  const linger at_once{1, 0};
  setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  Close();
}

void WireClient::Close() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

WireListener::WireListener(bool listening) : descriptor_(loopback::Open()) {
  listening ? loopback::Listen(descriptor_) : loopback::Bind(descriptor_);
}

WireListener::~WireListener() { close(descriptor_); }

std::string WireListener::Url() const { return "tcp://127.0.0.1:" + std::to_string(loopback::PortOf(descriptor_)); }

WireClient WireListener::Accept() const {
  if (!Ready(descriptor_, POLLIN, kPatienceMs)) throw std::runtime_error("nobody connected in time");
  return WireClient(loopback::Checked(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

}  // namespace troupe::test
