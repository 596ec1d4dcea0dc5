#pragma once

#include <troupe/server/config.h>
#include <troupe/server/scene.h>

#include <exception>
#include <functional>
#include <memory>
#include <optional>

namespace troupe {
namespace net {
class Platform;
}
namespace kernel {
class Runtime;
}

// A Scene for a program that only connects. Its flows and handlers run on the thread that made it, inside Wait or Pump.
class Client {
 public:
  explicit Client(const Config& config = {});
  Client(const Config& config, net::Platform& platform);
  // Cancels the flows, and closes the connections after what has been sent. No handler or hook starts and no flow
  // resumes, so what they captured may be gone; only the flows' destructors and cleanups run.
  ~Client();

  // Serves the server's messages and calls. Handlers start in order and do not wait for each other.
  template <class F>
  void On(F handler, HandlerOptions options = {}) {
    scene().On(std::move(handler), options);
  }

  // Runs a flow to its end, and returns its result or throws its exception.
  template <class F, class... Args>
  auto Wait(F&& callable, Args&&... args) {
    return WaitFor(Bind(std::forward<F>(callable), std::forward<Args>(args)...));
  }
  template <class T>
  T Wait(FlowTask<T> task) {
    return WaitFor(std::move(task));
  }

  // Runs what is due, without waiting. A game calls it once a frame.
  void Pump();
  // Pumps until `done` holds (true) or the time is up (false). It is tested whenever the Scene has run.
  bool PumpUntil(const std::function<bool()>& done, std::chrono::milliseconds limit = std::chrono::milliseconds::max());

  // For hooks, Run and Emplace.
  Scene& scene();

 private:
  template <class T>
  T WaitFor(FlowTask<T> task) {
    if constexpr (std::is_void_v<T>) {
      Finish(std::move(task));
    } else {
      std::optional<T> result;
      Finish([](FlowTask<T> from, std::optional<T>& to) -> FlowTask<> { to.emplace(co_await from); }(std::move(task),
                                                                                                     result));
      return std::move(*result);
    }
  }

  void Finish(FlowTask<> task);

  std::unique_ptr<kernel::Runtime> runtime_;
  Address address_;
};

}  // namespace troupe
