// A node's life: joining, choosing its Scenes, draining and leaving.
#include "node.h"

#include <fnmatch.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "build_id.h"
#include "runtime.h"

namespace troupe::cluster {

using namespace std::chrono_literals;
using kernel::ScenePlan;

OwnNode::OwnNode(Server& server, const ClusterConfig& config)
    : Remote(server.Runtime().ids.Node()),
      server_(server),
      runtime_(server.Runtime()),
      config_(config),
      membership_(std::make_unique<Membership>(runtime_.platform,
                                               config.connect_etcd ? config.connect_etcd() : etcd::Connect(config.etcd),
                                               config.membership, Events())),
      drain_hold_(runtime_.drain.Hold()),
      mesh_(runtime_.platform, runtime_.Network(),
            {self, config.membership.prefix, config.secrets, config.link_timeout, config.link_bytes,
             runtime_.config.tls.groups},
            *this),
      traffic_(runtime_, *this, mesh_, config.link_bytes),
      presence_(runtime_, mesh_, config.membership.lease + config.link_timeout),
      singles_(runtime_) {}

OwnNode::~OwnNode() {
  mesh_.Stop();
  membership_.reset();
}

MembershipEvents OwnNode::Events() {
  return {.on_view = [this](const auto& /*view*/) { mesh_.Post([this] { view_due_ = true; }); },
          .on_standing =
              [this](Standing standing) {
                if (standing == Standing::kExpelled) mesh_.Post([this] { OnExpelled(); });
              },
          .on_elected = [this](const std::string& name,
                               int64_t /*term*/) { mesh_.Post([this, name] { singles_.SetElected(name, true); }); },
          .on_deposed =
              [this](const std::string& name) { mesh_.Post([this, name] { singles_.SetElected(name, false); }); }};
}

void OwnNode::Join(const net::Url& bind, net::Url internal) {
  const net::Url bound = mesh_.Listen(bind);
  if (internal.port == 0) internal.port = bound.port;
  NodeInfo info{.name = config_.name, .internal_url = internal.ToString(), .build = kernel::BuildId()};
  if (info.name.empty()) info.name = info.internal_url.substr(internal.scheme.size() + 3);
  membership_->Join(self, info, [this] { return server_.StopRequested(); });
  spdlog::info("joined the cluster as {} ({:08x}); node links on {}", info.name, self, bound.ToString());
  mesh_.Post([this] {
    ApplyView();
    joined_ = true;
    runtime_.Host().Wake();
  });
  runtime_.Host().RunUntil([this] { return joined_.load(); }, kNever);
}

std::vector<ScenePlan> OwnNode::Choose(std::vector<ScenePlan> plans) {
  const auto matches = [](const std::string& pattern, const ScenePlan& plan) {
    return fnmatch(pattern.c_str(), plan.name.c_str(), 0) == 0;
  };
  for (const std::string& pattern : config_.scenes) {
    if (std::ranges::any_of(plans, std::bind_front(matches, pattern))) continue;
    throw StartupError(fmt::format("cluster.scenes has '{}', which matches no Scene", pattern));
  }
  std::vector<ScenePlan> chosen;
  for (ScenePlan& plan : plans) {
    const auto names_it = [&](const std::string& pattern) { return matches(pattern, plan); };
    if (!config_.scenes.empty() && !plan.options.every_node && std::ranges::none_of(config_.scenes, names_it)) continue;
    if (!plan.options.exactly_one) {
      chosen.push_back(std::move(plan));
    } else if (plan.options.gate) {
      throw StartupError(fmt::format("the Scene '{}' cannot be both a gate and exactly_one", plan.name));
    } else {
      mesh_.Post([this, plan = std::move(plan)]() mutable { singles_.Add(std::move(plan)); });
    }
  }
  return chosen;
}

// The others hear of this node's Scenes only once they are set up. The watch comes first, or a change just after the
// first Publish would go untold.
void OwnNode::Open(std::vector<std::string> public_urls) {
  runtime_.roster.Watch(0, [this] {
    if (!publish_due_.exchange(true)) mesh_.Post([this] { Publish(); });
  });
  mesh_.Post([this, urls = std::move(public_urls)] {
    open_ = true;
    Publish();
    membership_->Update([&](NodeInfo& info) { info.public_urls = urls; });
  });
}

void OwnNode::OnShutdown() {
  mesh_.Post([this] {
    stopping_ = true;
    singles_.Retire(false);
    presence_.OnShutdown();
    Publish();
  });
}

// The others close their ends when they have read everything.
void OwnNode::Leave() {
  runtime_.roster.Remove(0);
  if (joined_ && !runtime_.platform.Crashed()) {
    mesh_.Post([this] {
      mesh_.Leave();
      leaving_ = true;
    });
    const auto all_read = [this] { return leaving_ && mesh_.Links() == 0; };
    if (!runtime_.Host().RunUntil(all_read, runtime_.platform.Now() + 500ms)) {
      spdlog::warn("a node has not confirmed this one's last messages, which may be lost");
    }
  }
  mesh_.Stop();
  if (!runtime_.platform.Crashed()) membership_->Leave();
  drain_hold_.reset();
}

bool OwnNode::Adrift() {
  return mesh_.Links() == 0 && membership_->CurrentStanding() != Standing::kMember &&
         membership_->View()->nodes.size() > 1;
}

bool OwnNode::Reaches(Node node) {
  const std::shared_ptr<Peer> peer = mesh_.peers.Find(node);
  return peer && peer->reach != Reach::kDown;
}

void OwnNode::OnExpelled() {
  spdlog::error("this node has lost its lease, and the others take it for dead: stopping");
  mesh_.Isolate();
  runtime_.NoteCutOff();
  server_.RequestStop();
}

Instant OwnNode::OnStep(Instant now) {
  if (leaving_) runtime_.Host().Wake();
  if (std::exchange(view_due_, false) || any_gone_) ApplyView();
  Instant next = std::min(traffic_.Flush(now), presence_.Expire(now));
  if (joined_) next = std::min(next, AskAboutStrangers(now));
  if (!open_) return next;
  if (runtime_.drain.Begun()) next = std::min(next, Evacuate(now));
  return std::min(next, singles_.Step(*membership_, now));
}

std::vector<std::pair<Node, std::string>> OwnNode::OpenGates() {
  const std::shared_ptr<const ClusterView> view = membership_->View();
  std::vector<std::pair<Node, std::string>> gates;
  for (const ClusterNode& node : view->nodes) {
    if (node.id == self || node.info.draining || !mesh_.peers.Find(node.id)) continue;
    std::vector<std::string> urls = node.info.public_urls;
    std::erase_if(urls, [](const std::string& url) {
      return url.find("://0.0.0.0:") != url.npos || url.find("://[::]:") != url.npos;
    });
    if (!urls.empty()) gates.emplace_back(node.id, fmt::format("{}", fmt::join(urls, " ")));
  }
  return gates;
}

std::optional<Status> OwnNode::Redirection() {
  auto gates = OpenGates();
  std::erase_if(gates, [this](const auto& gate) {
    const std::shared_ptr<Peer> peer = mesh_.peers.Find(gate.first);
    return !peer || peer->reach != Reach::kUp;
  });
  if (gates.empty()) return std::nullopt;
  return Status{Code::kRedirected, gates[next_gate_++ % gates.size()].second};
}

// Once the drain hooks have ended, or time is short, hands on the exactly-one Scenes and sends the clients away. A
// gate whose link is down is waited for, until it links again or is no longer a member.
Instant OwnNode::Evacuate(Instant now) {
  constexpr std::chrono::milliseconds kRound(50);
  if (!drain_hold_) return kNever;
  if (now < next_redirects_) return next_redirects_;
  next_redirects_ = now + kRound;
  const Duration reserve = std::min<std::chrono::milliseconds>(runtime_.config.drain_timeout / 4, 1min);
  const bool due = runtime_.drain.HooksEnded() || now >= runtime_.drain.Deadline() - reserve;
  singles_.Retire(due);
  if (!due || clients_left_.use_count() > 1) return next_redirects_;
  if (((clients_left_ && *clients_left_ == 0) || OpenGates().empty()) && !singles_.AnyStanding()) {
    drain_hold_.reset();
    return kNever;
  }
  clients_left_ = std::make_shared<std::atomic<size_t>>(0);
  for (const auto& mailbox : runtime_.Scenes()) {
    if (mailbox->stats.sessions.Get() == 0) continue;
    mailbox->Post([left = clients_left_](kernel::SceneCore& scene) { *left += scene.sessions.RedirectSome(); });
  }
  return next_redirects_;
}

}  // namespace troupe::cluster
