#pragma once

#include <gmock/gmock.h>
#include <troupe/flow.h>
#include <troupe/testing/test_world.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

namespace troupe {

inline void PrintTo(FlowStatus status, std::ostream* out) { *out << ToString(status); }
inline void PrintTo(CancelCause cause, std::ostream* out) { *out << ToString(cause); }

using ::testing::HasSubstr;
using enum FlowStatus;
using enum FlowReport::Kind;
using enum FlowWarning::Kind;

/// A World, and a log of words in the order in which they were said.
class FlowTest : public ::testing::Test {
 public:
  void Say(const std::string& word) { log_ += (log_.empty() ? "" : " ") + word; }
  void Say(int number) { Say(std::to_string(number)); }
  /// What was said since the last call.
  std::string Said() { return std::exchange(log_, {}); }

  /// Says `~name` when it is destroyed.
  class Probe {
   public:
    Probe(FlowTest* test, std::string name) : test_(test), name_(std::move(name)) {}
    Probe(Probe&& other) noexcept : test_(std::exchange(other.test_, nullptr)), name_(std::move(other.name_)) {}
    ~Probe() {
      if (test_ != nullptr) test_->Say("~" + name_);
    }

   private:
    FlowTest* test_;
    std::string name_;
  };

  /// Awaits `task`, then says `word`.
  template <class T>
  FlowTask<> Then(FlowTask<T> task, std::string word) {
    static_cast<void>(co_await task);
    Say(word);
  }
  /// Says the number that `task` gives, after `prefix`.
  FlowTask<> SayResult(FlowTask<int> task, std::string prefix = {}) { Say(prefix + std::to_string(co_await task)); }
  /// Awaits `task` with a local that says `~name`.
  template <class T = void>
  FlowTask<> Hold(std::string name, FlowTask<T> task = Never()) {
    const Probe local(this, std::move(name));
    co_await task;
  }
  /// Awaits `task`, then throws `message`.
  template <class T = void>
  static FlowTask<> Throw(std::string message, FlowTask<T> task = {}) {
    co_await task;
    throw std::runtime_error(message);
  }
  /// Awaits `task`, and says which kind of error it threw, or the message of a plain one.
  template <class T>
  FlowTask<> Catch(FlowTask<T> task) {
    try {
      static_cast<void>(co_await task);
      Say("ok");
    } catch (const FlowMisuse&) {
      Say("misuse");
    } catch (const SignalClosed&) {
      Say("closed");
    } catch (const JoinError& error) {
      Say("join:" + std::string(ToString(error.Status())));
    } catch (const std::exception& error) {
      Say(error.what());
    }
  }
  /// Calls `code` as flow code, now.
  void InFlow(const UniqueFunction<void()>& code) {
    world.Run([&]() -> FlowTask<> {
      code();
      co_return;
    });
  }
  static void OnOtherThread(UniqueFunction<void()> code) { std::thread(std::move(code)).join(); }

 protected:
  // What the test's own variables leave behind is unwound here, while the log is alive.
  void TearDown() override { world.Dispose(); }

 private:
  std::string log_;

 public:
  Signal<int> a;
  Signal<int> b;
  TestWorld world;
};

}  // namespace troupe
