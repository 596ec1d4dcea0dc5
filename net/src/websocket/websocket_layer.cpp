#include "websocket_layer.h"

#include <troupe/proto/frame.h>

#include <boost/beast/http/string_body.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "memory_stream.h"
#include "system/asio_thread.h"

namespace troupe::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace websocket = boost::beast::websocket;
using boost::beast::error_code;

// Everything after the handshake. Messages are passed up as they arrive and never put together here, so the limits on
// frames and backlogs apply just as they do on TCP.
class WebSocketLayer : public Layer {
 protected:
  WebSocketLayer(AsioThread& thread, std::unique_ptr<Link> below)
      : Layer(thread, std::move(below), ThreadScratch()), stream_(thread.Io(), Down()), socket_(stream_) {
    socket_.binary(true);
    socket_.auto_fragment(false);
    // Any one frame fits, so that an oversized one is refused by a Close frame that names the limit.
    socket_.read_message_max(kFrameHeadBytes + kMostFrameBytes);
  }

  void Decode(std::string_view bytes) override { stream_.Feed(bytes); }

  void OnUpgraded() {
    Open();
    Read();
  }

  MemoryStream stream_;
  websocket::stream<MemoryStream&, false> socket_;

 private:
  static Scratch& ThreadScratch() {
    thread_local Scratch scratch;
    return scratch;
  }

  // Beast fills the buffer only in the step that completes the read, so a thread's waiting reads can share one.
  void Read() {
    thread_local std::vector<char> buffer(size_t{16} << 10);
    socket_.async_read_some(asio::buffer(buffer), [this](error_code error, size_t count) {
      if (closing_) return;
      if (error) return OnClosed(error);
      if (socket_.got_text()) return RefuseText();
      Up().Append({buffer.data(), count});
      Read();
    });
  }

  void OnClosed(error_code error) {
    if (error && error != websocket::error::closed) return Fail("WebSocket failed: " + error.message());
    EndInput();
    EndOutput();
  }

  void RefuseText() {
    Close({websocket::close_code::unknown_data, "send binary messages"});
    Fail("the peer sent a text message");
  }

  void Close(const websocket::close_reason& reason) {
    closing_ = true;
    socket_.async_close(reason, [this](error_code error) { OnClosed(error); });
  }

  void EncodeEnd() override {
    Close(websocket::close_code::normal);
    stream_.Feed({});
    if (InputEnded()) EndOutput();
  }

  // A message holds as many whole frames as fit in a portion, or one larger frame, which goes in fragments.
  size_t Encode(std::string_view bytes) override {
    if (message_left_ == 0) message_left_ = MessageSize(bytes);
    const size_t size = std::min({message_left_, bytes.size(), kPortionBytes});
    message_left_ -= size;
    error_code error;
    socket_.write_some(message_left_ == 0, asio::buffer(&bytes.front(), size), error);
    if (error) Fail("WebSocket failed: " + error.message());
    return size;
  }

  static size_t MessageSize(std::string_view frames) {
    if (frames.size() <= kPortionBytes) return frames.size();
    size_t size = FrameHead(frames.data()).Total();
    while (size < kPortionBytes && size + FrameHead(&frames[size]).Total() <= kPortionBytes) {
      size += FrameHead(&frames[size]).Total();
    }
    return size;
  }

  size_t message_left_ = 0;
  bool closing_ = false;
};

class WebSocketServer final : public WebSocketLayer {
 public:
  WebSocketServer(AsioThread& thread, std::unique_ptr<Link> below, std::shared_ptr<const WebSocketRules> rules)
      : WebSocketLayer(thread, std::move(below)),
        upgrade_(std::make_unique<Upgrade>(std::move(rules))),
        proxied_(Layer::IsProxied() || upgrade_->rules->proxies.Trusts(Layer::RemotePeer())) {}

  Peer RemotePeer() const override { return client_ ? *client_ : Layer::RemotePeer(); }
  bool IsProxied() const override { return proxied_; }

 private:
  static constexpr size_t kMostHeaderBytes = size_t{16} << 10;
  using Request = http::request<http::empty_body>;

  struct Upgrade {
    explicit Upgrade(std::shared_ptr<const WebSocketRules> rules) : rules(std::move(rules)) {
      parser.header_limit(kMostHeaderBytes);
    }

    std::shared_ptr<const WebSocketRules> rules;
    http::request_parser<http::empty_body> parser;
    Bytes unparsed;
    size_t parsed = 0;  // Beast's limit does not count what it has already taken.
  };

