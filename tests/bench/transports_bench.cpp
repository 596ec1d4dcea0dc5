// Each transport, TCP with resume, and TCP forwarded by a gate, beside TCP. Usage: bench-transports [SHAPE...]
// [SCHEME...]. Exits 1 if a target is missed.
//
// The server is a fresh process on one core, and the load comes from another core. The load pays for TLS and WebSocket
// too, so the rate alone might compare load generators. The share is therefore of messages per second of the
// server's own CPU time, and the load is written straight on links, with no Scene or protobuf, to keep the server busy.
#include <sys/resource.h>
#include <troupe/net/bytes.h>
#include <troupe/net/platform.h>
#include <troupe/proto/frame.h>
#include <troupe/server.h>

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "measure.h"
#include "support/certificates.h"
#include "transports_bench.pb.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;

struct Scheme {
  std::string name;
  double target;  // The least share of TCP; 0 for none.

  bool Resumable() const { return name == "resume"; }
  bool Forwarded() const { return name == "gate"; }
  std::string Url() const { return (Resumable() || Forwarded() ? "tcp" : name) + "://127.0.0.1:0"; }
};
const std::vector<Scheme> kSchemes = {{"tcp", 0},   {"ws", 0.8}, {"tls", 0.6},     {"wss", 0},
                                      {"kcp", 0.6}, {"kcps", 0}, {"resume", 0.85}, {"gate", 0.5}};

// Every player keeps `window` messages of 32 bytes in flight: calls, or with rooms, broadcasts that come back to it.
struct Shape {
  std::string name;
  uint32_t players;
  uint32_t window;
  uint32_t room_size;
};
const std::vector<Shape> kShapes = {{"many", 1000, 1, 0}, {"pipe", 64, 64, 0}, {"room", 1000, 1, 50}};

constexpr int kRounds = 3;
constexpr auto kWarmUp = 200ms;
constexpr auto kRun = 1s;  // So that it includes a round of resume's delayed Acks.

struct Seat {
  Group* room = nullptr;
};

void SetUp(Scene& scene) {
  auto& rooms = scene.Emplace<std::map<uint32_t, Group>>();
  scene.On([](Session, const bench::Echo& echo) -> FlowTask<bench::Echo> { co_return echo; });
  scene.On([&rooms](Session session, const bench::Join& join) {
    (session.Data<Seat>().room = &rooms[join.room()])->Add(session);
    return join;
  });
  scene.On([](Session session, const bench::Say& say) {
    bench::Echo said;
    said.set_payload(say.payload());
    session.Data<Seat>().room->Broadcast(said).value();
  });
}

// Make it while this process has one thread.
class ServerProcess {
 public:
  ServerProcess(const Config& config, bool forwarded, int cpu) {
    std::array<int, 2> ends{};
    Require(pipe(ends.data()) == 0, "cannot make a pipe");
    child_.emplace(cpu, [&] { return Serve(config, forwarded, ends[1]); });
    close(ends[1]);
    url_ = net::Url::Parse(config.listen.front());
    Require(read(ends[0], &url_.port, sizeof url_.port) > 0, "the server did not start");
    close(ends[0]);
  }

  const net::Url& Url() const { return url_; }
  double CpuSeconds() const { return troupe::CpuSeconds(child_->Id()); }

 private:
  static int Serve(const Config& config, bool forwarded, int port_pipe) {
    Server server(config);
    const Address echo = server.AddScene("echo", SetUp);
    const auto forward = [echo](Scene& gate) {
      gate.OnConnect([echo](Session in) { return in.Bind("echo", {echo}); });
    };
    if (forwarded) server.AddScene("gate", forward, {.gate = true});
    server.Start();
    const uint16_t port = net::Url::Parse(server.Urls().front()).port;
    Require(write(port_pipe, &port, sizeof port) > 0, "cannot report the port");
    return server.Run();
  }

  std::optional<ChildProcess> child_;
  net::Url url_;
};

// A closed loop of players on one network thread. It checks every payload that comes back.
class Load final : public net::NetActor {
 public:
  Load(Shape shape, net::Url url, bool resumable, const Config& config)
      : shape_(std::move(shape)), url_(std::move(url)), resumable_(resumable), transport_{config.tls} {
    thread_ = net::SystemPlatform().StartNetThread("load", *this);
    auto all_joined = all_joined_.get_future();
    started_ = true;
    thread_->Wake();
    Require(all_joined.wait_for(60s) == std::future_status::ready, "not every player joined");
  }
  ~Load() { thread_.reset(); }

  uint64_t Received() const { return received_.load(std::memory_order_relaxed); }

