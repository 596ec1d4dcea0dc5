#pragma once

#include <troupe/flow/once.h>
#include <troupe/loadtest/bot.h>
#include <troupe/net/deadline_heap.h>
#include <troupe/server/client.h>

#include <deque>

#include "board.h"
#include "recorder.h"

namespace troupe::loadtest {

class Crew;

struct BotState final : Bot {
  BotState(Crew& crew, uint64_t index);

  Crew& crew;
  const uint64_t index;
  const uint64_t slot;
  std::minstd_rand random;
  std::vector<Session> sessions;  // Those that are open, oldest first.
  bool has_dialed = false;
  bool lost = false;     // Its newest session ended with an error.
  bool retired = false;  // Its scenario returned of its own accord, so it owes no more turns.
  Instant due;

  // Turn numbers, in the Plan's schedule if there is one. Those from `taken` up to `claimed` are being waited for.
  bool has_turns = false;
  uint64_t taken = 0;
  uint64_t claimed = 0;
};

// A wait for a time that may depend on the run's Span. Delay would round it up to a tick, and spoil the latencies.
class Alarm : public net::DeadlineEntry {
 public:
  virtual Instant When() const = 0;
  virtual void Ring() = 0;

  // Whether its time was still to come when it was set, so that being late is the generator's fault.
  bool timed = false;

 protected:
  ~Alarm() = default;
};

// The bots of one thread, with their Client. Made, run and destroyed on that thread.
class Crew {
 public:
  // It plays bots `first`, `first + stride`, and so on.
  Crew(const Plan& plan, const std::vector<size_t>& casting, Board& board, uint64_t first, uint64_t stride);

  // Returns when the bots have ended, and all that they measured is on the Board.
  void Run();

  void Set(Alarm& alarm);
  void Clear(Alarm& alarm) { alarms_.Set(alarm, kNever); }
  // Whether a turn may start with no trip through the thread's loop. A bot that sends no call would never make one.
  bool MayRunOn() { return std::exchange(calls_at_last_turn_, recorder.CallsSent()) != recorder.CallsSent(); }

  const Plan& plan;
  Board& board;
  Span span;
  Recorder recorder;
  size_t first_dials = 0;  // Bots whose first Connect is pending.
  bool dial_failed = false;

 private:
  FlowTask<> Play(BotState& bot);
  FlowTask<> Persist(BotState& bot);
  void OnDisconnect(Session session, const Status& why);

  Instant NextArrival() const;
  void Admit(Instant now);
  void FollowBoard();
  void Ring(Instant now);
  void ReconnectAll(Instant now);
  void Publish(Instant now);
  bool Over(Instant now) const;
  void Dismiss();

  const std::vector<size_t>& casting_;
  const std::vector<WeightedScenario> scenarios_;
  const uint64_t stride_;
  uint64_t next_bot_;
  size_t playing_ = 0;
  uint64_t calls_at_last_turn_ = 0;
  int64_t reconnections_ = 0;
  bool ready_ = false;
  Instant published_;
  net::DeadlineHeap alarms_;
  std::deque<BotState> bots_;
  Once<> cut_off_;
  Client client_;  // Last, since its flows use the rest.
};

// A session's data: whose it is.
struct Owner {
  BotState* bot = nullptr;
  Instant dropped;
};

}  // namespace troupe::loadtest
