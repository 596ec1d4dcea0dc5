#include <spdlog/fmt/fmt.h>
#include <troupe/flow/scope.h>
#include <troupe/testing/sim_client.h>
#include <troupe/testing/simulator.h>

#include <charconv>
#include <cstdlib>

#include "core.h"

namespace troupe {
namespace {

std::optional<uint64_t> NumberIn(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets variables.
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text = value;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  throw std::invalid_argument(fmt::format("{} is '{}', which is not a whole number", variable, text));
}

FlowTask<> Counted(FlowTask<> task, size_t& running) {
  ++running;
  AddCleanup([&running] { --running; });
  co_await task;
}

}  // namespace

Simulator::Simulator(uint64_t seed, const SimulationOptions& options, OnFailure on_failure)
    : Simulator(std::make_unique<sim::Core>(seed, options, std::move(on_failure))) {}

Simulator::Simulator(std::unique_ptr<sim::Core> core)
    : SimMachine(core->AddMachine("localhost")), core_(std::move(core)) {}

Simulator::~Simulator() = default;

uint64_t Simulator::Seed() const { return core_->seed; }

SimMachine& Simulator::AddMachine(std::string name) {
  return core_->platforms.emplace_back(core_->AddMachine(std::move(name)));
}

void Simulator::RunFor(Duration duration) {
  RunUntil([] { return false; }, duration);
}

void Simulator::RunUntil(const std::function<bool()>& done) { core_->timeline.RunUntil(done, kNever); }

bool Simulator::RunUntil(const std::function<bool()>& done, Duration limit) {
  return core_->timeline.RunUntil(done, core_->timeline.In(limit));
}

void Simulator::Run() {
  try {
    RunUntil([this] { return core_->client_flows == 0; });
  } catch (const SimulationStuck& stuck) {
    throw SimulationStuck(fmt::format("{} client flows have not ended: {}", core_->client_flows, stuck.what()));
  }
}

Duration Simulator::Elapsed() const { return core_->timeline.Elapsed(); }
void Simulator::Spend(Duration duration) { core_->timeline.Spend(duration); }

void Simulator::SetWallTime(WallTime now) { core_->wall_origin = now - Elapsed(); }

void Simulator::HealAll() {
  Note("every partition heals");
  for (sim::Machine& machine : core_->machines) machine.cut_off_from.clear();
  core_->ReplanLinks();
}

void Simulator::SetFaults(const Faults& faults) { core_->options.faults = faults; }

bool Simulator::Chance(double probability) { return core_->timeline.Chance(probability); }
int64_t Simulator::Between(int64_t least, int64_t most) { return core_->timeline.Between(least, most); }
Duration Simulator::Between(Duration least, Duration most) { return core_->timeline.Between(least, most); }

void Simulator::Note(std::string_view line) { core_->journal.Note(line); }
std::string Simulator::Trace() const { return core_->journal.Text(); }
uint64_t Simulator::TraceHash() const { return core_->journal.Hash(); }

void Simulator::ExpectError(std::string text) { core_->journal.AllowError(std::move(text), true); }
void Simulator::AllowError(std::string text) { core_->journal.AllowError(std::move(text), false); }
size_t Simulator::CountLogged(std::string_view text) const { return core_->journal.CountLogged(text); }

void SimClient::StartTask(FlowTask<> task) {
  scene().Run(Counted, std::move(task), std::ref(simulation_.core_->client_flows)).value();
}

SeedRange SeedRange::FromEnvironment(uint64_t count) {
  if (const std::optional<uint64_t> seed = NumberIn("TROUPE_SEED")) return {*seed, 1, true};
  count = NumberIn("TROUPE_SEEDS").value_or(count);
  if (count == 0) throw std::invalid_argument("a run of no seeds would test nothing");
  return {1, count, false};
}

}  // namespace troupe