 private:
  class Player final : public net::LinkEvents {
   public:
    Player(Load& load, uint32_t index) : load_(load), index_(index) {
      bench::Echo echo;  // Say has the same encoding.
      echo.set_payload(std::string(28, 'x') + std::string(reinterpret_cast<const char*>(&index), sizeof index));
      body_ = echo.SerializeAsString();
      dialing_ = load.thread_->Dial(load.url_, "", std::bind_front(&Player::OnDialed, this));
    }

    void Begin() {
      for (uint32_t i = 0; i < load_.shape_.window; ++i) Speak();
      OnWritable();
    }

   private:
    uint32_t RoomOf(uint32_t index) const { return index / std::max(load_.shape_.room_size, 1U); }
    void Queue(const OutFrame& frame) { frame.WriteTo(unsent_.Grow(frame.Total())); }

    void OnDialed(std::unique_ptr<net::Link> link, const std::string& error) {
      Require(link != nullptr, error);
      link_ = std::move(link);
      link_->Start(*this);
      bench::Join join;
      join.set_room(RoomOf(index_));
      Queue(OutFrame({FrameKind::kHello}, load_.resumable_ ? "\x08\x01\x20\x01" : "\x08\x01"));
      Queue(OutFrame({FrameKind::kRequest, TypeIdOf<bench::Join>(), ++calls_}, join));
      OnWritable();
    }

    void Speak() {
      if (load_.shape_.room_size != 0) return Queue(OutFrame({FrameKind::kMessage, TypeIdOf<bench::Say>()}, body_));
      Queue(OutFrame({FrameKind::kRequest, TypeIdOf<bench::Echo>(), ++calls_}, body_));
    }

    void OnBytes(std::string_view bytes) override {
      if (!unframed_.empty()) bytes = unframed_.append(bytes);
      while (bytes.size() >= kFrameHeadBytes && bytes.size() >= FrameHead(&bytes.front()).Total()) {
        const Frame frame(&bytes.front());
        OnFrame(frame);
        bytes.remove_prefix(frame.whole.size());
      }
      unframed_ = std::string(bytes);
      if (load_.resumable_) Acknowledge();
      OnWritable();
    }

    // As often as the real client does.
    void Acknowledge() {
      const Instant now = std::chrono::steady_clock::now();
      if (position_ == acknowledged_ || (position_ - acknowledged_ < 32768 && now - acknowledged_at_ < 1s)) return;
      acknowledged_ = position_;
      acknowledged_at_ = now;
      Queue(OutFrame({FrameKind::kAck}, {reinterpret_cast<const char*>(&position_), sizeof position_}));
    }

    void OnFrame(const Frame& frame) {
      if (frame.kind == FrameKind::kWelcome) return Require(frame.body.empty() != load_.resumable_, "no resume");
      if (frame.kind == FrameKind::kAck) return;
      if (frame.kind == FrameKind::kPing) return Queue(OutFrame({FrameKind::kPong}, frame.body));
      Require(frame.kind == FrameKind::kResponse || frame.kind == FrameKind::kMessage, "the server refused something");
      position_ += frame.whole.size();
      if (!std::exchange(joined_, true)) return load_.OnJoined();
      const std::string_view common(body_.data(), body_.size() - sizeof index_);
      Require(frame.body.size() == body_.size() && frame.body.starts_with(common), "a payload changed");
      const uint32_t sender = ReadU32(&frame.body[common.size()]);
      Require(sender == index_ || RoomOf(sender) == RoomOf(index_), "a payload reached the wrong player");
      load_.received_.store(load_.Received() + 1, std::memory_order_relaxed);
      if (sender == index_) Speak();
    }

    void OnWritable() override {
      if (unsent_.Empty()) return;
      const size_t sent = link_->Write(unsent_.View());
      sent == unsent_.Size() ? unsent_.Clear() : unsent_.Consume(sent);
    }

    void OnUnreliable(std::string_view /*frame*/) override {}
    void OnEnd(bool /*clean*/) override { Require(false, "the server closed a connection"); }

    Load& load_;
    uint32_t index_;
    uint32_t calls_ = 0;
    uint64_t position_ = 0;
    uint64_t acknowledged_ = 0;
    Instant acknowledged_at_;
    bool joined_ = false;
    std::string body_;
    std::string unframed_;
    net::Bytes unsent_;
    std::unique_ptr<net::Dialing> dialing_;
    std::unique_ptr<net::Link> link_;
  };

  Instant Step() override {
    constexpr uint32_t kMostJoining = 64;
    while (started_ && players_.size() < std::min(shape_.players, joined_ + kMostJoining)) {
      players_.emplace_back(*this, static_cast<uint32_t>(players_.size()));
    }
    return kNever;
  }

