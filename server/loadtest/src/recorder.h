#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "call_table.h"
#include "report.h"

namespace troupe::loadtest {

// Collects what one thread of bots measures, until it is taken. Names are made printable here, and their number
// bounded.
class Recorder final : public kernel::CallObserver {
 public:
  void OnRefused(const google::protobuf::Descriptor& request, const RpcError& error) override;
  Instant OnSent(Instant now) override;
  void OnEnded(const google::protobuf::Descriptor& request, Instant began, uint32_t code) override;

  // Adds `delay` to the latency of the next call or connection that the running flow's bot makes.
  void Charge(Duration delay) { charges_[CurrentFlowContext()] = delay; }
  // Uses up that charge.
  Instant Backdate(Instant now);
  void ForgetCharge() { charges_.erase(CurrentFlowContext()); }

  void Measure(std::string_view name, Duration sample);
  void Incident(std::string_view what, uint64_t count = 1);
  void Connected(Duration took) { batch_.connects.Add(took); }
  void WokeLate(Duration lateness) { batch_.generator.lateness.Add(lateness); }

  // Each counts from the start of the run.
  uint64_t CallsSent() const { return calls_sent_; }
  uint64_t Errors() const { return errors_; }

  Report Take();

 private:
  Report batch_;
  boost::unordered_flat_map<const google::protobuf::Descriptor*, Series> calls_;
  boost::unordered_flat_map<const FlowContext*, Duration> charges_;
  ByName<Latencies> measures_;
  std::set<uint32_t> codes_;
  std::set<std::string, std::less<>> incidents_;
  uint64_t calls_sent_ = 0;
  uint64_t errors_ = 0;
};

}  // namespace troupe::loadtest
