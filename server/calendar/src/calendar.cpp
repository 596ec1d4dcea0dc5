#include "runner.h"

namespace troupe {
namespace {

using calendar::Appointment;

std::string KeyOf(const google::protobuf::Message& type, const std::string& key) {
  return type.GetTypeName() + "/" + key;
}

// A run's key is the name and a date, and has to fit a durable message's idempotency key.
void CheckName(const std::string& name) {
  if (name.empty() || name.size() > 100) throw std::invalid_argument("a calendar job's name takes 1 to 100 bytes");
}

std::optional<IndexKey> NextTry(const Appointment& appointment) {
  return IndexKey::Of(appointment.type(), appointment.next_try_ms());
}

}  // namespace

Calendar::Calendar(const Storage& storage, CalendarConfig config) {
  if (config.poll.count() <= 0 || config.job_timeout.count() <= 0) {
    throw std::invalid_argument("a Calendar's poll and job_timeout must be above 0");
  }
  state_ = std::make_shared<calendar::State>(
      calendar::State{storage, config, storage.AddTable<calendar::Mark>("troupe.calendar_marks"),
                      storage.AddTable<Appointment>("troupe.calendar_appointments", {{"next_try", NextTry}})});
}

void Calendar::AddDaily(Scene& scene, std::string name, const DailyTime& time, Job job) const {
  CheckName(name);
  scene
      .Run(calendar::RunNamedJob, calendar::Runner{scene, state_}, std::move(name), calendar::DailyPeriods(time),
           std::move(job))
      .value();
}

void Calendar::AddOnce(Scene& scene, std::string name, WallTime moment, Job job) const {
  CheckName(name);
  calendar::Periods one{[moment](int64_t) { return moment; }, [](WallTime) { return 1; }};
  scene.Run(calendar::RunNamedJob, calendar::Runner{scene, state_}, std::move(name), std::move(one), std::move(job))
      .value();
}

void Calendar::AddHandler(Scene& scene, const google::protobuf::Message& type, Handler handler) const {
  scene.Run(calendar::KeepAppointments, calendar::Runner{scene, state_}, &type, std::move(handler)).value();
}

void Calendar::Schedule(Changes& changes, const std::string& key, WallTime moment,
                        const google::protobuf::Message& message) const {
  Appointment appointment;
  appointment.set_type(message.GetTypeName());
  appointment.set_body(storage::Encode(message));
  // The upper bound keeps the rounded time within what a WallTime holds.
  appointment.set_due_ms(calendar::ToMilliseconds(std::min(moment, WallTime::max() - std::chrono::seconds(1))));
  appointment.set_next_try_ms(appointment.due_ms());
  appointment.set_serial(CurrentScene().Random());
  changes.Save(state_->appointments, KeyOf(message, key), appointment, kAnyVersion);
}

void Calendar::Remove(Changes& changes, const std::string& key, const google::protobuf::Message& type) const {
  changes.Delete(state_->appointments, KeyOf(type, key), kAnyVersion);
}

}  // namespace troupe
