#include "kcp/stream.h"

#include <deque>

#include "wire.h"

namespace troupe::net::kcp {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kConv = 0x01020304;

struct End final : Reader {
  explicit End(uint32_t first = 0) : stream(kConv, first) {}

  bool Reading() const override { return reading; }
  void OnBytes(std::string_view bytes) override { got += bytes; }

  std::vector<std::string> Flush(Instant now) {
    written += stream.Write(std::string_view(text).substr(written));
    stream.Drain(*this);
    std::vector<std::string> datagrams;
    std::array<char, kMostBytesOut> buffer;
    while (const size_t size = stream.Next(buffer, now)) datagrams.emplace_back(buffer.data(), size);
    EXPECT_GT(stream.Due(), now);
    EXPECT_LE(stream.Incoming().HeldSegments(), kWindow);
    return datagrams;
  }

  Stream stream;
  std::string text;  // To send.
  size_t written = 0;
  std::string got;
  bool reading = true;
};

struct Pair {
  Pair(Random& random, Faults faults, uint32_t first = 0)
      : a(first), b(first), to_a(now, random, faults), to_b(now, random, faults) {}

  // True if there was nothing left to do by then.
  bool Run(Duration limit) {
    for (const Instant end = now + limit;;) {
      to_a.Deliver([&](const std::string& datagram) { a.stream.Receive(datagram, now, a); });
      to_b.Deliver([&](const std::string& datagram) { b.stream.Receive(datagram, now, b); });
      for (const auto& datagram : a.Flush(now)) to_b.Send(datagram);
      for (const auto& datagram : b.Flush(now)) to_a.Send(datagram);
      const Instant next = std::min({a.stream.Due(), b.stream.Due(), to_a.Due(), to_b.Due()});
      if (next == kNever) return true;
      now = std::min(next, end);
      if (next > end) return false;
    }
  }

