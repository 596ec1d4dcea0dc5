#include "streams.h"

#include "proxy/proxy_layer.h"
#include "tcp.h"
#include "tls/tls_layer.h"
#include "websocket/websocket_layer.h"

namespace troupe::net {
namespace {

bool HasTls(const Url& url) { return url.scheme == "tls" || url.scheme == "wss"; }
bool HasWebSocket(const Url& url) { return url.scheme == "ws" || url.scheme == "wss"; }

LinkWrapper ServerLayers(const Url& url, const TransportConfig& config, bool loopback_only) {
  if (HasTls(url) && !config.shared_secrets.empty()) {
    return [secrets = std::make_shared<const tls::SecretContext>(config)](
               AsioThread& thread, std::unique_ptr<Link> link) -> std::unique_ptr<Link> {
      return MakeSecretTls(thread, std::move(link), secrets, true);
    };
  }
  std::optional<ProxyTrust> proxies;
  std::shared_ptr<const tls::ServerContext> context;
  std::shared_ptr<const WebSocketRules> rules;
  if (config.proxy.protocol) proxies.emplace(config.proxy);
  if (HasTls(url)) context = std::make_shared<tls::ServerContext>(config.tls, tls::Protocol::kTls);
  if (HasWebSocket(url)) rules = std::make_shared<WebSocketRules>(config, loopback_only);
  return [proxies, context, rules](AsioThread& thread, std::unique_ptr<Link> link) {
    if (proxies && proxies->Trusts(link->RemotePeer())) link = MakeProxyLayer(thread, std::move(link));
    if (context) link = MakeTlsServer(thread, std::move(link), context);
    if (rules) link = MakeWebSocketServer(thread, std::move(link), rules);
    return link;
  };
}

// Connects, then adds each layer and waits for its handshake.
class StreamDialing final : public Dialing {
 public:
  StreamDialing(AsioThread& thread, const Url& url, const std::string& source, NetThread::OnDialed done)
      : thread_(thread),
        url_(url),
        done_(std::move(done)),
        lacks_tls_(HasTls(url)),
        lacks_websocket_(HasWebSocket(url)),
        tcp_(DialTcp(thread, url, source, std::bind_front(&StreamDialing::OnStage, this))) {}

 private:
  void OnStage(std::unique_ptr<Link> link, const std::string& error) {
    if (!error.empty()) return Finish(nullptr, error);
    if (!lacks_tls_ && !lacks_websocket_) return Finish(std::move(link), "");
    try {
      layer_ = AddLayer(std::move(link));
    } catch (const std::runtime_error& failure) {
      return Finish(nullptr, failure.what());
    }
    layer_->Connect([this](const std::string& failure) { OnStage(std::move(layer_), failure); });
  }

  std::unique_ptr<Layer> AddLayer(std::unique_ptr<Link> link) {
    if (std::exchange(lacks_tls_, false)) {
      if (const TransportConfig& config = thread_.OwnActor().Transport(); !config.shared_secrets.empty()) {
        return MakeSecretTls(thread_, std::move(link), std::make_shared<const tls::SecretContext>(config), false);
      }
      // A network thread has one actor, and so one set of settings.
      thread_local const tls::ClientContext context(thread_.OwnActor().Transport().tls, tls::Protocol::kTls);
      return MakeTlsClient(thread_, std::move(link), context, url_.host);
    }
    lacks_websocket_ = false;
    return MakeWebSocketClient(thread_, std::move(link), url_);
  }

  void Finish(std::unique_ptr<Link> link, const std::string& error) {
    std::exchange(done_, nullptr)(std::move(link), error);
  }

  AsioThread& thread_;
  Url url_;
  NetThread::OnDialed done_;
  bool lacks_tls_;
  bool lacks_websocket_;
  std::unique_ptr<Dialing> tcp_;
  std::unique_ptr<Layer> layer_;
};

}  // namespace

std::unique_ptr<Listener> ListenStream(const Url& url, std::vector<AsioThread*> threads) {
  const TransportConfig& config = threads.front()->OwnActor().Transport();
  return ListenTcp(url, std::move(threads),
                   [&](bool loopback_only) { return ServerLayers(url, config, loopback_only); });
}

std::unique_ptr<Dialing> DialStream(AsioThread& thread, const Url& url, const std::string& source,
                                    NetThread::OnDialed done) {
  return std::make_unique<StreamDialing>(thread, url, source, std::move(done));
}

}  // namespace troupe::net
