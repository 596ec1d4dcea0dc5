#include "inspector.h"

#include <troupe/proto/utf8.h>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cerrno>

#include "build_id.h"
#include "cluster_report.h"
#include "runtime.h"

namespace troupe::admin {
namespace {

namespace json = boost::json;

constexpr size_t kMostScenes = 100;
constexpr size_t kMostSessions = 100;
constexpr size_t kMostFlowBytes = size_t{128} << 10;
constexpr size_t kMostNameBytes = 256;
constexpr long kMostUnanswered = 4;

HttpResponse AsResponse(const json::object& object) {
  return {200, {{"Content-Type", "application/json"}}, json::serialize(object)};
}

// Bounds text that may be a player's. Boost.JSON writes any bytes as they are.
std::string Name(std::string_view text) { return ToUtf8(text, kMostNameBytes); }

json::object DescribeDurations(const Histogram& durations) {
  return {{"count", durations.count},
          {"total", Seconds(durations.total_nanoseconds)},
          {"p99", durations.BoundOf(0.99)},
          {"max", Seconds(durations.most_nanoseconds)}};
}

json::array DescribeHandlers(const Figures& figures) {
  json::array handlers;
  for (const auto& [key, handler] : figures.handlers) {
    handlers.push_back(json::object{{"type", key.first},
                                    {"source", key.second},
                                    {"errors", handler.errors.Total()},
                                    {"time", DescribeDurations(handler.durations)}});
  }
  return handlers;
}

json::array DescribeThreads(const Figures& figures) {
  json::array threads;
  for (const auto& [name, thread] : figures.threads) {
    threads.push_back(json::object{{"name", name},
                                   {"busy", Seconds(thread.busy_nanoseconds)},
                                   {"running", thread.running_seconds},
                                   {"skipped", thread.skipped_ticks},
                                   {"tick", DescribeDurations(thread.tick_time)},
                                   {"lateness", DescribeDurations(thread.tick_lateness)}});
  }
  return threads;
}

json::object DescribeScene(const kernel::Mailbox& scene, double running, double load) {
  return {{"id", std::to_string(scene.id)},
          {"name", Name(scene.name)},
          {"running", running},
          {"load", load},
          {"ticks", scene.stats.ticks.Get()},
          {"sessions", scene.stats.sessions.Get()},
          {"guests", scene.stats.guests.Get()},
          {"pending_calls", scene.stats.pending_calls.Get()},
          {"queued_bytes", scene.stats.queued_bytes.Get()},
          {"mail", scene.Load().messages}};
}

json::value DescribeCluster(kernel::Remote* remote) {
  if (remote == nullptr) return nullptr;
  const auto names = [](const std::vector<std::string>& all) { return json::array(all.begin(), all.end()); };
  const kernel::ClusterReport report = remote->Report();
  json::array nodes;
  for (const kernel::ClusterReport::Node& node : report.nodes) {
    nodes.push_back(json::object{{"id", node.id},
                                 {"name", Name(node.name)},
                                 {"build", node.build},
                                 {"internal_url", node.internal_url},
                                 {"public_urls", names(node.public_urls)},
                                 {"scenes", names(node.scenes)},
                                 {"leads", names(node.leads)},
                                 {"sessions", node.sessions},
                                 {"draining", node.draining},
                                 {"self", node.self},
                                 {"linked", node.linked}});
  }
  return json::object{{"current", report.current}, {"nodes", std::move(nodes)}};
}

// The token is a secret, and stays out.
json::object DescribeSession(const kernel::SessionState& session) {
  return {{"id", std::to_string(session.id)},
          {"user", Name(session.user)},
          {"address", session.Address()},
          {"open", session.TakesWork()},
          {"running", session.running.empty() ? "" : std::string(session.running.front().Name())}};
}

json::object DescribeInside(kernel::SceneCore& scene, std::string_view filter) {
  json::array sessions;
  bool more_sessions = false;
  scene.sessions.ForEach([&](const kernel::SessionState& session) {
    if (more_sessions) return;
    if (session.user.find(filter) == filter.npos && session.Address().find(filter) == filter.npos) return;
    more_sessions = sessions.size() == kMostSessions;
    if (!more_sessions) sessions.push_back(DescribeSession(session));
  });
  std::string flows = scene.world.Dump();
  const bool more_flows = flows.size() > kMostFlowBytes;
  if (more_flows) flows.resize(flows.rfind('\n', kMostFlowBytes) + 1);
  return {{"thread", scene.worker.name},
          {"sessions", std::move(sessions)},
          {"more_sessions", more_sessions},
          {"flows", ToUtf8(flows)},
          {"more_flows", more_flows}};
}

}  // namespace

Inspector::Inspector(Server& server) : server_(server), runtime_(server.Runtime()), started_(runtime_.platform.Now()) {}

void Inspector::UpdateWatches(const std::vector<std::shared_ptr<kernel::Mailbox>>& scenes, Instant now) {
  constexpr std::chrono::milliseconds kShortestSample(500);
  std::map<kernel::SceneId, Watch> alive;
  for (const auto& scene : scenes) {
    Watch& watch = alive[scene->id] = watches_[scene->id];
    if (now - watch.seen < kShortestSample) continue;
    const uint64_t busy = scene->stats.busy_nanoseconds.Get();
    watch.load = Seconds(busy - watch.busy_nanoseconds) / ToSeconds(now - std::max(watch.seen, started_));
    watch.busy_nanoseconds = busy;
    watch.seen = now;
  }
  watches_ = std::move(alive);
}

// Those that are running, and so may be stuck, come first; then the busiest.
std::vector<Inspector::Ranked> Inspector::Rank(const std::vector<std::shared_ptr<kernel::Mailbox>>& scenes,
                                               const Figures& figures) {
  std::vector<Ranked> ranked;
  for (const auto& scene : scenes) {
    const auto running = figures.running_seconds.find(scene->id);
    ranked.push_back({scene.get(), running != figures.running_seconds.end() ? running->second : 0,
                      std::min(watches_[scene->id].load, 1.0)});
  }
  std::ranges::sort(ranked, std::greater(), [](const Ranked& one) { return std::pair(one.running, one.load); });
  ranked.resize(std::min(ranked.size(), kMostScenes));
  return ranked;
}

HttpResponse Inspector::Overview() {
  const Instant now = runtime_.platform.Now();
  const auto all = runtime_.Scenes();
  const Figures figures(runtime_);
  UpdateWatches(all, now);
  uint64_t sessions = 0;
  for (const auto& scene : all) sessions += scene->stats.sessions.Get();
  json::array scenes;
  for (const auto& [scene, running, load] : Rank(all, figures)) scenes.push_back(DescribeScene(*scene, running, load));
  return AsResponse({{"program", program_invocation_short_name},
                     {"build", kernel::BuildId()},
                     {"ready", server_.Ready()},
                     {"uptime", ToSeconds(now - started_)},
                     {"cpu", figures.cpu_seconds},
                     {"memory", figures.resident_bytes},
                     {"sessions", sessions},
                     {"received", figures.received_bytes},
                     {"sent", figures.sent_bytes},
                     {"scene_count", all.size()},
                     {"scenes", std::move(scenes)},
                     {"cluster", DescribeCluster(runtime_.remote.get())},
                     {"threads", DescribeThreads(figures)},
                     {"handlers", DescribeHandlers(figures)}});
}

void Inspector::Describe(kernel::SceneId id, std::string filter, http::Responder responder) {
  const auto scenes = runtime_.Scenes();
  const auto scene = std::ranges::find(scenes, id, [](const auto& mailbox) { return mailbox->id; });
  if (scene == scenes.end()) return responder.Send(HttpResponse::Text(404, "no such Scene\n"));
  // However long a Scene is stuck, only so many questions wait in its inbox.
  const std::shared_ptr<void>& questions = watches_[id].questions;
  if (questions.use_count() > kMostUnanswered) {
    return responder.Send(HttpResponse::Text(504, "the Scene is not answering\n"));
  }
  (*scene)->Post([questions, filter = std::move(filter), responder = std::move(responder)](auto& core) mutable {
    responder.Send(AsResponse(DescribeInside(core, filter)));
  });
}

}  // namespace troupe::admin
