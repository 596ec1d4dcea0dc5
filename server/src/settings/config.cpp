#include <troupe/server/settings.h>

#include <algorithm>

namespace troupe {
namespace {

using std::chrono::milliseconds;

constexpr size_t kSmallestFrame = 64;
constexpr size_t kLargestFrame = (size_t{1} << 24) - 1;
constexpr size_t kMostThreads = 1024;
constexpr size_t kMostLogLines = size_t{1} << 20;

// Adds each kind of value with its rule.
struct Adder {
  template <class T>
  Setting& Positive(const char* key, T& value, const char* help) const {
    return settings.Add(key, value, help).Require([&value] { return value > T{}; }, "be more than 0");
  }

  void Duration(const char* key, milliseconds& value, const char* help) const {
    settings.Add(key, value, help).Require([&value] { return value >= milliseconds(0); }, "not be negative");
  }

  void Range(const char* key, size_t& value, size_t least, size_t most, const char* help) const {
    settings.Add(key, value, help)
        .Require([&value, least, most] { return least <= value && value <= most; },
                 "be from " + std::to_string(least) + " to " + std::to_string(most));
  }

  void Choice(const char* key, std::string& value, const std::vector<std::string>& choices, const char* help) const {
    std::string list;
    for (const std::string& choice : choices) list += (list.empty() ? "" : ", ") + choice;
    settings.Add(key, value, help + (": " + list))
        .Require([&value, choices] { return std::ranges::count(choices, value) > 0; }, "be one of " + list);
  }

  Settings& settings;
};

void AddLimits(Settings& settings, Limits& limits) {
  const Adder add{settings};
  add.Range("limits.frame_bytes", limits.frame_bytes, kSmallestFrame, kLargestFrame, "The largest frame");
  add.Range("limits.hello_bytes", limits.hello_bytes, 2, kLargestFrame, "The largest first frame");
  add.Positive("limits.hello_timeout", limits.hello_timeout, "Time for a new connection to send Hello");
  add.Positive("limits.ping_after", limits.ping_after, "Silence before the peer is pinged");
  add.Positive("limits.silence_timeout", limits.silence_timeout, "Silence before the peer is dropped")
      .Require([&limits] { return limits.silence_timeout > limits.ping_after; }, "be longer than limits.ping_after");
  add.Duration("limits.close_timeout", limits.close_timeout, "Time for a peer to take its last frames");

  settings.Add("limits.frames_per_second", limits.frames_per_second, "Frames a second from one session; 0 is no limit");
  add.Positive("limits.frame_burst", limits.frame_burst, "Frames that a session may send at once");
  add.Positive("limits.inbound_bytes", limits.inbound_bytes, "Received from one session and not yet started");
  add.Positive("limits.inbound_total_bytes", limits.inbound_total_bytes, "The same for all sessions");
  add.Positive("limits.running_handlers", limits.running_handlers, "Handlers running for one session");

  add.Positive("limits.outbound_bytes", limits.outbound_bytes, "Waiting to be sent to one session");
  add.Duration("limits.outbound_grace", limits.outbound_grace, "How long a burst may stay above that");
  add.Positive("limits.outbound_total_bytes", limits.outbound_total_bytes, "Waiting to be sent to all sessions");

  settings.Add("limits.connections", limits.connections, "Open connections; 0 follows the descriptor limit");
  settings.Add("limits.connections_per_address", limits.connections_per_address,
               "Connections from one address, except loopback; 0 is no limit");

  add.Positive("limits.mailbox_messages", limits.mailbox_messages, "Messages from other Scenes held by one Scene");
  add.Positive("limits.mailbox_bytes", limits.mailbox_bytes, "The size of those messages");
  add.Duration("limits.resume_grace", limits.resume_grace, "Time for a resumable client to come back; 0 is no resume");
  add.Positive("limits.resume_bytes", limits.resume_bytes, "Unacknowledged frames kept for one resumable session");
}

void AddTransports(Settings& settings, Config& config) {
  settings.Add("tls.certificate", config.tls.certificate, "The server's certificate chain, a PEM file");
  settings.Add("tls.key", config.tls.key, "Its private key, a PEM file");
  settings.Add("tls.ca", config.tls.ca, "The authorities that Connect trusts instead of the system's, a PEM file");
  settings.Add("tls.groups", config.tls.groups, "The key exchanges to allow, best first, such as P-384:P-521");

  ProxyConfig& proxy = config.proxy;
  settings.Add("proxy.trusted", proxy.trusted, "An address or CIDR range of a proxy to believe; may be repeated")
      .Require([&proxy] { return std::ranges::all_of(proxy.trusted, IsAddressRange); },
               "hold addresses, or ranges such as 10.0.0.0/8 with no bits set past the prefix");
  settings.Add("proxy.protocol", proxy.protocol, "Trusted proxies begin each connection with a PROXY header")
      .Require([&proxy] { return !proxy.protocol || !proxy.trusted.empty(); }, "be false while proxy.trusted is empty");
  Adder{settings}.Choice("proxy.header", proxy.header, {"x-forwarded-for", "forwarded"},
                         "Where trusted proxies name a WebSocket's client");

  std::vector<std::string>& origins = config.websocket.origins;
  settings.Add("websocket.origins", origins, "An origin whose web pages may connect, or *; may be repeated")
      .Require([&origins] { return std::ranges::all_of(origins, IsOrigin); },
               "hold * or origins such as https://example.com, with no path");
}

}  // namespace

void Settings::AddConfig(Config& config) {
  const Adder add{*this};
  Add("listen", config.listen, "A URL to accept clients on; may be repeated");
  Add("tick_rate", config.tick_rate, "Ticks a second in each Scene")
      .Require([&config] { return config.tick_rate >= 0.001 && config.tick_rate <= 1000; }, "be from 0.001 to 1000");
  add.Range("network_threads", config.network_threads, 0, kMostThreads, "Threads for sockets; 0 follows the CPUs");
  add.Range("pool_threads", config.pool_threads, 0, kMostThreads, "Threads for pooled Scenes; 0 follows the CPUs");
  add.Range("offload_threads", config.offload_threads, 0, kMostThreads,
            "Threads for blocking work; 0 follows the CPUs");
  add.Positive("offload_queue", config.offload_queue, "Blocking jobs waiting for a thread");
  add.Positive("call_timeout", config.call_timeout, "The deadline of a call that sets none");
  add.Duration("shutdown_timeout", config.shutdown_timeout, "Time for running work to finish at shutdown");
  add.Duration("drain_timeout", config.drain_timeout, "Time for a drain, before the shutdown");
  add.Duration("stuck_after", config.stuck_after, "Time before a Scene that does not yield is logged; 0 is never");
  Add("min_client_version", config.min_client_version, "The oldest client_version that is let in");
  Add("several_logins_per_user", config.several_logins_per_user, "A new login does not replace the user's older one");

  AddLimits(*this, config.limits);

  add.Choice("log.level", config.log.level, {"trace", "debug", "info", "warn", "warning", "error", "critical", "off"},
             "The lowest level logged");
  add.Choice("log.format", config.log.format, {"text", "json"}, "The form of a line");
  add.Range("log.queue_lines", config.log.queue_lines, 1, kMostLogLines, "Lines waiting for standard output");

  AddTransports(*this, config);
}

void Validate(const Config& config) {
  Config copy = config;
  Settings settings;
  settings.AddConfig(copy);
  for (const Setting& setting : settings.All()) setting.Check();
}

}  // namespace troupe
