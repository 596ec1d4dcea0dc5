#include <troupe/cluster.h>
#include <troupe/server/settings.h>

#include <algorithm>

#include "node.h"
#include "runtime.h"

namespace troupe {
namespace cluster {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLeastSecretBytes = 32;

class Joiner final : public Cluster, public Extension {
 public:
  Joiner(Settings& settings, ClusterConfig config) : config_(std::move(config)) {
    const size_t earlier = settings.All().size();
    AddEtcdSettings(settings);
    AddNodeSettings(settings);
    for (auto own = std::next(settings.All().begin(), earlier); own != settings.All().end(); ++own)
      settings_.push_back(&*own);
  }

  Membership* membership() override { return node_ ? &node_->membership() : nullptr; }
  size_t Links() const override { return node_ ? node_->mesh().Links() : 0; }
  uint64_t Losses() const { return node_ ? node_->mesh().Losses() : 0; }

  void OnPrepare(Server& server) override {
    if (config_.etcd.endpoints.empty() && !config_.connect_etcd) {
      if (!config_.scenes.empty()) throw StartupError("cluster.scenes needs a cluster: set cluster.etcd");
      return;
    }
    for (const Setting* setting : settings_) setting->Check();
    const net::Url bind = LinkUrl("cluster.listen", config_.listen);
    const net::Url internal = Internal(bind);
    if (config_.secrets.empty() && !(bind.IsLoopback() && internal.IsLoopback())) {
      throw StartupError("cluster.listen or cluster.internal is not a loopback address: set TROUPE_CLUSTER_SECRETS");
    }
    node_ = std::make_shared<OwnNode>(server, config_);
    server.Runtime().SetRemote(node_);
    node_->Join(bind, internal);
  }

  void OnStart(Server& server) override {
    if (node_) node_->Open(config_.public_urls.empty() || server.Urls().empty() ? server.Urls() : config_.public_urls);
  }

  void OnStop() override {
    if (node_) node_->Leave();
  }

 private:
  void AddEtcdSettings(Settings& settings) {
    etcd::Config& etcd = config_.etcd;
    MembershipConfig& membership = config_.membership;
    settings.Add("cluster.etcd", etcd.endpoints,
                 "The URL of an etcd member; may be repeated. With none there is no cluster");
    settings.Add("cluster.etcd_ca", etcd.ca, "The authorities to trust for etcd, a PEM file");
    settings.Add("cluster.etcd_certificate", etcd.certificate, "This node's certificate for etcd, a PEM file");
    settings.Add("cluster.etcd_key", etcd.key, "Its private key, a PEM file");
    settings.Add("cluster.etcd_user", etcd.user, "The user name for etcd");
    settings.Add("cluster.etcd_password", etcd.password, "Its password").Secret();
    settings.Add("cluster.etcd_timeout", etcd.timeout, "Time for one request to etcd");
    settings.Add("cluster.prefix", membership.prefix, "What this game's keys in etcd begin with");
    settings.Add("cluster.lease", membership.lease,
                 "The longest time until others take over from a node that has died");
    settings.Add("cluster.join_timeout", membership.join_timeout, "Time to reach etcd at start-up");
  }

  void AddNodeSettings(Settings& settings) {
    const auto is_url = [](const std::string& text) {
      try {
        return net::Url::Parse(text).port != 0;
      } catch (const std::invalid_argument&) {
        return false;
      }
    };
    const auto is_long = [](const std::string& secret) { return secret.size() >= kLeastSecretBytes; };
    settings.Add("cluster.name", config_.name, "This node's name in logs and on the dashboard");
    settings.Add("cluster.scenes", config_.scenes, "A Scene to host, or a pattern such as zone-*; may be repeated");
    settings.Add("cluster.listen", config_.listen, "HOST:PORT to accept other nodes' links on");
    settings.Add("cluster.internal", config_.internal, "HOST or HOST:PORT at which other nodes reach this one");
    settings.Add("cluster.public_urls", config_.public_urls, "A URL at which clients reach this node; may be repeated")
        .Require([this, is_url] { return std::ranges::all_of(config_.public_urls, is_url); },
                 "hold URLs such as wss://gate1.example.com");
    settings
        .Add("cluster.secrets", config_.secrets, "The secret that nodes prove to each other, then any that it replaces")
        .Secret()
        .Require([this, is_long] { return std::ranges::all_of(config_.secrets, is_long); },
                 fmt::format("each be at least {} random characters", kLeastSecretBytes));
    settings.Add("cluster.link_timeout", config_.link_timeout, "Silence before a link to another node is lost")
        .Require([this] { return config_.link_timeout >= 100ms && config_.link_timeout <= 1h; }, "be from 100ms to 1h");
    settings.Add("cluster.link_bytes", config_.link_bytes, "Waiting to be sent to one node")
        .Require([this] { return config_.link_bytes >= size_t{1} << 16 && config_.link_bytes <= size_t{1} << 32; },
                 "be from 64KiB to 4GiB");
  }

  net::Url LinkUrl(std::string_view key, const std::string& address) const {
    try {
      return net::Url::Parse((config_.secrets.empty() ? "tcp://" : "tls://") + address);
    } catch (const std::invalid_argument&) {
      throw StartupError(fmt::format("{} must be HOST:PORT, such as 10.0.0.5:7800", key));
    }
  }

  // Port 0 stands for the port that is bound.
  net::Url Internal(const net::Url& bind) const {
    const std::string& text = config_.internal;
    const bool has_port = text.find(':') != text.npos && !text.ends_with(']');
    net::Url url = text.empty() ? bind : LinkUrl("cluster.internal", has_port ? text : text + ":0");
    if (url.host == "0.0.0.0" || url.host == "::") {
      throw StartupError("cluster.listen is every address: set cluster.internal to the one that other nodes reach");
    }
    return url;
  }

  ClusterConfig config_;
  std::vector<const Setting*> settings_;
  std::shared_ptr<OwnNode> node_;
};

}  // namespace
}  // namespace cluster

Cluster& EnableCluster(Server& server, ClusterConfig config) {
  auto joiner = std::make_unique<cluster::Joiner>(server.settings(), std::move(config));
  cluster::Joiner& added = *joiner;
  server.AddMetric({"troupe_cluster_links", "Other nodes that this one has a working link to.",
                    [&added] { return static_cast<double>(added.Links()); }});
  server.AddMetric({"troupe_cluster_lost_links_total",
                    "Links to other nodes that broke, fell silent or were never made.",
                    [&added] { return static_cast<double>(added.Losses()); }});
  server.Extend(std::move(joiner));
  return added;
}

}  // namespace troupe