  Instant now{1h};
  End a, b;
  Wire to_a, to_b;
};

std::string Encode(Header header, std::string_view payload = {}) {
  header.conv = kConv;
  header.len = payload.size();
  return Pack(header) + std::string(payload);
}

std::vector<Header> Decode(const std::vector<std::string>& datagrams) {
  std::vector<Header> headers;
  for (std::string_view rest : datagrams) {
    while (const auto segment = TakeSegment(rest)) headers.push_back(*segment);
    EXPECT_TRUE(rest.empty());
  }
  return headers;
}

TEST(Stream, DeliversBothWaysThroughAnyFaultsWhileNumbersAndTimesWrapAndThenFallsIdle) {
  ForSeeds(150, [](Random& random) {
    const Faults faults{(random() % 40) / 100.0, (random() % 30) / 100.0, random() % 150 * 1ms, random() % 80 * 1ms};
    Pair pair(random, faults, static_cast<uint32_t>(-(random() % 100)));
    pair.now = Instant(((int64_t{1} << (31 + (random() % 2))) - static_cast<int64_t>(random() % 2000)) * 1ms);
    for (int round = 0; round < 30; ++round) {
      End& end = random() % 2 == 0 ? pair.a : pair.b;
      end.text += RandomBytes(random, random() % (random() % 8 == 0 ? 100'000 : 300));
      end.reading = random() % 3 != 0;
      pair.Run(random() % 300 * 1ms);
    }
    pair.a.reading = pair.b.reading = true;
    ASSERT_TRUE(pair.Run(30min));
    EXPECT_TRUE(pair.a.got == pair.b.text);
    EXPECT_TRUE(pair.b.got == pair.a.text);
    for (const Header& header : Decode(pair.to_b.sent)) {
      ASSERT_EQ(header.frg, 0);
      ASSERT_EQ(header.len != 0, header.cmd == Command::kPush);
    }
  });
}

TEST(Stream, StaysBoundedAndNeverSpinsOnGarbage) {
  ForSeeds(60, [](Random& random) {
    End end;
    end.text = RandomBytes(random, 50'000);
    Instant now{1h};
    for (int i = 0; i < 500; ++i) {
      const auto near = [&](uint32_t to) {
        return static_cast<uint32_t>(random() % 9 == 0 ? random() : to + 150 - (random() % 200));
      };
      const uint32_t sent = end.stream.Outgoing().NextNumber();
      std::string datagram;
      for (auto segments = random() % 4; segments > 0; --segments) {
        const auto cmd = static_cast<Command>(80 + (random() % 6));
        const uint32_t sn = near(cmd == Command::kPush ? end.stream.Incoming().Una() : sent - 100);
        datagram += Encode({0, cmd, static_cast<uint8_t>(random()), static_cast<uint16_t>(near(0)),
                            near(Timestamp(now) - 150), sn, near(sent - 100)},
                           RandomBytes(random, random() % 50));
      }
      if (random() % 4 == 0) datagram = datagram.substr(0, random() % 100) + RandomBytes(random, random() % 40);
      end.reading = random() % 2 == 0;
      end.stream.Receive(datagram, now, end);
      now += random() % 20 * 1ms;
      Decode(end.Flush(now));
    }
  });
}

TEST(Stream, IsNotMisledByAcknowledgementsOfWhatWasNeverSent) {
  End end;
  end.text = "hello";
  const Instant now{1h};
  end.Flush(now);
  const uint32_t ts = Timestamp(now);
  for (const Header& header : {Header{.cmd = Command::kAck, .wnd = 9, .ts = ts, .sn = 1},
                               Header{.cmd = Command::kAck, .wnd = 9, .ts = ts + 1, .sn = 0},
                               Header{.cmd = Command::kTellWindow, .wnd = 9, .una = 2}}) {
    end.stream.Receive(Encode(header), now, end);
    EXPECT_FALSE(end.stream.Outgoing().AllAcknowledged());
  }
  end.stream.Receive(Encode({.cmd = Command::kTellWindow, .wnd = 9, .una = 1}), now, end);
  EXPECT_TRUE(end.stream.Outgoing().AllAcknowledged());
}

TEST(Stream, WritesKcpsHeader) {
  End end;
  end.text = "hi";
  const std::string expected(
      "\4\3\2\1"
      "\x51\0\x80\0"
      "\7\0\0\0"
      "\0\0\0\0"
      "\0\0\0\0"
      "\2\0\0\0"
      "hi",
      26);
  EXPECT_EQ(end.Flush(Instant(7ms)), std::vector{expected});
}

TEST(Stream, AcknowledgesDuplicatesAndGapsAtOnceAndTakesAnyFrg) {
  End end;
  const Instant now{1h};
  for (const uint32_t sn : {1, 0, 0}) {
    end.stream.Receive(Encode({.frg = 3, .wnd = 32, .ts = 70 + sn, .sn = sn}, sn == 0 ? "a" : "b"), now, end);
    const auto acks = Decode(end.Flush(now));
    ASSERT_EQ(acks.size(), 1U);
    EXPECT_EQ(std::tuple(acks[0].cmd, acks[0].sn, acks[0].ts), std::tuple(Command::kAck, sn, 70 + sn));
  }
  EXPECT_EQ(end.got, "ab");
}

TEST(Stream, SendsAtMost32SegmentsUntilThePeerSpeaks) {
  End end;
  size_t segments = 0;
  for (int i = 0; i < 50; ++i) {
    end.text += 'x';
    segments += Decode(end.Flush(Instant(1h))).size();
  }
  EXPECT_EQ(segments, 32U);
}

TEST(Stream, ARequestAndItsReplyCostOneDatagramEach) {
  Random random;
  Pair pair(random, {.delay = 1ms});
  for (int i = 0; i < 100; ++i) {
    (i % 2 == 0 ? pair.a : pair.b).text += "message";
    pair.Run(2ms);
  }
  EXPECT_EQ(pair.to_a.sent.size(), 50U);
  EXPECT_EQ(pair.to_b.sent.size(), 50U);
}

TEST(Stream, StopsAtAClosedWindowAndFindsItOpenThoughTheNewsWasLost) {
  Random random;
  Pair pair(random, {.delay = 5ms});
  pair.a.text = RandomBytes(random, 1'000'000);
  pair.b.reading = false;
  EXPECT_FALSE(pair.Run(1min));
  EXPECT_EQ(pair.b.stream.Incoming().HeldSegments(), kWindow);
  EXPECT_EQ(pair.a.stream.Outgoing().NextNumber(), kWindow);
  EXPECT_EQ(pair.a.stream.Outgoing().Room(), 0U);

  pair.b.reading = true;
  ASSERT_FALSE(pair.b.Flush(pair.now).empty());
  ASSERT_TRUE(pair.Run(1min));
  EXPECT_TRUE(pair.b.got == pair.a.text);
}

TEST(Stream, BacksOffToOneDatagramEveryTwoSecondsOnADeadPathAndRecovers) {
  Random random;
  Pair pair(random, {.loss = 1});
  pair.a.text = RandomBytes(random, 500'000);
  pair.Run(20s);
  pair.to_b.sent.clear();
  pair.Run(20s);
  EXPECT_EQ(pair.to_b.sent.size(), 10U);
  pair.to_a.faults = pair.to_b.faults = {.delay = 10ms};
  ASSERT_TRUE(pair.Run(5s));
  EXPECT_TRUE(pair.b.got == pair.a.text);
}

TEST(Stream, ResendsNothingOnACleanPath) {
  for (const Duration delay : {0ms, 20ms, 100ms}) {
    Random random;
    Pair pair(random, {.delay = delay});
    pair.a.text = RandomBytes(random, 1'000'000);
    ASSERT_TRUE(pair.Run(1min));
    EXPECT_EQ(Decode(pair.to_b.sent).size(), pair.a.stream.Outgoing().NextNumber());
  }
}

// The link passes a datagram every 2 ms, and queues 20. With a round trip of 40 ms, that is a third of KCP's window.
TEST(Stream, FillsABottleneckWithoutFloodingIt) {
  Random random;
  Pair pair(random, {.delay = 20ms});
  pair.a.text = RandomBytes(random, 3'000'000);
  std::deque<std::string> queue;
  size_t passed = 0;
  size_t dropped = 0;
  size_t slots = 0;
  for (; pair.b.got.size() < pair.a.text.size() && slots < 100'000; pair.now += 2ms, ++slots) {
    pair.to_a.Deliver([&](const std::string& datagram) { pair.a.stream.Receive(datagram, pair.now, pair.a); });
    pair.to_b.Deliver([&](const std::string& datagram) { pair.b.stream.Receive(datagram, pair.now, pair.b); });
    for (const auto& datagram : pair.b.Flush(pair.now)) pair.to_a.Send(datagram);
    for (const auto& datagram : pair.a.Flush(pair.now)) queue.size() < 20 ? queue.push_back(datagram) : void(++dropped);
    if (queue.empty()) continue;
    pair.to_b.Send(queue.front());
    queue.pop_front();
    ++passed;
  }
  EXPECT_LT(dropped, passed / 20);
  EXPECT_GT(pair.a.text.size() / (kMostBytesOut - sizeof(Header)), slots * 9 / 10);
}

}  // namespace
}  // namespace troupe::net::kcp
