#pragma once

#include <gtest/gtest.h>
#include <troupe/flow.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {

/// A FlowWorld for one GoogleTest test. It keeps every report and warning, and when it is destroyed it disposes itself
/// and fails the test for each one that was not claimed. Declare it after the things that its flows point to.
class TestWorld : public FlowWorld {
 public:
  explicit TestWorld(double seconds_per_tick = 1.0 / 60) : seconds_per_tick_(seconds_per_tick) {
    OnUnhandledException([this](const FlowReport& report) { reports_.push_back(report); });
    OnWarning([this](const FlowWarning& warning) { warnings_.push_back(warning); });
  }
  TestWorld(const TestWorld&) = delete;
  TestWorld& operator=(const TestWorld&) = delete;

  ~TestWorld() {
    BindToThisThread();
    Dispose();
    for (const FlowReport& report : reports_) ADD_FAILURE() << "unexpected report: " << ToString(report);
    for (const FlowWarning& warning : warnings_) ADD_FAILURE() << "unexpected warning: " << warning.message;
  }

  void Step(int ticks = 1) {
    for (int i = 0; i < ticks; ++i) Tick(seconds_per_tick_);
  }

  /// Ticks until the flow has ended, and returns how many Ticks that took. Fails the test, with a dump, at the limit.
  template <class T>
  int StepUntilDone(const FlowHandle<T>& flow, int most_ticks = 100'000) {
    int ticks = 0;
    for (; flow.Status() == FlowStatus::kRunning && ticks < most_ticks; ++ticks) Step();
    if (flow.Status() == FlowStatus::kRunning)
      ADD_FAILURE() << "still running after " << ticks << " ticks:\n" << Dump();
    return ticks;
  }

  /// Runs a flow, given as to Run, to its end. Gives its result, or throws as FlowHandle::Result does.
  template <class... Args>
  auto Finish(Args&&... args) {
    const auto flow = Run(std::forward<Args>(args)...);
    StepUntilDone(flow);
    if constexpr (std::is_void_v<decltype(flow.Result())>) {
      flow.Result();
    } else {
      return std::move(flow.Result());
    }
  }

  /// Claims the oldest report of this kind whose message contains `text`. Fails the test if there is none.
  FlowReport ExpectReport(FlowReport::Kind kind, std::string_view text = {}) {
    return Claim(reports_, kind, text, [](const FlowReport& report) { return ErrorMessage(report.error); });
  }
  FlowWarning ExpectWarning(FlowWarning::Kind kind, std::string_view text = {}) {
    return Claim(warnings_, kind, text, [](const FlowWarning& warning) { return warning.message; });
  }

  /// Claims all that there are so far.
  std::vector<FlowWarning> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  template <class Item, class Message>
  static Item Claim(std::vector<Item>& items, typename Item::Kind kind, std::string_view text, Message message) {
    const auto found = std::ranges::find_if(
        items, [&](const Item& item) { return item.kind == kind && message(item).find(text) != std::string::npos; });
    if (found == items.end()) {
      ADD_FAILURE() << "expected " << ToString(kind) << " with \"" << text << "\", and there was none";
      return {};
    }
    Item claimed = std::move(*found);
    items.erase(found);
    return claimed;
  }

  double seconds_per_tick_;
  std::vector<FlowReport> reports_;
  std::vector<FlowWarning> warnings_;
};

}  // namespace troupe
