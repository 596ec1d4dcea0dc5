#pragma once

#include <troupe/server/config.h>
#include <troupe/server/log.h>
#include <troupe/server/scene.h>
#include <troupe/server/startup_error.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace troupe {
namespace net {
class Platform;
}
namespace kernel {
class Runtime;
}
class Server;
class Settings;

// A feature that lives beside the Scenes, such as the admin listener. Its calls come on the Server's own thread.
class Extension {
 public:
  virtual ~Extension() = default;

  // Before any Scene is made. What it throws stops the start.
  virtual void OnPrepare(Server& /*server*/) {}
  // The Scenes are set up, and no client is in yet. What it throws stops the start.
  virtual void OnStart(Server& server) = 0;
  // The Scenes have closed. It is also called after a start that failed.
  virtual void OnStop() {}
};

// A figure of a feature's or a game's own, for the admin listener's /metrics.
struct Metric {
  std::string name;  // Letters, digits and '_'. One that ends in "_total" is a counter, and any other is a gauge.
  std::string help;
  std::function<double()> read;  // Called on the listener's thread.
};

// A process's Scenes and listeners. Add Scenes, then call Main; or, inside another program, Start, Pump and Stop. It
// runs once. Use it on one thread, except where a method says otherwise.
class Server {
 public:
  explicit Server(Config config = {});
  ~Server();  // Stops.

  // `setup` runs on the Scene's thread, before any message. After Start, only pooled Scenes can be added.
  Address AddScene(std::string name, SceneSetup setup, SceneOptions options = {});
  // An empty Address if there is no such Scene. Any thread, once started.
  Address Find(std::string_view name) const;

  // Changes count until Start.
  Config& config();
  // Add the game's own settings here, and Main fills them.
  Settings& settings();
  // The Server owns it from here on.
  template <class T>
  T& Extend(std::unique_ptr<T> extension) {
    T& added = *extension;
    AddExtension(std::move(extension));
    return added;
  }
  // FlowMisuse after Start, or for a bad or repeated name.
  void AddMetric(Metric metric);
  const std::vector<Metric>& Metrics() const;

  // Reads the settings, sets up logging, serves until SIGTERM or SIGINT, and returns the exit status.
  int Main(int argc, const char* const* argv);

  // Returns when every Scene is set up and the listeners are open. Throws StartupError.
  void Start();
  // The same, on another Platform's threads, links and clock.
  void Start(net::Platform& platform);
  // The addresses that are being listened on, with their real ports.
  const std::vector<std::string>& Urls() const;

  // Runs what is due in the host-placed Scenes, without waiting.
  void Pump();
  // Pumps until RequestStop or the end of a drain, then stops.
  int Run();
  // Any thread, or a signal handler, once started.
  void RequestStop();
  // Any thread. An Extension that waits for something during the start gives up on it.
  bool StopRequested() const;
  // Any thread, once started. The Server stops being ready, turns new clients away, and runs the Scenes' drain hooks.
  void RequestDrain();
  // Any thread: the drain has nothing left to wait for, or drain_timeout has passed. Stop comes next.
  bool Drained() const;
  // Shuts down within the shutdown_timeout setting. Returns 0, or 1 if it had to cut work off.
  int Stop();
  // Any thread: started, and not draining, stopping, or cut off from its cluster.
  bool Ready() const;

  // For the framework's own features, once started.
  kernel::Runtime& Runtime();

 private:
  struct State;
  Logging& KeepLogging();
  void AddExtension(std::unique_ptr<Extension> extension);
  void Launch(net::Platform& platform);

  std::unique_ptr<State> state_;
};

// The Scene and flow of the calling thread. Main gives this to Logging.
LogContext CurrentLogContext();

}  // namespace troupe
