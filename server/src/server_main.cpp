// What makes a Server a whole process: settings, logging and signals.
#include <sys/resource.h>
#include <troupe/server/server.h>
#include <troupe/server/settings.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "runtime.h"

namespace troupe {
namespace {

// While it exists, SIGTERM and SIGINT ask the Server to stop.
class StopOnSignals {
 public:
  explicit StopOnSignals(Server& server) {
    server_ = &server;
    struct sigaction action{};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int /*signal*/) {
      const int saved = errno;
      if (Server* target = server_) target->RequestStop();
      errno = saved;
    };
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &before_[i]);
  }
  StopOnSignals(const StopOnSignals&) = delete;
  StopOnSignals& operator=(const StopOnSignals&) = delete;
  ~StopOnSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
    server_ = nullptr;
  }

 private:
  static constexpr std::array kSignals = {SIGTERM, SIGINT};
  static inline std::atomic<Server*> server_ = nullptr;
  std::array<struct sigaction, kSignals.size()> before_{};
};

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

LogContext CurrentLogContext() {
  const kernel::SceneCore* scene = kernel::SceneCore::Current();
  if (scene == nullptr) return {{}, CurrentScopePath()};
  LogContext context{scene->mailbox->name, CurrentScopePath()};
  if (context.flow.empty() && scene->inline_job != nullptr) context.flow = scene->inline_job->Name();
  return context;
}

int Server::Main(int argc, const char* const* argv) {
  try {
    if (const std::optional<int> status = settings().Load(argc, argv)) return *status;
    Logging& logging = KeepLogging();
    RaiseDescriptorLimit();
    const StopOnSignals signals(*this);
    Start();
    const int status = Run();
    if (!Runtime().Scenes().empty()) {
      logging.Flush(std::chrono::milliseconds(500));
      std::_Exit(status);  // A stuck thread cannot be joined.
    }
    return status;
  } catch (const StartupError& error) {
    std::fprintf(stderr, "cannot start: %s\n", error.what());
    return 1;
  }
}

}  // namespace troupe
