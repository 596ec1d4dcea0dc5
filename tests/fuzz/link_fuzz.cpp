// A packet from another node is refused, or holds only whole frames and survives being written and read again.
#include "fuzz.h"
#include "wire.h"

namespace troupe::fuzz {

using cluster::Packet;
using cluster::PacketKind;
using cluster::Parsed;

std::vector<std::string> Seeds() {
  const std::string request = OutFrame({FrameKind::kRequest, 1, 2}, "hi").ToString();
  const std::string message = OutFrame({FrameKind::kMessage, 1}, "hi").ToString();
  const std::string id = "12345678";
  net::Bytes all;
  cluster::Add(all, {PacketKind::kMail, 1, 2, 3, "ann" + request + id});
  cluster::Add(all, {PacketKind::kRoute, 1, 2, 258, id + request + message});
  cluster::Add(all, {PacketKind::kFrames, 1, 0, 9, request + message});
  cluster::Add(all, {PacketKind::kBroadcast, 0, 0, 2, id + id + message});
  return {std::string(all.View())};
}

void Run(std::string_view input) {
  const auto check_frames = [](std::string_view frames) {
    ForEachFrame(frames, [&](const Frame& frame) {
      Check(frame.body.size() < frames.size() && frame.body.end() <= frames.end(), "a frame lies inside its packet");
    });
  };
  for (Packet packet;;) {
    const std::string_view before = input;
    const Parsed parsed = Parse(input, cluster::kMostPacketBytes, packet);
    if (parsed == Parsed::kIncomplete || parsed == Parsed::kInvalid) return;
    net::Bytes again;
    Add(again, packet);
    Check(again.View() == before.substr(0, before.size() - input.size()), "the packet is written as it was read");
    if (parsed == Parsed::kUnknown) continue;
    if (packet.kind == PacketKind::kFrames) check_frames(packet.payload);
    if (packet.kind == PacketKind::kBroadcast) check_frames(packet.payload.substr(packet.extra * sizeof(uint64_t)));
    if (packet.kind == PacketKind::kMail) {
      const std::string_view rest = packet.payload.substr(packet.extra);
      check_frames(rest.substr(0, FrameHead(rest.data()).Total()));
    }
  }
}

}  // namespace troupe::fuzz