  void OnJoined() {
    if (++joined_ < shape_.players) return;
    for (Player& player : players_) player.Begin();
    all_joined_.set_value();
  }

  void OnAccepted(std::unique_ptr<net::Link> /*link*/) override {}
  void OnStop() override { players_.clear(); }
  const Limits& OwnLimits() const override { return limits_; }
  const TransportConfig& Transport() const override { return transport_; }

  const Shape shape_;
  const net::Url url_;
  const bool resumable_;
  const Limits limits_;
  const TransportConfig transport_;
  std::deque<Player> players_;
  uint32_t joined_ = 0;
  std::promise<void> all_joined_;
  std::atomic<bool> started_ = false;
  std::atomic<uint64_t> received_ = 0;
  std::unique_ptr<net::NetThread> thread_;
};

struct Sample {
  double per_second = 0;
  double per_cpu_second = 0;
};

Sample Measure(const Shape& shape, const Scheme& scheme, Config config, int server_cpu) {
  config.listen = {scheme.Url()};
  const ServerProcess server(config, scheme.Forwarded(), server_cpu);
  const Load load(shape, server.Url(), scheme.Resumable(), config);
  std::this_thread::sleep_for(kWarmUp);
  const Instant start = std::chrono::steady_clock::now();
  const double cpu_before = server.CpuSeconds();
  const uint64_t before = load.Received();
  std::this_thread::sleep_for(kRun);
  const auto count = static_cast<double>(load.Received() - before);
  Require(count > 0, "nothing came back");
  return {count / ToSeconds(std::chrono::steady_clock::now() - start), count / (server.CpuSeconds() - cpu_before)};
}

// The schemes take turns, so that a change in the machine's speed reaches all of them.
bool Compare(const Shape& shape, const std::vector<Scheme>& schemes, const Config& config, int server_cpu) {
  std::map<std::string, std::array<Sample, kRounds>> samples;
  for (int round = 0; round < kRounds; ++round) {
    for (const Scheme& scheme : schemes) samples[scheme.name][round] = Measure(shape, scheme, config, server_cpu);
  }
  bool met = true;
  for (const Scheme& scheme : schemes) {
    const auto& own = samples[scheme.name];
    const auto& tcp = samples["tcp"];
    const double share = Median(kRounds, [&](int i) { return own[i].per_cpu_second / tcp[i].per_cpu_second; });
    fmt::print("{:6}{:7}{:12.0f}{:12.0f}%{:12.0f}%{:17.0f}%{}{}\n", shape.name, scheme.name,
               Median(kRounds, [&](int i) { return own[i].per_second; }),
               100 * Median(kRounds, [&](int i) { return own[i].per_second / tcp[i].per_second; }),
               100 * Median(kRounds, [&](int i) { return own[i].per_second / own[i].per_cpu_second; }), 100 * share,
               scheme.target > 0 ? fmt::format("  target {:.0f}%", 100 * scheme.target) : "",
               share < scheme.target ? " MISSED" : "");
    met = met && share >= scheme.target;
  }
  std::fflush(stdout);
  return met;
}

// Takes out of `words` the items that they name; all of the items if they name none.
template <class Item>
std::vector<Item> Choose(const std::vector<Item>& items, std::set<std::string>& words) {
  std::vector<Item> chosen;
  for (const Item& item : items) {
    if (words.erase(item.name) != 0) chosen.push_back(item);
  }
  return chosen.empty() ? items : chosen;
}

int Main(std::set<std::string> words) {
  const std::vector<Shape> shapes = Choose(kShapes, words);
  std::vector<Scheme> schemes = Choose(kSchemes, words);
  if (schemes.front().name != "tcp") schemes.insert(schemes.begin(), kSchemes.front());
  Require(words.empty(), "the arguments are shapes (many, pipe, room) and URL schemes");

  const std::vector<int> cpus = AllowedCpus();
  Require(cpus.size() >= 2, "this needs two cores");
  PinTo(cpus[1]);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  spdlog::set_level(spdlog::level::warn);

  TestAuthority authority;
  Config config;
  config.tls = authority.Issue();
  config.limits.frames_per_second = 0;
  fmt::print("{:13}{:>12}{:>13}{:>13}{:>18}\n", "", "messages/s", "of TCP", "server busy", "of TCP, per CPU");
  std::fflush(stdout);
  bool met = true;
  for (const Shape& shape : shapes) met = Compare(shape, schemes, config, cpus[0]) && met;
  return met ? 0 : 1;
}

}  // namespace
}  // namespace troupe

int main(int argc, char** argv) { return troupe::Main({argv + 1, argv + argc}); }
