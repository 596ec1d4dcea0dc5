#include "crew.h"

#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/scope.h>

#include "scene_core.h"

namespace troupe::loadtest {
namespace {

// More at once would overflow the server's accept queue, and measure the kernel's retry timer.
constexpr size_t kMostFirstDials = 128;
// Divides every interval of a timeline.
constexpr std::chrono::milliseconds kPublishEvery(250);

std::string Describe(const Status& status) {
  return CodeName(status.code) + (status.message.empty() ? "" : ": " + status.message);
}

}  // namespace

Crew::Crew(const Plan& plan, const std::vector<size_t>& casting, Board& board, uint64_t first, uint64_t stride)
    : plan(plan),
      board(board),
      span(board.Times()),
      casting_(casting),
      scenarios_(plan.scenarios),
      stride_(stride),
      next_bot_(first),
      published_(Now()),
      client_(plan.config) {
  prctl(PR_SET_TIMERSLACK, 1000UL);  // The default 50 us would be added to every latency at a fixed rate.
  Scene& scene = client_.scene();
  const kernel::SceneCore::Entry entry(scene.Core());
  scene.Core().calls.observer = &recorder;
  scene.OnDisconnect([this](Session session, const Status& why) { OnDisconnect(session, why); });
  scene.OnDrop([](Session session) {
    if (auto* owner = session.FindData<Owner>()) owner->dropped = Now();
  });
  scene.OnResume([this](Session session) {
    if (const auto* owner = session.FindData<Owner>()) recorder.Measure("resume", Now() - owner->dropped);
  });
  for (const auto& setup : plan.setups) setup(scene);
}

void Crew::Run() {
  kernel::SceneCore& scene = client_.scene().Core();
  for (Instant now = Now(); !Over(now) && !board.Aborted(); now = Now()) {
    {
      const kernel::SceneCore::Entry entry(scene);
      FollowBoard();
      Publish(now);
      Admit(now);
      Ring(now);
      ReconnectAll(now);
    }
    // Glances are in step with the timeline's points.
    const Instant glance = now + kGlance - (std::max(now - span.start, Duration::zero()) % kGlance);
    const auto next = [&] { return std::min({glance, alarms_.Next(), NextArrival()}); };
    const Instant until = next();
    // A Scene's step may set an earlier alarm, or make room for more bots.
    scene.worker.RunUntil([&] { return next() < until || Over(now); }, until);
    if (until == glance && Now() >= glance) recorder.WokeLate(Now() - glance);
  }
  Dismiss();
}

bool Crew::Over(Instant now) const {
  if (now >= span.end + plan.catch_up + plan.config.call_timeout + kGlance) return true;
  const bool all_came = next_bot_ >= plan.bots || now >= span.end;
  return all_came && playing_ == 0;
}

void Crew::FollowBoard() {
  if (!ready_ && (dial_failed || (next_bot_ >= plan.bots && first_dials == 0))) {
    ready_ = true;
    board.NoteReady();
  }
  const Span before = std::exchange(span, board.Times());
  if (span == before) return;
  std::vector<Alarm*> moved;
  while (auto* alarm = alarms_.PopDue<Alarm>(kNever - Duration(1))) moved.push_back(alarm);
  for (Alarm* alarm : moved) Set(*alarm);
}

void Crew::Publish(Instant now) {
  const auto slice = [this](Instant time) { return (time - span.start) / kPublishEvery; };
  if (slice(now) != slice(published_)) board.Add(std::exchange(published_, now), recorder.Take());
}

Instant Crew::NextArrival() const {
  if (next_bot_ >= plan.bots || first_dials >= kMostFirstDials) return kNever;
  const Instant arrival = plan.ramp_up.count() > 0 ? span.start + plan.Arrival(next_bot_) : Instant();
  return std::max(arrival, published_) < span.end ? arrival : kNever;
}

void Crew::Admit(Instant now) {
  for (size_t admitted = 0; admitted < kMostFirstDials && NextArrival() <= now; ++admitted) {
    BotState& bot = bots_.emplace_back(*this, std::exchange(next_bot_, next_bot_ + stride_));
    client_.scene().Run(&Crew::Play, this, std::ref(bot)).value();
  }
}

void Crew::Set(Alarm& alarm) {
  const Instant when = alarm.When();
  alarm.timed = when > Now();
  alarms_.Set(alarm, when);
}

void Crew::Ring(Instant now) {
  for (Instant due = alarms_.Next(); auto* alarm = alarms_.PopDue<Alarm>(now); due = alarms_.Next()) {
    if (alarm->timed) recorder.WokeLate(now - due);
    alarm->Ring();
  }
}

void Crew::ReconnectAll(Instant now) {
  if (plan.reconnect_every.count() == 0 || now < span.start || now >= span.end) return;
  const int64_t due = (now - span.start) / plan.reconnect_every;
  if (due == std::exchange(reconnections_, due)) return;
  for (const BotState& bot : bots_) {
    for (const Session session : bot.sessions) {
      if (session.Reconnect().code() == Code::kFailedPrecondition) recorder.Incident("the server grants no resume");
    }
  }
}

FlowTask<> Crew::Play(BotState& bot) {
  ++playing_;
  AddCleanup([this] {
    --playing_;
    recorder.ForgetCharge();
  });
  co_await Race(Persist(bot), cut_off_.Wait());
}

FlowTask<> Crew::Persist(BotState& bot) {
  while (true) {
    const uint64_t errors_before = recorder.Errors();
    try {
      co_await scenarios_[casting_[bot.index]].play(bot);
      if (!bot.sessions.empty() && !bot.sessions.back().IsOpen()) {  // OnDisconnect is still to come.
        bot.lost = (co_await bot.sessions.back().Closed()).code != Code::kOk;
      }
      bot.retired = !bot.lost && Now() < span.end;
      if (!bot.lost) co_return;
    } catch (const RpcError& error) {
      const bool counted = error.IsOfCall() && recorder.Errors() != errors_before;
      if (!counted && !bot.lost)
        recorder.Incident(fmt::format("a bot threw {}", Describe({error.code(), error.message()})));
    } catch (...) {
      recorder.Incident("a bot threw: " + ErrorMessage(std::current_exception()));
    }
    for (const Session session : std::vector(bot.sessions)) session.Close();
    if (!co_await bot.Think(plan.restart_after)) co_return;
    bot.lost = false;
    bot.claimed = bot.taken;
  }
}

void Crew::OnDisconnect(Session session, const Status& why) {
  const Owner* owner = session.FindData<Owner>();
  if (owner == nullptr) return;
  BotState& bot = *owner->bot;
  if (why.code != Code::kOk) {
    recorder.Incident("disconnected with " + Describe(why));
    bot.lost |= bot.sessions.back() == session;
  }
  std::erase(bot.sessions, session);
  --board.connections;
}

void Crew::Dismiss() {
  if (!ready_) board.NoteReady();
  recorder.Incident("a bot was still busy long after the end, and was cut off", playing_);
  cut_off_.Set();
  // Handlers and sessions' flows may have calls of their own.
  const kernel::Counter& pending = client_.scene().Core().stats.pending_calls;
  client_.PumpUntil([&] { return playing_ == 0 && pending.Get() == 0; },
                    board.Aborted() ? kGlance : plan.config.call_timeout + kGlance);
  recorder.Incident("a call was made after the end, and not waited for", pending.Get());

  if (span.end - span.start >= plan.Length() && next_bot_ < plan.bots) {
    recorder.Incident("a bot never started, as others were still connecting",
                      ((plan.bots - next_bot_ - 1) / stride_) + 1);
  }
  for (const BotState& bot : bots_) {
    if (plan.rate == 0 || !bot.has_turns || bot.retired) continue;
    const uint64_t owed = plan.TurnsBefore(bot.slot, span.end - span.start);
    recorder.Incident("a turn was due and never taken, as its bot was busy or disconnected",
                      owed - std::min(owed, bot.taken));
  }
  board.Add(published_, recorder.Take());
}

}  // namespace troupe::loadtest
