#include "metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "build_id.h"
#include "figures.h"
#include "runtime.h"

namespace troupe::admin {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Gathers series into families, in order of name.
class Page {
 public:
  void Counter(const char* name, const char* help, double value, Labels labels = {}) {
    Series(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
  }

  void Gauge(const char* name, const char* help, double value, Labels labels = {}) {
    Series(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void Durations(const char* name, const char* help, const Histogram& durations, Labels labels) {
    auto& histogram = Series(name, help, MetricType::Histogram, std::move(labels)).histogram;
    histogram.sample_sum = Seconds(durations.total_nanoseconds);
    for (size_t i = 0; i < durations.buckets.size(); ++i) {
      histogram.sample_count += durations.buckets[i];
      histogram.bucket.push_back({histogram.sample_count, Histogram::UpperSeconds(i)});
    }
  }

  std::string Text() && {
    std::vector<prometheus::MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(families);
  }

 private:
  prometheus::ClientMetric& Series(const char* name, const char* help, MetricType type, Labels labels) {
    auto& family = families_.try_emplace(name, prometheus::MetricFamily{name, help, type}).first->second;
    return family.metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
  }

  std::map<std::string_view, prometheus::MetricFamily> families_;
};

void AddNetwork(Page& page, const Figures& figures) {
  page.Gauge("troupe_connections", "Open connections.", figures.connections);
  page.Counter("troupe_accepted_connections_total", "Connections accepted.", figures.accepted);
  page.Counter("troupe_received_bytes_total", "Bytes read from peers.", figures.received_bytes);
  page.Counter("troupe_sent_bytes_total", "Bytes written to peers.", figures.sent_bytes);
  page.Gauge("troupe_inbound_backlog_bytes", "Bytes received whose handlers have not started.",
             figures.inbound_backlog_bytes);
  page.Gauge("troupe_outbound_backlog_bytes", "Bytes that peers have yet to take.", figures.outbound_backlog_bytes);
  page.Counter("troupe_refused_frames_total", "Frames refused at a rate or backlog limit.", figures.refused_frames);
  for (const auto& [code, count] : figures.closes) {
    page.Counter("troupe_closes_total", "Connections closed, by reason.", count, {{"code", code}});
  }
}

void AddHandlers(Page& page, const Figures& figures) {
  for (const auto& [key, handler] : figures.handlers) {
    const Labels labels = {{"type", key.first}, {"source", key.second}};
    page.Counter("troupe_calls_total", "Handlers that have ended, failures included.", handler.durations.count, labels);
    page.Durations("troupe_call_duration_seconds", "A handler's time from start to end, awaits included.",
                   handler.durations, labels);
    for (const auto& [code, count] : handler.errors) {
      page.Counter("troupe_errors_total", "Handlers that failed.", count, {labels[0], labels[1], {"code", code}});
    }
  }
  page.Counter("troupe_unhandled_messages_total", "Messages that had no handler or did not parse.",
               figures.unhandled_messages);
  page.Counter("troupe_dropped_messages_total", "Messages that were waiting at a kick or when their Scene closed.",
               figures.dropped_messages);
  page.Counter("troupe_refused_mail_total", "Messages to a Scene that was full or gone.", figures.refused_mail);
}

void AddThreads(Page& page, const Figures& figures) {
  for (const auto& [name, thread] : figures.threads) {
    const Labels labels = {{"thread", name}};
    page.Counter("troupe_busy_seconds_total", "Time spent running Scenes.", Seconds(thread.busy_nanoseconds), labels);
    page.Gauge("troupe_running_seconds", "How long the present handler or tick has held the thread.",
               thread.running_seconds, labels);
    page.Durations("troupe_tick_duration_seconds", "The time that a tick took.", thread.tick_time, labels);
    page.Durations("troupe_tick_lateness_seconds", "How late a tick began.", thread.tick_lateness, labels);
    page.Counter("troupe_skipped_ticks_total", "Ticks lost to stalls.", thread.skipped_ticks, labels);
    page.Counter("troupe_overrun_ticks_total", "Ticks that ended after the next was due.", thread.overrun_ticks,
                 labels);
  }
}

struct SceneFigures {
  void Add(const kernel::Mailbox& scene) {
    ++scenes;
    sessions += scene.stats.sessions.Get();
    guests += scene.stats.guests.Get();
    pending_calls += scene.stats.pending_calls.Get();
    queued_bytes += scene.stats.queued_bytes.Get();
    mail.messages += scene.Load().messages;
    mail.bytes += scene.Load().bytes;
  }

  void AddTo(Page& page, const Labels& labels) const {
    page.Gauge("troupe_scenes", "Open Scenes.", scenes, labels);
    page.Gauge("troupe_sessions", "Sessions.", sessions, labels);
    page.Gauge("troupe_guests", "Sessions that gates have bound to a Scene.", guests, labels);
    page.Gauge("troupe_pending_calls", "Calls that a Scene has made and is waiting on.", pending_calls, labels);
    page.Gauge("troupe_queued_bytes", "Clients' messages that wait for their lanes.", queued_bytes, labels);
    page.Gauge("troupe_mailbox_messages", "Other Scenes' messages that wait or run.", mail.messages, labels);
    page.Gauge("troupe_mailbox_bytes", "The size of those messages.", mail.bytes, labels);
  }

  uint64_t scenes = 0;
  uint64_t sessions = 0;
  uint64_t guests = 0;
  uint64_t pending_calls = 0;
  uint64_t queued_bytes = 0;
  kernel::MailLoad mail;
};

}  // namespace

Metrics::Metrics(Server& server)
    : server_(server), start_seconds_(ToSeconds(std::chrono::system_clock::now().time_since_epoch())) {
  for (const auto& scene : server.Runtime().Scenes()) named_scenes_.insert(scene->id);
}

std::string Metrics::Text() const {
  Page page;
  const Figures figures(server_.Runtime());
  AddNetwork(page, figures);
  AddHandlers(page, figures);
  AddThreads(page, figures);

  std::map<std::string, SceneFigures> scenes;
  for (const auto& scene : server_.Runtime().Scenes()) {
    scenes[named_scenes_.contains(scene->id) ? scene->name : "(dynamic)"].Add(*scene);
  }
  for (const auto& [name, scene] : scenes) scene.AddTo(page, {{"scene", name}});

  for (const Metric& metric : server_.Metrics()) {
    const auto add = metric.name.ends_with("_total") ? &Page::Counter : &Page::Gauge;
    (page.*add)(metric.name.c_str(), metric.help.c_str(), metric.read(), {});
  }

  page.Gauge("troupe_ready", "1 while the server takes new work.", server_.Ready() ? 1 : 0);
  page.Gauge("troupe_build_info", "The program's build id.", 1, {{"build_id", kernel::BuildId()}});
  page.Counter("troupe_dropped_log_lines_total", "Log lines that were lost.", DroppedLogLines());
  page.Counter("process_cpu_seconds_total", "User and system CPU time.", figures.cpu_seconds);
  page.Gauge("process_resident_memory_bytes", "Resident memory.", figures.resident_bytes);
  page.Gauge("process_start_time_seconds", "When the server started, in Unix time.", start_seconds_);
  return std::move(page).Text();
}

}  // namespace troupe::admin
