// How a link is made: dialling, accepting and Hello.
#include <algorithm>

#include "mesh.h"

namespace troupe::cluster {

using namespace std::chrono_literals;

Channel& Mesh::AddChannel(std::unique_ptr<net::Link> link) {
  stirred_ = true;
  return channels_.emplace_back(std::move(link), platform_.Now(), stirred_, std::bind_front(&Mesh::OnPacket, this));
}

// The oldest stranger makes way, so that connections which never speak cannot keep a node out.
void Mesh::OnAccepted(std::unique_ptr<net::Link> link) {
  constexpr ptrdiff_t kMostStrangers = 256;
  const auto strange = [](const Channel& channel) { return channel.node == 0 && channel.Failure().empty(); };
  if (std::ranges::count_if(channels_, strange) >= kMostStrangers) {
    std::ranges::find_if(channels_, strange)->Fail("too many have yet to say Hello");
  }
  AddChannel(std::move(link));
}

// An attempt that is still going is replaced.
void Mesh::Dial(Node node, Neighbour& neighbour, Instant now) {
  neighbour.next_dial = After(now, config_.timeout);
  neighbour.dialing.reset();
  try {
    const net::Url url = net::Url::Parse(neighbour.member->url);
    if (url.scheme != (config_.secrets.empty() ? "tcp" : "tls") || (config_.secrets.empty() && !url.IsLoopback())) {
      throw std::invalid_argument("only one of the two nodes has cluster.secrets");
    }
    neighbour.dialing = own_thread_->Dial(url, {}, std::bind_front(&Mesh::OnDialed, this, node));
  } catch (const std::invalid_argument& error) {
    PutOffDial(node, neighbour, error.what());
  }
}

void Mesh::OnDialed(Node node, std::unique_ptr<net::Link> link, const std::string& error) {
  stirred_ = true;
  Neighbour& neighbour = neighbours_.at(node);
  if (!link) return PutOffDial(node, neighbour, error);
  if (neighbour.channel != nullptr) return;
  neighbour.channel = &AddChannel(std::move(link));
  neighbour.channel->node = node;
  Add(neighbour.channel->out, PacketKind::kHello, Greeting(node));
}

void Mesh::PutOffDial(Node node, Neighbour& neighbour, const std::string& why) {
  const Instant now = platform_.Now();
  neighbour.backoff = std::clamp<Duration>(2 * neighbour.backoff, 20ms, 1s);
  neighbour.next_dial = now + neighbour.backoff;
  if (why.empty() || leaving_ || !neighbour.member) return;
  warnings_.Warn(now, "cannot link to {} ({:08x}) at {}: {}", neighbour.member->name, node, neighbour.member->url, why);
}

Hello Mesh::Greeting(Node to) const {
  Hello hello;
  hello.set_oldest_version(kOldestVersion);
  hello.set_newest_version(kNewestVersion);
  hello.set_prefix(config_.prefix);
  hello.set_from(config_.self);
  hello.set_to(to);
  return hello;
}

std::string Mesh::Objection(const Channel& channel, const Hello& hello) {
  if (!hello.refusal().empty()) return "it was refused: " + hello.refusal();
  if (hello.oldest_version() > kNewestVersion || hello.newest_version() < kOldestVersion) {
    return fmt::format("link versions {} to {} and {} to {} have none in common", hello.oldest_version(),
                       hello.newest_version(), kOldestVersion, kNewestVersion);
  }
  if (hello.prefix() != config_.prefix) return "the two nodes differ in cluster.prefix";
  if (hello.to() != config_.self || hello.from() == config_.self ||
      (channel.node != 0 && hello.from() != channel.node)) {
    return "another node has that address now";
  }
  if (leaving_ || Know(hello.from()) == nullptr) return "one of the two nodes is no longer a member";
  return {};
}

void Mesh::Greet(Channel& channel, const Packet& packet) {
  Hello hello;
  if (packet.kind != PacketKind::kHello || !ParseBody(packet.payload, hello))
    return channel.Fail("it did not say Hello");
  const std::string objection = Objection(channel, hello);
  if (channel.node == 0) {
    Hello answer = Greeting(hello.from());
    answer.set_refusal(objection);
    Add(channel.out, PacketKind::kHello, answer);
    channel.Flush();
  }
  if (!objection.empty()) return channel.Fail(objection);

  const Node node = channel.node = hello.from();
  Neighbour& neighbour = *Know(node);
  if (Channel* older = std::exchange(neighbour.channel, &channel); older != nullptr && older != &channel) {
    older->Fail("the other side has made a new one");
    if (older->greeted) Lose(node, neighbour, older->Failure());
  }
  channel.greeted = true;
  channel.out.Append(std::exchange(neighbour.waiting, {}).View());
  neighbour.patience = kNever;
  neighbour.backoff = {};
  neighbour.peer->reach = Reach::kUp;
  ++links_;
  if (neighbour.member) spdlog::info("linked to {}", neighbour.member->name);
  Send(node, events_.Heartbeat());
  events_.OnLinked(node);
}

void Mesh::OnPacket(Channel& channel, const Packet& packet) {
  if (!channel.greeted) return Greet(channel, packet);
  if (const std::string_view fault = events_.OnPacket(channel.node, packet); !fault.empty()) {
    channel.Fail(std::string(fault));
  }
}

}  // namespace troupe::cluster
