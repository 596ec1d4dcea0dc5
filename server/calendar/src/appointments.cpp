// Jobs that are scheduled while the game runs.
#include <spdlog/fmt/fmt.h>
#include <troupe/flow.h>

#include <set>

#include "runner.h"

namespace troupe::calendar {
namespace {

WallTime FromMilliseconds(int64_t count) { return WallTime(std::chrono::milliseconds(count)); }

struct Keeper {
  // Starts what is due, and returns how long to wait before the next look.
  static FlowTask<Duration> Advance(std::shared_ptr<Keeper> self) {
    constexpr size_t kMostAtOnce = 16;
    const Runner& runner = self->runner;
    self->any_ended = false;
    const std::set<std::string> busy = self->running;  // One that ends during the read may still be in the page.
    const Page<Appointment> page = co_await runner.state->appointments.ListSound(
        {.index = "next_try", .prefix = IndexKey(self->type.GetTypeName()), .limit = kMostAtOnce + busy.size()});
    for (const Record<Appointment>& record : page.records) {
      if (busy.contains(record.key)) continue;
      const WallTime now = runner.scene.WallNow();
      const WallTime moment = FromMilliseconds(record.value.next_try_ms());
      if (moment > now) co_return std::min<Duration>(runner.state->config.poll, moment - now);
      if (self->running.size() == kMostAtOnce) break;
      self->running.insert(record.key);
      if (!runner.scene.Run(Attend, self, record)) break;  // The Scene is closing.
    }
    co_return runner.state->config.poll;
  }

  static FlowTask<> Attend(std::shared_ptr<Keeper> self, Record<Appointment> record) {
    AddCleanup([self, key = record.key] {
      self->running.erase(key);
      self->any_ended = true;
      self->ended.Emit();
    });
    co_await self->Keep(std::move(record));
  }

  // One that fails is put off, so that it holds up no other.
  FlowTask<> Keep(Record<Appointment> record) {
    Appointment& appointment = record.value;
    try {
      const std::unique_ptr<google::protobuf::Message> message(type.New());
      if (!message->ParseFromString(appointment.body())) throw RpcError(Code::kDataLoss, "its message does not parse");
      co_await runner.Try([&] { return Begin(record); }, [&](JobRun& run) { return handler(run, *message); });
      co_return;
    } catch (...) {
      appointment.set_failures(appointment.failures() + 1);
      const auto wait = ReportFailure(record.key, appointment.failures());
      appointment.set_next_try_ms(ToMilliseconds(runner.scene.WallNow() + wait));
    }
    Changes changes;
    changes.Save(runner.state->appointments, record.key, appointment, {.version = record.version});
    const Result<std::vector<Stamp>> outcome = co_await runner.state->storage.TryCommit(changes);
    if (!outcome && outcome.code() != Code::kConflict) co_await runner.Sleep(std::chrono::seconds(1));
  }

  JobRun Begin(const Record<Appointment>& record) const {
    JobRun run{.key = fmt::format("scheduled/{:016x}", record.value.serial()),
               .due = FromMilliseconds(record.value.due_ms())};
    run.changes.Delete(runner.state->appointments, record.key, {.version = record.version});
    return run;
  }

  Runner runner;
  const google::protobuf::Message& type;
  Handler handler;
  std::set<std::string> running = {};  // By key.
  bool any_ended = false;              // Since the last look began.
  Signal<> ended = {};
};

}  // namespace

FlowTask<> KeepAppointments(Runner runner, const google::protobuf::Message* type, Handler handler) {
  const auto keeper = std::make_shared<Keeper>(Keeper{runner, *type, std::move(handler)});
  for (int failures = 0;;) {
    Duration wait{};
    try {
      wait = co_await Keeper::Advance(keeper);
      failures = 0;
    } catch (...) {
      wait = ReportFailure(type->GetTypeName(), ++failures);
    }
    if (failures != 0) {
      co_await runner.Sleep(wait);
    } else if (!keeper->any_ended) {
      co_await Race(keeper->ended.Next(), runner.Sleep(wait));
    }
  }
}

}  // namespace troupe::calendar