  void Decode(std::string_view bytes) override {
    if (!upgrade_) return WebSocketLayer::Decode(bytes);
    Bytes& unparsed = upgrade_->unparsed;
    unparsed.Append(bytes);
    error_code error;
    const size_t used = upgrade_->parser.put(asio::buffer(unparsed.Data(), unparsed.Size()), error);
    unparsed.Consume(used);
    upgrade_->parsed += used;
    const bool partial = error == http::error::need_more;
    if (error == http::error::header_limit || upgrade_->parsed + (partial ? unparsed.Size() : 0) > kMostHeaderBytes) {
      return Refuse(http::status::request_header_fields_too_large, "the request's header is too large");
    }
    if (partial) return;
    if (error) return Refuse(http::status::bad_request, "this port speaks WebSocket");
    const auto upgrade = std::move(upgrade_);
    Answer(upgrade->parser.get(), *upgrade->rules);
    if (IsOpen()) WebSocketLayer::Decode(upgrade->unparsed.View());
  }

  void Answer(const Request& request, const WebSocketRules& rules) {
    if (!websocket::is_upgrade(request)) return Refuse(http::status::upgrade_required, "this port speaks WebSocket");
    std::string hops;
    for (auto [field, end] = request.equal_range(rules.address_header); field != end; ++field) {
      hops.append(hops.empty() ? "" : ",").append(field->value());
    }
    client_ = rules.proxies.Client(Layer::RemotePeer(), hops);
    // A page cannot add a header to its handshake, so it cannot pass for a proxy on the same machine.
    const bool forwarded = Layer::IsProxied() || (proxied_ && !hops.empty());
    const auto origin = request.find(http::field::origin);
    if (origin != request.end() && !rules.origins.Admits(origin->value(), forwarded)) {
      return Refuse(http::status::forbidden, "this origin is not in websocket.origins");
    }
    socket_.set_option(websocket::stream_base::decorator(
        [](websocket::response_type& response) { response.set(http::field::server, "Troupe"); }));
    error_code error;
    socket_.accept(request, error);
    error ? Fail("the WebSocket handshake failed: " + error.message()) : OnUpgraded();
  }

  void Refuse(http::status status, const std::string& why) {
    websocket::response_type response(status, 11, why + "\n");
    response.set(http::field::content_type, "text/plain");
    if (status == http::status::upgrade_required) response.set(http::field::upgrade, "websocket");
    response.keep_alive(false);
    response.prepare_payload();
    error_code never;
    http::write(stream_, response, never);
    Fail(why);
  }

  std::unique_ptr<Upgrade> upgrade_;
  std::optional<Peer> client_;
  bool proxied_;
};

class WebSocketClient final : public WebSocketLayer {
 public:
  WebSocketClient(AsioThread& thread, std::unique_ptr<Link> below, const Url& url)
      : WebSocketLayer(thread, std::move(below)), upgrade_(std::make_unique<Upgrade>(Upgrade{url, {}})) {}

 private:
  struct Upgrade {
    Url url;
    websocket::response_type response;
    size_t received = 0;
  };

  // Beast's limit on the answer does not count what it has already taken.
  void Decode(std::string_view bytes) override {
    constexpr size_t kMostAnswerBytes = size_t{256} << 10;
    WebSocketLayer::Decode(bytes);
    if (!upgrade_) return;
    upgrade_->received += bytes.size();
    if (upgrade_->received > kMostAnswerBytes) Fail("the answer to the WebSocket handshake is too large");
  }

  void Greet() override {
    const Url& url = upgrade_->url;
    const std::string host = url.host.find(':') == std::string::npos ? url.host : "[" + url.host + "]";
    const bool usual_port = url.port == (url.scheme == "ws" ? 80 : 443);
    socket_.async_handshake(upgrade_->response, usual_port ? host : host + ":" + std::to_string(url.port),
                            url.path.empty() ? "/" : url.path, [this](error_code error) { OnAnswer(error); });
    stream_.Feed({});
  }

  void OnAnswer(error_code error) {
    const auto upgrade = std::move(upgrade_);
    if (error == websocket::error::upgrade_declined) {
      return Fail("the WebSocket handshake was answered with HTTP " + std::to_string(upgrade->response.result_int()));
    }
    error ? Fail("the WebSocket handshake failed: " + error.message()) : OnUpgraded();
  }

  std::unique_ptr<Upgrade> upgrade_;
};

}  // namespace

std::unique_ptr<Layer> MakeWebSocketServer(AsioThread& thread, std::unique_ptr<Link> below,
                                           std::shared_ptr<const WebSocketRules> rules) {
  return std::make_unique<WebSocketServer>(thread, std::move(below), std::move(rules));
}

std::unique_ptr<Layer> MakeWebSocketClient(AsioThread& thread, std::unique_ptr<Link> below, const Url& url) {
  return std::make_unique<WebSocketClient>(thread, std::move(below), url);
}

}  // namespace troupe::net
