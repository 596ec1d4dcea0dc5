// The containers against simple models, and the rules that loopback cannot reach.
#include <gtest/gtest.h>
#include <troupe/net/deadline_heap.h>

#include <map>
#include <random>

#include "backlog.h"
#include "lobby.h"
#include "rate_limiter.h"
#include "support/wire_client.h"

namespace troupe::net {
namespace {

class Property : public testing::TestWithParam<unsigned> {
 protected:
  size_t Below(size_t bound) { return random_() % bound; }
  std::string Text(size_t most) {
    std::string text(Below(most + 1), '\0');
    for (char& byte : text) byte = static_cast<char>(random_());
    return text;
  }

 private:
  std::mt19937 random_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Seeds, Property, testing::Range(1U, 5U));

TEST_P(Property, BytesActsLikeAStringAndHoldsLittleMore) {
  Bytes bytes;
  std::string model;
  size_t peak = 0;
  for (int step = 0; step < 5000; ++step) {
    if (Below(2) == 0) {
      const std::string text = Text(200);
      bytes.Append(text);
      model += text;
    } else {
      const size_t count = std::min(Below(220), model.size());
      bytes.Consume(count);
      model.erase(0, count);
      ASSERT_EQ(bytes.Capacity() == 0, model.empty());
    }
    peak = std::max(peak, model.size());
    ASSERT_EQ(bytes.View(), model);
    ASSERT_LE(bytes.Capacity(), 4 * peak);
  }
}

TEST(Bytes, AFewBytesDoNotPinALargeBuffer) {
  Bytes bytes;
  bytes.Append(std::string(1 << 20, 'x') + "end");
  bytes.Consume(1 << 20);
  EXPECT_EQ(bytes.View(), "end");
  EXPECT_EQ(bytes.Capacity(), 3U);
}

TEST_P(Property, DeadlinesComeOutByTimeAndThenInTheOrderSet) {
  std::array<DeadlineEntry, 40> entries;
  DeadlineHeap heap;
  std::multimap<Instant, DeadlineEntry*> model;
  for (int step = 0; step < 5000; ++step) {
    DeadlineEntry& entry = entries[Below(entries.size())];
    const Instant time{Duration(Below(20))};
    if (const size_t action = Below(6); action == 0) {
      const bool due = !model.empty() && model.begin()->first <= time;
      ASSERT_EQ(heap.PopDue<DeadlineEntry>(time), due ? model.extract(model.begin()).mapped() : nullptr);
    } else if (const Instant due = action == 1 ? kNever : time; due != heap.DueOf(entry)) {
      heap.Set(entry, due);
      std::erase_if(model, [&](const auto& item) { return item.second == &entry; });
      if (due != kNever) model.emplace(due, &entry);
      ASSERT_EQ(heap.DueOf(entry), due);
    }
    ASSERT_EQ(heap.Next(), model.empty() ? kNever : model.begin()->first);
  }
}

TEST_P(Property, AShedBacklogEndsWhereTheBegunFrameDoes) {
  for (int round = 0; round < 300; ++round) {
    Backlog backlog;
    std::string stream;
    std::vector<size_t> ends = {0};
    size_t sent = 0;
    for (size_t steps = Below(12); steps > 0; --steps) {
      const size_t before = stream.size();
      for (size_t frames = 1 + Below(3); frames > 0; --frames) {
        stream += test::Framed(test::kMessage, Text(9));
        ends.push_back(stream.size());
      }
      const size_t at_once = backlog.Empty() ? Below(stream.size() - before) : 0;
      backlog.Append(stream.substr(before), at_once);
      const size_t later = Below(backlog.Size() + 1);
      backlog.Consume(later);
      sent += at_once + later;
      ASSERT_EQ(backlog.View(), stream.substr(sent));
    }
    backlog.Shed();
    ASSERT_EQ(backlog.View(), stream.substr(sent, *std::ranges::lower_bound(ends, sent) - sent));
  }
}

TEST(RateLimiter, AllowsABurstAndThenTheRate) {
  const Limits limits{.frames_per_second = 100, .frame_burst = 20};
  RateLimiter rate;
  const auto taken_at = [&](int milliseconds) {
    rate.Refill(Instant(std::chrono::milliseconds(milliseconds)), limits);
    int taken = 0;
    while (rate.Take(limits)) ++taken;
    return taken;
  };
  EXPECT_EQ(taken_at(0), 20);
  EXPECT_EQ(taken_at(55), 5);
  EXPECT_EQ(taken_at(60'000), 20);
}

TEST(Lobby, CapsEachSubscriberButNotLoopback) {
  Lobby lobby({.connections = 100, .connections_per_address = 1}, [] {});
  const Peer first{{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1}};
  const Peer same_prefix{{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 1, 9, 0, 0, 0, 0, 0, 0, 2}};
  const Peer other_prefix{{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1}};
  EXPECT_FALSE(lobby.Enter(first));
  EXPECT_EQ(lobby.Enter(same_prefix).value().code, Code::kResourceExhausted);
  EXPECT_FALSE(lobby.Enter(other_prefix));
  lobby.Leave(first);
  EXPECT_FALSE(lobby.Enter(same_prefix));
  EXPECT_FALSE(lobby.Enter(Peer::Loopback()));
  EXPECT_FALSE(lobby.Enter(Peer::Loopback()));
}

}  // namespace
}  // namespace troupe::net
