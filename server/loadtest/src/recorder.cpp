#include "recorder.h"

#include <google/protobuf/descriptor.h>
#include <spdlog/fmt/fmt.h>

#include "board.h"
#include "log/line.h"

namespace troupe::loadtest {
namespace {

constexpr size_t kMostMeasures = 32;
constexpr size_t kMostKinds = 64;  // Of codes, and of incidents. The rest are counted together.

// False if the key is new and there is no room for it.
template <class Set, class Key>
bool Admit(Set& known, const Key& key) {
  return known.contains(key) || (known.size() < kMostKinds && known.emplace(key).second);
}

}  // namespace

void Recorder::OnRefused(const google::protobuf::Descriptor& request, const RpcError& error) {
  Incident(fmt::format("{} was not sent: {}", request.full_name(), error.message()));
}

Instant Recorder::OnSent(Instant now) {
  ++calls_sent_;
  return Backdate(now);
}

Instant Recorder::Backdate(Instant now) {
  const auto charge = charges_.find(CurrentFlowContext());
  return charge == charges_.end() ? now : now - std::exchange(charge->second, {});
}

void Recorder::OnEnded(const google::protobuf::Descriptor& request, Instant began, uint32_t code) {
  Series& series = calls_[&request];
  series.latencies.Add(Now() - began);
  if (code == Code::kOk) return;
  ++series.errors[Admit(codes_, code) ? CodeName(code) : "other codes"];
  ++errors_;
}

void Recorder::Measure(std::string_view name, Duration sample) {
  auto found = measures_.find(name);
  if (found == measures_.end()) {
    if (measures_.size() == kMostMeasures) {
      throw FlowMisuse(fmt::format("a run can have {} measures: keep ids out of their names", kMostMeasures));
    }
    found = measures_.emplace(name, Latencies()).first;
  }
  found->second.Add(sample);
}

void Recorder::Incident(std::string_view what, uint64_t count) {
  constexpr size_t kLongest = 300;
  if (count == 0) return;
  what = what.substr(0, kLongest);
  batch_.incidents[Admit(incidents_, what) ? detail::Printable(what) : "other errors"] += count;
  errors_ += count;
}

Report Recorder::Take() {
  for (auto& [type, series] : calls_) batch_.calls[std::string(type->full_name())] = std::move(series);
  calls_.clear();
  for (auto& [name, latencies] : measures_) {
    if (latencies.Count() != 0) batch_.measures[detail::Printable(name)] += std::exchange(latencies, {});
  }
  return std::exchange(batch_, {});
}

}  // namespace troupe::loadtest
