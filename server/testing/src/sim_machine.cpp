#include <spdlog/fmt/fmt.h>
#include <troupe/testing/sim_machine.h>

#include "listener.h"

namespace troupe {

const std::string& SimMachine::Name() const { return machine_.name; }

void SimMachine::Cut() {
  for (const auto& [serial, link] : machine_.links) link->Reset();
}

void SimMachine::Wedge() {
  machine_.core.journal.Note(fmt::format("the links of {} are wedged", Name()));
  for (const auto& [serial, link] : machine_.links) link->Wedge();
}

// A link whose other end has gone may still hold something for an end on any machine.
void SimMachine::SetOnline(bool online) {
  machine_.core.journal.Note(fmt::format("{} goes {}", Name(), online ? "online" : "offline"));
  machine_.online = online;
  for (const sim::Machine& machine : machine_.core.machines) {
    for (const auto& [serial, link] : machine.links) link->Plan();
  }
}

void SimMachine::Pause(Duration duration) {
  machine_.core.journal.Note(fmt::format("{} pauses for {:.6f} s", Name(), ToSeconds(duration)));
  machine_.paused_until = std::max(machine_.paused_until, machine_.core.timeline.In(duration));
}

void SimMachine::After(Duration delay, UniqueFunction<void()> work) {
  sim::Core& core = machine_.core;
  const uint64_t serial = core.NextSerial();
  core.tasks.try_emplace(serial, machine_, serial, std::move(work)).first->second.NoLaterThan(core.timeline.In(delay));
}

Instant SimMachine::Now() { return machine_.core.timeline.Now(); }
uint64_t SimMachine::Random() { return machine_.core.timeline.Random(); }
std::optional<net::Capacity> SimMachine::Simulated() const { return machine_.core.options.capacity; }

std::unique_ptr<net::Thread> SimMachine::StartThread(const std::string& name, net::Actor& actor) {
  return std::make_unique<sim::Thread>(machine_, name, actor);
}

std::unique_ptr<net::HostThread> SimMachine::AdoptThread(net::Actor& actor) {
  return std::make_unique<sim::Thread>(machine_, "host", actor);
}

std::unique_ptr<net::NetThread> SimMachine::StartNetThread(const std::string& name, net::NetActor& actor) {
  return std::make_unique<sim::NetThread>(machine_, name, actor);
}

std::unique_ptr<net::Listener> SimMachine::Listen(const net::Url& url, std::span<net::NetThread* const> threads) {
  return std::make_unique<sim::Listener>(machine_, url, threads);
}

}  // namespace troupe
